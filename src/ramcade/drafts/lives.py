"""Finds the counters that end the game when they run out: lives, health, and misses that count up to a limit."""

from typing import NamedTuple

import numpy as np

from ramcade.drafts.control import Control
from ramcade.drafts.interruptions import PERMANENT_PROBES, PROBE_STEPS, Interruption, ProbedPlay, wait_for_control
from ramcade.drafts.progress import tick_period
from ramcade.drafts.random_play import ByteChange, PlayLog
from ramcade.drafts.variables import Part, Variable
from ramcade.types import Indices, Mask, Snapshots

MAX_CHANGE_RATE = 0.03
"""Lives and health change on fewer of the steps than this."""
MAX_CANDIDATES = 12
MIN_FALLS = 3
MAX_LIVES = 20
SPARE = 2
"""What a counter is left with, to see what happens when it does not run out."""
MIN_PROBES_TO_LOSE_A_LIFE = 2
"""A shorter interruption is a hit's recoil."""
MIN_GAME_OVERS = 3


class Counter(NamedTuple):
    name: str
    """`lives` if it is one digit or its loss interrupts play, `health` if not, or `misses` if it counts up."""
    variable: Variable
    limit: int | None = None
    """The value at which the game is lost, if there is one."""


class _Candidate(NamedTuple):
    offset: int
    losses: list[ByteChange]
    num_falls: int
    falls_by_one: bool
    interrupts: bool


def find_counters(
    log: PlayLog, control: Control, plays: list[ProbedPlay], on_screen: list[Variable], excluded: set[int]
) -> list[Counter]:
    """Return at most one counter of each name. Falling ones are tested by making them run out."""
    initial = log.traces[0].initial[0]
    displayed = {number.offsets[-1]: number for number in on_screen}

    def rank(each: _Candidate) -> tuple[bool, bool, bool, bool, int]:
        begins_at = initial[each.offset]
        return each.offset not in displayed, not each.falls_by_one, begins_at == 1, begins_at > 16, -each.num_falls

    found: dict[str, Counter] = {}
    for candidate in sorted(_falling_candidates(log, plays, on_screen, excluded), key=rank)[:MAX_CANDIDATES]:
        offset = candidate.offset
        is_one_digit = offset in displayed and initial[offset] <= 9  # Health is shown as a gauge or as hearts.
        name = "lives" if candidate.interrupts or is_one_digit else "health"
        if name in found or (name == "lives" and initial[offset] > MAX_LIVES and offset not in displayed):
            continue
        losses = candidate.losses if offset in displayed else candidate.losses[:1]
        outcomes = (_try_running_out(log, control, plays[0].states[:1], offset, loss, is_one_digit) for loss in losses)
        is_fatal, limit = next((outcome for outcome in outcomes if outcome[0]), (False, None))
        if is_fatal or (is_one_digit and candidate.interrupts):
            variable = Variable((Part(offset),), evidence=displayed[offset].evidence if offset in displayed else ())
            proof = "Running out took control away." if is_fatal else "Each fall interrupted play."
            evidence = f"It begins at {initial[offset]} and fell {candidate.num_falls:,} times. {proof}"
            variable = variable.with_evidence(evidence, "high" if is_fatal and offset in displayed else "medium")
            found[name] = Counter(name, variable, limit)
    if not found and (misses := _find_misses(log, plays, excluded)):
        return [misses]
    return list(found.values())


def steps_around(interruption: Interruption) -> slice:
    """Return the steps on which a counter may change because of the event behind an interruption."""
    return slice(max(interruption.first - PROBE_STEPS, 0), interruption.last + PROBE_STEPS)


