"""Decides when an episode is lost: where control is lost, and play begins again or does not come back."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np

from ramcade.drafts.branch_runner import NEW_SCREEN_TILES, BranchRunner
from ramcade.drafts.control import Control
from ramcade.drafts.interruptions import PROBE_STEPS, Interruption, ProbedPlay
from ramcade.drafts.lives import MIN_GAME_OVERS, Counter, steps_around
from ramcade.drafts.loss_flags import Flag, LabelledPlay, find_flags
from ramcade.drafts.movement import MIN_JUMP, jumps
from ramcade.drafts.random_play import STEP_FRAMES, PlayLog, RamTrace, widened
from ramcade.drafts.variables import Variable
from ramcade.types import Indices, Mask, Snapshots

MARGIN_STEPS = 8
"""A life may be taken, or the player moved, so many steps after a loss that no probe noticed."""
LOSS_STEPS = 28
"""A flag must appear within so many steps of a loss."""
MIN_LOSSES = 3


@dataclass(frozen=True)
class Failure:
    """The condition on which an episode is lost."""

    counters: tuple[Counter, ...] = ()
    flags: tuple[Flag, ...] = ()
    evidence: str = ""

    @property
    def deciding_counter(self) -> Counter | None:
        """The counter that ends an episode: lives if there are any, and else one with a limit."""
        lives = [counter for counter in self.counters if counter.name == "lives"]
        return next(iter(lives + [counter for counter in self.counters if counter.limit is not None]), None)

    @property
    def is_known(self) -> bool:
        return bool(self.flags or self.deciding_counter)

    def expression(self, addresses: Indices) -> str:
        """Return the condition as a game file writes it. It is empty if no way to lose is known."""
        conditions = [flag.expression(addresses) for flag in self.flags]
        if counter := self.deciding_counter:
            by_name = {"lives": "change(lives) < 0", "health": "health == {}", "misses": "misses >= {}"}
            conditions.append(by_name[counter.name].format(counter.limit))
        return " or ".join(conditions)

    def holds(self, trace: RamTrace) -> Mask:
        """Return whether the condition holds after each step, shape (machines, steps)."""
        holds = np.zeros(trace.tiles_redrawn.shape, bool)
        for flag in self.flags:
            holds |= trace.bytes_at([flag.offset])[:, 1:, 0] == flag.value
        if counter := self.deciding_counter:
            values = trace.read(counter.variable)
            if counter.name == "lives":
                holds |= (np.diff(values) < 0) | (np.diff(values) == 0xFF)
            else:
                assert counter.limit is not None
                holds |= values[:, 1:] >= counter.limit if counter.name == "misses" else values[:, 1:] == counter.limit
        return holds

    def alive(self, trace: RamTrace, margin: int = 0) -> Mask:
        """Return the steps that come more than `margin` steps before any loss, shape (machines, steps)."""
        holds = self.holds(trace)
        first_losses = np.where(holds.any(axis=1), holds.argmax(axis=1) - margin, holds.shape[1])
        alive: Mask = np.arange(holds.shape[1]) < first_losses[:, None]
        return alive


class _Outcome(Enum):
    """How an interruption ended."""

    GAME_OVER = auto()
    RESPAWN = auto()
    NEW_SCREEN = auto()
    RESUMED = auto()
    UNKNOWN = auto()


def find_failure(
    log: PlayLog,
    control: Control,
    plays: list[ProbedPlay],
    counters: list[Counter],
    position: list[Variable],
    scores: list[Variable],
) -> Failure:
    """Return the failure condition. `plays[0]` is from the game's start, and `scores` are the numbers that rise."""
    by_counter = Failure(tuple(counters))
    start = plays[0].states[:1]
    outcomes = [
        [_classify(log.runner, play, each, start, position, scores) for each in play.interruptions] for play in plays
    ]
    game_overs, respawns = (sum(row.count(each) for row in outcomes) for each in (_Outcome.GAME_OVER, _Outcome.RESPAWN))
    # Without a counter or a game over to go by, being put back somewhere is the only sign of a loss.
    by_respawn = by_counter.deciding_counter is None and game_overs < max(MIN_GAME_OVERS, respawns / 10)
    lost = {_Outcome.GAME_OVER, _Outcome.RESPAWN} if by_respawn else {_Outcome.GAME_OVER}
    harmless = {_Outcome.NEW_SCREEN} if by_respawn else {_Outcome.NEW_SCREEN, _Outcome.RESUMED}

    labelled = []
    num_losses = num_counted_at_once = 0
    for play, row in zip(plays, outcomes, strict=True):
        counted = by_counter.holds(play.trace)
        is_safe = ~widened(counted | jumps(play.trace, position), MARGIN_STEPS)
        is_safe[:, -MARGIN_STEPS:] = False  # A loss may be under way.
        losses = []
        for each, outcome in zip(play.interruptions, row, strict=True):
            counted_here = counted[each.machine, steps_around(each)]
            is_loss = outcome in lost or counted_here.any()
            if is_loss or outcome not in harmless:
                is_safe[each.machine, max(each.first - 1, 0) : each.last + PROBE_STEPS] = False
            else:
                is_safe[each.machine, each.first : each.last] = True
            if is_loss and each.before is not None:
                last = min(each.first + LOSS_STEPS, each.last)
                losses.append((each.machine, slice(each.first * STEP_FRAMES, last * STEP_FRAMES)))
                num_losses += 1
                num_counted_at_once += bool(counted_here[: 2 * PROBE_STEPS + 1].any())
        if by_respawn and respawns < MIN_LOSSES:
            instant = _instant_respawns(play.trace, position)
            losses += instant
            num_losses += len(instant)
        is_safe[:, 0] |= play is plays[0]
        labelled.append(LabelledPlay(play.states, play.pads, np.repeat(is_safe, STEP_FRAMES, axis=1), losses))

    if num_losses - num_counted_at_once < max(MIN_LOSSES, 0.1 * num_losses):
        return by_counter
    flags = find_flags(log, labelled, MIN_LOSSES, partial(_causes_loss, log.runner, control, start, by_counter))
    evidence = f"The player lost {num_losses:,} times, and these bytes took these values then and never in play."
    return Failure(tuple(counters), tuple(flags), evidence if flags else "")


