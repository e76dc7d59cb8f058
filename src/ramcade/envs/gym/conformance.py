"""Checking that a Gymnasium env's observations conform to its space, and casting them to its dtype without loss."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

DISCRETE_SPACES = spaces.Discrete, spaces.MultiDiscrete
ARRAY_SPACES = spaces.Box, spaces.MultiBinary, *DISCRETE_SPACES


class BadValueError(ValueError):
    """An observation holds a number that is not finite, or that its space cannot represent."""

    def __init__(self, values: NDArray[Any], invalid: NDArray[np.bool_], space: Space[Any]) -> None:
        """`values` is a batch, and `invalid` is a mask of the same shape. The first invalid value is reported."""
        position = np.argwhere(invalid)[0].tolist()
        self.value = values[tuple(position)]
        self.index = position[1:]
        self.space = space


def is_array(space: Space[Any]) -> bool:
    """Return whether the space's values make an array as they are, with no flattening."""
    if isinstance(space, spaces.Tuple):
        return all(isinstance(part, spaces.Discrete) for part in space)
    return isinstance(space, ARRAY_SPACES)


def observation_bytes(space: Space[Any]) -> int:
    """Return the size in bytes of one observation of a fixed-size space, without allocating one."""
    if isinstance(space, ARRAY_SPACES):
        return math.prod(space.shape or ()) * np.dtype(space.dtype).itemsize
    length = len(space) if isinstance(space, spaces.Tuple) and is_array(space) else spaces.flatdim(space)
    return length * np.dtype(np.int64).itemsize


def as_batch(space: Space[Any], values: list[Any]) -> NDArray[Any]:
    """Return the values of an array space as one array of its dtype, shape (len(values), *space.shape).

    A Box's bounds are not checked, since many envs exceed them.

    Raises:
        BadValueError: for a number that is not finite, or that the space cannot represent.
        ValueError, TypeError: for anything else that does not fit.
    """
    given = np.array(values)
    if given.dtype.hasobject:  # It holds something like None, or an integer of more than 64 bits.
        given = np.array([float(value) for value in given.flat]).reshape(given.shape)
    if given.shape[1:] != space.shape or given.dtype.kind not in "biuf":
        raise ValueError("not an array of numbers with the space's shape")
    batch = given
    if given.dtype != space.dtype:
        with np.errstate(invalid="ignore", over="ignore"):
            batch = given.astype(space.dtype)
    if batch.dtype.kind == "f":
        if not (finite := np.isfinite(batch)).all():
            raise BadValueError(given, ~finite, space)
    elif batch is not given and (changed := batch != given).any():
        raise BadValueError(given, changed, space)
    if isinstance(space, DISCRETE_SPACES):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        if (outside := (batch < space.start) | (batch > space.start + (sizes - 1))).any():
            raise BadValueError(given, outside, space)
    return batch


def flattened_batch(space: Space[Any], values: list[Any]) -> NDArray[Any]:
    """Return the values of a nested space, flattened, shape (len(values), flatdim)."""
    return np.array([spaces.flatten(space, _checked(space, value)) for value in values])


def _checked(space: Space[Any], value: Any) -> Any:
    """Return a nested value with each array in it checked, since `spaces.flatten` casts without checking."""
    if isinstance(space, spaces.Dict):
        return {name: _checked(part, value[name]) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_checked(part, item) for part, item in zip(space, value, strict=True))
    if isinstance(space, spaces.OneOf):
        return value[0], _checked(space.spaces[value[0]], value[1])
    return as_batch(space, [value])[0] if isinstance(space, ARRAY_SPACES) else value
