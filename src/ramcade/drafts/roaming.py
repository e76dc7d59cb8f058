"""Plays the game, and keeps what its memory did."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.drafts.bench import ADDRESSES, DOWN, LEFT, RIGHT, STACK, UP, A, B, Bench, Sight
from ramcade.drafts.numbers import Number
from ramcade.types import Bytes, Indices, Snapshots

STEP = 8
"""The frames from one look at the memory to the next."""
MACHINES, PAGES = 32, 8
MOMENTS = 3
"""Kept for each byte."""
LEG, MAX_LEGS, IDLE_LEGS = 14, 80, 12
"""A search goes on for so many steps at a time, so many times, or until so many in a row got no further."""


class Moment(NamedTuple):
    """The step in which a byte changed."""

    before: Snapshots
    pads: Bytes
    old: int
    new: int


@dataclass(frozen=True)
class Stretch:
    """Some machines' play, side by side."""

    first: Bytes
    """All of memory as it began, (machines, cells)."""
    cells: Indices
    """Those that changed."""
    values: Bytes
    """Theirs, (machines, steps + 1, len(cells))."""

    def bytes(self, cells: list[int] | Indices) -> Bytes:
        found = np.repeat(self.first[:, None, cells], self.values.shape[1], axis=1)
        changed = np.isin(cells, self.cells)
        found[..., changed] = self.values[..., np.searchsorted(self.cells, np.asarray(cells)[changed])]
        return found

    def read(self, number: Number) -> Indices:
        return number.of(self.bytes(number.cells))


class Log:
    def __init__(self, bench: Bench, rng: np.random.Generator) -> None:
        self.bench, self.rng = bench, rng
        self.stretches: list[Stretch] = []
        self.moments: dict[int, list[Moment]] = defaultdict(list)
        self.changes = np.zeros(len(ADDRESSES), np.int64)
        self.steps = 0
        self._due = np.ones(len(ADDRESSES), np.int64)
        self._due[STACK] = 2**62
        self._likeness = np.zeros(PAGES)

    @property
    def own(self) -> NDArray[np.bool_]:
        """The cells that may hold a variable: not the stack, nor the page from which the sprites are copied."""
        cells = np.arange(len(self.changes))
        return ~np.isin(cells, STACK) & ~np.isin(cells // 256, np.flatnonzero(self._likeness > 0.7 * self.steps))

    def play(self, states: Snapshots, pads: Bytes, each: Callable[[Sight], None] | None = None) -> Stretch:
        """`pads` is (machines, frames). `each` is shown every step."""
        sight = self.bench.run(states, pads[:, :0])
        memories = [sight.memory]
        for frame in range(0, pads.shape[1], STEP):
            before, pressed = sight, pads[:, frame : frame + STEP]
            sight = self.bench.run(sight.states, pressed)
            memories.append(sight.memory)
            self._note(before, sight, pressed)
            if each:
                each(sight)
        values = np.stack(memories, axis=1)
        cells = np.flatnonzero((values != values[:, :1]).any(axis=(0, 1)))
        self.stretches.append(Stretch(memories[0], cells, values[..., cells]))
        return self.stretches[-1]

    def random_pads(self, count: int, steps: int, favoured: int = 0) -> Bytes:
        """Each machine has its own taste in directions and buttons, and its own patience."""
        ways = np.array([RIGHT, LEFT, UP, DOWN, 0])
        tastes = self.rng.dirichlet(np.array([1, 1, 0.4, 0.4, 0.3]) + 6 * (ways == favoured) * bool(favoured), count)
        pads = ways[(self.rng.random((count, steps, 1)) > tastes.cumsum(axis=1)[:, None, :-1]).sum(axis=2)]
        for button in (A, B):
            pads |= button * (self.rng.random((count, steps)) < self.rng.uniform(0.2, 0.9, (count, 1)))
        fresh = self.rng.random((count, steps)) < self.rng.uniform(0.3, 1, (count, 1))
        held = np.take_along_axis(pads, np.maximum.accumulate(np.arange(steps) * fresh, axis=1), axis=1)
        return np.repeat(held, STEP, axis=1).astype(np.uint8)

    def differences(self, number: Number) -> Indices:
        """Its change on every step that was played."""
        return np.concatenate([np.diff(stretch.read(number)).ravel() for stretch in self.stretches])

    def _note(self, before: Sight, after: Sight, pads: Bytes) -> None:
        """A byte's moments are taken further and further apart, so that they differ."""
        changed = before.memory != after.memory
        self.changes += changed.sum(axis=0)
        self.steps += len(changed)
        tiles = after.memory[:, 1 : 256 * PAGES : 4].reshape(len(changed), PAGES, -1)
        alike = (tiles == after.sprites[:, None, :, 1]) & after.visible[:, None]
        self._likeness += (alike.sum(axis=2) >= 0.5 * after.visible.sum(axis=1, keepdims=True).clip(1)).sum(axis=0)
        for cell in np.flatnonzero(self.changes >= self._due).tolist():
            lane, moments = int(self.rng.choice(np.flatnonzero(changed[:, cell]))), self.moments[cell]
            values = int(before.memory[lane, cell]), int(after.memory[lane, cell])
            moments.append(Moment(before.states[lane : lane + 1].copy(), pads[lane], *values))
            self._due[cell] = 2 * self.changes[cell] + 1 if len(moments) < MOMENTS else 2**62


def search(
    log: Log, start: Snapshots, x: Number, y: Number | None, lives: Number | None, way: int
) -> Iterator[Snapshots]:
    """Go on again and again from the furthest places, and the least tried. Yields the furthest few after each leg."""
    places: dict[tuple[int, int], Snapshots] = {}
    tries: dict[tuple[int, int], int] = defaultdict(int)
    opening = log.bench.run(start, np.zeros((1, 0)))
    sign, alive = 1 if way == RIGHT else -1, np.ones(MACHINES, bool)
    last = np.zeros(MACHINES, np.int64)

    def read(number: Number | None, sight: Sight) -> Indices:
        return number.of(sight.memory[:, number.cells]) if number else np.zeros(len(sight.memory), np.int64)

    def note(sight: Sight) -> None:
        across = sign * read(x, sight)
        alive[:] &= (read(lives, sight) >= read(lives, opening)) & (np.abs(across - last) < 16 * STEP)
        last[:] = across
        for lane, place in enumerate(zip((across // 16).tolist(), (read(y, sight) // 32).tolist(), strict=True)):
            if alive[lane] and place not in places:
                places[place] = sight.states[lane : lane + 1].copy()

    places[int(sign * read(x, opening)[0] // 16), 0] = start
    furthest = []
    for _ in range(MAX_LEGS):
        keys = sorted(places, reverse=True)
        furthest.append(keys[0][0])
        if furthest[-IDLE_LEGS - 1 :].count(keys[0][0]) > IDLE_LEGS:
            return
        weights = np.array([0.8 ** (keys[0][0] - key[0]) / (1 + tries[key]) ** 2 + 1e-9 for key in keys])
        chosen = [keys[i] for i in log.rng.choice(len(keys), MACHINES, p=weights / weights.sum())]
        for key in chosen:
            tries[key] += 1
        states = np.concatenate([places[key] for key in chosen])
        alive[:], last[:] = True, sign * read(x, log.bench.run(states, np.zeros((1, 0))))
        log.play(states, log.random_pads(MACHINES, LEG, way), note)
        yield np.concatenate([places[key] for key in sorted(places, reverse=True)[:8]])
