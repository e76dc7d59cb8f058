"""Facts about the library, and about any file that ramcade reads."""

from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.games import roms
from ramcade.games.game import Game, library, load_game
from ramcade.games.task import Task
from ramcade.recordings import SUFFIX, Recording

Facts = dict[str, Any]

VERIFIED = {
    "cartridge": "run on the cartridge",
    "states": "not run on the cartridge; checked on save states",
    "sources": "not run on the cartridge; written from published RAM maps",
    "no": "not verified",
}


def list_games() -> list[Facts]:
    return [_game(load_game(name)) for name in library()]


def describe(name: str) -> Facts:
    """Of a ROM, a game, a recording or a run."""
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir():
        return _run(path)
    if suffix == SUFFIX:
        return _recording(Recording.load(path))
    if suffix == ".toml" or not (suffix or path.exists()):
        return _game_file(load_game(name))
    facts = roms.describe(path)
    fitting = [game for game in library() if facts["sha1"] in load_game(game).file.sha1]
    return {"kind": "rom", **facts, "games": fitting}


def _game(game: Game) -> Facts:
    try:
        rom = str(roms.find_rom(game))
    except RamcadeError:
        rom = None
    file = game.file
    facts = {"name": game.name, "title": file.title, "console": file.console}
    return facts | {"rom_found": rom is not None, "rom": rom, "verified": VERIFIED[file.verified]}


def _game_file(game: Game) -> Facts:
    from ramcade.games.compiler import Compiler

    Compiler(game, next(iter(game.file.starts))).check()
    tables = {key: list(getattr(game.file, key)) for key in ("sha1", "variables", "rewards", "starts", "presets")}
    return {"kind": "game", **_game(game), "actions": list(game.action_sets), **tables}


def _task(task: Task) -> Facts:
    return task.model_dump(include={"game", "start", "obs", "actions", "reward", "frame_skip", "env"})


def _recording(recording: Recording) -> Facts:
    facts = {"kind": "recording", "made_by": recording.made_by, **_task(recording.task), "seed": recording.seed}
    if recording.emulation:
        facts |= {"frames": recording.length, **recording.emulation.model_dump(include={"sha1", "core", "timing"})}
    if outcome := recording.outcome:
        facts |= {"episodes": 1, "returns": [outcome.total_reward], **outcome.model_dump(exclude={"total_reward"})}
    return facts


def _run(path: Path) -> Facts:
    from ramcade.runs.folder import Run

    run = Run.open(path)
    latest = (run.metrics() or [{}])[-1]
    facts = {"kind": "run", "agent": run.plan.agent, **_task(run.plan.task), "seed": run.plan.run.seed}
    facts |= {key: latest.get(key) for key in ("steps", "seconds", "mean_return", "success_rate")}
    return facts | {"settings": run.plan.settings}
