"""The ActionSpec: an action that is an array, and how a network's outputs become one."""

import math
from typing import Any, Literal, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.config import Model
from ramcade.errors import RamcadeError
from ramcade.policies.distributions import DiagonalGaussian, Distribution, MultiCategorical, standard_normal
from ramcade.types import Floats, Floats32

MAX_BOUND = 1e6
"""A Box with a larger bound counts as unbounded. Many envs write the largest float for infinity."""


class ActionSpec(Model):
    """A Box, a MultiDiscrete or a MultiBinary action space. A Discrete one needs no spec."""

    kind: Literal["continuous", "choices"]
    shape: tuple[int, ...]
    dtype: str
    low: list[float | None]
    """The least value of each entry, or None if it has no bound."""
    high: list[float | None]
    """The greatest."""

    @classmethod
    def from_space(cls, space: Space[Any]) -> Self | None:
        kind: Literal["continuous", "choices"] = "choices"
        if isinstance(space, spaces.Discrete) and space.start == 0:
            return None
        if isinstance(space, spaces.Box):
            kind, low, high = "continuous", space.low, space.high
        elif isinstance(space, spaces.MultiDiscrete):
            low, high = space.start, space.start + space.nvec - 1
        elif isinstance(space, spaces.MultiBinary):
            low, high = np.zeros(space.shape), np.ones(space.shape)
        else:
            raise RamcadeError(
                f"An agent's actions are Discrete from 0, MultiDiscrete, MultiBinary or Box, not {space}."
            )
        lows, highs = (
            [each if math.isfinite(each) else None for each in ends.ravel().tolist()] for ends in (low, high)
        )
        return cls(kind=kind, shape=space.shape or (), dtype=str(space.dtype), low=lows, high=highs)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each entry, which may be infinite."""
        low = np.array([-math.inf if each is None else each for each in self.low])
        high = np.array([math.inf if each is None else each for each in self.high])
        return low, high

    @property
    def sizes(self) -> list[int]:
        """How many values each choice has."""
        low, high = self.bounds
        sizes: list[int] = (high - low + 1).astype(int).tolist()
        return sizes

    @property
    def num_outputs(self) -> int:
        return 2 * len(self.low) if self.kind == "continuous" else sum(self.sizes)

    @property
    def num_draws(self) -> int:
        """How many uniform random numbers it takes to sample one action."""
        return 2 * len(self.low) if self.kind == "continuous" else len(self.low)

    def space(self) -> Space[Any]:
        """Return an equivalent Gymnasium space."""
        low, high = (ends.reshape(self.shape).astype(self.dtype) for ends in self.bounds)
        if self.kind == "continuous":
            return spaces.Box(low, high, dtype=low.dtype.type)
        return spaces.MultiDiscrete(np.reshape(self.sizes, self.shape), start=low)

    def distribution(self, scores: Floats32) -> Distribution:
        return DiagonalGaussian(scores) if self.kind == "continuous" else MultiCategorical(scores, self.sizes)

    def scaling(self) -> tuple[Floats, Floats]:
        """Return the centre and the scale that map -1 and 1 to each entry's bounds. An unbounded one is not scaled."""
        low, high = (np.where(self._is_bounded(), ends, unit) for ends, unit in zip(self.bounds, (-1, 1), strict=True))
        return (high + low) / 2, (high - low) / 2

    def uniform(self, draws: Floats) -> Floats:
        """Return random continuous actions: uniform where they are bounded, and normal elsewhere."""
        return np.where(self._is_bounded(), 2 * draws[:, : len(self.low)] - 1, standard_normal(draws))

    def to_env(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Return a distribution's actions, shape (batch, entries), as the env takes them."""
        low, high = self.bounds
        if self.kind == "choices":
            values = actions + low
        else:
            centre, scale = self.scaling()
            values = (centre + scale * actions).clip(low, high)
        if np.dtype(self.dtype).kind != "f":
            values = values.round()
        return np.reshape(values, (len(actions), *self.shape)).astype(self.dtype)

    def _is_bounded(self) -> NDArray[np.bool_]:
        return np.asarray((np.abs(self.bounds) <= MAX_BOUND).all(axis=0))


def action_fields(space: Space[Any]) -> dict[str, Any]:
    """Return the fields of a PolicySpec that describe an action space."""
    if spec := ActionSpec.from_space(space):
        return {"actions": spec.num_outputs, "action_space": spec}
    assert isinstance(space, spaces.Discrete)
    return {"actions": int(space.n), "action_space": None}
