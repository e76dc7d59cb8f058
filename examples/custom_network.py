"""Your own network: a residual MLP with layer normalisation, in place of PPO's plain one.

python -m examples.custom_network
ramcade train cavern --network examples/custom_network.py:ResidualMLP
"""

import math

from torch import nn

import ramcade


class ResidualMLP(nn.Module):
    """Takes a batch of scaled observations, and returns features of shape (batch, width). ramcade adds the heads."""

    def __init__(self, observation_space, width=64, depth=2):
        super().__init__()
        self.stem = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(observation_space.shape), width))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, observations):
        features = self.stem(observations)
        for block in self.blocks:
            features = features + block(features)
        return self.norm(features)


if __name__ == "__main__":
    print(ramcade.evaluate(ramcade.train("cavern", network=ResidualMLP, steps=150_000)))
