"""The experiments, in order."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ramcade.drafts import counters, movement
from ramcade.drafts.bench import LEFT, RIGHT, Bench, Timing
from ramcade.drafts.entering import enter
from ramcade.drafts.numbers import Number
from ramcade.drafts.readouts import readouts
from ramcade.drafts.roaming import MACHINES, STEP, Log, search
from ramcade.envs.playback import Replay
from ramcade.errors import RamcadeError
from ramcade.tasks.recording import Recording
from ramcade.types import Bytes, Snapshots

ROAMING_STEPS, ENDING_STEPS = 360, 150
STATES = 8
"""In which a button or a byte is tried."""
WIDE, SCROLLING = 300, 64
"""A game may go one way if x spans more pixels than this, and the screen scrolls to more places than that."""
FAR = 2048
"""It does if a search then ends the level, or gets so many pixels along."""
MAX_DEMO_FRAMES, DEMO_LOOKS = 36_000, 64


@dataclass
class Findings:
    timing: str = "ntsc"
    taps: list[int] | None = None
    """The button of each beat from power-on to play."""
    moment: tuple[int, int] | None = None
    """Failing that, the demonstration and its frame where play begins."""
    buttons: list[int] = field(default_factory=list)
    variables: dict[str, Number] = field(default_factory=dict)
    way: int = 0
    """The direction in which the game goes on, if it scrolls."""
    rooms: bool = False
    """Whether the world is larger than a screen."""
    run_button: int = 0
    usual_gain: int = 1
    """Of the score."""
    screen: Bytes | None = None
    frames: int = 0


def investigate(
    rom: Path, demos: list[Recording], seed: int, threads: int | None, timing: Timing | None, say: Callable[[str], None]
) -> Findings:
    with closing(Bench(rom, threads, timing)) as bench:
        found, log = Findings(bench.timing), Log(bench, np.random.default_rng(seed))
        shown = [_opened(demo, rom, bench) for demo in demos]
        say("Looking for a way past the title screen.")
        start = _start(bench, log, shown, found)
        if start is None:
            found.screen = bench.screen(bench.hold(bench.power_on, 0, 300).states)
        else:
            found.screen = bench.screen(start)
            _study(bench, log, start, shown, found, say)
        found.frames = bench.frames
        return found


def _opened(demo: Recording, rom: Path, bench: Bench) -> tuple[Snapshots, Bytes]:
    """The state in which a demonstration begins, and its first pad."""
    if demo.emulation is None or demo.task.load_game().file.console != "nes":
        raise RamcadeError(f"A demonstration is of {demo.task.game}, which is not an NES game. Leave it out.")
    if demo.emulation.timing != bench.timing:
        raise RamcadeError(
            f"A demonstration was played at {demo.emulation.timing.upper()} timing, and this draft is at "
            f"{bench.timing.upper()}. Leave it out, or add --timing {demo.emulation.timing}."
        )
    with closing(Replay(demo, str(rom)).console) as console:
        return console.snapshot(np.zeros(1, np.int64)), demo.pads[None, :MAX_DEMO_FRAMES, 0]


def _start(bench: Bench, log: Log, shown: list[tuple[Snapshots, Bytes]], found: Findings) -> Snapshots | None:
    if entered := enter(bench, log.rng):
        found.taps, state = entered
        return state
    for number, (state, pads) in enumerate(shown):
        stride = max(pads.shape[1] // DEMO_LOOKS, 30)
        for frame in range(0, pads.shape[1], stride):
            if bench.in_control(state)[0]:
                found.moment = number, frame
                return state
            state = bench.run(state, pads[:, frame : frame + stride]).states
    return None


def _study(
    bench: Bench,
    log: Log,
    start: Snapshots,
    shown: list[tuple[Snapshots, Bytes]],
    found: Findings,
    say: Callable[[str], None],
) -> None:
    say("Playing at random.")
    pads = np.vstack([log.random_pads(MACHINES // 2, ROAMING_STEPS, way) for way in (0, RIGHT)])
    pads[0] = 0
    scrolls: set[int] = set()
    log.play(start, pads, lambda sight: scrolls.update((sight.scroll % 256).tolist()))
    for state, pressed in shown:
        log.play(state, pressed[:, : pressed.shape[1] // STEP * STEP])
    early = bench.run(start, log.random_pads(MACHINES, 8)).states
    states = np.concatenate([start, early[bench.in_control(early)]])[:STATES]

    say("Trying each button, and writing to each byte to see what moves.")
    found.buttons = movement.useful_buttons(bench, states)
    x, y = movement.position(bench, log, states)
    say("Writing to each byte to see which digits change.")
    numbers = readouts(bench, log, start)
    clocks = counters.named(log, numbers).get("timer")
    taken = {cell for number in (x, y, clocks) if number for cell in number.cells}
    say("Looking for lives and health.")
    vitals = dict(counters.vital(bench, log, taken, numbers))
    level = None
    found.rooms = any(np.ptp(log.stretches[0].read(number)) > WIDE for number in (x, y) if number)
    if x and len(scrolls) > SCROLLING and np.ptp(places := log.stretches[0].read(x)) > WIDE:
        say("Searching for the end of the level.")
        gone = np.median(places.max(axis=1) + places.min(axis=1) - 2 * places[:, 0])
        way = RIGHT if gone >= 0 else LEFT
        (furthest,) = deque(search(log, start, x, y, vitals.get("lives"), way), maxlen=1)
        ending = log.play(furthest, log.random_pads(len(furthest), ENDING_STEPS, way))
        numbers = readouts(bench, log, start)
        level = counters.level(log, ending, x, vitals.get("lives"), numbers)
        if level or abs(ending.read(x)[0, 0] - places[0, 0]) > FAR:
            found.way, found.run_button = way, movement.run_button(bench, start, x, y, way) if y else 0
    known = {"x": x, "y": y, **vitals, "level": level}
    taken = {cell for number in known.values() if number for cell in number.cells}
    known |= counters.named(log, [number for number in numbers if taken.isdisjoint(number.cells)])
    found.variables = {name: number for name, number in known.items() if number}
    if "score" in found.variables and (gains := log.differences(found.variables["score"])).max() > 0:
        found.usual_gain = int(np.median(gains[gains > 0]))
