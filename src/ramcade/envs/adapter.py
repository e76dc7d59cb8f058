"""Anyone's Gymnasium env as a ramcade Env."""

import math
import warnings
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices
from ramcade.envs.base import Arrays, Ending, Env
from ramcade.envs.blame import blamed
from ramcade.envs.conformance import ARRAY_SPACES, BadValueError, as_batch, flattened_batch, is_array, observation_bytes
from ramcade.envs.opening import INTERFACE, ONE_INSTANCE, Combinations, InstanceLimitError, draw, open_gymnasium
from ramcade.envs.toys import action_meanings, won
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.task import Task
from ramcade.recordings import pack

__all__ = ["GymnasiumEnv", "draw", "open_gymnasium"]

MAX_BATCH_BYTES = 2**28
"""Of the observations of one step. Their spaces and copies take about ten times as much."""


class GymnasiumEnv(Env):
    """Each episode is seeded anew, so its seed and actions are all that a recording or a checkpoint needs."""

    def __init__(self, task: Task, count: int, render_mode: str | None = None, allow_fewer: bool = False) -> None:
        with ExitStack() as opened:  # closes the envs if anything here fails
            self.envs = [opened.enter_context(open_gymnasium(task, render_mode and "rgb_array"))]
            _check_size(task, self.envs[0].observation_space, 1 if allow_fewer else count)
            count = min(count, _most_envs(task, self.envs[0].observation_space))
            with suppress(InstanceLimitError) if allow_fewer else nullcontext():
                while len(self.envs) < count:
                    self.envs.append(opened.enter_context(open_gymnasium(task, render_mode and "rgb_array")))
            self._set_up(task, len(self.envs), render_mode)
            self._opened = opened.pop_all()

    def _set_up(self, task: Task, count: int, render_mode: str | None) -> None:
        example = self.envs[0]
        assert isinstance(example.action_space, spaces.Discrete)
        self.first_action = first = int(example.action_space.start)
        numbered = [(first + action,) for action in range(example.action_space.n)]
        self.own_actions = example.combinations if isinstance(example, Combinations) else numbered
        """The numbers by which the env itself knows each action."""
        self._pass_mark = example.spec.reward_threshold if example.spec else None
        self.frame_rate = example.metadata.get("render_fps", 30)

        self._as_dict = isinstance(example.observation_space, spaces.Dict)
        given = self._split(example.observation_space)
        parts = {name: _plain(space) for name, space in given.items()}
        self._flattened = {name: space for name, space in given.items() if not is_array(space)}
        self._parts = parts
        names = action_meanings(example) or [",".join(map(str, action)) for action in self.own_actions]
        super().__init__(task, count, parts, names, ["reward"], render_mode, self._as_dict)
        if example.has_wrapper_attr("stack_size"):  # FrameStackObservation's stack of vectors is no picture
            frames = example.get_wrapper_attr("stack_size")
            for name in [name for name in self.pictures if (parts[name].shape or ())[:-1] == (frames,)]:
                del self.pictures[name]
        self.own_observations: list[Any] = [None] * count
        """The latest, as each env gave it."""
        self._infos: list[dict[str, Any]] = [{}] * count
        self._actions: list[list[int]] = [[] for _ in range(count)]

    def screen(self, lane: int = 0) -> Bytes:
        if self.render_mode is None:
            raise RamcadeError("A Gymnasium env draws only if it is made with render_mode='rgb_array'.")
        return draw(self.envs[lane])

    def state(self) -> Arrays:
        return super().state() | {f"actions.{i}": np.array(taken, np.int64) for i, taken in enumerate(self._actions)}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self._options = {}
        self._restart(self._lanes)
        for lane in range(self.num_envs):
            for action in state[f"actions.{lane}"].tolist():
                self._act(lane, action)
        latest = {name: seen[:, -1] if self.task.stack > 1 else seen for name, seen in self._seen.items()}
        if not all(np.array_equal(part, latest[name]) for name, part in self._observe(self._lanes).items()):
            message = f"{self.task.game} does not repeat itself from a seed, so it goes on differently."
            warnings.warn(message, RamcadeWarning, stacklevel=2)

    def close_extras(self, **kwargs: Any) -> None:
        super().close_extras()
        self._opened.close()

    def _split(self, value: Any) -> dict[str, Any]:
        """An observation, or its space, in named parts."""
        return dict(value.items()) if self._as_dict else {"observation": value}

    def _restart(self, lanes: Indices) -> None:
        for lane in lanes.tolist():
            try:
                answer = self.envs[lane].reset(seed=int(self._seeds[lane]), options=self._options or None)
            except RamcadeError as error:
                if lane == 0 or self._options or self.own_observations[lane] is not None:
                    raise
                raise RamcadeError(f"{error}. Only its first instance could be reset. {ONE_INSTANCE}") from error
            self.own_observations[lane], self._infos[lane] = answer
            self._actions[lane] = []

    def _act(self, lane: int, action: int) -> tuple[float, bool, bool]:
        self._actions[lane].append(action)
        self.own_observations[lane], reward, terminated, truncated, self._infos[lane] = self.envs[lane].step(action)
        if not math.isfinite(reward):
            raise RamcadeError(f"{self.task.game} paid a reward of {reward}, and nothing can be learned from that.")
        return float(reward), terminated, truncated

    def _advance(self, actions: Indices) -> tuple[NDArray[np.float64], Indices]:
        paid, endings = [], np.zeros(self.num_envs, np.int64)
        with blamed(self.task.game, INTERFACE):
            for lane, action in enumerate(actions.tolist()):
                reward, terminated, truncated = self._act(lane, self.first_action + action)
                paid.append(reward)
                if terminated or truncated:
                    endings[lane] = self._ending(lane, self._paid[lane, 0] + reward, terminated)
        return np.array(paid)[:, None], endings

    def _ending(self, lane: int, total: float, terminated: bool) -> Ending:
        """The pass mark is the last resort: it is meant for a mean, and for the env's default arguments."""
        success = self._infos[lane].get("is_success", won(self.envs[lane], terminated))
        if success is None and self._pass_mark is not None:
            success = total >= self._pass_mark
        if not terminated:
            return Ending.SUCCESS_AT_LIMIT if success else Ending.TIME_LIMIT
        return Ending.TERMINATED if success is None else Ending.SUCCESS if success else Ending.FAILURE

    def _observe(self, lanes: Indices) -> Arrays:
        latest = [self.own_observations[lane] for lane in lanes.tolist()]
        batch = {}
        try:
            for name in self._parts:
                batch[name] = self._batch(name, latest)
        except BadValueError as error:
            raise RamcadeError(self._describe(name, error)) from None
        except (LookupError, TypeError, ValueError, OverflowError, RuntimeError) as error:
            space = self.envs[0].observation_space
            stray = latest[0]
            with warnings.catch_warnings(action="ignore"), suppress(Exception):  # `in` may fail on it too
                stray = next((each for each in latest if each not in space), stray)
            message = f"{self.task.game} observed {stray!r:.80}, which is not in its observation_space, {space}."
            raise RamcadeError(f"{message} Correct one of the two.") from error
        return batch

    def _batch(self, name: str, observations: list[Any]) -> NDArray[Any]:
        """Return one part of some observations as an array."""
        values = [observation[name] for observation in observations] if self._as_dict else observations
        if name in self._flattened:
            return flattened_batch(self._flattened[name], values).astype(self._parts[name].dtype)
        return as_batch(self._parts[name], values)

    def _describe(self, name: str, error: BadValueError) -> str:
        place = (f" in {name!r}" if self._as_dict else "") + (f" at index {error.index}" if error.index else "")
        observed = f"{self.task.game} observed {error.value!s}{place}"
        if not math.isfinite(error.value):
            return f"{observed}, and an agent needs finite numbers. Correct the env. Its space is {error.space}."
        return f"{observed}, which is not in its observation_space, {error.space}. Correct one of the two."

    def _variables(self) -> Arrays:
        return {}

    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], None]:
        return pack(self._actions[lane]), None


def _most_envs(task: Task, space: spaces.Space[Any]) -> int:
    """Return how many envs' observations fit in a batch."""
    parts = space.values() if isinstance(space, spaces.Dict) else [space]
    return MAX_BATCH_BYTES // max(task.stack * sum(map(observation_bytes, parts)), 1)


def _check_size(task: Task, space: spaces.Space[Any], count: int) -> None:
    if not space.is_np_flattenable:
        raise RamcadeError(f"The observation {space} has no fixed size. Register an env that wraps this one with one.")
    if count > (most := _most_envs(task, space)):
        fewer = f"Use --set envs={most} or fewer, or register" if most else "Register"
        raise RamcadeError(
            f"The observations of {task.game}, {space}, are too large: those of one step may take "
            f"{MAX_BATCH_BYTES // 2**20} MiB in all. {fewer} an env that wraps this one with smaller ones."
        )


def _plain(space: Any) -> spaces.Space[Any]:
    if isinstance(space, ARRAY_SPACES):
        return space
    if is_array(space):
        return spaces.MultiDiscrete([part.n for part in space], start=[part.start for part in space])
    return spaces.flatten_space(space)
