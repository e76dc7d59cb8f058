"""Facts about the library, and about any file that ramcade reads."""

from contextlib import closing
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.games import roms
from ramcade.games.blocks import BLOCK_GAMES, MINERL
from ramcade.games.game import Game, games_by_hash, library, load_game
from ramcade.games.retro import catalogue, integration
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.fm2 import MOVIE_SUFFIX, parse_movie
from ramcade.tasks.recording import SUFFIX, Recording

Facts = dict[str, Any]

VERIFIED = {
    "cartridge": "run on the cartridge",
    "states": "not run on the cartridge; checked on save states",
    "sources": "not run on the cartridge; written from published RAM maps",
    "no": "not verified",
}


def list_games() -> list[Facts]:
    return [*(_game(load_game(name)) for name in library()), *map(_block_game, BLOCK_GAMES)]


def list_retro_games() -> list[Facts]:
    return [
        {
            "name": catalogue.PREFIX + name,
            "console": "nes",
            "rom_found": roms.look_up("nes", integration.hashes(folder)) is not None,
            "starts": [state.stem for state in integration.states(folder)] or ["power-on"],
        }
        for name, folder in catalogue.integrations().items()
    ]


def describe(name: str) -> Facts:
    """Of a ROM, a game, a Gymnasium env, a recording or movie, a folder of them, a dataset, a policy or a run."""
    path = Path(name).expanduser()
    suffix = path.suffix.lower()
    if (path / "run.json").is_file():
        return _run(path)
    if path.name == "run.json":
        return _run(path.parent)
    if name.lower() in library() or catalogue.is_retro(name) or (path / "data.json").is_file():
        return _game_file(load_game(name))
    if path.is_dir():
        return _dataset(path) or _recordings(path)
    if not path.exists() and not (task := TaskConfig.parse({"game": name}, "")).on_console:
        return _gymnasium(task) if task.in_gymnasium else _block_facts(name.lower())
    if suffix == SUFFIX:
        return _recording(Recording.load(path))
    if suffix == MOVIE_SUFFIX:
        return _movie(path)
    if suffix == ".safetensors":
        return _policy(path)
    if suffix == ".toml" or (name == path.stem and not path.exists()):
        return _game_file(load_game(name))
    if not path.exists():
        raise RamcadeError(f"There is no file or folder {name}. Check the path.")
    try:
        facts = roms.describe(path)
    except RamcadeError as error:
        if suffix in roms.SUFFIXES:
            raise
        raise RamcadeError(
            f"{error} `info` also describes game files (.toml), recordings ({SUFFIX}), movies, policies and runs."
        ) from None
    return {"kind": "rom", **facts, "games": games_by_hash().get(facts["sha1"], [])}


def _game(game: Game) -> Facts:
    try:
        rom = str(roms.find_rom(game))
    except RamcadeError:
        rom = None
    file = game.file
    facts = {"name": game.name, "title": file.title, "console": file.console}
    return facts | {"rom_found": rom is not None, "rom": rom, "verified": VERIFIED[file.verified]}


def _block_game(name: str) -> Facts:
    facts = {"name": name, "title": BLOCK_GAMES[name].title, "console": "blocks"}
    return facts | {"rom_found": True, "rom": None, "verified": "built in; needs no ROM"}


def _block_facts(name: str) -> Facts:
    game = BLOCK_GAMES[name]
    facts = {"follows": game.minerl, "max_steps": game.limit, "actions": [MINERL, *game.actions]}
    return {"kind": "game", **_block_game(name), **facts}


