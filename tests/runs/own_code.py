"""A user's code, with state and randomness of every kind that a checkpoint must keep."""

import random
from collections import Counter, deque
from typing import NamedTuple

import numpy as np
import torch
from gymnasium.vector import VectorWrapper
from torch import nn

import ramcade


def noisy_network(observation_space):
    return nn.Sequential(nn.Flatten(), nn.LazyLinear(16), nn.BatchNorm1d(16), nn.Dropout(0.2), nn.ReLU())


class Transition(NamedTuple):
    observations: list
    actions: np.ndarray
    rewards: np.ndarray


class Bandit(ramcade.Agent):
    """It regresses each action's immediate reward."""

    class Settings(ramcade.Agent.Settings):
        envs: int = 4
        learning_rate: float = 0.01

    def setup(self):
        self.network = self.build_network()
        self.optimizer = torch.optim.Adam(self.network.parameters(), self.settings.learning_rate)
        self.scheduler = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.99)
        self.replay = deque(maxlen=20)
        self.rng = np.random.default_rng(self.seed)

    def train_iteration(self):
        for _ in range(8):
            observations = self.batch(self.envs.observations)
            actions = (self.envs.action_space.sample() + self.rng.integers(9)) % self.num_actions
            self.replay.append(Transition(observations, actions, self.step_envs(actions)[1]))
        sample = random.choice(self.replay)
        scores = self.network(sample.observations).scores[range(self.envs.num_envs), sample.actions]
        loss = (scores - self.tensor(sample.rewards + np.random.normal())).square().mean()
        self.optimizer_step(loss)
        self.scheduler.step()
        return {"loss": loss}


class CountBonus(VectorWrapper):
    def __init__(self, envs):
        super().__init__(envs)
        self.visits = Counter()

    def step(self, actions):
        observations, rewards, *rest = self.env.step(actions)
        cells = [row.round(1).tobytes() for row in observations]
        self.visits.update(cells)
        return observations, rewards + [100 / self.visits[cell] for cell in cells], *rest
