"""One env of a batch as a plain `gymnasium.Env`."""

from typing import Any

import gymnasium

from ramcade.envs.base import RENDER_MODES, Env, Info, seed_list


class SingleEnv(gymnasium.Env[Any, Any]):
    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, batch: Env) -> None:
        self.batch = batch
        """The batch of one behind this env."""
        batch.autoreset = False
        self.observation_space, self.action_space = batch.single_observation_space, batch.single_action_space
        self.render_mode = batch.render_mode
        self.metadata = {"render_modes": RENDER_MODES, "render_fps": batch.frame_rate / (batch.task.frame_skip or 1)}

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        (seed,) = seed_list(seed, 1)
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**62)) if seed is None else seed
        _, info = self.batch.reset(seed=seed, options=options)
        return self.batch.observation_of(0), _first_info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        _, reward, terminated, truncated, info = self.batch.step(self.batch.one_action(action))
        self.batch.finished.clear()
        observation = self.batch.observation_of(0)
        return observation, float(reward[0]), bool(terminated[0]), bool(truncated[0]), _first_info(info)

    def render(self) -> Any:
        return self.batch.screen() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.batch.close()


def _first_info(info: Info) -> Info:
    return {key: values.item(0) for key, values in info.items() if f"_{key}" in info}