def _instant_respawns(trace: RamTrace, position: list[Variable]) -> list[tuple[int, slice]]:
    """Return the machine and frames of each loss that is too brief to probe: a jump from anywhere to one same place."""
    if len(position) < 2:
        return []
    is_new_screen = widened(trace.tiles_redrawn >= NEW_SCREEN_TILES // 2, MARGIN_STEPS)
    machines, steps = np.nonzero(jumps(trace, position) & ~is_new_screen)
    if len(steps) < MIN_LOSSES:
        return []
    places = np.stack([trace.read(axis) for axis in position], axis=2)
    departures, landings = places[machines, steps], places[machines, steps + 1]
    is_usual = (np.abs(landings - np.median(landings, axis=0)) <= MIN_JUMP // 2).all(axis=1)
    if is_usual.mean() < 0.6 or np.ptp(departures[is_usual], axis=0).max() < MIN_JUMP:
        return []
    return [
        (machine, slice(max(step - PROBE_STEPS, 0) * STEP_FRAMES, (step + 2) * STEP_FRAMES))
        for machine, step in zip(machines[is_usual].tolist(), steps[is_usual].tolist(), strict=True)
    ]


def _causes_loss(
    runner: BranchRunner, control: Control, start: Snapshots, by_counter: Failure, flags: list[Flag]
) -> Mask:
    """Write each flag at the start. Return which of them cost a life or, in a game without lives, take control away."""
    offsets, values = np.array(flags).T
    initial = runner.view(start).memory[0]
    counter = by_counter.deciding_counter
    if counter and counter.name == "lives":
        view = runner.run(start, np.zeros(2 * LOSS_STEPS * STEP_FRAMES), offsets, values - initial[offsets])
        return np.asarray(counter.variable.read(view.memory) == counter.variable.read(initial) - 1)
    view = runner.run(start, np.zeros(STEP_FRAMES), offsets, values - initial[offsets])
    return ~control.probe(view.states, np.ones(len(flags), bool))


def _classify(
    runner: BranchRunner,
    play: ProbedPlay,
    interruption: Interruption,
    start: Snapshots,
    position: list[Variable],
    scores: list[Variable],
) -> _Outcome:
    machine, first, last = interruption.machine, interruption.first, interruption.last
    before, after = interruption.before, interruption.after
    values = [play.trace.read(score)[machine] for score in scores]
    if interruption.is_permanent:
        # A game that ends on the very point that the player scores may have been won.
        just_scored = any(each[first + PROBE_STEPS] > each[max(first - 1, 0)] for each in values)
        return _Outcome.UNKNOWN if just_scored else _Outcome.GAME_OVER
    if before is None or after is None:
        return _Outcome.UNKNOWN
    initial = [score.read(runner.view(start).memory[0]) for score in scores]
    was_reset = all(each[last] <= value for each, value in zip(values, initial, strict=True))
    if was_reset and any(each[first] > each[last] for each in values):  # A new game has begun.
        return _Outcome.GAME_OVER
    if not runner.show_same_screen(after, start) and not runner.show_same_screen(after, before):
        return _Outcome.NEW_SCREEN
    earned_points = any(each[last] > each[first] for each in values)
    was_moved = jumps(play.trace, position)[machine, first:last].any() if position else interruption.probes >= 3
    return _Outcome.RESPAWN if was_moved and not earned_points else _Outcome.RESUMED
