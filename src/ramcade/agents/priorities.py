"""Drawing items in proportion to their priorities, in a time that hardly grows with their number."""

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Indices

FAN = 32


class SumTree:
    """Each level holds the sums of the one below it, FAN at a time."""

    def __init__(self, size: int) -> None:
        self._levels: list[NDArray[np.float64]] = []
        while not self._levels or size > 1:
            size = -(-size // FAN)
            self._levels.append(np.zeros((size, FAN)))
        self.priorities = self._levels[0].reshape(-1)

    def set(self, items: Indices, priorities: NDArray[np.float64] | float) -> None:
        self.priorities[items] = priorities
        for below, level in zip(self._levels, self._levels[1:], strict=False):
            items = items // FAN
            level.reshape(-1)[items] = below[items].sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        items = np.zeros(count, np.int64)
        for level in reversed(self._levels):
            sums = level[items].cumsum(axis=1)
            items = items * FAN + (sums > rng.random((count, 1)) * sums[:, -1:]).argmax(axis=1)
        return items
