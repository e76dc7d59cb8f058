"""One episode as arrays, which is how agents see a demonstration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Trajectory:
    observations: Any
    """Batched as an env's are, with one more row than there are steps."""
    actions: NDArray[np.int64]
    rewards: NDArray[np.float64]
    terminated: bool
    """Or else it was cut short."""
