"""Brings a console to one of a game's starts."""

import hashlib
import re
import warnings
from pathlib import Path

import numpy as np

from ramcade.consoles.base import Bytes, Console
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import MIB, read_bytes, write_bytes
from ramcade.games.compiler import Compiler
from ramcade.games.functions import single
from ramcade.games.game import Game
from ramcade.games.roms import find_rom, store
from ramcade.games.rules import Condition
from ramcade.games.schema import MAX_SCRIPT_FRAMES
from ramcade.games.task import MOMENT, Moment, Task
from ramcade.messages import suggested
from ramcade.recordings import MAX_INPUTS, Recording, checksum, pack_pads, unpack_pads

TAP_PERIOD, TAP_FRAMES = 16, 4
MAX_STATE = 16 * MIB
NOTHING_WATCHED = np.zeros(0, np.int64)

_SHA256 = re.compile("[0-9a-f]{64}")


class StartError(RamcadeError):
    def __init__(self, message: str, screen: Bytes) -> None:
        super().__init__(message)
        self.screen = screen
        """Where the script was stuck."""


def open_console(task: Task, game: Game, count: int = 1, threads: int | None = None) -> Console:
    return game.kind.open(find_rom(game, task.rom, task.any_rom), count, threads, game.file.timing)


def pinned(task: Task) -> Task:
    """A settled task that no longer needs its starts' files: it holds the inputs that lead to each moment of a
    recording, and names each save state by its copy in the store."""
    if not task.on_console:
        return task
    game, moments, states = task.load_game(), {}, {}
    for name in task.start:
        if moment := _moment(task, game, name):
            moments[name] = moment
    task = task.but(moments=moments)
    for name in task.start:
        if path := state_file(task, game, name):
            states[name] = _keep(path)
    return task.but(states=states).settled()


def state_file(task: Task, game: Game, name: str) -> Path | None:
    """The save state that a start begins from, if it has one."""
    copy = task.states.get(name)
    if copy and not _SHA256.fullmatch(copy):
        return game.folder / Path(copy).expanduser()
    if copy and _stored(copy).is_file():
        return _stored(copy)
    if moment := _moment(task, game, name):
        return state_file(moment.task, moment.task.load_game(), moment.task.start[0])
    state = game.start(name).state
    original = None if state is None else game.folder / Path(state).expanduser()
    if copy and not (original and original.is_file() and _digest(original) == copy):
        raise RamcadeError(
            f"The start {name!r} begins from a save state that is not on this computer: {state}, as it was when "
            f"first used. Recordings hold no game data, so copy that state to {_stored(copy)}."
        )
    return original


def writes_ram(task: Task, game: Game, name: str) -> bool:
    """Whether it takes more than buttons to get to a start from its save state or from power-on."""
    if any(step.write for step in game.start(name).script):
        return True
    moment = _moment(task, game, name)
    return moment is not None and writes_ram(moment.task, moment.task.load_game(), moment.task.start[0])


def run_start(console: Console, task: Task, game: Game, name: str) -> Bytes:
    """Take a console with one machine from power-on to a start. Returns the pads of each frame that it ran."""
    if path := state_file(task, game, name):
        console.load(read_bytes(path, "save state", MAX_STATE))
    return _play_start(console, task, game, name)


def _play_start(console: Console, task: Task, game: Game, name: str) -> Bytes:
    moment = _moment(task, game, name)
    before = [_play_moment(console, moment, name)] if moment else []
    return np.concatenate([*before, _play_script(console, game, name)])


def _play_moment(console: Console, moment: Moment, name: str) -> Bytes:
    if (moment.sha1, moment.timing) != (console.sha1, console.timing):
        raise RamcadeError(
            f"The start {name!r} was recorded on the ROM with SHA-1 {moment.sha1} at {moment.timing} timing, and the "
            f"one at hand is {console.sha1} at {console.timing}. Pass the first as --rom."
        )
    if sum(repeats for _, repeats in moment.inputs) > MAX_INPUTS:
        raise RamcadeError(f"The start {name!r} is damaged: a recording may have {MAX_INPUTS:,} inputs.")
    pads = unpack_pads(moment.inputs)
    before = _play_start(console, moment.task, moment.task.load_game(), moment.task.start[0])
    frame, expected = moment.checksum or (0, None)
    console.run(pads[None, :frame], NOTHING_WATCHED)
    if expected is not None and checksum(console.ram[0]) != expected:
        message = f"The start {name!r} differs from the recording that it comes from, by frame {frame}."
        warnings.warn(message, RamcadeWarning, stacklevel=2)
    console.run(pads[None, frame:], NOTHING_WATCHED)
    return np.concatenate([before, pads])


