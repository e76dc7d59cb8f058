"""Anyone's Gymnasium env as a ramcade Env."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices
from ramcade.envs.base import Arrays, Ending, Env
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.task import Task
from ramcade.recordings import pack

STEP_LIMIT = 10_000
"""For an env that has none of its own, so that every episode ends."""


def open_gymnasium(task: Task, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    arguments = task.env | ({"render_mode": render_mode} if render_mode else {})
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            env = gymnasium.make(task.game, **{"disable_env_checker": True} | arguments)
    except gymnasium.error.DeprecatedEnv:
        namespace, name, _ = parse_env_id(task.game.rpartition(":")[2])
        successor = get_env_id(namespace, name, find_highest_version(namespace, name))
        raise RamcadeError(f"Gymnasium has retired {task.game}. Use its successor, {successor}.") from None
    except (gymnasium.error.Error, ImportError) as error:
        raise RamcadeError(f"Gymnasium cannot make {task.game}: {error}") from error
    except (TypeError, ValueError, KeyError, AssertionError) as error:
        cause = str(error).partition(" was raised from")[0]
        raise RamcadeError(f"{task.game} refuses the arguments {task.env}: {cause}. Check each env.NAME.") from error
    if not isinstance(env.action_space, spaces.Discrete):
        raise RamcadeError(
            f"{task.game} has continuous or compound actions, {env.action_space}. ramcade's agents choose one action "
            "from a list: use an env with Discrete actions, or register one that wraps this one."
        )
    return env if env.spec and env.spec.max_episode_steps else gymnasium.wrappers.TimeLimit(env, STEP_LIMIT)


class GymnasiumEnv(Env):
    """Each episode is seeded anew, so its seed and actions are all that a recording or a checkpoint needs."""

    def __init__(self, task: Task, count: int, render_mode: str | None = None) -> None:
        self.envs = [open_gymnasium(task, "rgb_array" if render_mode else None) for _ in range(count)]
        example = self.envs[0]
        self._space = space = example.observation_space
        assert isinstance(example.action_space, spaces.Discrete)
        self._first_action = int(example.action_space.start)
        self._pass_mark = example.spec.reward_threshold if example.spec else None
        self.frame_rate = example.metadata.get("render_fps", 30)
        parts = {name: self._plain(part) for name, part in self._split(space).items()}
        names = [str(self._first_action + action) for action in range(example.action_space.n)]
        super().__init__(task, count, parts, names, ["reward"], render_mode, as_dict=isinstance(space, spaces.Dict))
        self._dtypes = {name: part.dtype for name, part in parts.items()}
        self._latest: list[Any] = [None] * count
        self._infos: list[dict[str, Any]] = [{}] * count
        self._actions: list[list[int]] = [[] for _ in range(count)]

    def screen(self, lane: int = 0) -> Bytes:
        return draw(self.envs[lane])

    def state(self) -> Arrays:
        return super().state() | {f"actions.{i}": np.array(taken, np.int64) for i, taken in enumerate(self._actions)}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self._restart(self._lanes)
        for lane in range(self.num_envs):
            for action in state[f"actions.{lane}"].tolist():
                self._act(lane, action)
        for name, part in self._observe(self._lanes).items():
            if not np.array_equal(part, self._seen[name][:, -1] if self.task.stack > 1 else self._seen[name]):
                message = f"{self.task.game} does not repeat itself from a seed, so it goes on differently."
                warnings.warn(message, RamcadeWarning, stacklevel=2)

    def close_extras(self, **kwargs: Any) -> None:
        super().close_extras()
        for env in self.envs:
            env.close()

    def _split(self, value: Any) -> dict[str, Any]:
        """An observation, or its space, in named parts."""
        return dict(value.items()) if isinstance(self._space, spaces.Dict) else {"observation": value}

    def _plain(self, space: spaces.Space[Any]) -> spaces.Space[Any]:
        if isinstance(space, spaces.Tuple) and all(isinstance(part, spaces.Discrete) for part in space):
            discrete: list[Any] = list(space)
            return spaces.MultiDiscrete([part.n for part in discrete], start=[part.start for part in discrete])
        if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            raise RamcadeError(f"Cannot learn from the observation {space}. Wrap the env in FlattenObservation.")
        return space

    def _restart(self, lanes: Indices) -> None:
        for lane in lanes.tolist():
            self._latest[lane], self._infos[lane] = self.envs[lane].reset(seed=int(self._seeds[lane]))
            self._actions[lane] = []

    def _act(self, lane: int, action: int) -> tuple[float, bool, bool]:
        self._actions[lane].append(action)
        self._latest[lane], reward, terminated, truncated, self._infos[lane] = self.envs[lane].step(action)
        return float(reward), terminated, truncated

    def _advance(self, actions: Indices) -> tuple[NDArray[np.float64], Indices]:
        paid, endings = np.zeros((self.num_envs, 1)), np.zeros(self.num_envs, np.int64)
        for lane, action in enumerate(actions.tolist()):
            paid[lane, 0], terminated, truncated = self._act(lane, self._first_action + action)
            if terminated or truncated:
                passed = self._pass_mark is not None and self._paid[lane, 0] + paid[lane, 0] >= self._pass_mark
                if self._infos[lane].get("is_success", passed):
                    endings[lane] = Ending.SUCCESS if terminated else Ending.SUCCESS_AT_LIMIT
                else:
                    endings[lane] = Ending.FAILURE if terminated else Ending.TIME_LIMIT
        return paid, endings

    def _observe(self, lanes: Indices) -> Arrays:
        latest = [self._split(self._latest[lane]) for lane in lanes.tolist()]
        return {name: np.array([parts[name] for parts in latest], dtype) for name, dtype in self._dtypes.items()}

    def _variables(self) -> Arrays:
        return {}

    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], None]:
        return pack(self._actions[lane]), None


def draw(env: gymnasium.Env[Any, Any]) -> Bytes:
    try:
        picture = env.render()
    except gymnasium.error.DependencyNotInstalled as error:
        raise RamcadeError(f"Cannot draw this env: {error}") from error
    if not isinstance(picture, np.ndarray):
        raise RamcadeError("This env draws no picture: it has no 'rgb_array' render mode.")
    return picture
