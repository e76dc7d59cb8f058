"""Random network distillation (Burda and others, 2018), as a wrapper that adds an intrinsic reward.

A predictor learns to imitate a fixed random network. Its error is large on unfamiliar observations, and is the bonus.
The paper has a second value head for the bonus. Here it is simply added to the reward.

python -m examples.rnd
ramcade train cavern --wrap examples/rnd.py:RND
"""

import math

import numpy as np
import torch
from gymnasium.vector import VectorWrapper
from gymnasium.wrappers.utils import RunningMeanStd
from torch import nn

import ramcade


def mlp(inputs, width=64):
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


class RND(VectorWrapper):
    """The networks, the optimiser and the statistics are attributes, so checkpoints hold them."""

    def __init__(self, envs, weight=0.01, learning_rate=1e-3):
        super().__init__(envs)
        size = math.prod(envs.single_observation_space.shape)
        self.weight = weight
        self.target = mlp(size).requires_grad_(False)
        self.predictor = mlp(size)
        self.optimizer = torch.optim.Adam(self.predictor.parameters(), learning_rate, fused=True)
        self.observation_statistics = RunningMeanStd(shape=(size,))
        self.error_statistics = RunningMeanStd()

    def step(self, actions):
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        # An env whose episode has ended shows the next one's first observation, which the action did not earn.
        bonuses = np.where(terminated | truncated, 0, self.novelty(observations))
        return observations, rewards + self.weight * bonuses, terminated, truncated, info

    def novelty(self, observations):
        """Return each observation's prediction error, in standard deviations, and train the predictor on them."""
        flat = observations.reshape(self.num_envs, -1)
        statistics = self.observation_statistics
        statistics.update(flat)
        inputs = torch.tensor((flat - statistics.mean) / np.sqrt(statistics.var + 1e-8)).float().clamp(-5, 5)
        with torch.enable_grad():  # The agent may be playing with gradients off.
            errors = (self.predictor(inputs) - self.target(inputs)).square().mean(dim=1)
            self.optimizer.zero_grad()
            errors.mean().backward()
        self.optimizer.step()
        errors = errors.detach().numpy()
        self.error_statistics.update(errors)
        return errors / np.sqrt(self.error_statistics.var + 1e-8)


if __name__ == "__main__":
    print(ramcade.evaluate(ramcade.train("cavern", wrap=RND, steps=150_000)))
