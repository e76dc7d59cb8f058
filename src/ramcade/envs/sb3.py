"""A batch of ramcade's envs for Stable-Baselines3, whose VecEnv is not Gymnasium's VectorEnv."""

import time
from typing import Any

import numpy as np

from ramcade.envs.base import Env, Info
from ramcade.errors import RamcadeError

try:
    from stable_baselines3.common.vec_env import VecEnv
except ImportError as error:
    raise RamcadeError("This adapter is for Stable-Baselines3. Run: pip install stable-baselines3") from error


class SB3VecEnv(VecEnv):
    """Wraps what `ramcade.make_vec` returns. It reports episodes as a Monitor would, so none is needed."""

    def __init__(self, envs: Env) -> None:
        self.envs, self._began = envs, time.monotonic()
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        seeds, options = self._seeds, list(self._options)
        self._reset_seeds()
        self._reset_options()
        observation, info = self.envs.reset(seed=seeds, options=options if any(options) else None)
        self.envs.finished.clear()
        self.reset_infos = self._split(info)
        return observation

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[Info]]:
        observation, rewards, terminated, truncated, info = self.envs.step(self._actions)
        infos, ended = self._split(info), terminated | truncated
        for lane in np.flatnonzero(ended).tolist():
            outcome = self.envs.finished.popleft().outcome
            self.reset_infos[lane] = infos[lane]
            infos[lane] = {name: values.item(lane) for name, values in _plain(info["final_info"]).items()} | {
                "terminal_observation": info["final_obs"][lane],
                "TimeLimit.truncated": bool(truncated[lane]),
                "is_success": outcome.success,
                "episode": {"r": outcome.total_reward, "l": outcome.steps, "t": time.monotonic() - self._began},
            }
        return observation, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[Any]:
        return [self.envs.screen(lane) for lane in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._whole(indices)
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        self._whole(indices)
        return [getattr(self.envs, method_name)(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def _split(self, info: Info) -> list[Info]:
        columns = {name: values.tolist() for name, values in _plain(info).items()}
        return [{name: values[lane] for name, values in columns.items()} for lane in range(self.num_envs)]

    def _whole(self, indices: Any) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise RamcadeError("The envs of a batch are one object, so they change together. Leave out `indices`.")


def _plain(info: Info) -> Info:
    """A batched `info`, without its masks and what it holds of the episodes that ended."""
    return {name: values for name, values in info.items() if f"_{name}" in info and name not in _FINALS}


_FINALS = ("final_obs", "final_info")
