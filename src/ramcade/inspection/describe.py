"""Descriptions, as JSON values, of the library's games and of any file that ramcade reads.

The `describe` functions import what they need when they run, so that `ramcade games` stays quick.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ramcade.errors import RamcadeError
from ramcade.games import roms
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.game import Game, games_by_hash, library, load_game
from ramcade.games.retro import integration
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import SUFFIX, Recording
from ramcade.types import Info

if TYPE_CHECKING:
    from ramcade.runs.sources import Source

VERIFIED = {
    "cartridge": "run on the cartridge",
    "states": "not run on the cartridge; checked on save states",
    "sources": "not run on the cartridge; written from published RAM maps",
    "no": "not verified",
}


def list_games() -> list[Info]:
    """Return a summary of each game of the library, and then of the block world."""
    return [*(_game_summary(load_game(name)) for name in library()), *_built_in_summaries().values()]


def list_retro_games() -> list[Info]:
    """Return a summary of each of stable-retro's games."""
    from ramcade.games.retro.conversion import rom_hashes

    return [
        {
            "name": integration.PREFIX + name,
            "console": integration.console_of(name),
            "rom_found": roms.look_up(integration.console_of(name), rom_hashes(folder)) is not None,
            "starts": [state.stem for state in integration.starting_states(folder)] or ["power-on"],
        }
        for name, folder in integration.integrations().items()
    ]


def describe(name: str) -> Info:
    """Return a description of a game, ROM, recording, movie, folder of recordings, MineRL dataset, policy or run."""
    from ramcade.runs.sources import SourceKind, open_source

    describers: dict[SourceKind, Callable[[Source], Info]] = {
        SourceKind.GAME: _describe_game,
        SourceKind.ROM: _describe_rom,
        SourceKind.RECORDING: _describe_recording,
        SourceKind.RECORDINGS: _describe_recordings,
        SourceKind.DATASET: _describe_dataset,
        SourceKind.POLICY: _describe_policy,
        SourceKind.RUN: _describe_run,
    }
    source = open_source(name, *describers)
    return describers[source.kind](source)


# Games and ROMs


def _game_summary(game: Game) -> Info:
    try:
        rom = str(roms.find_rom(game))
    except RamcadeError:
        rom = None
    return {
        "name": game.name,
        "title": game.file.title,
        "console": game.file.console,
        "rom_found": rom is not None,
        "rom": rom,
        "verified": VERIFIED[game.file.verified],
    }


def _built_in_summaries() -> dict[str, Info]:
    shared = {"console": "blocks", "rom_found": True, "rom": None, "verified": "built in; needs no ROM"}
    return {name: {"name": name, "title": game.title, **shared} for name, game in BLOCK_GAMES.items()}


def _describe_game(source: "Source") -> Info:
    from ramcade.envs.make import backend_type
    from ramcade.tasks.resolve import configure, resolve, task_type

    config = configure(source.value)
    if task_type(config).has_game_file:  # It is described even if it has no ROM, or its save states are missing.
        return _describe_game_file(source.value, source.path)
    task = resolve(config)
    summary = _built_in_summaries().get(task.name, {"name": task.name})
    return {"kind": "game", **summary, **backend_type(task).describe_task(task)}


def _describe_game_file(name: str, path: Path) -> Info:
    from ramcade.games.rules.compiler import check_game

    if name != path.stem and path.suffix.lower() != ".toml" and not path.exists():
        raise RamcadeError(f"There is no file or folder {name}. Check the path.")
    game = load_game(name)
    check_game(game)
    tables = {key: list(getattr(game.file, key)) for key in ("sha1", "variables", "rewards", "starts", "presets")}
    return {"kind": "game", **_game_summary(game), "actions": list(game.action_sets), **tables}


