"""Embedding a task's start states in its config, so that it no longer needs the files that they came from."""

from pathlib import Path

from ramcade.errors import RamcadeError
from ramcade.games.game import Game
from ramcade.tasks.config import RECORDED_START, RecordedStart, TaskConfig
from ramcade.tasks.defaults import with_defaults
from ramcade.tasks.movies import is_movie, match_movie
from ramcade.tasks.recording import Recording, pack
from ramcade.tasks.starts import state_file
from ramcade.tasks.states import keep_state


def with_starts_embedded(config: TaskConfig) -> TaskConfig:
    """Return a config, which has its defaults, with the inputs of each recorded start and each save state's digest."""
    game = config.load_game()
    moments = {name: recorded for name in config.start if (recorded := _recorded_start(config, game, name))}
    config = config.replace(moments=moments)
    states = {name: digest for name in config.start if (digest := _store_state(config, game, name))}
    return with_defaults(config.replace(states=states))  # The recorded starts' endings can now be compared.


def _store_state(config: TaskConfig, game: Game, name: str) -> str | None:
    """Copy a start's save state into the store, and return its digest. Return None if the start loads none."""
    try:
        path = state_file(config, game, name)
    except RamcadeError:  # It is on another computer. The task can still be described, and playing it says what to do.
        return config.states.get(name)
    return keep_state(path) if path else None


def _recorded_start(config: TaskConfig, game: Game, name: str) -> RecordedStart | None:
    if name in config.moments:
        return config.moments[name]
    start = game.start(name)
    if start.recording is not None:
        with game.at("starts", name):
            return _read(config, game.folder / Path(start.recording).expanduser(), start.frame)
    if not (match := RECORDED_START.fullmatch(name)):
        return None
    try:
        frame = None if match["frame"] is None else int(match["frame"])
    except ValueError:
        raise RamcadeError(f"Cannot read the start {name!r}. Put a frame's number after the @: play.rec@600.") from None
    return _read(config, Path(match["path"]), frame)


def _read(config: TaskConfig, path: Path, frame: int | None) -> RecordedStart:
    checksums: list[tuple[int, int]] = []
    if is_movie(path):
        theirs, inputs, _ = match_movie(path, config)
    else:
        recording = Recording.load(path)
        if recording.emulation is None:
            raise RamcadeError(f"{path} is a recording of {recording.task.game}, which is not a console game.")
        theirs, inputs, checksums = recording.replay_config, recording.actions, recording.emulation.checksums
    length = len(inputs)
    if frame is not None and abs(frame) > length:
        raise RamcadeError(f"{path} has {length:,} frames, so it has no frame {frame:,}. Give one from 0 to {length}.")
    inputs = inputs[:frame]
    rom = theirs.rom_identity
    assert rom and rom.sha1 and rom.timing
    return RecordedStart(
        task=with_starts_embedded(with_defaults(theirs)),
        inputs=pack(inputs.tolist()),
        sha1=rom.sha1,
        timing=rom.timing,
        checksum=max((entry for entry in checksums if entry[0] <= len(inputs)), default=None),
    )
