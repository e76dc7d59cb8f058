"""Identifies the timer, the score, lives, health and the level by how they behave."""

from typing import NamedTuple

import numpy as np

from ramcade.drafts.branch_runner import BranchRunner
from ramcade.drafts.random_play import STEP_FRAMES, ByteChange, PlayLog, RamTrace
from ramcade.drafts.variables import Part, Variable
from ramcade.types import Indices

MAX_OTHER_COUNTERS = 3
MAX_LIFE_CHANGE_RATE = 0.03
"""Lives and health change on fewer of the steps than this."""
MAX_LIFE_CANDIDATES = 24
WAITS_AFTER_LOSS = (40, 120, 120, 120, 160, 160)
"""The frames between tests of whether the player has control, after a life is lost."""
MIN_LEVEL_JUMP = 512
"""x jumps by more pixels than this when a new level begins."""


class _LifeCandidate(NamedTuple):
    offset: int
    loss: ByteChange
    num_falls: int
    falls_by_one: float
    """The fraction of its falls that were by exactly 1."""


def name_counters(log: PlayLog, on_screen: list[Variable]) -> dict[str, Variable]:
    """Return the `timer`, the `score` and other rising counters among the numbers on the screen, by name."""
    trace = log.traces[0]
    timers, rising, constant = [], [], []
    for number in sorted(on_screen, key=lambda number: -sum(part.weight for part in number.parts)):
        deltas = log.deltas(number)
        rises, falls = np.count_nonzero(deltas > 0), np.count_nonzero(deltas < 0)
        starts_alike = np.ptp(trace.initial[:, number.offsets], axis=0).max() == 0
        if period := _tick_period(trace.read(number)):
            evidence = f"It {'falls' if falls > rises else 'rises'} about every {period} frames, whatever is pressed."
            timers.append(number.with_evidence(evidence, "high"))
        elif rises > 3 * falls and starts_alike:
            evidence = f"It rose {rises:,} times in play and fell {falls:,}."
            rising.append(number.with_evidence(evidence, "high" if rises >= 10 and len(number.parts) > 1 else "medium"))
        elif not deltas.any() and len(number.parts) > 2 and not trace.read(number).any():
            constant.append(number.with_evidence("It is long and begins at 0, but never rose in play.", "low"))

    counters = {}
    if timers:
        counters["timer"] = timers[0]
    if scores := rising + constant:
        counters["score"] = scores[0]
    for index, number in enumerate(rising[1 : 1 + MAX_OTHER_COUNTERS], 1):
        counters[f"counter_{index}"] = number
    return counters