def _falling_candidates(
    log: PlayLog, plays: list[ProbedPlay], on_screen: list[Variable], excluded: set[int]
) -> list[_Candidate]:
    """Return the bytes that begin above 0, seldom change and mostly fall, but not as a timer does or to earn points."""
    initial = log.traces[0].initial[0]
    seldom_changes = (log.change_counts > 0) & (log.change_counts < MAX_CHANGE_RATE * log.steps)
    begins_positive = (initial > 0) & (initial < 0xFF)  # A countdown that has finished rests at -1.
    offsets = np.flatnonzero(seldom_changes & begins_positive & log.may_be_variable)
    values = [play.trace.bytes_at(offsets) for play in plays]
    deltas = np.concatenate([np.vstack(list(np.diff(each, axis=1).astype(np.int8))) for each in values])
    interrupted = np.concatenate([_interrupted_steps(play).ravel() for play in plays])
    scored = np.concatenate([_scoring_steps(play, on_screen).ravel() for play in plays])

    candidates = []
    for column, offset in enumerate(offsets.tolist()):
        falls = deltas[:, column] < 0
        losses = [each for each in log.sampled_changes[offset] if 0 < each.old - each.new <= max(each.old // 2, 1)]
        if offset in excluded or not losses or falls.sum() < max(MIN_FALLS, 1.4 * np.sum(deltas[:, column] > 0)):
            continue
        sizes = np.bincount(-deltas[falls, column].astype(np.int64))
        is_regular = sizes.max() >= 0.5 * sizes.sum()
        # A large number that only dips is the high byte of an address.
        drains = initial[offset] <= MAX_LIVES or values[0][..., column].min() <= 0.75 * initial[offset]
        is_timer = tick_period(values[0][..., column].astype(np.int64))
        if is_regular and drains and not is_timer and scored[falls].mean() < 0.5:
            interrupts = bool(interrupted[falls].mean() > 0.7)
            candidates.append(_Candidate(offset, losses, int(falls.sum()), bool(sizes.argmax() == 1), interrupts))
    return candidates


def _interrupted_steps(play: ProbedPlay) -> Mask:
    interrupted = np.zeros(play.trace.tiles_redrawn.shape, bool)
    for each in play.interruptions:
        if each.probes >= MIN_PROBES_TO_LOSE_A_LIFE or each.after is None:
            interrupted[each.machine, steps_around(each)] = True
    return interrupted


def _scoring_steps(play: ProbedPlay, on_screen: list[Variable]) -> Mask:
    """Return the steps on which a number on the screen rose, of those numbers that mostly rise and are no timers."""
    scored = np.zeros(play.trace.tiles_redrawn.shape, bool)
    for number in on_screen:
        values = play.trace.read(number)
        deltas = np.diff(values)
        if np.count_nonzero(deltas > 0) > 3 * np.count_nonzero(deltas < 0) and not tick_period(values):
            scored |= deltas > 0
    return scored


def _try_running_out(
    log: PlayLog, control: Control, start: Snapshots, offset: int, loss: ByteChange, is_one_digit: bool
) -> tuple[bool, int | None]:
    """Replay a fall with the byte changed. Return whether running out is fatal, and the value that shows it."""
    runner = log.runner
    # The branches: falling to a little above 0, to exactly 0, and from 0. The first is as fatal as the others to an
    # address or an index.
    spare = SPARE if loss.new != SPARE else SPARE + 1
    view = runner.run(loss.state_before, loss.pads, offset, [spare - loss.new, -loss.new, -loss.old])
    with_spare, _, below_zero = view.memory[:, offset].tolist()
    if with_spare != spare:  # The game overwrote it, so it is not the counter itself.
        return False, None
    usual_probes, spared = wait_for_control(runner, control, view.states[:1])
    for branch, limit in ((1, 0), (2, below_zero or None)):
        probes, after = wait_for_control(runner, control, view.states[branch : branch + 1])
        was_refilled = after.memory[0, offset] == log.traces[0].initial[0, offset] != spared.memory[0, offset]
        if probes < usual_probes + (1 if was_refilled else 2):
            continue
        # A count of what is left to collect or shoot also interrupts play when it runs out, but leads to a new screen.
        familiar = (start, loss.state_before, spared.states)
        if (
            probes == PERMANENT_PROBES
            or (is_one_digit and was_refilled)
            or any(runner.show_same_screen(after.states, each) for each in familiar)
        ):
            return True, limit
    return False, None


def _find_misses(log: PlayLog, plays: list[ProbedPlay], excluded: set[int]) -> Counter | None:
    """Return a byte that counts up, as it does for an idle player, to a limit at which most games end."""
    seldom_changes = log.change_counts < MAX_CHANGE_RATE * log.steps
    for play in plays:
        trace = play.trace
        endings = {each.machine: each for each in play.interruptions if each.is_permanent}
        if len(endings) < MIN_GAME_OVERS or not trace.is_idle.any():
            continue
        for column, offset in enumerate(trace.changed_offsets.tolist()):
            if offset in excluded or not (seldom_changes[offset] and log.may_be_counter[offset]):
                continue
            values = trace.changed_values[..., column].astype(np.int64)
            limit = int(np.median([values[each.machine, each.first + 2 * PROBE_STEPS] for each in endings.values()]))
            rises_when_idle = values[trace.is_idle].max() >= values[0, 0] + 2
            if rises_when_idle and limit >= values[0, 0] + 2 and _ends_the_game(values, limit, endings):
                evidence = f"It rises from {values[0, 0]}, and the game ended when it reached {limit}."
                return Counter("misses", Variable((Part(offset),)).with_evidence(evidence, "medium"), limit)
    return None


def _ends_the_game(values: Indices, limit: int, endings: dict[int, Interruption]) -> bool:
    """Return whether values of shape (machines, steps) count up, and the game ends as they reach the limit."""
    confirmed = refuted = 0
    for machine in np.flatnonzero((values >= limit).any(axis=1)).tolist():
        step = int((values[machine] >= limit).argmax())
        deltas = np.diff(values[machine, : step + 1])
        if deltas.min() < 0 or not deltas[: -2 * PROBE_STEPS].any():  # It has to begin well before the end.
            return False
        if machine in endings and abs(step - endings[machine].first) <= 2 * PROBE_STEPS:
            confirmed += 1
        else:
            refuted += machine in endings or step < values.shape[1] - PROBE_STEPS * (PERMANENT_PROBES + 2)
    return confirmed >= max(len(endings) / 2, 4 * refuted) and not tick_period(values)
