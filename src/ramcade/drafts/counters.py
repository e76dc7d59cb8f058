"""Tells the timer, the score, lives and the level by how they behave."""

from collections.abc import Iterator

import numpy as np

from ramcade.drafts.bench import Bench
from ramcade.drafts.numbers import Number, Part
from ramcade.drafts.roaming import STEP, Log, Moment, Stretch
from ramcade.types import Indices

RARE = 0.03
"""Lives and health change on no more of the steps than this."""
MOST_TRIED = 24
AFTERMATH = (40, 120, 120, 120, 160, 160)
"""The frames from one look to the next, after the last life is lost."""


def named(log: Log, shown: list[Number]) -> dict[str, Number]:
    """Of the numbers on the screen, the timer, the score, and what else counts up."""
    clocks, rising, still = [], [], []
    for number in sorted(shown, key=lambda number: -sum(part.weight for part in number.parts)):
        steps = log.differences(number)
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if period := _period(log.stretches[0].read(number)):
            evidence = f"It {'falls' if falls > rises else 'rises'} about every {period} frames, whatever is pressed."
            clocks.append(number.given(evidence, "high"))
        elif rises > 3 * falls and np.ptp(log.stretches[0].first[:, number.cells], axis=0).max() == 0:
            evidence = f"It rose {rises:,} times in play and fell {falls:,}."
            rising.append(number.given(evidence, "high" if rises >= 10 and len(number.parts) > 1 else "medium"))
        elif not rises + falls and len(number.parts) > 2 and not log.stretches[0].read(number).any():
            still.append(number.given("It is long and begins at 0, but never rose in play.", "low"))
    others = {f"counter_{i}": number for i, number in enumerate(rising[1:4], 1)}
    return dict(zip(["timer"], clocks, strict=False)) | dict(zip(["score"], rising + still, strict=False)) | others


def _period(values: Indices) -> int | None:
    """In frames, if it ticks one way at an even pace, and all but alike on every machine."""
    steps = np.diff(values)
    early = steps[:, : steps.shape[1] // 3]
    ticks = np.count_nonzero(early, axis=1)
    one_way = max(np.count_nonzero(early > 0), np.count_nonzero(early < 0)) > 0.9 * ticks.sum()
    gaps = np.concatenate([np.diff(np.flatnonzero(row)) for row in early])
    if np.median(ticks) >= 3 and one_way and np.mean(np.abs(gaps - np.median(gaps)) <= 1) > 0.85:
        return round(STEP * float(gaps[np.abs(gaps - np.median(gaps)) <= 1].mean()))
    return None


def vital(bench: Bench, log: Log, taken: set[int], shown: list[Number]) -> Iterator[tuple[str, Number]]:
    """Lives and health: bytes that fall now and then, and that take the control away if they are made to run out.
    A small number on the screen that no button uses up will do as well."""
    opening, names = log.stretches[0].first[0], set()
    on_screen = {number.cells[-1]: number for number in shown}
    rare = np.flatnonzero((log.changes > 0) & (log.changes < RARE * log.steps) & (opening > 0) & log.own)
    ranked = []
    for cell in set(rare.tolist()) - taken:
        values = log.stretches[0].bytes([cell])[..., 0].astype(np.int64)
        steps = np.diff(values)
        firsts = steps[np.arange(len(steps)), (steps != 0).argmax(axis=1)]
        falls = -steps[steps < 0]
        moments = [moment for moment in log.moments[cell] if 0 < moment.old - moment.new <= max(moment.old // 2, 1)]
        if moments and len(falls) and np.mean(firsts[firsts != 0] < 0) > 0.7 and not _period(values):
            ranked.append(
                (cell not in on_screen, -np.mean(falls == 1), opening[cell] == 1, cell, moments[0], len(falls))
            )
    for _, by_one, _, cell, moment, count in sorted(ranked)[:MOST_TRIED]:
        fatal, pauses = _runs_out(bench, cell, moment)
        name = "lives" if -by_one > 0.7 and (pauses or opening[cell] <= 9) else "health"
        seen = cell in on_screen
        unasked = seen and name == "lives" and bench.hold(moment.before, 0, STEP).memory[0, cell] == moment.new
        if (fatal or unasked) and name not in names:
            names.add(name)
            number = Number((Part(cell),), evidence=on_screen[cell].evidence if seen else ())
            proof = "Made to run out, it took the control away." if fatal else "No button made it fall."
            evidence = f"It begins at {opening[cell]} and fell {count:,} times. {proof}"
            yield name, number.given(evidence, "high" if fatal and seen else "medium")


def _runs_out(bench: Bench, cell: int, moment: Moment) -> tuple[bool, bool]:
    """Whether having none left is worse than having as many as before or one more; and whether any loss stops play."""
    amounts = [0, 1, moment.old - moment.new - moment.old, -moment.old]
    sight, controlled = bench.run(moment.before, moment.pads, [cell] * 4, amounts), []
    counts_on = sight.memory[1, cell] == moment.new + 1
    for frames in AFTERMATH if counts_on else ():
        sight = bench.hold(sight.states, 0, frames)
        controlled.append(bench.in_control(sight.states))
    if not counts_on:
        return False, False
    looks = np.array(controlled)
    spare = looks[:, 1]
    lost = (spare[:, None] & ~looks[:, 2:]).sum(axis=0)
    return bool(lost.max() >= 2 and lost.max() > (spare & ~looks[:, 0]).sum() - 3), not spare[0]


def level(log: Log, ending: Stretch, x: Number, lives: Number | None, shown: list[Number]) -> Number | None:
    """`ending` is play from the furthest places. The level rises by one where x begins anew and no life is lost."""
    anew = (np.abs(np.diff(ending.read(x))) > 512).any(axis=1)
    if lives:
        first_jump = (np.abs(np.diff(ending.read(x))) > 512).argmax(axis=1)
        left = ending.read(lives)
        anew &= left[np.arange(len(left)), np.minimum(first_jump + 4, left.shape[1] - 1)] >= left[:, 0]
    if not anew.any():
        return None
    steps = np.diff(ending.values[anew].astype(np.int16), axis=1)
    once = ((steps == 1).sum(axis=1) == 1) & ((steps != 0).sum(axis=1) == 1)
    opening = log.stretches[0]
    cells = [
        cell
        for cell in ending.cells[once.all(axis=0)].tolist()
        if cell not in opening.cells and (ending.first[:, cell] == opening.first[0, cell]).all()
    ]
    if not cells:
        return None
    on_screen = {cell for number in shown for cell in number.cells}
    cell = min(cells, key=lambda cell: (cell not in on_screen, log.changes[cell], opening.first[0, cell], cell))
    evidence = (
        f"It stood still until the furthest place reached, and rose by 1 there as x began anew ({len(cells)} did)."
    )
    return Number((Part(cell),), evidence=(evidence,), confidence="high" if cell in on_screen else "medium")
