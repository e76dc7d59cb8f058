"""Playing the current policy for a while, and judging each step: what on-policy agents share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ramcade.agents.base import final_observations
from ramcade.agents.policy import Policy, sample
from ramcade.envs.base import Env

Floats = NDArray[np.floating[Any]]

CHUNK, PICTURE_CHUNK = 2048, 512
"""Observations are measured and valued this many at a time, which bounds the memory that they take."""
MOST_SCALED = 2**25
"""A rollout with more numbers than this stays as bytes, and is scaled a batch at a time."""


@dataclass(frozen=True)
class Experience:
    """What the policy saw, with one row for each step of each env."""

    parts: list[Tensor]
    scaled: bool
    sequences: Tensor
    """The rows, in the groups that are learned from together, (groups, steps). With no core, a group is one step."""
    states: Tensor
    """The core's, before each step."""
    fresh: Tensor
    """Whether the step began an episode."""

    def features(self, policy: Policy, sequences: Tensor) -> Tensor:
        """What the actor and the critic take, for the rows of these sequences in order."""
        rows = sequences.flatten()
        parts = [part.index_select(0, rows) for part in self.parts]
        encoded: Tensor = policy.encoder(parts if self.scaled else policy.encoder.scale(parts))
        if policy.core is None:
            return encoded
        return policy.core.unroll(encoded, self.states[sequences[:, 0]], self.fresh[sequences])


@dataclass(frozen=True)
class Rollout:
    experience: Experience
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


def collect(
    envs: Env, policy: Policy, settings: Any, rng: np.random.Generator, state: Floats | None = None, unroll: int = 1
) -> Rollout:
    """`settings` has the horizon, discount, gae_lambda and reward_scale. A policy with a core needs its `state` for
    each env, which is updated in place, and is learned from in sequences of up to `unroll` steps."""
    shape = (settings.horizon, envs.num_envs)
    state = policy.blank_state(envs.num_envs) if state is None else state
    actions, rewards, ended = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, bool)
    states, cut_short, observation = np.zeros((*shape, state.shape[1]), np.float32), [], envs.observation
    seen = [np.empty((settings.horizon, *part.shape), part.dtype) for part in policy.gather(observation)]
    for t in range(settings.horizon):
        for stored, part in zip(seen, policy.gather(observation), strict=True):
            stored[t] = part
        states[t] = state
        actions[t] = sample(policy.scores([stored[t] for stored in seen], state), rng)
        observation, rewards[t], terminated, truncated, info = envs.step(actions[t])
        ended[t] = terminated | truncated
        if truncated.any():
            cut_short.append((t, truncated, policy.gather(final_observations(info, truncated)), state[truncated]))
        state[ended[t]] = 0
    rewards *= settings.reward_scale

    with torch.no_grad():
        # Measure first and value afterwards, so that learning begins from the very outputs that it is compared with.
        experience = _measured(policy, seen, states, ended, unroll)
        logits, values = _judged(policy, experience)
        taken = torch.from_numpy(actions.ravel()).to(policy.device)
        log_probabilities = logits.log_softmax(dim=1).gather(1, taken[:, None])[:, 0]

        def value(parts: list[NDArray[Any]], before: Floats) -> Floats:
            values: Tensor = policy.critic(policy.features(parts, before.copy()))
            return values[:, 0].cpu().numpy()

        worths = np.vstack([values.cpu().numpy().reshape(shape), value(policy.gather(observation), state)])
        for t, truncated, final, before in cut_short:  # an episode that was only cut short would have gone on earning
            rewards[t, truncated] += settings.discount * value(final, before)

    gains = advantages(rewards, worths, ended, settings.discount, settings.gae_lambda)
    gains_tensor, returns = policy.tensors([gains.ravel(), (gains + worths[:-1]).ravel()])
    return Rollout(experience, taken, log_probabilities, gains_tensor, returns)


def advantages(rewards: Floats, values: Floats, ended: NDArray[np.bool_], discount: float, gae_lambda: float) -> Floats:
    """Generalised advantage estimation. `values` has one more row than `rewards`, for what follows the last step."""
    onward = discount * ~ended
    result: Floats = rewards + onward * values[1:] - values[:-1]
    for t in reversed(range(len(rewards) - 1)):
        result[t] += gae_lambda * onward[t] * result[t + 1]
    return result


def _measured(
    policy: Policy, seen: list[NDArray[Any]], states: Floats, ended: NDArray[np.bool_], unroll: int
) -> Experience:
    """Takes the observations into the policy's scaling."""
    horizon, count = ended.shape
    parts = policy.tensors([part.reshape(horizon * count, *part.shape[2:]) for part in seen])
    for chunk in zip(*(torch.split(part, CHUNK) for part in parts), strict=True):
        policy.encoder.measure(list(chunk))
    length = max(steps for steps in range(1, min(unroll, horizon) + 1) if horizon % steps == 0)
    sequences = np.arange(ended.size).reshape(-1, length, count).swapaxes(1, 2).reshape(-1, length)
    fresh = np.vstack([np.zeros(count, bool), ended[:-1]])  # a sequence's first state has already been cleared
    experience = Experience(parts, False, *policy.tensors([sequences, np.concatenate(states), fresh.ravel()]))
    if ended.size * policy.encoder.width > MOST_SCALED:
        return experience
    return replace(experience, parts=policy.encoder.scale(parts), scaled=True)


def _judged(policy: Policy, experience: Experience) -> tuple[Tensor, Tensor]:
    """The actor's logits and the critic's value for each row."""
    sequences, pictures = experience.sequences, any(part.kind == "picture" for part in policy.blueprint.inputs.values())
    logits = torch.empty(sequences.numel(), policy.blueprint.actions, device=policy.device)
    values = torch.empty(sequences.numel(), device=policy.device)
    for chunk in torch.split(sequences, max((PICTURE_CHUNK if pictures else CHUNK) // sequences.shape[1], 1)):
        features = experience.features(policy, chunk)
        logits[chunk.flatten()], values[chunk.flatten()] = policy.actor(features), policy.critic(features)[:, 0]
    return logits, values
