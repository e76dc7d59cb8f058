"""The baseline: every action is as likely as any other."""

import torch
from pydantic import Field

from ramcade.agents.base import Agent, AgentSettings, Metrics
from ramcade.agents.policy import Blueprint, Policy
from ramcade.envs.base import Env

ROUND_STEPS = 32


class RandomSettings(AgentSettings):
    schedule_steps: int = Field(50_000, ge=1)
    """How long a run with no other limit lasts."""


class Random(Agent):
    Settings = RandomSettings

    def __init__(self, envs: Env, settings: RandomSettings, seed: int, device: torch.device) -> None:
        super().__init__(envs, settings, seed, device)
        self.policy = Policy(Blueprint.fitting(envs, head="uniform", rule="sampled"), envs.task, seed)

    def learn(self) -> Metrics:
        for actions in self.round_rng().integers(len(self.envs.action_names), size=(ROUND_STEPS, self.envs.num_envs)):
            self.envs.step(actions)
        return {}
