"""The library's games under Gymnasium ids, such as `ramcade/mario-v0`."""

import tomllib
from pathlib import Path

import gymnasium


def register_games() -> None:
    # This runs on `import ramcade`, so it lists the folder instead of importing the code that reads game files.
    games = Path(__file__).parents[1] / "games"
    in_blocks = tomllib.loads((games / "blocks.toml").read_text("utf-8"))
    for name in [*(path.stem for path in (games / "library").glob("*.toml")), *in_blocks]:
        gymnasium.register(
            f"ramcade/{name}-v0",
            entry_point="ramcade.envs.make:make",
            vector_entry_point="ramcade.envs.make:make_vec",
            kwargs={"game": name},
        )
