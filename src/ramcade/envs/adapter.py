"""Anyone's Gymnasium env as a ramcade Env."""

import math
import warnings
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices
from ramcade.envs.base import Arrays, Ending, Env
from ramcade.envs.blame import blamed
from ramcade.envs.opening import Combinations, draw, open_gymnasium
from ramcade.envs.toys import action_meanings, won
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.task import Task
from ramcade.recordings import pack

__all__ = ["GymnasiumEnv", "draw", "open_gymnasium"]

_COUNTED = spaces.Discrete, spaces.MultiDiscrete
_PLAIN = spaces.Box, spaces.MultiBinary, *_COUNTED
_INTERFACE = "reset must return (observation, info), and step (observation, reward, terminated, truncated, info)."


class GymnasiumEnv(Env):
    """Each episode is seeded anew, so its seed and actions are all that a recording or a checkpoint needs."""

    def __init__(self, task: Task, count: int, render_mode: str | None = None) -> None:
        self.envs = [open_gymnasium(task, "rgb_array" if render_mode else None) for _ in range(count)]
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
        self._flattened = {name: space for name, space in given.items() if not _is_array(space)}
        self._parts = parts
        self._ranges = {name: _range(part) for name, part in parts.items() if isinstance(part, _COUNTED)}
        names = action_meanings(example) or [",".join(map(str, action)) for action in self.own_actions]
        super().__init__(task, count, parts, names, ["reward"], render_mode, self._as_dict)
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
        for env in self.envs:
            env.close()

    def _split(self, value: Any) -> dict[str, Any]:
        """An observation, or its space, in named parts."""
        return dict(value.items()) if self._as_dict else {"observation": value}

    def _restart(self, lanes: Indices) -> None:
        with blamed(self.task.game, _INTERFACE):
            for lane in lanes.tolist():
                self.own_observations[lane], self._infos[lane] = self.envs[lane].reset(seed=int(self._seeds[lane]))
                self._actions[lane] = []

    def _act(self, lane: int, action: int) -> tuple[float, bool, bool]:
        self._actions[lane].append(action)
        self.own_observations[lane], reward, terminated, truncated, self._infos[lane] = self.envs[lane].step(action)
        if not math.isfinite(reward):
            raise RamcadeError(f"{self.task.game} paid a reward of {reward}, and nothing can be learned from that.")
        return float(reward), terminated, truncated

    def _advance(self, actions: Indices) -> tuple[NDArray[np.float64], Indices]:
        paid, endings = [], np.zeros(self.num_envs, np.int64)
        with blamed(self.task.game, _INTERFACE):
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
        try:
            return {name: self._batch(name, latest) for name in self._parts}
        except (LookupError, TypeError, ValueError) as error:
            space = self.envs[0].observation_space
            with warnings.catch_warnings(action="ignore"):
                stray = next((each for each in latest if each not in space), latest[0])
            message = f"{self.task.game} observed {stray!r:.80}, which is not in its observation_space, {space}."
            raise RamcadeError(f"{message} Correct one of the two.") from error

    def _batch(self, name: str, observations: list[Any]) -> NDArray[Any]:
        """One part of some observations. A Box's bounds go unchecked, since no agent relies on them."""
        values = [observation[name] for observation in observations] if self._as_dict else observations
        if name in self._flattened:
            values = [spaces.flatten(self._flattened[name], value) for value in values]
        batch = np.array(values, self._parts[name].dtype)
        if batch.shape[1:] != self._parts[name].shape:
            raise ValueError("another shape")
        if name in self._ranges and ((batch < self._ranges[name][0]) | (batch >= self._ranges[name][1])).any():
            raise ValueError("out of range")
        return batch

    def _variables(self) -> Arrays:
        return {}

    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], None]:
        return pack(self._actions[lane]), None


def _range(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[Any, Any]:
    return space.start, space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _is_array(space: spaces.Space[Any]) -> bool:
    """Whether the space's values make an array as they are."""
    if isinstance(space, spaces.Tuple):
        return all(isinstance(part, spaces.Discrete) for part in space)
    return isinstance(space, _PLAIN)


def _plain(space: Any) -> spaces.Space[Any]:
    if isinstance(space, _PLAIN):
        return space
    if _is_array(space):
        return spaces.MultiDiscrete([part.n for part in space], start=[part.start for part in space])
    if not space.is_np_flattenable:
        raise RamcadeError(f"The observation {space} has no fixed size. Register an env that wraps this one with one.")
    return spaces.flatten_space(space)
