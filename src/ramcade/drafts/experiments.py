"""Runs the experiments on a ROM in order, and collects what they find."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ramcade.drafts import counters, hud, movement
from ramcade.drafts.branch_runner import LEFT, RIGHT, BranchRunner, Timing
from ramcade.drafts.random_play import NUM_MACHINES, STEP_FRAMES, FrontierSearch, PlayLog, random_pads
from ramcade.drafts.title_screen import skip_title_screen
from ramcade.drafts.variables import Variable
from ramcade.envs.make import make_env
from ramcade.envs.playback import DriftDetector, start_replay
from ramcade.errors import RamcadeError
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.types import Bytes, Snapshots

RANDOM_PLAY_STEPS = 360
FRONTIER_STEPS = 150
NUM_TEST_STATES = 8
"""Each button and each byte is tried in so many states."""
SCREEN_SPAN = 300
"""A position that spans more pixels than this is in a world larger than the screen."""
MIN_SCROLL_POSITIONS = 64
"""A game whose screen takes more scroll positions than this may be a side-scroller."""
MIN_SIDE_SCROLLER_DISTANCE = 2048
"""It is taken for one if a search then finishes the level, or gets more than so many pixels along."""
MAX_DEMO_FRAMES = 36_000
MAX_TESTS_PER_DEMO = 64


class DemoFrame(NamedTuple):
    demo: int
    """The index of a demonstration."""
    frame: int


class _Demo(NamedTuple):
    start: Snapshots
    pads: Bytes
    """The first pad, shape (1, frames)."""


@dataclass
class Findings:
    timing: str
    taps: list[int] | None = None
    """The taps that lead from power-on to gameplay."""
    demo_start: DemoFrame | None = None
    """Where gameplay begins in a demonstration, if no taps lead there."""
    buttons: list[int] = field(default_factory=list)
    """Those that do something."""
    variables: dict[str, Variable] = field(default_factory=dict)
    direction: int = 0
    """LEFT or RIGHT for a side-scroller, and 0 for any other game."""
    larger_than_screen: bool = False
    run_button: int = 0
    median_score_gain: int = 1
    screenshot: Bytes | None = None
    """The picture where episodes begin."""
    frames: int = 0
    """How many frames the experiments took."""


def run_experiments(
    rom: Path,
    recordings: list[Recording],
    seed: int,
    threads: int | None,
    timing: Timing | None,
    say: Callable[[str], None],
) -> Findings:
    """Return what the experiments find out about an NES ROM. `say` is given a line of progress for each."""
    with closing(BranchRunner(rom, threads, timing)) as runner:
        findings = Findings(runner.timing)
        log = PlayLog(runner, np.random.default_rng(seed))
        demos = [_open_demo(recording, rom, runner.timing) for recording in recordings]
        say("Looking for a way past the title screen.")
        if skipped := skip_title_screen(runner, log.rng):
            findings.taps, start = skipped
        elif in_demo := _find_gameplay_in_demos(runner, demos):
            findings.demo_start, start = in_demo
        else:
            findings.screenshot = runner.screen(runner.hold(runner.power_on, 0, 300).states)
            findings.frames = runner.frames
            return findings
        findings.screenshot = runner.screen(start)
        _study_gameplay(log, start, demos, findings, say)
        findings.frames = runner.frames
        return findings


def _open_demo(recording: Recording, rom: Path, timing: str) -> _Demo:
    """Return a recording's first state and its inputs, or refuse one that is not of this ROM and timing."""
    if recording.emulation is None or recording.task.load_game().file.console != "nes":
        raise RamcadeError(f"A demonstration is of {recording.task.game}, which is not an NES game. Leave it out.")
    if recording.emulation.timing != timing:
        raise RamcadeError(
            f"A demonstration was played at {recording.emulation.timing.upper()} timing, and this draft is at "
            f"{timing.upper()}. Leave it out, or add --timing {recording.emulation.timing}."
        )
    task = resolve_recording(recording, rom).require_console("only NES games can be drafted")
    with make_env(task.without_observations(), threads=1) as envs:
        start_replay(recording, envs, "A demonstration", skip_noops=False)
        DriftDetector(recording, envs, "A demonstration's replay").check_frame(0)
        return _Demo(envs.backend.console.snapshot(envs.env_ids), recording.pads[None, :MAX_DEMO_FRAMES, 0])