def _describe_rom(source: "Source") -> Info:
    try:
        header = roms.describe(source.path)
    except RamcadeError as error:
        if source.path.suffix.lower() in roms.SUFFIXES:
            raise
        raise RamcadeError(
            f"{error} `info` also describes game files (.toml), recordings ({SUFFIX}), movies, policies and runs."
        ) from None
    return {"kind": "rom", **header, "games": games_by_hash().get(header["sha1"], [])}


# Recordings and datasets


def _task_summary(config: TaskConfig) -> Info:
    summary = config.model_dump(mode="json", include={"game", "start", "obs", "actions", "reward", "frame_skip", "env"})
    if config.rom_identity:
        summary |= config.rom_identity.model_dump(include={"sha1", "timing", "board"}, exclude_none=True)
    if config.power_on_ram:
        summary["power_on_ram"] = config.power_on_ram
    return summary


def _recording_summary(recording: Recording) -> Info:
    summary = {
        "kind": "recording",
        "made_by": recording.made_by,
        **_task_summary(recording.task),
        "seed": recording.seed,
    }
    if recording.emulation:
        summary |= {"frames": recording.length, **recording.emulation.model_dump(include={"sha1", "core", "timing"})}
    if outcome := recording.outcome:
        summary |= {"episodes": 1, "returns": [outcome.total_reward], **outcome.model_dump(exclude={"total_reward"})}
    return summary


def _describe_recording(source: "Source") -> Info:
    """Describe a .rec file or a movie. If a movie's ROM is unknown, it cannot be played, so only its header is read."""
    from ramcade.tasks.movies import UnknownRomError, is_movie, parse_movie

    if not is_movie(source.path):
        return _recording_summary(source.recordings()[0])
    movie = parse_movie(source.path)
    summary = {"kind": "movie", "rom_name": movie.rom_name, "rom_md5": movie.rom_md5.hex()}
    if movie.rom_sha1:
        summary["rom_sha1"] = movie.rom_sha1
    try:
        return _recording_summary(source.recordings()[0]) | summary | {"rom_found": True}
    except UnknownRomError:
        header = {"frames": len(movie.pads), "timing": movie.timing, "power_on_ram": movie.power_on_ram}
        return summary | {"made_by": movie.made_by, **header, "rom_found": False}


def _describe_recordings(source: "Source") -> Info:
    recordings = source.recordings()
    outcomes = [recording.outcome for recording in recordings if recording.outcome]
    return {
        "kind": "recordings",
        "games": sorted({recording.task.game for recording in recordings}),
        "made_by": sorted({recording.made_by for recording in recordings}),
        "episodes": len(recordings),
        "successes": sum(outcome.success for outcome in outcomes),
        "steps": sum(outcome.steps for outcome in outcomes),
        "returns": [outcome.total_reward for outcome in outcomes],
    }


def _describe_dataset(source: "Source") -> Info:
    from ramcade.demos.minerl.reader import describe_dataset

    return {"kind": "dataset", **describe_dataset(source.path)}


# Policies and runs


def _describe_policy(source: "Source") -> Info:
    policy = source.policy()
    num_weights = sum(array.size for array in policy.weights.values())
    return {"kind": "policy", **_task_summary(policy.task), "rule": policy.spec.rule, "weights": num_weights}


def _describe_run(source: "Source") -> Info:
    from ramcade.runs.run import CONFIG

    if not (source.path / CONFIG).is_file():
        raise RamcadeError(f"{source.path} holds neither a run nor {SUFFIX} files. Name a file, or another folder.")
    (run,) = source.runs()
    metrics = run.metrics()
    latest = metrics[-1] if metrics else {}
    description = {"kind": "run", "agent": run.config.agent, **_task_summary(run.config.task)}
    description["seed"] = run.config.run.seed
    description |= {key: latest.get(key) for key in ("steps", "seconds", "mean_return", "success_rate")}
    if description["success_rate"] == 0 and not run.task.has_success:
        description["success_rate"] = None
    return description | {"settings": run.config.settings}
