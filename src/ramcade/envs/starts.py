"""Brings a console to one of a game's starts."""

from pathlib import Path

import numpy as np

from ramcade.consoles.base import Bytes, Console
from ramcade.errors import RamcadeError
from ramcade.files import MIB, read_bytes
from ramcade.games.compiler import Compiler
from ramcade.games.functions import single
from ramcade.games.game import Game
from ramcade.games.roms import find_rom
from ramcade.games.rules import Condition
from ramcade.games.schema import MAX_SCRIPT_FRAMES
from ramcade.games.task import Task

TAP_PERIOD, TAP_FRAMES = 16, 4
MAX_STATE = 16 * MIB
NOTHING_WATCHED = np.zeros(0, np.int64)


class StartError(RamcadeError):
    def __init__(self, message: str, screen: Bytes) -> None:
        super().__init__(message)
        self.screen = screen
        """Where the script was stuck."""


def open_console(task: Task, game: Game, count: int = 1, threads: int | None = None) -> Console:
    return game.kind.open(find_rom(game, task.rom, task.any_rom), count, threads, game.file.timing)


def state_file(task: Task, game: Game, name: str) -> Path | None:
    """The save state that a start begins from, if it has one."""
    state = task.states.get(name, game.start(name).state)
    return None if state is None else game.folder / Path(state).expanduser()


def run_start(console: Console, task: Task, game: Game, name: str) -> Bytes:
    """Take a console with one machine from power-on to a start. Returns the pads of each frame that it ran."""
    if path := state_file(task, game, name):
        console.load(read_bytes(path, "save state", MAX_STATE))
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
                    f"frames. `ramcade check {game.name}` saves a screenshot of where it was stuck.",
                    console.screen(),
                )
    return np.array([[pad, 0] for pad in pressed], np.uint8).reshape(-1, 2)
