"""The library's games under Gymnasium ids, such as `ramcade/mario-v0`."""

from pathlib import Path

import gymnasium


def register_games() -> None:
    # This runs on `import ramcade`, so it lists the folder instead of importing the code that reads game files.
    for path in (Path(__file__).parents[1] / "games" / "library").glob("*.toml"):
        gymnasium.register(
            f"ramcade/{path.stem}-v0",
            entry_point="ramcade.envs.making:make",
            vector_entry_point="ramcade.envs.making:make_vec",
            kwargs={"game": path.stem},
        )
