"""The baseline: every action is as likely as any other."""

from pydantic import Field

from ramcade.agents.base import Agent, AgentSettings, Metrics
from ramcade.agents.inputs import Input
from ramcade.agents.policy import Blueprint, Policy

ROUND_STEPS = 32


class RandomSettings(AgentSettings):
    schedule_steps: int = Field(50_000, ge=1)
    """How long a run with no other limit lasts."""


class Random(Agent):
    Settings = RandomSettings

    def build(self, inputs: dict[str, Input] | None) -> None:
        envs, seed = self.envs, self.seed
        self.policy = Policy(Blueprint.fitting(envs, inputs, head="uniform", rule="sampled"), envs.task, seed)

    def learn(self) -> Metrics:
        for actions in self.round_rng().integers(len(self.envs.action_names), size=(ROUND_STEPS, self.envs.num_envs)):
            self.envs.step(actions)
        return {}
