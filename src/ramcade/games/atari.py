"""A game file for each of ale-py's games, with ALE's own score, lives and ending."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ramcade.consoles.atari.rom import ALE_STATUS, describe
from ramcade.games.schema import FORMAT

PREFIX = "atari-"
UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")
"""ale-py ships these for two players, and refuses to load them for one."""
GAME_OVER = f"u8({ALE_STATUS.start + 5:#x})"
_STICKS = ("up", "right", "left", "down", "up+right", "up+left", "down+right", "down+left")
ACTIONS = ("none", "A", *_STICKS, *(f"{stick}+A" for stick in _STICKS))
"""In the order of ALE's numbers."""


@cache
def ale_games() -> dict[str, Path]:
    """Return the ROM of each game that ale-py ships, by a name such as `atari-space-invaders`."""
    spec = find_spec("ale_py")
    roms = sorted(Path(spec.origin).parent.glob("roms/*.bin")) if spec and spec.origin else []
    return {PREFIX + rom.stem.replace("_", "-"): rom for rom in roms if rom.stem not in UNPLAYABLE}


@cache
def game_file_text(name: str) -> str:
    """Return the game file of one of `ale_games`."""
    import tomlkit  # slow to import, and needed only here

    from ramcade.consoles.atari.stella import Stella  # It loads ale-py.

    rom, first = ale_games()[name], ALE_STATUS.start
    document = {
        "format": FORMAT,
        "title": f"{rom.stem.replace('_', ' ').title()} (Atari 2600)",
        "console": "atari",
        "sha1": [describe(rom)["sha1"]],
        "actions": {"minimal": [ACTIONS[action] for action in Stella(rom).minimal_actions]},
        "variables": {"score": f"i32le({first:#x})", "lives": f"u8({first + 4:#x})"},
        "episode": {"failure": GAME_OVER},
        "rewards": {"default": {"score": {"change": "score"}}, "clipped": {"score": {"value": "sign(change(score))"}}},
        "presets": {
            "default": {
                "obs": "ram",
                "reward": "clipped",
                "validate_every": 250_000,
                "validation_episodes": 8,
                "ppo": {"envs": 32, "discount": 0.98, "gae_lambda": 0.95, "rule": "sampled"},
            }
        },
    }
    return tomlkit.dumps(document)
