"""A vector env of one, as a plain `gymnasium.Env`."""

from typing import Any

import gymnasium

from ramcade.envs.vector import RENDER_MODES, VectorEnv
from ramcade.seeding import seed_list
from ramcade.types import Info


class SingleEnv(gymnasium.Env[Any, Any]):
    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, envs: VectorEnv) -> None:
        """`envs` has one env, and autoreset disabled."""
        self.envs = envs
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space
        self.render_mode = envs.render_mode
        self.metadata = {"render_modes": RENDER_MODES, "render_fps": envs.metadata["render_fps"]}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        (seed,) = seed_list(seed, 1)
        super().reset(seed=seed)
        _, info = self.envs.reset(seed=seed, options=[{} if options is None else options])
        return self.envs.observation(0), _unbatch(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        step = self.envs.step_actions(self.envs.backend.batch_action(action))
        observation = self.envs.observation(0)
        return observation, step.rewards.item(), step.terminated.item(), step.truncated.item(), _unbatch(step.info)

    def render(self) -> Any:
        return self.envs.backend.render(0) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.envs.close()


def _unbatch(info: Info) -> Info:
    return {key: values.item(0) for key, values in info.items() if f"_{key}" in info}
