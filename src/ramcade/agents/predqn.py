"""Dueling Double DQN that first learns from demonstrations, and never forgets them (after Hester and others, 2018)."""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ramcade.agents.base import Metrics, prefixed, under
from ramcade.agents.dqn import DQN, DQNSettings
from ramcade.agents.replay import LessonReplay, Parts
from ramcade.envs.base import Arrays
from ramcade.envs.lessons import Lessons


class PreDQNSettings(DQNSettings):
    double: bool = True
    dueling: bool = True
    epsilon_start: float = Field(0.1, ge=0, le=1)
    """The chance of a random action, at the start."""
    pretraining: int = Field(2000, ge=0, le=1_000_000)
    """Updates on the demonstrations alone, before play."""
    demo_share: float = Field(0.25, gt=0, lt=1)
    """Of each later batch."""
    margin: float = Field(0, ge=0)
    """If above 0, a demonstrated action is pushed to be worth this much more than any other."""
    margin_weight: float = Field(1, ge=0)
    """The weight of that loss."""


class PreDQN(DQN):
    Settings = PreDQNSettings
    settings: PreDQNSettings
    needs_demonstrations = True

    def study(self, lessons: Lessons) -> None:
        self.measure(lessons, np.arange(len(lessons)))

        def gather(observations: Any) -> Parts:
            return self.policy.gather(observations)  # not bound now, since loading weights may rebuild the policy

        self.demos = LessonReplay(lessons, gather, self.settings.reward_scale, self.settings.prioritised)

    def learn(self) -> Metrics:
        rng = np.random.default_rng(self.seed)
        while self.updates < self.settings.pretraining:
            self.update(rng)
        return super().learn()

    def loss(self, rng: np.random.Generator) -> Tensor:
        s = self.settings
        share = 1 if self.updates < s.pretraining else s.demo_share
        count = max(round(share * s.batch_size), 1)
        loss, values, actions = self.replay_loss(self.demos, count, rng)
        if s.margin:
            loss = loss + s.margin_weight * margin_loss(values, actions, s.margin)
        if count == s.batch_size:
            return loss
        return share * loss + (1 - share) * self.replay_loss(self.replay, s.batch_size - count, rng)[0]

    def state(self) -> Arrays:
        return super().state() | prefixed("demos", self.demos.state())

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self.demos.load_state(under("demos", state))


def margin_loss(values: Tensor, actions: Tensor, margin: float) -> Tensor:
    """By how much the demonstrated actions fail to lead all others by the margin."""
    handicaps = torch.full_like(values, margin).scatter(1, actions[:, None], 0)
    return ((values + handicaps).amax(dim=1) - values.gather(1, actions[:, None])[:, 0]).mean()
