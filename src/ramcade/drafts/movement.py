"""Which buttons do something, and which bytes say where the player is."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ramcade.drafts.bench import DOWN, LEFT, RIGHT, UP, A, B, Bench, Sight
from ramcade.drafts.numbers import Number, Part
from ramcade.drafts.roaming import Log
from ramcade.types import Indices, Snapshots

X, Y = 0, 1
NUDGES = (6, -6, 1)
"""Added to a byte, to see a sprite move. 8 would put one half of a figure where the other was, and the floor pushes
back. The last is for a byte that counts whole tiles."""
WAIT = 3
"""Frames for the sprites to follow."""
Sprite = tuple[int, int, int]


@dataclass(eq=False)
class Lever:
    """A byte that moves some sprites along one axis when it is written to."""

    cell: int
    axis: int
    scales: list[float]
    """The pixels for each unit, in each state where it worked."""
    moved: set[tuple[int, Sprite]]
    """Each state's number, and the sprite in it."""

    @property
    def scale(self) -> int:
        return max(int(2 ** round(np.log2(np.median(self.scales)))), 1)


def useful_buttons(bench: Bench, states: Snapshots) -> list[int]:
    """Those that change the picture, alone or beside a direction."""
    buttons = np.array([0, LEFT, RIGHT, UP, DOWN, A, B])
    pads = np.concatenate([buttons, buttons[[0, -2, -1]] | RIGHT])
    sight = bench.hold(np.repeat(states, len(pads)), np.tile(pads, len(states)), 20)
    tiles = sight.tiles.reshape(len(states), len(pads), -1)
    layouts = sight.layout.reshape(len(states), -1)
    bases = [0] * len(buttons) + [len(buttons)] * 3
    differs = ((tiles != tiles[:, bases]).any(axis=2) | (layouts != layouts[:, bases])).sum(axis=0) > 0
    return [button for button in buttons[1:].tolist() if differs[(pads == button) | (pads == button | RIGHT)].any()]


def run_button(bench: Bench, start: Snapshots, x: Number, y: Number, way: int) -> int:
    """The one that makes the player clearly faster and is no jump, or 0."""
    pads = [0, way, way | A, way | B]
    early, late = (bench.hold(start, pads, frames).memory for frames in (12, 48))
    heights, places = y.of(early[:, y.cells]), x.of(late[:, x.cells])
    gone = np.abs(places - places[0]) * (np.abs(heights - heights[1]) < 2)
    return (A, B)[gone[2:].argmax()] if gone[2:].max() > 1.15 * gone[1] + 2 else 0


def position(bench: Bench, log: Log, states: Snapshots) -> tuple[Number | None, Number | None]:
    """x is what the directions change and what moves sprites. y moves the same sprites."""
    for scrolled in (False, True):
        levers, best = _levers(bench, states, np.flatnonzero(log.changes * log.own), scrolled), dict[int, Lever]()
        for axis, ways in ((X, (LEFT, RIGHT)), (Y, (UP, DOWN))):
            memory = bench.hold(np.repeat(states, 2), np.tile(ways, len(states)), 24).memory
            follows = np.sign((memory[1::2] - memory[::2]).astype(np.int8)).mean(axis=0)
            merits = {}
            for lever in (lever for lever in levers if lever.axis == axis):
                shared = {state for state, _ in lever.moved & best[X].moved} if X in best else ()
                merits[lever] = max(follows[lever.cell], len(shared) / len(states)) * len(lever.scales) / len(states)
            if max(merits.values(), default=0) > 0.1:
                best[axis] = max(merits, key=merits.__getitem__)
        if X in best:
            break
    x, y = (_widened(bench, log, best[axis], states, scrolled) if axis in best else None for axis in (X, Y))
    return x, y


