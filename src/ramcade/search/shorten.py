"""Shortening a path: the same search again, with the path itself as the measure of progress."""

from collections.abc import Iterator

import numpy as np

from ramcade.search.archive import Entry, Trail
from ramcade.search.cells import Key, Place
from ramcade.search.explore import Guide, Rollout

LOOP = 4
"""A path that is in one cell at steps this far apart has dawdled."""
STRAYS = (0, 1, 2, 4, 8, 16)
"""A rollout plays one of these numbers of steps at random, and then does as the path did."""


def dawdling(known: Entry) -> int:
    """How many steps a path spends in loops: staying in a cell, or leaving it only to come back."""
    visits = list(walk(known.trail))
    first, wasted, cursor = dict(visits), 0, len(known.path)
    for cell, step in visits:
        if step <= cursor and step - first[cell] >= LOOP:
            wasted, cursor = wasted + step - first[cell], first[cell]
    return wasted


def walk(trail: Trail) -> Iterator[tuple[Key, int]]:
    """Each cell and its step, latest first."""
    while trail:
        cell, step, trail = trail
        yield cell, step


class Follower(Guide):
    """Progress is the last step at which the known path was in the same cell, so any detour of that path is skipped,
    and any quicker way between two of its cells is a gain."""

    def __init__(self, actions: int, rng: np.random.Generator, known: Entry) -> None:
        super().__init__(actions, rng)
        self._path = known.path
        self.habits = np.bincount(list(known.path), minlength=actions) + 0.1
        self._reached = dict(reversed(list(walk(known.trail))))

    def begin(self, entry: Entry, tries: int) -> Rollout:
        rollout = super().begin(entry, tries)
        rollout.cursor, rollout.stray = int(entry.place.progress), self.random.choice(STRAYS)
        return rollout

    def act(self, rollout: Rollout) -> int:
        rollout.stray -= 1
        rollout.cursor += 1
        if rollout.stray >= 0 or rollout.cursor > len(self._path):
            return super().act(rollout)
        return self._path[rollout.cursor - 1]

    def locate(self, rollout: Rollout, place: Place) -> Place:
        if (step := self._reached.get(place.cell)) is not None:
            rollout.cursor = step
        return place._replace(zone=(), progress=rollout.place.progress if step is None else step)