def _tick_period(values: Indices) -> int | None:
    """Return the period in frames if values of shape (machines, steps) tick one way at an even pace, or else None."""
    deltas = np.diff(values)
    early = deltas[:, : deltas.shape[1] // 3]
    ticks = np.count_nonzero(early, axis=1)
    is_monotonic = max(np.count_nonzero(early > 0), np.count_nonzero(early < 0)) > 0.9 * ticks.sum()
    if np.median(ticks) < 3 or not is_monotonic:
        return None
    gaps = np.concatenate([np.diff(np.flatnonzero(row)) for row in early])
    is_regular = np.abs(gaps - np.median(gaps)) <= 1
    if is_regular.mean() <= 0.85:
        return None
    return round(STEP_FRAMES * float(gaps[is_regular].mean()))


def find_lives_and_health(
    runner: BranchRunner, log: PlayLog, excluded: set[int], on_screen: list[Variable]
) -> dict[str, Variable]:
    """Return `lives` and `health`: bytes that fall now and then, and end the player's control if made to run out.

    A small number on the screen that falls without any button being pressed also counts as lives.
    """
    initial = log.traces[0].initial[0]
    displayed = {number.offsets[-1]: number for number in on_screen}

    def rank(candidate: _LifeCandidate) -> tuple[bool, float, bool, int]:
        offset = candidate.offset
        return offset not in displayed, -candidate.falls_by_one, initial[offset] == 1, offset

    found: dict[str, Variable] = {}
    for offset, loss, num_falls, falls_by_one in sorted(_life_candidates(log, excluded), key=rank)[
        :MAX_LIFE_CANDIDATES
    ]:
        is_fatal, loss_interrupts_play = _try_running_out(runner, offset, loss)
        name = "lives" if falls_by_one > 0.7 and (loss_interrupts_play or initial[offset] <= 9) else "health"
        is_displayed = offset in displayed
        falls_without_input = (
            is_displayed
            and name == "lives"
            and runner.hold(loss.state_before, 0, STEP_FRAMES).memory[0, offset] == loss.new
        )
        if name in found or not (is_fatal or falls_without_input):
            continue
        variable = Variable((Part(offset),), evidence=displayed[offset].evidence if is_displayed else ())
        proof = "When it was made to run out, the player lost control." if is_fatal else "No button made it fall."
        evidence = f"It begins at {initial[offset]} and fell {num_falls:,} times. {proof}"
        found[name] = variable.with_evidence(evidence, "high" if is_fatal and is_displayed else "medium")
    return found


def _life_candidates(log: PlayLog, excluded: set[int]) -> list[_LifeCandidate]:
    """Return the bytes that begin above 0, seldom change, usually fall before they rise, and are not timers."""
    trace = log.traces[0]
    seldom_changes = (log.change_counts > 0) & (log.change_counts < MAX_LIFE_CHANGE_RATE * log.steps)
    begins_positive = (trace.initial[0] > 0) & (trace.initial[0] < 0xFF)  # A countdown that has finished rests at -1.
    offsets = np.flatnonzero(seldom_changes & begins_positive & log.may_be_variable)
    candidates = []
    for offset in set(offsets.tolist()) - excluded:
        values = trace.bytes_at([offset])[..., 0].astype(np.int64)
        deltas = np.diff(values)
        falls = -deltas[deltas < 0]
        losses = [each for each in log.sampled_changes[offset] if 0 < each.old - each.new <= max(each.old // 2, 1)]
        if not losses or not len(falls):
            continue
        first_deltas = deltas[np.arange(len(deltas)), (deltas != 0).argmax(axis=1)]
        if np.mean(first_deltas[first_deltas != 0] < 0) > 0.7 and not _tick_period(values):
            candidates.append(_LifeCandidate(offset, losses[0], len(falls), float(np.mean(falls == 1))))
    return candidates


def _try_running_out(runner: BranchRunner, offset: int, loss: ByteChange) -> tuple[bool, bool]:
    """Replay a loss with the byte changed. Return whether running out is fatal, and whether a loss interrupts play."""
    # The branches: as it was, with one to spare, falling to exactly 0, and falling from 0.
    view = runner.run(loss.state_before, loss.pads, offset, [0, 1, -loss.new, -loss.old])
    if view.memory[1, offset] != loss.new + 1:  # The game overwrote it, so it is not the counter itself.
        return False, False
    tests = []
    for frames in WAITS_AFTER_LOSS:
        view = runner.hold(view.states, 0, frames)
        tests.append(runner.has_control(view.states))
    has_control = np.array(tests)
    with_spare = has_control[:, 1]
    # For each branch, the number of tests in which it had no control although the branch with one to spare had.
    as_it_was, _, to_zero, from_zero = (with_spare[:, None] & ~has_control).sum(axis=0)
    run_out = max(to_zero, from_zero)
    return bool(run_out >= 2 and run_out > as_it_was - 3), not with_spare[0]


def find_level(
    log: PlayLog, from_frontier: RamTrace, x: Variable, lives: Variable | None, on_screen: list[Variable]
) -> Variable | None:
    """Return the byte that rises by 1 when x jumps and no life is lost, in play from the furthest states reached."""
    jumps = np.abs(np.diff(from_frontier.read(x))) > MIN_LEVEL_JUMP
    finished = jumps.any(axis=1)
    if lives:
        lives_left = from_frontier.read(lives)
        after_jump = np.minimum(jumps.argmax(axis=1) + 4, lives_left.shape[1] - 1)
        finished &= lives_left[np.arange(len(lives_left)), after_jump] >= lives_left[:, 0]
    if not finished.any():
        return None

    deltas = np.diff(from_frontier.changed_values[finished].astype(np.int16), axis=1)
    rose_once = ((deltas == 1).sum(axis=1) == 1) & ((deltas != 0).sum(axis=1) == 1)
    from_start = log.traces[0]
    initial = from_start.initial[0]
    offsets = [
        offset
        for offset in from_frontier.changed_offsets[rose_once.all(axis=0)].tolist()
        if offset not in from_start.changed_offsets and (from_frontier.initial[:, offset] == initial[offset]).all()
    ]
    if not offsets:
        return None
    displayed = {offset for number in on_screen for offset in number.offsets}
    best = min(
        offsets, key=lambda offset: (offset not in displayed, log.change_counts[offset], initial[offset], offset)
    )
    evidence = (
        f"It was constant up to the furthest position reached, and rose by 1 there as x started over ({len(offsets)} "
        "did so)."
    )
    return Variable((Part(best),)).with_evidence(evidence, "high" if best in displayed else "medium")
