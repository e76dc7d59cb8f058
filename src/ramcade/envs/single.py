"""A vector env of one, as a plain `gymnasium.Env`."""

from typing import Any

import gymnasium

from ramcade.envs.info import unbatch_info
from ramcade.envs.states import EnvState
from ramcade.envs.vector import RENDER_MODES, VectorEnv
from ramcade.seeding import seed_list
from ramcade.types import Bytes, Info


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
        return self.envs.observation(0), unbatch_info(info, 1)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        step = self.envs.step_actions(self.envs.backend.batch_action(action))
        (info,) = unbatch_info(step.info, 1)
        return self.envs.observation(0), step.rewards.item(), step.terminated.item(), step.truncated.item(), info

    def render(self) -> Any:
        return self.envs.backend.render(0) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.envs.close()

    # For tree search, and for scripts that were written for other emulators' envs

    @property
    def ram(self) -> Bytes:
        """The console's RAM. On the NES it is the memory itself, so a write to it changes the game."""
        return self.envs.backend.ram(0)

    def get_ram(self) -> Bytes:
        """Return a copy of the console's RAM."""
        return self.ram.copy()

    def get_action_meanings(self) -> list[str]:
        return self.envs.backend.action_meanings()

    def get_state(self) -> EnvState:
        """Return a copy of the episode under way."""
        return self.envs.get_state()

    def set_state(self, state: EnvState) -> Any:
        """Go back to a state from `get_state`, and return the observation."""
        self.envs.set_state(state)
        return self.envs.observation(0)