def _play_script(console: Console, game: Game, name: str) -> Bytes:
    compiler = Compiler(game, name)
    pressed: list[int] = []
    for number, step in enumerate(game.start(name).script, 1):
        hold, tap = game.pads([step.hold, step.tap])
        writes = [(compiler.address(key), value) for key, value in step.write.items()]
        until = None if step.until is None else Condition(compiler, single(compiler.translate(step.until)))
        watch = until.program.addresses if until else NOTHING_WATCHED
        if until:
            until.holds(console.read(watch))  # gives prev() the frame before the step
        frames = step.limit if until else step.frames or (TAP_PERIOD if tap else 1)
        for frame in range(frames):
            if len(pressed) == MAX_SCRIPT_FRAMES:
                raise RamcadeError(f"{game.name}: start {name!r} runs past {MAX_SCRIPT_FRAMES:,} frames. Shorten it.")
            for address, value in writes:
                console.write(0, address, value)
            pressed.append(hold | (tap if frame % TAP_PERIOD < TAP_FRAMES else 0))
            trace = console.run(np.array([[[pressed[-1], 0]]], np.uint8), watch)
            if until and until.holds(trace[:, 0]):
                break
        else:
            if until:
                raise StartError(
                    f"{game.name}: in step {number} of start {name!r}, `{step.until}` never came true in {frames:,} "
                    f"frames. {suggested('check', game.name)} saves a screenshot of where it was stuck.",
                    console.screen(),
                )
    return np.array([[pad, 0] for pad in pressed], np.uint8).reshape(-1, 2)


def _moment(task: Task, game: Game, name: str) -> Moment | None:
    """The moment of a recording that a start begins from, if it has one."""
    if name in task.moments:
        return task.moments[name]
    start = game.start(name)
    if start.recording is not None:
        with game.at("starts", name):
            return _read_moment(game.folder / Path(start.recording).expanduser(), start.frame)
    if not (typed := MOMENT.fullmatch(name)):
        return None
    try:
        frame = None if typed["frame"] is None else int(typed["frame"])
    except ValueError:
        raise RamcadeError(f"Cannot read the start {name!r}. Put a frame's number after the @: play.rec@600.") from None
    return _read_moment(Path(typed["path"]), frame)


def _read_moment(path: Path, frame: int | None) -> Moment:
    recording = Recording.load(path)
    emulation, length = recording.emulation, recording.length
    if emulation is None:
        raise RamcadeError(f"{path} is a recording of {recording.task.game}, which is not a console game.")
    if frame is not None and abs(frame) > length:
        raise RamcadeError(f"{path} has {length:,} frames, so it has no frame {frame:,}. Give one from 0 to {length}.")
    pads = recording.pads[:frame]
    return Moment(
        task=pinned(recording.task.settled()),
        inputs=pack_pads(pads),
        sha1=emulation.sha1,
        timing=emulation.timing,
        checksum=max((entry for entry in emulation.checksums if entry[0] <= len(pads)), default=None),
    )


def _stored(digest: str) -> Path:
    return store().with_name("states") / f"{digest}.state"


def _digest(path: Path) -> str:
    return hashlib.sha256(read_bytes(path, "save state", MAX_STATE)).hexdigest()


def _keep(path: Path) -> str:
    """Copy a save state into the store. Where that cannot be written, the file itself goes on serving."""
    digest = _digest(path)
    try:
        if not _stored(digest).is_file():
            write_bytes(_stored(digest), read_bytes(path, "save state", MAX_STATE))
    except RamcadeError:
        return str(path.resolve())
    return digest
