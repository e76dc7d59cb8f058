"""Brings a console to one of a game's starts."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ramcade.consoles.base import Bytes, Console
from ramcade.consoles.nes.ram_init import initial_ram
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import read_bytes
from ramcade.games.compiler import Compiler
from ramcade.games.functions import single
from ramcade.games.game import Game
from ramcade.games.roms import identify_rom, with_rom_identity
from ramcade.games.rules import Condition
from ramcade.games.schema import MAX_SCRIPT_FRAMES
from ramcade.games.states import MAX_STATE, is_digest, keep_state, state_digest, stored_state
from ramcade.games.task import DEFAULT_RAM, MOMENT, Moment, Task
from ramcade.messages import suggested
from ramcade.recordings import MAX_INPUTS, Recording, checksum, pack_pads, unpack_pads

TAP_PERIOD, TAP_FRAMES = 16, 4
NOTHING_WATCHED = np.zeros(0, np.int64)


class StartError(RamcadeError):
    def __init__(self, message: str, screen: Bytes) -> None:
        super().__init__(message)
        self.screen = screen
        """Where the script was stuck."""


def open_console(task: Task, game: Game, count: int = 1, threads: int | None = None) -> Console:
    """Return `count` machines at power-on, with the task's ROM, timing, board and power-on RAM."""
    path, rom = identify_rom(task)
    return game.kind.open(path, count, threads, rom.timing, rom.board, task.power_on_ram or DEFAULT_RAM)


def pinned(task: Task) -> Task:
    """Return a settled task that plays the same whatever becomes of its files. It holds its ROM's hash, timing and
    board, and the inputs that lead to each moment of a recording, and names each save state by its copy in the store.
    """
    if not task.on_console:
        return task
    task = _with_starts(task)
    for moment in task.moments.values():
        task = with_rom_identity(task, moment.rom_identity)
    with suppress(RamcadeError):  # A run can be planned without its ROM. Opening a console says what is wrong.
        task = task.but(rom_identity=identify_rom(task)[1])
    return task


def following(task: Task, recordings: Sequence[Recording]) -> Task:
    """Return a task in which the recordings replay as they were made: on their ROM, timing and board, and from their
    own copies of its starts."""
    theirs = [recording.replay_task for recording in recordings if recording.emulation]
    if not (task.on_console and theirs):
        return task
    files = task.unlisted_starts
    moments = {name: each.moments[name] for each in theirs for name in files if name in each.moments}
    states = {name: each.states[name] for each in theirs for name in files if name in each.states}
    task = task.but(moments=moments | task.moments, states=states | task.states)
    if task.power_on_ram is None and len({each.power_on_ram for each in theirs}) == 1:
        task = task.but(power_on_ram=theirs[0].power_on_ram)
    assert theirs[0].rom_identity
    return with_rom_identity(task, theirs[0].rom_identity)


def _with_starts(task: Task) -> Task:
    game, moments, states = task.load_game(), {}, {}
    for name in task.start:
        if moment := _moment(task, game, name):
            moments[name] = moment
    task = task.but(moments=moments)
    for name in task.start:
        if path := state_file(task, game, name):
            states[name] = keep_state(path)
    return task.but(states=states).settled()


def state_file(task: Task, game: Game, name: str) -> Path | None:
    """The save state that a start begins from, if it has one."""
    copy = task.states.get(name)
    if copy and not is_digest(copy):
        return game.folder / Path(copy).expanduser()
    if copy and stored_state(copy).is_file():
        return stored_state(copy)
    if moment := _moment(task, game, name):
        return state_file(moment.task, moment.task.load_game(), moment.task.start[0])
    state = game.start(name).state
    original = None if state is None else game.folder / Path(state).expanduser()
    if not copy:
        return original
    for path in (original, Path(original.name)) if original else ():
        if path.is_file() and state_digest(path) == copy:
            return path
    raise RamcadeError(
        f"The start {name!r} begins from a save state that is not on this computer: {Path(state or name).name}, as it "
        f"was when first used. Recordings and policies hold no game data, so copy that state to {stored_state(copy)}."
    )


def power_on_ram(task: Task, game: Game, name: str) -> str:
    """Return the pattern in RAM at the power-on that leads to a start. A moment has that of its recording."""
    if moment := _moment(task, game, name):
        return power_on_ram(moment.task, moment.task.load_game(), moment.task.start[0])
    return task.power_on_ram or DEFAULT_RAM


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
    elif game.file.console == "nes":
        console.ram[0] = np.frombuffer(initial_ram(power_on_ram(task, game, name)), np.uint8)
    return _play_start(console, task, game, name)


def _play_start(console: Console, task: Task, game: Game, name: str) -> Bytes:
    moment = _moment(task, game, name)
    before = [_play_moment(console, moment, name)] if moment else []
    return np.concatenate([*before, _play_script(console, game, name)])


def _play_moment(console: Console, moment: Moment, name: str) -> Bytes:
    if moment.sha1 != console.sha1:
        raise RamcadeError(
            f"The start {name!r} was recorded on the ROM with SHA-1 {moment.sha1}, and the one at hand is "
            f"{console.sha1}. Pass the first as --rom."
        )
    if moment.timing != console.timing:
        raise RamcadeError(
            f"The start {name!r} was recorded at {moment.timing} timing, and this plays at {console.timing}. Use "
            f"--timing {moment.timing}, with no start that was recorded at another."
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
            return _read_moment(task, game.folder / Path(start.recording).expanduser(), start.frame)
    if not (typed := MOMENT.fullmatch(name)):
        return None
    try:
        frame = None if typed["frame"] is None else int(typed["frame"])
    except ValueError:
        raise RamcadeError(f"Cannot read the start {name!r}. Put a frame's number after the @: play.rec@600.") from None
    return _read_moment(task, Path(typed["path"]), frame)


def _read_moment(task: Task, path: Path, frame: int | None) -> Moment:
    from ramcade.envs.reading import read_recording  # which plays a movie, and so needs this module

    recording = read_recording(path, task)
    emulation, length = recording.emulation, recording.length
    if emulation is None:
        raise RamcadeError(f"{path} is a recording of {recording.task.game}, which is not a console game.")
    if frame is not None and abs(frame) > length:
        raise RamcadeError(f"{path} has {length:,} frames, so it has no frame {frame:,}. Give one from 0 to {length}.")
    pads = recording.pads[:frame]
    return Moment(
        task=_with_starts(recording.replay_task.settled()),
        inputs=pack_pads(pads),
        sha1=emulation.sha1,
        timing=emulation.timing,
        checksum=max((entry for entry in emulation.checksums if entry[0] <= len(pads)), default=None),
    )
