"""Random numbers that depend on an episode's seed alone, so an episode is the same in any batch."""

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Indices

NEXT_EPISODE, START, IDLE, FIRST_FRAME = range(4)
"""What each position in an episode's stream of numbers decides."""
CURRICULUM = np.array([-1, -2, -3])


def _draw(seeds: Indices, positions: Indices | int) -> NDArray[np.uint64]:
    return _mix(_mix(seeds.astype(np.uint64)) + np.asarray(positions).astype(np.uint64))


def _mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64."""
    x = (x + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def uniform(seeds: Indices, positions: Indices | int) -> NDArray[np.float64]:
    return (_draw(seeds, positions) >> np.uint64(11)) * 2.0**-53


def next_seed(seeds: Indices) -> Indices:
    return (_draw(seeds, NEXT_EPISODE) >> np.uint64(1)).astype(np.int64)