def _dataset(root: Path) -> Facts | None:
    from ramcade.demos.minerl import reader as reading
    from ramcade.demos.minerl import writer as writing

    if not reading.is_dataset(root):
        return None
    rows, damaged = [], []
    for folder in reading.trajectory_folders(root):
        damaged.append(folder.name)
        with reading.skipping_damage(folder):
            each = reading.Trajectory.read(folder)
            ours = each.metadata.get(writing.OURS)
            maker = f"{ours.get('made_by')}, in ramcade's world" if isinstance(ours, dict) else "unknown"
            rows.append((each.env, maker, each.success, len(each.rewards), float(each.rewards.sum())))
            damaged.pop()
    envs, makers, successes, steps, returns = zip(*rows, strict=True) if rows else [()] * 5
    facts = {"kind": "dataset", "envs": sorted(set(envs)), "made_by": sorted(set(makers)), "episodes": len(rows)}
    return facts | {"successes": sum(successes), "steps": sum(steps), "returns": list(returns), "damaged": damaged}


def _game_file(game: Game) -> Facts:
    from ramcade.games.rules.compiler import Compiler

    Compiler(game, next(iter(game.file.starts))).check()
    tables = {key: list(getattr(game.file, key)) for key in ("sha1", "variables", "rewards", "starts", "presets")}
    return {"kind": "game", **_game(game), "actions": list(game.action_sets), **tables}


def _gymnasium(task: TaskConfig) -> Facts:
    from ramcade.envs.gym.instance import make_instance
    from ramcade.tasks.approval import approve_named

    approve_named(task.game)  # The user typed this id.
    with closing(make_instance(task)) as env:
        spaces = {"observations": str(env.observation_space), "actions": str(env.action_space)}
        return {"kind": "gymnasium", "name": task.game, **spaces, "max_steps": env.spec and env.spec.max_episode_steps}


def _task(task: TaskConfig) -> Facts:
    facts = task.model_dump(mode="json", include={"game", "start", "obs", "actions", "reward", "frame_skip", "env"})
    if task.rom_identity:
        facts |= task.rom_identity.model_dump(include={"sha1", "timing", "board"}, exclude_none=True)
    return facts | ({"power_on_ram": task.power_on_ram} if task.power_on_ram else {})


def _movie(path: Path) -> Facts:
    """Return the facts of a movie's recording or, if its ROM is unknown, those in its header."""
    from ramcade.demos.recordings import read_fm2
    from ramcade.tasks.movies import UnknownRomError

    movie = parse_movie(path)
    facts = {"kind": "movie", "rom_name": movie.rom_name, "rom_md5": movie.rom_checksum.hex()}
    try:
        return _recording(read_fm2(path)) | facts | {"rom_found": True}
    except UnknownRomError:
        header = {"frames": len(movie.pads), "timing": movie.timing, "power_on_ram": movie.power_on_ram}
        return facts | {"made_by": movie.made_by, **header, "rom_found": False}


def _recording(recording: Recording) -> Facts:
    facts = {"kind": "recording", "made_by": recording.made_by, **_task(recording.task), "seed": recording.seed}
    if recording.emulation:
        facts |= {"frames": recording.length, **recording.emulation.model_dump(include={"sha1", "core", "timing"})}
    if outcome := recording.outcome:
        facts |= {"episodes": 1, "returns": [outcome.total_reward], **outcome.model_dump(exclude={"total_reward"})}
    return facts


def _recordings(folder: Path) -> Facts:
    from ramcade.demos.recordings import read_recordings, recording_files

    if not (paths := recording_files(folder)):
        raise RamcadeError(f"{folder} holds neither a run nor {SUFFIX} files. Name a file in it, or another folder.")
    recordings = read_recordings(paths)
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


def _policy(path: Path) -> Facts:
    from ramcade.runs.sources import load

    policy = load(path)
    weights = sum(array.size for array in policy.weights().values())
    return {"kind": "policy", **_task(policy.task), "rule": policy.spec.rule, "weights": weights}


def _run(path: Path) -> Facts:
    from ramcade.runs.run import Run

    run = Run.open(path)
    latest = (run.metrics() or [{}])[-1]
    facts = {"kind": "run", "agent": run.config.agent, **_task(run.config.task), "seed": run.config.run.seed}
    facts |= {key: latest.get(key) for key in ("steps", "seconds", "mean_return", "success_rate")}
    return facts | {"settings": run.config.settings}
