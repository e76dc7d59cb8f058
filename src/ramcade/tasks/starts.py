"""Bringing a console from power-on to a start state: by a save state, a recording's inputs, and a script of buttons."""

import warnings
from pathlib import Path

import numpy as np

from ramcade.consoles.base import Console
from ramcade.consoles.nes.ram_init import initial_ram
from ramcade.consoles.specs import CONSOLES
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import read_bytes
from ramcade.games.game import Game
from ramcade.games.rules.compiler import Compiler
from ramcade.games.rules.expressions import as_scalar
from ramcade.games.rules.runtime import Condition
from ramcade.games.schema import MAX_SCRIPT_FRAMES
from ramcade.log import suggested
from ramcade.tasks.config import BOOT, DEFAULT_RAM, RecordedStart, TaskConfig
from ramcade.tasks.recording import MAX_INPUTS, checksum, to_pads, unpack
from ramcade.tasks.states import MAX_STATE, is_digest, state_digest, stored_state
from ramcade.types import Bytes

TAP_PERIOD, TAP_FRAMES = 16, 4
"""A script taps a button by holding it for TAP_FRAMES of every TAP_PERIOD frames."""
NOTHING_WATCHED = np.zeros(0, np.int64)


class StartError(RamcadeError):
    """A start's script never met its condition."""

    def __init__(self, message: str, screen: Bytes) -> None:
        super().__init__(message)
        self.screen = screen
        """Where the script was stuck."""


def run_start(console: Console, config: TaskConfig, game: Game, name: str) -> Bytes:
    """Take a console with one machine from power-on to a start. Return the pads that it played, shape (frames, 2)."""
    if path := state_file(config, game, name):
        state = read_bytes(path, "save state", MAX_STATE)
        try:
            console.load(state)
        except RamcadeError as error:
            raise RamcadeError(f"The start {name!r} cannot be loaded. {error}") from error
    elif game.file.console == "nes":
        console.ram[0] = np.frombuffer(initial_ram(power_on_ram(config, name)), np.uint8)
    return _play_start(console, config, game, name)


def state_file(config: TaskConfig, game: Game, name: str) -> Path | None:
    """Return the save state that a start loads first, if it has one."""
    copy = config.states.get(name)
    if copy and not is_digest(copy):
        return game.folder / Path(copy).expanduser()
    if copy and stored_state(copy).is_file():
        return stored_state(copy)
    if recorded := config.moments.get(name):
        return state_file(recorded.task, recorded.task.load_game(), recorded.task.start[0])
    state = game.start(name).state
    original = None if state is None else game.folder / Path(state).expanduser()
    if not copy:
        return original
    if original:
        for path in (original, Path(original.name)):
            if path.is_file() and state_digest(path) == copy:
                return path
    raise RamcadeError(
        f"The start {name!r} begins from a save state that is not on this computer: {Path(state or name).name}, as it "
        f"was when first used. Recordings and policies hold no game data, so copy that state to {stored_state(copy)}."
    )


def power_on_ram(config: TaskConfig, name: str) -> str:
    """Return the pattern in RAM at the power-on that leads to a start. A recorded start has that of its recording."""
    if recorded := config.moments.get(name):
        return power_on_ram(recorded.task, recorded.task.start[0])
    return config.power_on_ram or DEFAULT_RAM


def writes_ram(config: TaskConfig, game: Game, name: str) -> bool:
    """Return whether it takes more than buttons to get to a start from its save state or from power-on."""
    if any(step.write for step in game.start(name).script):
        return True
    recorded = config.moments.get(name)
    return recorded is not None and writes_ram(recorded.task, recorded.task.load_game(), recorded.task.start[0])


def button_starts(config: TaskConfig, game: Game) -> list[str]:
    """Return the starts of a game file that are only a script of buttons."""
    return [
        name
        for name, start in game.file.starts.items()
        if name != BOOT and name not in config.moments and start.state is None and start.recording is None
        if not any(step.write for step in start.script)
    ]


def _play_start(console: Console, config: TaskConfig, game: Game, name: str) -> Bytes:
    pads = []
    if recorded := config.moments.get(name):
        pads.append(_play_recorded_start(console, recorded, name))
    pads.append(_play_script(console, game, name))
    return np.concatenate(pads)


def _play_recorded_start(console: Console, recorded: RecordedStart, name: str) -> Bytes:
    if recorded.sha1 != console.sha1:
        raise RamcadeError(
            f"The start {name!r} was recorded on the ROM with SHA-1 {recorded.sha1}, and the one at hand is "
            f"{console.sha1}. Pass the first as --rom."
        )
    if recorded.timing != console.timing:
        raise RamcadeError(
            f"The start {name!r} was recorded at {recorded.timing} timing, and this plays at {console.timing}. Use "
            f"--timing {recorded.timing}, with no start that was recorded at another."
        )
    if sum(repeats for _, repeats in recorded.inputs) > MAX_INPUTS:
        raise RamcadeError(f"The start {name!r} is damaged: a recording may have {MAX_INPUTS:,} inputs.")
    earlier_pads = _play_start(console, recorded.task, recorded.task.load_game(), recorded.task.start[0])
    pads = to_pads(unpack(recorded.inputs), CONSOLES[console.name].pad_bits)
    frame, expected = recorded.checksum or (0, None)
    console.run(pads[None, :frame], NOTHING_WATCHED)
    if expected is not None and checksum(console.ram[0]) != expected:
        message = f"The start {name!r} differs from the recording that it comes from, by frame {frame}."
        warnings.warn(message, RamcadeWarning, stacklevel=2)
    console.run(pads[None, frame:], NOTHING_WATCHED)
    return np.concatenate([earlier_pads, pads])


def _play_script(console: Console, game: Game, name: str) -> Bytes:
    compiler = Compiler(game, name)
    pressed: list[int] = []
    for number, step in enumerate(game.start(name).script, 1):
        hold, tap = game.pads([step.hold, step.tap])
        writes = [(compiler.address(key), value) for key, value in step.write.items()]
        until = None if step.until is None else Condition(compiler, as_scalar(compiler.translate(step.until)))
        watch = until.program.addresses if until else NOTHING_WATCHED
        if until:
            until.holds(console.read(watch))  # This gives prev() the frame before the step.
        frames = step.limit if until else step.frames or (TAP_PERIOD if tap else 1)
        for frame in range(frames):
            if len(pressed) == MAX_SCRIPT_FRAMES:
                raise RamcadeError(f"{game.name}: start {name!r} runs past {MAX_SCRIPT_FRAMES:,} frames. Shorten it.")
            for address, value in writes:
                console.write(0, address, value)
            pressed.append(hold | (tap if frame % TAP_PERIOD < TAP_FRAMES else 0))
            trace = console.run(to_pads(np.array([pressed[-1:]]), game.spec.pad_bits), watch)
            if until and until.holds(trace[:, 0]):
                break
        else:
            if until:
                raise StartError(
                    f"{game.name}: in step {number} of start {name!r}, `{step.until}` never came true in {frames:,} "
                    f"frames. {suggested('check', game.name)} saves a screenshot of where it was stuck.",
                    console.screen(),
                )
    return to_pads(np.array(pressed, np.int64), game.spec.pad_bits)
