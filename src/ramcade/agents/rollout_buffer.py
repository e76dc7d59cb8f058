"""The rollout buffer of the on-policy agents."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.policies.spec import Parts
from ramcade.types import Arrays, Floats, Floats32, Indices, Mask, strip_prefix


class RolloutBatch(NamedTuple):
    """Steps of a rollout, each array of shape (batch, ...). The first three are the network's arguments."""

    observations: Parts
    state: Floats32
    episode_starts: Mask | None
    actions: NDArray[Any]
    old_log_probs: Floats32
    advantages: Floats32
    returns: Floats32
    importance_weights: Floats32 | float = 1.0
    masks: Mask | None = None


@dataclass
class RolloutBuffer:
    """One rollout. Unless it says otherwise, an array has the shape (horizon, num_envs, ...).

    Minibatches are made of sequences of consecutive steps of one env, which a recurrent network needs for
    backpropagation through time. For a feed-forward network, a sequence is one step, and the states have width 0.
    """

    observations: Parts
    states: Floats32
    """The recurrent state before each step."""
    actions: NDArray[Any]
    """As the distribution gave them, before any scaling to the env's bounds."""
    logits: Floats32
    """Those of the policy that played."""
    rewards: Floats
    dones: Mask
    """Whether the step ended an episode, by termination or by truncation."""
    truncated: Mask
    outcomes: NDArray[np.int8]
    """1 where the step ended an episode in success, -1 where it ended one in failure or a stall, and otherwise 0."""
    final_observations: Parts
    """The last observation of each truncated episode, by step and then by env. The same goes for the states."""
    final_states: Floats32
    next_observations: Parts
    """What follows the rollout's last step, shape (num_envs, ...). The same goes for the states."""
    next_states: Floats32
    masks: Mask | None = None
    """Which actions were allowed."""

    @property
    def size(self) -> int:
        """The number of env steps."""
        return self.rewards.size

    def __post_init__(self) -> None:
        self.log_probs, self.values, self.advantages, self.returns = np.zeros((4, *self.rewards.shape), np.float32)
        self.importance_weights = np.ones_like(self.returns)

    def sequences(self, max_length: int) -> Indices:
        """Return indices into the flattened arrays, shape (sequences, length). The length divides the horizon."""
        horizon, num_envs = self.rewards.shape
        length = max(steps for steps in range(1, min(max_length, horizon) + 1) if horizon % steps == 0)
        rows: Indices = np.arange(horizon * num_envs).reshape(-1, length, num_envs)
        return rows.swapaxes(1, 2).reshape(-1, length)

    def observation_chunks(self, size: int) -> Iterator[Parts]:
        """Yield all the observations, `size` at a time."""
        for first in range(0, self.size, size):
            yield [_flatten(part)[first : first + size] for part in self.observations]

    def batch(self, sequences: Indices) -> RolloutBatch:
        """Return the steps of these sequences, one sequence after another."""
        rows = sequences.ravel()

        def take(array: NDArray[Any]) -> NDArray[Any]:
            return _flatten(array).take(rows, axis=0)

        episode_starts = None
        if self.states.shape[2]:
            # A sequence's first state was stored after any reset, so only its later steps may need clearing.
            episode_starts = np.zeros(sequences.shape, bool)
            episode_starts[:, 1:] = _flatten(self.dones)[sequences[:, :-1]]
        return RolloutBatch(
            observations=[take(part) for part in self.observations],
            state=_flatten(self.states)[sequences[:, 0]],
            episode_starts=episode_starts,
            actions=take(self.actions),
            old_log_probs=take(self.log_probs),
            advantages=take(self.advantages),
            returns=take(self.returns),
            importance_weights=take(self.importance_weights),
            masks=None if self.masks is None else take(self.masks),
        )

    def state_dict(self) -> Arrays:
        state: Arrays = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, list):
                state |= {f"{field.name}.{index}": part for index, part in enumerate(value)}
            elif value is not None:
                state[field.name] = value
        return state

    @classmethod
    def from_state_dict(cls, state: Arrays) -> "RolloutBuffer":
        values: dict[str, Any] = {}
        for field in fields(cls):
            if parts := strip_prefix(field.name, state):
                values[field.name] = [parts[str(index)] for index in range(len(parts))]
            elif field.name in state:
                values[field.name] = state[field.name]
        return cls(**values)


def minibatches(sequences: Indices, batch_size: int) -> Iterator[Indices]:
    """Yield the sequences in groups of about `batch_size` steps."""
    count = max(batch_size // sequences.shape[1], 1)
    for first in range(0, len(sequences), count):
        yield sequences[first : first + count]


def _flatten(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view with the horizon and the envs as one axis."""
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