def _levers(bench: Bench, states: Snapshots, cells: Indices, scrolled: bool) -> list[Lever]:
    """Where the screen follows the player, the sprites move only if their places are `scrolled`."""
    found: dict[tuple[int, int], Lever] = {}
    for number in range(len(states)):
        state, tried = states[number : number + 1], cells if number < 3 else sorted({cell for cell, _ in found})
        scales: dict[tuple[int, int], float] = {}
        for nudge in NUDGES if len(tried) else ():
            shifts = _shifts(bench, state, tried, nudge, scrolled)
            for cell, (shift, moved) in zip(map(int, tried), shifts, strict=True):
                axis = int(abs(shift[Y]) > abs(shift[X]))
                if shift[axis] * np.sign(nudge) < 4 or abs(shift[1 - axis]) > abs(shift[axis]) / 4:
                    continue
                ((later, _),) = _shifts(bench, state, [cell], nudge, scrolled, 2 * WAIT)
                if later[axis] / shift[axis] < 1.5:  # or else it is a speed
                    scales.setdefault((cell, axis), shift[axis] / nudge)
                    found.setdefault((cell, axis), Lever(cell, axis, [], set())).moved |= {(number, s) for s in moved}
        for key, scale in scales.items():
            found[key].scales.append(scale)
    return list(found.values())


def _shifts(
    bench: Bench, state: Snapshots, cells: Indices | list[int], nudge: int, scrolled: bool, wait: int = WAIT
) -> Iterator[tuple[tuple[int, int], set[Sprite]]]:
    """For each cell, the move that most of the sprites which it disturbs have made, and those sprites."""

    def sprites(sight: Sight, row: int) -> set[Sprite]:
        scroll = int(sight.scroll[row]) * scrolled
        return {((x + scroll) % 256, y, tile) for y, tile, _, x in sight.sprites[row][sight.visible[row]].tolist()}

    waiting = np.zeros(wait)
    before, sight = sprites(bench.run(state, waiting), 0), bench.run(state, waiting, cells, nudge)
    for after in (sprites(sight, row) for row in range(len(cells))):
        gone, come = before - after, after - before
        votes = Counter((b[0] - a[0], b[1] - a[1]) for a in gone for b in come if len(gone) <= 24)
        shift, count = max(votes.items(), key=lambda vote: (vote[1], vote[0]), default=((0, 0), 0))
        yield (shift, gone) if count > 0.6 * len(gone) else ((0, 0), set())


def _widened(bench: Bench, log: Log, lever: Lever, states: Snapshots, scrolled: bool) -> Number:
    """With the byte of its fractions if it counts in more than pixels, and the byte that it carries into."""
    scale, divisor = lever.scale, 1
    parts: tuple[Part, ...] = (Part(lever.cell, scale),)
    neighbours, halves = [(lever.cell + side) % len(log.changes) for side in (-1, 1)], np.zeros(2)
    for number in range(len(states)) if scale > 2 else ():
        shifts = _shifts(bench, states[number : number + 1], neighbours, 128, scrolled)
        halves += [abs(abs(shift[lever.axis]) - scale / 2) <= 1 for shift, _ in shifts]
    if halves.max() >= 2:
        parts, divisor = (Part(lever.cell, 256), Part(neighbours[halves.argmax()])), max(256 // scale, 1)
    evidence = f"Writing to it moved the player's sprites in {len(lever.scales)} of {len(states)} states."
    found = Number(parts, divisor, (evidence,), "high" if len(lever.scales) > len(states) / 2 else "medium")
    values = [stretch.read(found) for stretch in log.stretches]
    span = 256 if np.mean(values[0] < 256) > 0.98 else 256 * scale
    cells = np.flatnonzero(log.changes)
    agreed, failed = np.zeros(len(cells)), np.zeros(len(cells))
    for stretch, own in zip(log.stretches, (np.diff(each)[..., None] for each in values), strict=True):
        others = np.diff(stretch.bytes(cells).astype(np.int16), axis=1)
        wraps = -np.sign(own) * (np.abs(own) > 0.6 * span)
        agreed += ((others == wraps) & (wraps != 0)).sum(axis=(0, 1))
        failed += ((others != wraps) & ((np.abs(own) < 48) | (wraps != 0))).sum(axis=(0, 1))
    best = int((agreed - failed).argmax())
    if agreed[best] < max(2, 1.5 * failed[best]):
        return found
    found = replace(found, parts=(Part(int(cells[best]), span * divisor), *parts))
    return found.given(f"Its top byte followed {agreed[best]:,.0f} wraps of the rest.")
