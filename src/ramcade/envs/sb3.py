"""A vector env of ramcade's for Stable-Baselines3, whose VecEnv is not Gymnasium's VectorEnv."""

import time
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ramcade.envs.info import unbatch_info
from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeError
from ramcade.types import Info

try:
    from stable_baselines3.common.vec_env import VecEnv
except ImportError as error:
    raise RamcadeError("This adapter is for Stable-Baselines3. Run: pip install stable-baselines3") from error

_FINAL_KEYS = ("final_obs", "final_info")


class SB3VecEnv(VecEnv):
    """Wraps what `ramcade.make_vec` returns. It reports episodes as a Monitor would, so none is needed."""

    def __init__(self, envs: VectorEnv) -> None:
        if envs.autoreset_mode is not AutoresetMode.SAME_STEP:
            raise RamcadeError("Stable-Baselines3 needs same-step autoreset. Leave out `autoreset_mode`.")
        self.envs = envs
        self._start_time = time.monotonic()
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        seeds, options = self._seeds, list(self._options)
        self._reset_seeds()
        self._reset_options()
        observations, info = self.envs.reset(seed=seeds, options=options if any(options) else None)
        self.reset_infos = self._unbatch(info)
        return observations

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[Info]]:
        step = self.envs.step_actions(self._actions)
        infos = self._unbatch(step.info)
        final_infos = unbatch_info(step.info["final_info"], self.num_envs) if step.episodes else []
        for env_id, episode in step.episodes.items():
            outcome = episode.outcome
            self.reset_infos[env_id] = infos[env_id]
            infos[env_id] = final_infos[env_id] | {
                "terminal_observation": step.info["final_obs"][env_id],
                "TimeLimit.truncated": bool(step.truncated[env_id]),
                "is_success": outcome.success,
                "episode": {"r": outcome.total_reward, "l": outcome.steps, "t": time.monotonic() - self._start_time},
            }
        return step.observations, step.rewards.astype(np.float32), step.dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[Any]:
        return [self.envs.backend.render(env_id) for env_id in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._require_all(indices)
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        self._require_all(indices)
        return [getattr(self.envs, method_name)(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def _unbatch(self, info: Info) -> list[Info]:
        current = {key: values for key, values in info.items() if key not in _FINAL_KEYS}
        return unbatch_info(current, self.num_envs)

    def _require_all(self, indices: Any) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise RamcadeError("The envs of a batch are one object, so they change together. Leave out `indices`.")
