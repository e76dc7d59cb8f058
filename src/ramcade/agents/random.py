"""The baseline: uniformly random actions."""

import numpy as np
from pydantic import Field

from ramcade.agents.base import Agent, AgentSettings, Metrics
from ramcade.envs.wrapped import AnyEnvs
from ramcade.policies.spec import InputSpecs
from ramcade.types import Arrays

HORIZON = 32


class RandomSettings(AgentSettings):
    schedule_steps: int = Field(50_000, ge=1)
    """The length of a run that has no other limit, in env steps."""


class Random(Agent):
    Settings = RandomSettings
    learns_from_rewards = False
    takes_array_actions = True

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: RandomSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self.spec = self.policy_spec(head="uniform", rule="sampled")

    def train_iteration(self) -> Metrics:
        rng = self.iteration_rng()
        scores = np.zeros((self.envs.num_envs, self.num_actions), np.float32)
        for _ in range(HORIZON):
            draws = rng.random((len(scores), *self.spec.draw_shape))
            self.step_envs(self.spec.choose_actions(scores, self.action_masks, draws))
        return {}

    def get_weights(self) -> Arrays:
        return {}

    def set_weights(self, weights: Arrays) -> None:
        """Do nothing: this policy has no weights."""
