"""ramcade's names for the env ids of gym-super-mario-bros, stable-retro, MineRL and ale-py."""

import re

from ramcade.games.atari import PREFIX as ATARI_PREFIX
from ramcade.games.atari import ale_games
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.game import library
from ramcade.games.retro import integration

_MARIO = re.compile(r"SuperMarioBros(?P<random>RandomStages)?(-(?P<level>[1-8]-[1-4]))?-v[0-3]")
_ATARI = re.compile(r"(?P<title>[A-Za-z]+?)(-ram)?(?P<variant>NoFrameskip|Deterministic)?-v[04]")


def our_game(env_id: str) -> tuple[str, str] | None:
    """Return the game that stands for another package's id, and its start if it needs one."""
    if mario := _MARIO.fullmatch(env_id):
        return "mario", "all" if mario["random"] else mario["level"] or "power-on"
    if integration.title_of(env_id) != env_id:
        return f"retro:{env_id}", ""
    for name, game in BLOCK_GAMES.items():
        if env_id == game.minerl:
            return name, ""
    if atari := _ATARI.fullmatch(env_id):
        for name in [*library(), *ale_games()]:
            if name.replace("-", "") == f"atari{atari['title'].lower()}":
                return name, ""
        if atari["variant"]:
            return f"ale_py:{env_id}", ""
    return None


def explain_foreign_id(env_id: str) -> str | None:
    """Return the error for an id that no package has registered, if ramcade has that game under another name."""
    if not (found := our_game(env_id)):
        return None
    game, start = found
    options: dict[str, object] = {"start": start} if start else {}
    if "NoFrameskip" in env_id and game.startswith(ATARI_PREFIX):
        options["frame_skip"] = 1
    arguments = ", ".join([repr(game), *(f"{name}={value!r}" for name, value in options.items())])
    on_command_line = " ".join([game, *(f"--{name.replace('_', '-')} {value}" for name, value in options.items())])
    return (
        f"No package has registered {env_id}. Here it is `{on_command_line}`, or in Python, ramcade.make({arguments}). "
        "docs/porting.md lists the differences."
    )
