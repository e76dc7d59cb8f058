"""Runs the experiments on a ROM in order, and collects what they find."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ramcade.drafts import actions, hud, places, progress
from ramcade.drafts.actions import Actions
from ramcade.drafts.branch_runner import LEFT, RIGHT, BranchRunner
from ramcade.drafts.control import RELEASE_FRAMES, Control
from ramcade.drafts.demonstrations import Demo
from ramcade.drafts.exploration import DOOMED_STEPS, Exploration
from ramcade.drafts.failure import Failure, find_failure
from ramcade.drafts.hints import Hints, find_hinted_variables, with_hinted_losses
from ramcade.drafts.interruptions import ProbedPlay, play_with_probes
from ramcade.drafts.lives import Counter, find_counters
from ramcade.drafts.movement import find_position, with_high_byte
from ramcade.drafts.progress import Episodes, Progress
from ramcade.drafts.random_play import IDLE_FROM, STEP_FRAMES, PlayLog, random_pads
from ramcade.drafts.variables import Variable, offsets_of
from ramcade.types import Bytes, Snapshots

FIRST_PLAY = (24, 360)
"""The machines and steps of random play from the start."""
LONG_PLAY = (8, 1100)
"""Of more, if that found no way to lose."""
FRONTIER_PLAY = (16, 220)
"""Of random play from where the search got to."""
NUM_IDLE = 3
NUM_TEST_STATES = 8
"""Each button and each byte is tried in so many states."""
EARLY_STEPS = 24
NUM_DISTANT_STATES = 24
MIN_IDLE_STEPS = 8
"""An episode that an idle player loses sooner may be lost during its no-op start."""
MIN_LINEAR_DISTANCE = 2048
"""A side-scroller needs no way back if the search finishes its level, or gets more than so many pixels along."""


@dataclass
class Findings:
    variables: dict[str, Variable] = field(default_factory=dict)
    actions: Actions | None = None
    frame_skip: int = 4
    failure: Failure = field(default_factory=Failure)
    idling_loses: bool = False
    opening: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))
    """Inputs to add to the start, which put off a loss that would otherwise come at once."""
    progress: dict[str, Progress] = field(default_factory=dict)
    scroll: tuple[int, int] | None = None
    """The sign and the modulus of the variable `scroll`."""
    larger_than_screen: bool = False
    direction: int = 0
    """LEFT or RIGHT for a side-scroller, and 0 for any other game."""
    is_linear: bool = False
    """Whether a side-scroller can be played without turning back."""
    run_button: int = 0


class Experiments:
    """Studies a game from a state in which it is in play. `say` is given a line of progress for each experiment."""

    def __init__(
        self, runner: BranchRunner, start: Snapshots, hints: Hints, rng: np.random.Generator, say: Callable[[str], None]
    ) -> None:
        self._runner = runner
        self._start = start
        self._hints = hints
        self._say = say
        self._log = PlayLog(runner, rng, start)
        self._control = Control(runner, start)
        self._plays: list[ProbedPlay] = []
        self._on_screen: list[Variable] = []
        self._hinted: dict[str, Variable] = {}
        self._found = Findings()

    def run(self, demos: list[Demo]) -> Findings:
        log, found = self._log, self._found
        self._say("Playing at random.")
        self._play_at_random(self._start, *FIRST_PLAY, NUM_IDLE)
        for demo in [*demos, *self._hints.demos]:
            if whole_steps := len(demo.pads) // STEP_FRAMES:
                log.play(demo.start, demo.pads[None, : whole_steps * STEP_FRAMES])

        self._say("Writing to each byte, to see what moves and which digits change.")
        test_states = self._early_states()
        self._on_screen = hud.find_numbers(self._runner, log, self._start)
        self._hinted = find_hinted_variables(log, self._hints, self._on_screen)
        coordinates = find_position(self._runner, log, test_states)
        position = {axis: with_high_byte(log, coordinate) for axis, coordinate in coordinates.items()}
        self._add(x=position.get("x"), y=position.get("y"))
        self._add(timer=progress.find_timer(log, self._on_screen))

        self._say("Looking for where the game is lost.")
        self._find_failure()
        if not found.failure.is_known:
            self._play_at_random(self._start, *LONG_PLAY, NUM_IDLE)
            self._find_failure()

        self._say("Searching for rare events.")
        search = Exploration(log, self._start, found.failure, found.variables.get("x"), found.variables.get("y"))
        frontier = search.run(FRONTIER_PLAY[0])
        self._play_at_random(frontier, *FRONTIER_PLAY)
        self._on_screen = hud.find_numbers(self._runner, log, self._start)  # More has changed by now.
        # Random play may not have got far enough to show x's high byte.
        if "x" in coordinates and found.variables["x"] == coordinates["x"].variable:
            self._add(x=with_high_byte(log, coordinates["x"]))
        self._find_failure()
        self._add(**{counter.name: counter.variable for counter in found.failure.counters})

        self._say("Looking for what counts as progress.")
        episodes = Episodes(log, [found.failure.alive(trace, DOOMED_STEPS) for trace in log.traces])
        if not len(episodes.is_idle):  # Every episode was lost at once.
            episodes = Episodes(log, [Failure().alive(trace) for trace in log.traces])
        self._find_places(episodes)
        self._find_progress(episodes, test_states)

        self._say("Trying each button.")
        # A button may matter only where it earns a point or opens a door.
        earners = [each.variable for each in found.progress.values()] + [found.variables.get("room")]
        events = [
            change.state_before for offset in sorted(offsets_of(earners)) for change in log.sampled_changes[offset]
        ]
        states = np.concatenate([test_states, frontier[:NUM_TEST_STATES], search.sample(NUM_DISTANT_STATES), *events])
        found.actions = actions.find_actions(self._runner, states)
        self._study_idling(found.actions)
        found.variables |= self._hinted
        return found

    @property
    def _position(self) -> list[Variable]:
        return [self._found.variables[axis] for axis in "xy" if axis in self._found.variables]

    def _add(self, **variables: Variable | None) -> None:
        """Note variables that were found. A hint overrides an experiment."""
        for name, variable in variables.items():
            if chosen := self._hinted.get(name, variable):
                self._found.variables[name] = chosen

    def _play_at_random(self, states: Snapshots, machines: int, steps: int, idle: int = 0) -> None:
        favoured = np.resize([0, RIGHT, 0, RIGHT, 0, LEFT], machines)
        pads = random_pads(self._log.rng, machines, steps, favoured)
        pads[:idle, IDLE_FROM * STEP_FRAMES // 2 :] = 0
        pads[: min(idle, 1)] = 0
        self._plays.append(play_with_probes(self._log, self._control, states, pads))

    def _early_states(self) -> Snapshots:
        """Return the start, and states soon after it in which the player has control."""
        pads = random_pads(self._log.rng, 4 * NUM_TEST_STATES, EARLY_STEPS)
        lengths = self._log.rng.integers(STEP_FRAMES, pads.shape[1], len(pads))  # A sprite may blink, or be late.
        ends = [self._runner.run(self._start, row[:length]) for row, length in zip(pads, lengths, strict=True)]
        states = np.concatenate([view.states for view in ends])
        has_control = self._control.probe(states, np.ones(len(states), bool))
        return np.concatenate([self._start, states[has_control]])[:NUM_TEST_STATES]

    def _find_failure(self) -> None:
        log, variables = self._log, self._found.variables
        counters = [Counter(name, self._hinted[name], 0) for name in ("lives", "health") if name in self._hinted]
        if not counters:
            counters = list(self._found.failure.counters)
            if not any(counter.name == "lives" for counter in counters):
                excluded = offsets_of([*variables.values(), *self._hinted.values()])
                counters = find_counters(log, self._control, self._plays, self._on_screen, excluded) or counters
        taken = offsets_of([*self._position, *(counter.variable for counter in counters)])
        scores = [each for each in progress.rising_numbers(log, self._on_screen) if taken.isdisjoint(each.offsets)]
        failure = find_failure(log, self._control, self._plays, counters, self._position, scores)
        self._found.failure = with_hinted_losses(log, self._hints, failure)

    def _find_places(self, episodes: Episodes) -> None:
        log, found = self._log, self._found
        x, y = found.variables.get("x"), found.variables.get("y")
        extent = max(places.span(episodes, x), places.span(episodes, y))
        found.larger_than_screen = x is not None and extent > places.SCREEN_SPAN
        found.direction = places.find_direction(episodes, x, y)
        if x and found.direction:
            from_frontier = self._plays[-1].trace
            alive = found.failure.alive(from_frontier, DOOMED_STEPS)
            self._add(level=places.find_level(log, from_frontier, alive, x, self._on_screen))
            found.is_linear = "level" in found.variables or places.span(episodes, x) > MIN_LINEAR_DISTANCE
            if y:
                found.run_button = actions.find_run_button(self._runner, self._start, x, y, found.direction)
        else:
            counters = offsets_of(counter.variable for counter in found.failure.counters)
            self._add(room=places.find_room(episodes, self._position, counters))
            if not found.larger_than_screen and (scroll := places.find_scroll(episodes)):
                self._add(scroll=scroll[0])
                found.scroll = scroll[1:]
        if axis := x or y:
            found.frame_skip = actions.choose_frame_skip(episodes.deltas(axis), found.larger_than_screen)

    def _find_progress(self, episodes: Episodes, test_states: Snapshots) -> None:
        found = self._found
        identified = offsets_of([*found.variables.values(), *self._hinted.values()])
        unnamed = [number for number in self._on_screen if identified.isdisjoint(number.offsets)]
        found.progress = progress.find_displayed_progress(episodes, unnamed)
        has_score = any(each.variable.confidence != "low" or each.per_episode for each in found.progress.values())
        if score := self._hinted.get("score"):
            found.progress = {"score": episodes.describe(score, 1, is_displayed=True)}
        elif not found.direction and not has_score:
            excluded = actions.bytes_following_buttons(self._runner, test_states)
            excluded[list(identified)] = True
            if hidden := progress.find_hidden_progress(episodes, excluded):
                found.progress["counter"] = hidden
        self._add(**{name: each.variable for name, each in found.progress.items()})

    def _study_idling(self, tried: Actions) -> None:
        """Note whether an idle player loses and, if it does so at once, find a press that puts that off."""
        found = self._found
        idle = [found.failure.alive(play.trace)[play.trace.is_idle] for play in self._plays]
        found.idling_loses = any(len(alive) and alive[:, -1].mean() < 0.5 for alive in idle)
        if idle[0][0].sum() >= MIN_IDLE_STEPS:
            return
        openings = [[0] * wait + [button] * 2 for button in tried.buttons for wait in (RELEASE_FRAMES, STEP_FRAMES)]
        pads = np.zeros((len(openings), 2 * MIN_IDLE_STEPS * STEP_FRAMES), np.uint8)
        for row, opening in zip(pads, openings, strict=True):
            row[: len(opening)] = opening
        if openings:
            frames_alive = STEP_FRAMES * found.failure.alive(self._log.play(self._start, pads)).sum(axis=1)
            frames_left = frames_alive - [len(opening) for opening in openings]
            if frames_left.max() > STEP_FRAMES * idle[0][0].sum():
                found.opening = np.array(openings[frames_left.argmax()], np.uint8)
