"""A Gymnasium env's observations as named arrays of fixed shapes."""

import math
import warnings
from contextlib import suppress
from typing import Any

from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.envs.gym.conformance import (
    ARRAY_SPACES,
    BadValueError,
    as_batch,
    flattened_batch,
    is_array,
    observation_bytes,
)
from ramcade.errors import RamcadeError
from ramcade.tasks.gym import GymTask
from ramcade.types import Arrays

MAX_BATCH_BYTES = 2**28
"""For the observations of one step. Their spaces and copies take about ten times as much."""


class ObservationConverter:
    """Splits a Dict space into its parts, and flattens any part that is not an array already."""

    def __init__(self, game: str, space: Space[Any]) -> None:
        self._game = game
        self._space = space
        self._is_dict = isinstance(space, spaces.Dict)
        given = dict(space.items()) if isinstance(space, spaces.Dict) else {"observation": space}
        self.spaces = {name: _array_space(part) for name, part in given.items()}
        self._flattened = {name: part for name, part in given.items() if not is_array(part)}

    def convert(self, observations: list[Any]) -> Arrays:
        """Return a batch of each part, or refuse an observation that does not fit the space."""
        batches = {}
        for name in self.spaces:
            try:
                batches[name] = self._convert_part(name, observations)
            except BadValueError as error:
                raise RamcadeError(self._describe_bad_value(name, error)) from None
            except (LookupError, TypeError, ValueError, OverflowError, RuntimeError) as error:
                raise RamcadeError(self._describe_misfit(observations)) from error
        return batches

    def _convert_part(self, name: str, observations: list[Any]) -> NDArray[Any]:
        values = [observation[name] for observation in observations] if self._is_dict else observations
        if name in self._flattened:
            return flattened_batch(self._flattened[name], values).astype(self.spaces[name].dtype)
        return as_batch(self.spaces[name], values)

    def _describe_bad_value(self, name: str, error: BadValueError) -> str:
        observed = f"{self._game} observed {error.value!s}"
        if self._is_dict:
            observed += f" in {name!r}"
        if error.index:
            observed += f" at index {error.index}"
        if not math.isfinite(error.value):
            return f"{observed}, and an agent needs finite numbers. Correct the env. Its space is {error.space}."
        return f"{observed}, which is not in its observation_space, {error.space}. Correct one of the two."

    def _describe_misfit(self, observations: list[Any]) -> str:
        misfit = observations[0]
        with warnings.catch_warnings(action="ignore"), suppress(Exception):  # `in` may fail on it too.
            misfit = next((each for each in observations if each not in self._space), misfit)
        return (
            f"{self._game} observed {misfit!r:.80}, which is not in its observation_space, {self._space}. "
            "Correct one of the two."
        )


def max_envs(task: GymTask, space: Space[Any], at_least: int) -> int:
    """Return how many envs' observations fit in a batch, or refuse a space of which fewer than `at_least` do."""
    if not space.is_np_flattenable:
        raise RamcadeError(f"The observation {space} has no fixed size. Register an env that wraps this one with one.")
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    most = MAX_BATCH_BYTES // max(task.stack * sum(map(observation_bytes, parts)), 1)
    if most < at_least:
        remedy = f"Use --set envs={most} or fewer, or register" if most else "Register"
        raise RamcadeError(
            f"The observations of {task.name}, {space}, are too large: those of one step may take "
            f"{MAX_BATCH_BYTES // 2**20} MiB in all. {remedy} an env that wraps this one with smaller ones."
        )
    return most


def _array_space(space: Any) -> Space[Any]:
    if isinstance(space, ARRAY_SPACES):
        return space
    if is_array(space):  # A tuple of Discrete spaces, such as Blackjack's.
        return spaces.MultiDiscrete([part.n for part in space], start=[part.start for part in space])
    return spaces.flatten_space(space)
