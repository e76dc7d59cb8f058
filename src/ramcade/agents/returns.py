"""From rewards to what the on-policy agents learn from: normalised returns, and advantages."""

import math

import numpy as np
from numpy.typing import NDArray

from ramcade.types import Arrays, Floats, Mask


def generalized_advantages(
    rewards: Floats, values: NDArray[np.floating], dones: Mask, discount: float, gae_lambda: float
) -> Floats:
    """Return the advantages by generalised advantage estimation (GAE; Schulman and others, 2016).

    `rewards`, `dones` and the result have the shape (horizon, num_envs). `values` has one more row, for the
    observations that follow the last step.
    """
    discounts = discount * ~dones
    td_errors: Floats = rewards + discounts * values[1:] - values[:-1]
    advantages = td_errors.copy()
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gae_lambda * discounts[t] * advantages[t + 1]
    return advantages


class IdleSteps:
    """Tells which steps come more than `grace` steps after their episode's last positive reward, or its start."""

    def __init__(self, num_envs: int, grace: int) -> None:
        self._grace = grace
        self.counts = np.zeros(num_envs, np.int64)
        """Each env's steps since then."""

    def __call__(self, rewards: Floats, dones: Mask) -> Mask:
        """Take the next rollout. The arguments and the result have the shape (horizon, num_envs)."""
        steps = np.arange(1, len(rewards) + 1)[:, None]
        since = np.where(rewards > 0, steps, -self.counts)
        since[1:] = np.where(dones[:-1], np.maximum(since[1:], steps[:-1]), since[1:])
        counts = steps - np.maximum.accumulate(since)
        self.counts[:] = counts[-1] * ~dones[-1]
        is_idle: Mask = counts > self._grace
        return is_idle


class ReturnNormalizer:
    """Divides rewards by the running root mean square of the discounted return, so that their scale does not matter.

    Stable-Baselines3's `VecNormalize` divides by the standard deviation, which is 0 while all returns are equal.
    """

    def __init__(self, num_envs: int, discount: float) -> None:
        self._discount = discount
        self._returns = np.zeros(num_envs)  # The discounted sum of each episode's rewards so far.
        self._totals = np.zeros(2)  # The number of returns that were seen, and the sum of their squares.

    def __call__(self, rewards: Floats, dones: Mask) -> Floats:
        """Add a rollout to the statistics, and return its rewards normalised. All have shape (horizon, num_envs)."""
        returns = np.empty_like(rewards)
        for t, carried in enumerate(self._discount * ~dones):
            returns[t] = self._returns + rewards[t]
            self._returns = returns[t] * carried
        self._totals += returns.size, np.square(returns).sum()
        count, sum_of_squares = self._totals
        return rewards / (math.sqrt(sum_of_squares / count) or 1)

    def state_dict(self) -> Arrays:
        return {"returns": self._returns, "totals": self._totals}

    def load_state_dict(self, state: Arrays) -> None:
        self._returns[:] = state["returns"]
        self._totals[:] = state["totals"]