def _find_gameplay_in_demos(runner: BranchRunner, demos: list[_Demo]) -> tuple[DemoFrame, Snapshots] | None:
    """Return the first frame of a demonstration at which the player is seen to have control, and its state."""
    for index, (state, pads) in enumerate(demos):
        stride = max(pads.shape[1] // MAX_TESTS_PER_DEMO, 30)
        for frame in range(0, pads.shape[1], stride):
            if runner.has_control(state)[0]:
                return DemoFrame(index, frame), state
            state = runner.run(state, pads[:, frame : frame + stride]).states
    return None


def _study_gameplay(
    log: PlayLog, start: Snapshots, demos: list[_Demo], findings: Findings, say: Callable[[str], None]
) -> None:
    """Find the buttons and the variables, and put them in `findings`."""
    runner = log.runner
    say("Playing at random.")
    scrolls = _play_from_start(log, start, demos)
    early_states = runner.run(start, random_pads(log.rng, NUM_MACHINES, 8)).states
    test_states = np.concatenate([start, early_states[runner.has_control(early_states)]])[:NUM_TEST_STATES]

    say("Trying each button, and writing to each byte to see what moves.")
    findings.buttons = movement.useful_buttons(runner, test_states)
    x, y = movement.find_position(runner, log, test_states)
    findings.larger_than_screen = any(np.ptp(log.traces[0].read(axis)) > SCREEN_SPAN for axis in (x, y) if axis)

    say("Writing to each byte to see which digits change.")
    on_screen = hud.find_numbers(runner, log, start)
    timer = counters.name_counters(log, on_screen).get("timer")

    say("Looking for lives and health.")
    found = {"x": x, "y": y} | counters.find_lives_and_health(runner, log, _offsets_of([x, y, timer]), on_screen)

    if x and scrolls and np.ptp(positions := log.traces[0].read(x)) > SCREEN_SPAN:
        say("Searching for the end of the level.")
        net_distance = np.median(positions.max(axis=1) + positions.min(axis=1) - 2 * positions[:, 0])
        direction = RIGHT if net_distance >= 0 else LEFT
        frontier = FrontierSearch(log, start, x, y, found.get("lives"), direction).run()
        from_frontier = log.play(frontier, random_pads(log.rng, len(frontier), FRONTIER_STEPS, direction))
        on_screen = hud.find_numbers(runner, log, start)  # More numbers have changed by now.
        found["level"] = counters.find_level(log, from_frontier, x, found.get("lives"), on_screen)
        if found["level"] or abs(from_frontier.read(x)[0, 0] - positions[0, 0]) > MIN_SIDE_SCROLLER_DISTANCE:
            findings.direction = direction
            findings.run_button = movement.find_run_button(runner, start, x, y, direction) if y else 0

    identified = _offsets_of(found.values())
    found |= counters.name_counters(log, [number for number in on_screen if identified.isdisjoint(number.offsets)])
    findings.variables = {name: variable for name, variable in found.items() if variable}
    if score := found.get("score"):
        deltas = log.deltas(score)
        if deltas.max() > 0:
            findings.median_score_gain = int(np.median(deltas[deltas > 0]))


def _play_from_start(log: PlayLog, start: Snapshots, demos: list[_Demo]) -> bool:
    """Log random play and then the demonstrations. Return whether the screen scrolls."""
    pads = np.vstack([random_pads(log.rng, NUM_MACHINES // 2, RANDOM_PLAY_STEPS, favoured) for favoured in (0, RIGHT)])
    pads[0] = 0  # One machine presses nothing.
    scroll_positions: set[int] = set()
    log.play(start, pads, lambda view: scroll_positions.update((view.scroll % 256).tolist()))
    for demo in demos:
        whole_steps = demo.pads.shape[1] // STEP_FRAMES
        log.play(demo.start, demo.pads[:, : whole_steps * STEP_FRAMES])
    return len(scroll_positions) > MIN_SCROLL_POSITIONS


def _offsets_of(variables: Iterable[Variable | None]) -> set[int]:
    return {offset for variable in variables if variable for offset in variable.offsets}
