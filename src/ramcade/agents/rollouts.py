"""Playing the current policy for a while, and judging each step: what on-policy agents share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ramcade.agents.base import final_observations
from ramcade.agents.policy import Policy, sample
from ramcade.envs.base import Env

Floats = NDArray[np.floating[Any]]

CHUNK = 512
"""Observations are valued this many at a time, which bounds the memory that pictures take."""


@dataclass(frozen=True)
class Rollout:
    """One row for each step of each env."""

    scaled: list[Tensor]
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


def collect(
    envs: Env, policy: Policy, horizon: int, discount: float, gae_lambda: float, reward_scale: float, rng: Any
) -> Rollout:
    shape = (horizon, envs.num_envs)
    actions, rewards, ended = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, bool)
    seen, cut_short, observation = [], [], envs.observation
    for t in range(horizon):
        seen.append([np.ascontiguousarray(part) for part in policy.gather(observation)])
        actions[t] = sample(policy.scores(seen[t]), rng)
        observation, rewards[t], terminated, truncated, info = envs.step(actions[t])
        ended[t] = terminated | truncated
        if truncated.any():
            cut_short.append((t, truncated, policy.gather(final_observations(info, truncated))))
    rewards *= reward_scale

    with torch.no_grad():
        batch = policy.tensors([np.concatenate(part) for part in zip(*seen, strict=True)])
        # Measure first and value afterwards, so that learning begins from the very outputs that it is compared with.
        policy.encoder.measure(batch)
        scaled = policy.encoder.scale(batch)
        chunks = zip(*(torch.split(part, CHUNK) for part in scaled), strict=True)
        encoded = torch.cat([policy.encoder(list(chunk)) for chunk in chunks])
        taken = torch.from_numpy(actions.ravel()).to(policy.device)
        log_probabilities = policy.actor(encoded).log_softmax(dim=1).gather(1, taken[:, None])[:, 0]

        def value(encoded: Tensor) -> Floats:
            values: Tensor = policy.critic(encoded)
            return values[:, 0].cpu().numpy()

        values = np.vstack([value(encoded).reshape(shape), value(policy.encode(policy.gather(observation)))])
        for t, truncated, final in cut_short:  # an episode that was only cut short would have gone on earning
            rewards[t, truncated] += discount * value(policy.encode(final))

    gains = advantages(rewards, values, ended, discount, gae_lambda)
    gains_tensor, returns = policy.tensors([gains.ravel(), (gains + values[:-1]).ravel()])
    return Rollout(scaled, taken, log_probabilities, gains_tensor, returns)


def advantages(rewards: Floats, values: Floats, ended: NDArray[np.bool_], discount: float, gae_lambda: float) -> Floats:
    """Generalised advantage estimation. `values` has one more row than `rewards`, for what follows the last step."""
    onward = discount * ~ended
    result: Floats = rewards + onward * values[1:] - values[:-1]
    for t in reversed(range(len(rewards) - 1)):
        result[t] += gae_lambda * onward[t] * result[t + 1]
    return result
