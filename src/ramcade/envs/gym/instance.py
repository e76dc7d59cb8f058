"""The Instance: one Gymnasium env, behind methods whose arguments and results can pass between processes."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space

from ramcade.envs.gym.make import NO_RGB_ARRAY, InstanceLimitError
from ramcade.errors import RamcadeError
from ramcade.tasks.classic import classic_env_of
from ramcade.types import Bytes, Info


@dataclass(frozen=True)
class Description:
    """What all the instances of an env have in common."""

    observation_space: Space[Any]
    action_space: Space[Any]
    action_names: list[str]
    """Empty unless they are known."""
    frame_rate: float
    has_goal: bool
    reward_threshold: float | None
    stack_size: int | None
    """That of a FrameStackObservation wrapper, if there is one."""
    has_transitions: bool
    is_costly: bool
    """Whether its metadata asks for as few instances as will do."""


class Instance:
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self.env = env
        self.step = env.step
        self._classic = classic_env_of(type(env.unwrapped))

    def describe(self) -> Description:
        env = self.env
        return Description(
            observation_space=env.observation_space,
            action_space=env.action_space,
            action_names=list(self._classic.action_names) if env.action_space is env.unwrapped.action_space else [],
            frame_rate=env.metadata.get("render_fps", 30),
            has_goal=self._classic.has_goal,
            is_costly=bool(env.metadata.get("costly")),
            reward_threshold=env.spec.reward_threshold if env.spec else None,
            stack_size=env.get_wrapper_attr("stack_size") if env.has_wrapper_attr("stack_size") else None,
            has_transitions=hasattr(env.unwrapped, "P"),
        )

    def check_coexists(self, other: "Instance") -> None:
        """Raise InstanceLimitError if two instances are one env, or if only the first can be reset."""
        if other.env.unwrapped is self.env.unwrapped:
            raise InstanceLimitError("Each instance is the same object.")
        self.reset(0, None)
        try:
            other.reset(0, None)
        except RamcadeError as error:
            raise InstanceLimitError(str(error)) from error

    def reset(self, seed: int, options: Info | None) -> tuple[Any, Info]:
        return self.env.reset(seed=seed, options=options)

    def succeeded(self, terminated: bool) -> bool | None:
        """Return whether the episode that has just ended reached a classic env's goal."""
        return self._classic.succeeded(self.env, terminated)

    def render(self) -> Bytes:
        frame = self.env.render()
        if not isinstance(frame, np.ndarray):
            raise RamcadeError(f"This env {NO_RGB_ARRAY}")
        return frame

    def render_text(self, observation: Any) -> str | None:
        return self._classic.render_text(self.env, observation)

    def transition_table(self) -> Any:
        return self.env.get_wrapper_attr("P")

    def close(self) -> None:
        self.env.close()
