"""The rollout buffer of the on-policy agents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ramcade.agents.neural import to_tensor
from ramcade.policies.spec import Parts
from ramcade.types import Indices


class RolloutBatch(NamedTuple):
    """Steps of a rollout as tensors, each of shape (batch, ...). The first three are the network's arguments."""

    observations: list[Tensor]
    state: Tensor | None
    episode_starts: Tensor | None
    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class RolloutBuffer:
    """Holds one rollout. Every array has the shape (horizon, num_envs, ...).

    Minibatches are made of sequences of consecutive steps of one env, which a recurrent network needs for
    backpropagation through time. For a feed-forward network, a sequence is one step.

    Args:
        example: a batch of observations, one for each env.
        state_size: the width of the recurrent state, or 0.
        max_sequence_length: the sequences have the greatest length up to this that divides `horizon`.
    """

    def __init__(
        self, horizon: int, example: Parts, state_size: int, max_sequence_length: int, device: torch.device
    ) -> None:
        num_envs = len(example[0])
        shape = (horizon, num_envs)
        self.observations = [np.empty((horizon, *part.shape), part.dtype) for part in example]
        self.states = np.zeros((*shape, state_size), np.float32)
        """The recurrent state before each step."""
        self.actions = np.zeros(shape, np.int64)
        self.rewards = np.zeros(shape)
        self.dones = np.zeros(shape, bool)
        """Whether the step ended an episode, by termination or by truncation."""
        self.log_probs = np.zeros(shape, np.float32)
        self.values = np.zeros(shape, np.float32)
        self.advantages = np.zeros(shape, np.float32)
        self.returns = np.zeros(shape, np.float32)
        self._device = device

        length = max(steps for steps in range(1, min(max_sequence_length, horizon) + 1) if horizon % steps == 0)
        rows = np.arange(horizon * num_envs).reshape(-1, length, num_envs)
        self.sequences: Indices = rows.swapaxes(1, 2).reshape(-1, length)
        """Indices into the flattened arrays, shape (sequences, steps)."""

    def store_observations(self, step: int, observations: Parts) -> None:
        for stored, part in zip(self.observations, observations, strict=True):
            stored[step] = part

    def observation_chunks(self, size: int) -> Iterator[list[Tensor]]:
        """Yield all the observations, `size` at a time."""
        for first in range(0, self.actions.size, size):
            yield [to_tensor(_flatten(part)[first : first + size], self._device) for part in self.observations]

    def split(self, batch_size: int, rng: np.random.Generator | None = None) -> Iterator[Indices]:
        """Yield all the sequences in groups of about `batch_size` steps, shuffled if there is a generator."""
        sequences = self.sequences if rng is None else self.sequences[rng.permutation(len(self.sequences))]
        count = max(batch_size // sequences.shape[1], 1)
        for first in range(0, len(sequences), count):
            yield sequences[first : first + count]

    def batch(self, sequences: Indices) -> RolloutBatch:
        """Return the steps of these sequences, one sequence after another."""
        rows = sequences.ravel()

        def take(array: NDArray[np.generic], indices: Indices = rows) -> Tensor:
            return to_tensor(_flatten(array).take(indices, axis=0), self._device)

        state = episode_starts = None
        if self.states.shape[2]:
            state = take(self.states, sequences[:, 0])
            # A sequence's first state was stored after any reset, so only its later steps may need clearing.
            follows_done = np.zeros(sequences.shape, bool)
            follows_done[:, 1:] = _flatten(self.dones)[sequences[:, :-1]]
            episode_starts = to_tensor(follows_done, self._device)
        return RolloutBatch(
            observations=[take(part) for part in self.observations],
            state=state,
            episode_starts=episode_starts,
            actions=take(self.actions),
            old_log_probs=take(self.log_probs),
            advantages=take(self.advantages),
            returns=take(self.returns),
        )


def _flatten(array: NDArray[np.generic]) -> NDArray[np.generic]:
    """Return a view with the horizon and the envs as one axis."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
