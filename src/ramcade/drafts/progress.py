"""Finds what counts as progress: numbers, on the screen or not, that play can raise and idling cannot."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.drafts.random_play import STEP_FRAMES, PlayLog, RamTrace, widened
from ramcade.drafts.variables import Part, Variable
from ramcade.types import Bytes, Indices, Mask

MAX_OTHER_COUNTERS = 3
MAX_IDLE_SHARE = 0.4
"""Progress rises for an idle player at less than this share of its rate in play."""
MAX_REVERSALS = 0.15
"""A counter that wraps round or is reset makes so many changes against its direction, for each one with it."""
MAX_EARNING_RATE = 0.1
"""A counter that changes on more of the steps than this counts something that takes no skill."""
MIN_HIDDEN_VALUES = 3
COLUMN_TILES = 24
MIN_COUNTDOWN = 8
"""A hidden counter that falls from less than this is more likely health than a count of what is left to do."""


class Progress(NamedTuple):
    """A number to reward."""

    variable: Variable
    sign: int
    """1 if it should rise, and -1 if it should fall."""
    typical_gain: int
    is_displayed: bool
    per_episode: float
    """How many times it advances in an episode of random play."""


class Episodes:
    """The steps of a log that lie within an episode, as flat arrays."""

    def __init__(self, log: PlayLog, alive: list[Mask]) -> None:
        self.log = log
        self.traces = list(zip(log.traces, alive, strict=True))
        self.is_idle = self.flatten(lambda trace: trace.idle_steps)
        self.is_first_trace = self.flatten(lambda trace: np.full(trace.tiles_redrawn.shape, trace is log.traces[0]))

    def flatten(self, of_trace: Callable[[RamTrace], NDArray[Any]]) -> NDArray[Any]:
        """Return the rows for the steps within episodes, of arrays that have shape (machines, steps, ...)."""
        return np.concatenate([of_trace(trace)[alive] for trace, alive in self.traces])

    def values(self, variable: Variable) -> Indices:
        """Return a variable after each step."""
        return self.flatten(lambda trace: trace.read(variable)[:, 1:])

    def bytes_at(self, offsets: Indices) -> Bytes:
        """Return these bytes after each step."""
        return self.flatten(lambda trace: trace.bytes_at(offsets)[:, 1:])

    def deltas(self, variable: Variable) -> Indices:
        return self.flatten(lambda trace: np.diff(trace.read(variable)))

    def count_directions(self) -> tuple[Indices, Indices]:
        """Return on how many steps each byte rose, and on how many it fell."""
        rises, falls = np.zeros((2, len(self.log.runner.addresses)), np.int64)
        for trace, alive in self.traces:
            deltas = np.diff(trace.changed_values, axis=1).astype(np.int8)[alive]
            rises[trace.changed_offsets] += np.count_nonzero(deltas > 0, axis=0)
            falls[trace.changed_offsets] += np.count_nonzero(deltas < 0, axis=0)
        return rises, falls

    def idle_share(self, gains: Indices) -> float:
        """Return how fast an idle player makes these gains, as a share of the rate of random play or of the search."""
        random_play = self.is_first_trace & ~self.is_idle
        idle, *active = (
            gains[steps].sum() / max(steps.sum(), 1) for steps in (self.is_idle, random_play, ~self.is_idle)
        )
        return float(idle / max(*active, 1e-9))

    def describe(self, variable: Variable, sign: int, is_displayed: bool) -> Progress:
        gains = sign * self.deltas(variable)
        typical_gain = int(np.median(gains[gains > 0])) if (gains > 0).any() else 1
        per_episode = np.count_nonzero(gains[self.is_first_trace] > 0) / len(self.log.traces[0].is_idle)
        return Progress(variable, sign, typical_gain, is_displayed, per_episode)


def find_timer(log: PlayLog, on_screen: list[Variable]) -> Variable | None:
    """Return the longest number on the screen that ticks at an even pace, whatever is pressed."""
    for number in _longest_first(on_screen):
        values = log.traces[0].read(number)
        if _is_timer(log.traces[0], number):
            direction = "falls" if np.sign(np.diff(values)).sum() < 0 else "rises"
            evidence = f"It {direction} about every {tick_period(values)} frames, whatever is pressed."
            return number.with_evidence(evidence, "high")
    return None


def rising_numbers(log: PlayLog, on_screen: list[Variable]) -> list[Variable]:
    """Return the numbers on the screen that begin at 0 or 1, never fall but to there, and are not timers."""
    rising = []
    for number in on_screen:
        values = [trace.read(number) for trace in log.traces]
        initial = values[0][0, 0]
        rises = sum(np.count_nonzero(np.diff(each) > 0) for each in values)
        falls = sum(np.count_nonzero((np.diff(each) < 0) & (each[:, 1:] > initial)) for each in values)
        if initial <= 1 and 3 * falls < rises < MAX_EARNING_RATE * log.steps and not _is_timer(log.traces[0], number):
            rising.append(number)
    return rising


def find_displayed_progress(episodes: Episodes, on_screen: list[Variable]) -> dict[str, Progress]:
    """Return the `score` and other rising counters among the numbers on the screen, by name."""
    trace = episodes.log.traces[0]
    earned, unearned, constant = [], [], []
    for number in _longest_first(on_screen):
        deltas = episodes.deltas(number)
        rises, falls = np.count_nonzero(deltas > 0), np.count_nonzero(deltas < 0)
        if len(number.parts) > 3 and trace.read(number)[0, 0]:  # It is the high score, or tiles queued for the screen.
            continue
        if rises > 3 * falls and not _is_clock(episodes, number):
            evidence = f"It rose {rises:,} times in play and fell {falls:,}."
            if episodes.idle_share(deltas.clip(0)) < MAX_IDLE_SHARE:
                earned.append(
                    number.with_evidence(evidence, "high" if rises >= 10 and len(number.parts) > 1 else "medium")
                )
            else:
                unearned.append(number.with_evidence(f"{evidence} It rises for an idle player too."))
        elif not deltas.any() and len(number.parts) > 2 and not trace.read(number)[0, 0]:
            constant.append(number.with_evidence("It is long and begins at 0, but never rose in play.", "low"))

    # Points that come by luck, or from a gun that fires by itself, are still the score. A rival's points look the same,
    # but the first player's stand first on the screen.
    likeliest = [number for number in unearned[:1] if not earned or _length(number) > _length(earned[0])]
    numbers = (likeliest + earned)[: 1 + MAX_OTHER_COUNTERS] or constant[:1]
    names = ["score", *(f"counter_{index}" for index in range(1, len(numbers)))]
    return {name: episodes.describe(number, 1, is_displayed=True) for name, number in zip(names, numbers, strict=False)}


def find_hidden_progress(episodes: Episodes, excluded: Mask) -> Progress | None:
    """Return a byte that counts one way, and that goes with a change on the screen or that idling leaves alone.

    That finds large digits, digits that the game keeps only as tiles, and counters that are not shown.
    """
    log = episodes.log
    rises, falls = episodes.count_directions()
    advances = np.maximum(rises, falls)
    eligible = (np.minimum(rises, falls) <= MAX_REVERSALS * advances) & log.may_be_counter & ~excluded
    eligible &= (advances >= MIN_HIDDEN_VALUES) & (advances < MAX_EARNING_RATE * len(episodes.is_idle))
    eligible &= (rises > falls) | (log.traces[0].initial[0] >= MIN_COUNTDOWN)
    display_changed = _display_changes(episodes)
    travelled = episodes.flatten(lambda trace: (trace.tiles_redrawn >= COLUMN_TILES) | (np.diff(trace.scroll) != 0))

    ranked = []
    for offset in np.flatnonzero(eligible).tolist():
        variable, sign = Variable((Part(offset),)), 1 if rises[offset] > falls[offset] else -1
        gains = (sign * episodes.deltas(variable)).clip(0)
        num_values = len(np.unique(episodes.values(variable)))
        if not gains.any() or num_values < MIN_HIDDEN_VALUES or _is_clock(episodes, variable):
            continue
        if travelled[gains > 0].mean() > max(0.8, 1.5 * travelled.mean()):  # It counts what is loaded on the way.
            continue
        by_ones = np.mean(gains[gains > 0] == 1) >= 0.6
        is_shown = display_changed.mean() < 0.2 and display_changed[gains > 0].mean() > 0.9
        is_earned = episodes.idle_share(gains) < MAX_IDLE_SHARE / 2
        if by_ones and (is_earned or (is_shown and sign > 0)):
            evidence = f"It {'rose' if sign > 0 else 'fell'} {advances[offset]:,} times in play."
            if is_shown:
                evidence += " Each time, something fixed on the screen changed."
            if is_earned:
                evidence += " It seldom or never did so for an idle player."
            rank = (is_shown and is_earned, is_earned, log.may_be_variable[offset], num_values, advances[offset])
            ranked.append((rank, variable.with_evidence(evidence, "medium" if is_shown else "low"), sign))
    if not ranked:
        return None
    _, variable, sign = max(ranked, key=lambda each: each[0])
    return episodes.describe(variable, sign, is_displayed=False)


def _display_changes(episodes: Episodes) -> Mask:
    """Return the steps near which the background changed, or the tile of a sprite that is fixed and not animated."""
    rises, falls = episodes.count_directions()
    changes = rises + falls
    tiles = np.flatnonzero(episodes.log.in_sprite_page)[1::4]
    is_fixed = (changes[tiles - 1] == 0) & (changes[tiles + 2] == 0)
    digits = tiles[is_fixed & (changes[tiles] < MAX_EARNING_RATE * len(episodes.is_idle))]
    return episodes.flatten(
        lambda trace: widened((trace.tiles_redrawn > 0) | np.diff(trace.bytes_at(digits), axis=1).any(axis=2), 1)
    )


def _is_clock(episodes: Episodes, number: Variable) -> bool:
    """Return whether a number ticks evenly, or has the same value at the same time for random and idle players."""
    agreements = []
    for trace, alive in episodes.traces:
        if trace.is_idle[0] and (trace.initial == trace.initial[0]).all():
            values = trace.read(number)[:, 1:]
            comparable = alive[~trace.is_idle] & alive[0] & (values[0] != values[0, 0])
            agreements += (values[~trace.is_idle] == values[0])[comparable].tolist()
    return _is_timer(episodes.log.traces[0], number) or sum(agreements) > 0.8 * len(agreements)


def tick_period(values: Indices) -> int | None:
    """Return the period in frames if values of shape (machines, steps) tick one way at an even pace, or else None."""
    deltas = np.diff(values)
    early = deltas[:, : deltas.shape[1] // 3]
    ticks = np.count_nonzero(early, axis=1)
    is_monotonic = max(np.count_nonzero(early > 0), np.count_nonzero(early < 0)) > 0.8 * ticks.sum()
    if np.median(ticks) < 3 or not is_monotonic:
        return None
    gaps = np.concatenate([np.diff(np.flatnonzero(row)) for row in early])
    is_regular = np.abs(gaps - np.median(gaps)) <= 1
    if is_regular.mean() <= 0.8:
        return None
    return round(STEP_FRAMES * float(gaps[is_regular].mean()))


def _is_timer(trace: RamTrace, number: Variable) -> bool:
    return tick_period(trace.read(number)) is not None


def _length(number: Variable) -> int:
    """Return a measure of how large a number can be, by which the score stands out from small counters."""
    return sum(part.weight for part in number.parts)


def _longest_first(numbers: list[Variable]) -> list[Variable]:
    return sorted(numbers, key=_length, reverse=True)
