"""The library's games under Gymnasium ids, such as `ramcade/mario-v0`."""

import tomllib
from pathlib import Path

import gymnasium


def register_games() -> None:
    """Register each console game of the library, and each game of the block world, as `ramcade/NAME-v0`."""
    # This runs on `import ramcade`, so it lists the folder instead of importing the code that reads game files.
    folder = Path(__file__).parents[1] / "games"
    console_games = [path.stem for path in (folder / "library").glob("*.toml")]
    block_games = list(tomllib.loads((folder / "blocks.toml").read_text("utf-8")))
    for name in console_games + block_games:
        gymnasium.register(
            f"ramcade/{name}-v0",
            entry_point="ramcade.envs.make:make",
            vector_entry_point="ramcade.envs.make:make_vec",
            kwargs={"game": name},
        )
