"""The baseline: uniformly random actions."""

from pydantic import Field

from ramcade.agents.base import Agent, AgentSettings, Metrics
from ramcade.envs.episodes import RandomActor
from ramcade.envs.vector import VectorEnv
from ramcade.policies.policy import Policy
from ramcade.policies.spec import InputSpecs
from ramcade.types import Arrays

HORIZON = 32


class RandomSettings(AgentSettings):
    schedule_steps: int = Field(50_000, ge=1)
    """The length of a run that has no other limit, in env steps."""


class Random(Agent):
    Settings = RandomSettings
    learns_from_rewards = False

    def __init__(self, envs: VectorEnv, inputs: InputSpecs, settings: RandomSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self.spec = Policy.uniform(inputs, self.num_actions, envs.task.config).spec

    def train_iteration(self) -> Metrics:
        actor = RandomActor(self.envs.num_envs, self.num_actions, self.iteration_rng())
        for _ in range(HORIZON):
            self.step_envs(actor())
        return {}

    def get_weights(self) -> Arrays:
        return {}

    def set_weights(self, weights: Arrays) -> None:
        """Do nothing: this policy has no weights."""
