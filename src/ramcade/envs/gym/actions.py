"""A Gymnasium env's actions: as agents give them, as recordings store them, and as the env takes them."""

import math
import warnings
from itertools import product
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.envs.backend import Inputs
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.types import Mask

MAX_COMBINATIONS = 4096
MAX_ACTIONS = 65_536


class ActionConverter:
    """Agents choose an index from a list of actions, or else give an array.

    A Discrete space is a list, and a Box is an array. A MultiDiscrete or a MultiBinary is an array if `native`, and
    otherwise the list of its combinations. An input is a Discrete's own value, a combination's index, or a flat array.
    """

    def __init__(self, game: str, space: Space[Any], native: bool) -> None:
        self._game = game
        self._native_space = space
        self._ranges = _ranges(game, space)
        self.space = space
        """The action space that agents see."""
        self.choices: list[tuple[int, ...]] = []
        """The list of actions, each as the env's values. It is empty if actions are arrays."""
        self._first_input = int(space.start) if isinstance(space, spaces.Discrete) else 0
        if isinstance(space, spaces.Discrete) or (self._ranges and not native):
            count = math.prod(map(len, self._ranges))
            if count > MAX_COMBINATIONS and not isinstance(space, spaces.Discrete):
                raise RamcadeError(
                    f"The actions of {game}, {space}, combine in more than the {MAX_COMBINATIONS:,} ways that are "
                    "allowed in a list. With --actions native they are arrays, which ppo and a2c can learn."
                )
            self.choices = list(product(*self._ranges))
            self.space = spaces.Discrete(count)

    def encode_indices(self, indices: Inputs) -> Inputs:
        return self._first_input + indices[:, None]

    def encode_arrays(self, actions: Any, num_envs: int) -> NDArray[Any]:
        """Return a batch of arrays as inputs, shape (num_envs, 1, entries), or refuse it."""
        space = self._native_space
        try:
            given = np.asarray(actions, np.float64).reshape(num_envs, 1, math.prod(space.shape or ()))
            is_valid = bool(np.isfinite(given).all())
        except (TypeError, ValueError):
            is_valid = False
        if is_valid and self._ranges:
            firsts, stops = np.transpose([(each.start, each.stop) for each in self._ranges])
            is_valid = bool(((given >= firsts) & (given < stops) & (given % 1 == 0)).all())
        if not is_valid:
            raise RamcadeError(f"Expected {num_envs} of the actions of {self._game}, {space}, not {actions!r:.80}.")
        return given.astype(space.dtype)

    def index_of(self, value: NDArray[Any]) -> int:
        """Return the place in the list of one recorded input."""
        return self.choices.index(tuple(value.tolist())) if value.ndim else int(value) - self._first_input

    def check_recorded(self, value: Any) -> None:
        """Refuse a recorded input that is no action of this env."""
        if isinstance(value, list):
            fits = len(value) == math.prod(self._native_space.shape or ())
            fits = fits and all(each in allowed for each, allowed in zip(value, self._ranges, strict=False))
        else:
            fits = bool(self._ranges) and 0 <= value - self._first_input < math.prod(map(len, self._ranges))
        if not fits:
            raise RamcadeError(f"The recording holds the action {value}, which {self._game} lacks.")

    def decode(self, value: Any) -> Any:
        """Return one input, a number or a list, as the env takes it."""
        space = self._native_space
        if isinstance(space, spaces.Discrete):
            return value
        if not isinstance(value, list):
            places = np.unravel_index(value, [len(each) for each in self._ranges])
            value = [each[place] for each, place in zip(self._ranges, places, strict=True)]
        return np.array(value, space.dtype).reshape(space.shape or ())

    def masks(self, given: list[Any]) -> Mask | None:
        """Return each env's `action_mask` with a column for each of an agent's scores, or None if they do not fit."""
        sizes = [len(each) for each in self._ranges]
        masks = read_masks(given, sizes, self._game)
        if masks is None or not self.choices or len(sizes) == 1:
            return masks
        # A combination is allowed if each of its choices is.
        columns = np.array(self.choices) - [each.start for each in self._ranges] + np.cumsum([0, *sizes[:-1]])
        return np.asarray(masks[:, columns].all(axis=2))


def read_masks(given: list[Any], sizes: list[int], who: str) -> Mask | None:
    """Return action masks as one array, shape (envs, sum(sizes)), or warn and return None if they have another form.

    A mask has a flag for each value of each choice, flat or in a tuple for each choice. None allows everything, and so
    does a choice with nothing allowed, as at the end of an episode.
    """
    masks = np.ones((len(given), sum(sizes)), bool)
    try:
        for row, mask in zip(masks, given, strict=True):
            if mask is not None:
                row[:] = np.reshape(np.hstack(mask) if isinstance(mask, tuple | list) else mask, len(row))
    except (TypeError, ValueError):
        message = f"The action_mask of {who} is ignored: it must have {sum(sizes)} flags, one for each discrete choice."
        warnings.warn(message, RamcadeWarning, stacklevel=1)
        return None
    for choice in np.split(masks, np.cumsum(sizes, dtype=int)[:-1], axis=1):
        choice[~choice.any(axis=1)] = True
    return masks


def _ranges(game: str, space: Space[Any]) -> list[range]:
    """Return the values of each choice in an action, or nothing for a Box. Refuse any other space."""
    if isinstance(space, spaces.Discrete):
        count = int(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        count = sum(space.nvec.ravel().tolist())
    elif isinstance(space, spaces.MultiBinary | spaces.Box):
        count = 2 * math.prod(space.shape)
    else:
        raise RamcadeError(
            f"{game} has compound actions, {space}. Wrap it to have Discrete, MultiDiscrete, MultiBinary or Box."
        )
    if count > MAX_ACTIONS:
        raise RamcadeError(
            f"{game} has {count:,} actions, and an agent may have {MAX_ACTIONS:,}. "
            "Register an env that wraps this one with a shorter list."
        )
    if isinstance(space, spaces.Discrete):
        return [range(space.start, space.start + count)]
    if isinstance(space, spaces.MultiDiscrete):
        return [range(first, first + n) for first, n in zip(space.start.flat, space.nvec.flat, strict=True)]
    return [range(2)] * (count // 2) if isinstance(space, spaces.MultiBinary) else []
