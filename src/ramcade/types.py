"""Array aliases that the whole package shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Samples = NDArray[np.int16]
"""Sound in one channel."""
Snapshots = NDArray[Any]
"""In-memory copies of emulator or env states, one array element each."""
Arrays = dict[str, NDArray[Any]]
"""Named arrays, such as a network's weights or the parts of an observation."""
Info = dict[str, Any]


def with_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays with `prefix.` before each name."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def strip_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays whose names start with `prefix.`, without that prefix."""
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
