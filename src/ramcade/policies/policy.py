"""The Policy: a spec and weights, which acts with NumPy alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramcade.errors import RamcadeError
from ramcade.policies.inference import Floats32, NumPyNetwork
from ramcade.policies.spec import MAX_TABLE_ENTRIES, ActionMode, InputSpecs, PolicySpec, check_width
from ramcade.tasks.config import TaskConfig
from ramcade.types import Arrays, Indices, Mask


class Policy:
    """A trained policy, as `ramcade.load` returns it."""

    def __init__(self, spec: PolicySpec, weights: Arrays, task: TaskConfig) -> None:
        self.spec = spec
        self.weights = weights
        self.task = task
        """What it was trained on."""
        if spec.head != "uniform":
            check_width(spec.inputs, MAX_TABLE_ENTRIES)
        self._network = NumPyNetwork(spec, weights)
        self._rng = np.random.default_rng(0)
        self._state = self.initial_state(0)

    @classmethod
    def uniform(cls, inputs: InputSpecs, num_actions: int, task: TaskConfig) -> "Policy":
        """Return the policy that takes every action with the same probability."""
        return cls(PolicySpec(inputs=inputs, actions=num_actions, head="uniform", rule="sampled"), {}, task)

    def act(self, observation: Any, rule: ActionMode | None = None, rng: np.random.Generator | None = None) -> Any:
        """Return the action for one observation, or an array of actions for a batch.

        A recurrent policy keeps a hidden state for each env of the batch, until `reset` or until the batch's size
        changes. `rule` overrides how actions are picked, and `rng` is used for sampling.
        """
        batch, size = self._as_batch(observation)
        if len(self._state) != (size or 1):
            self._state = self.initial_state(size or 1)
        scores, self._state = self.scores(batch, self._state)
        actions = self.pick_actions(scores, rule, rng or self._rng)
        return actions if size else int(actions[0])

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Clear the hidden state of the envs that start a new episode: those of a mask, or by default all."""
        if mask is None or np.size(mask) != len(self._state):
            self._state = self.initial_state(0)
        else:
            self._state[np.asarray(mask, bool).ravel()] = 0

    def initial_state(self, batch_size: int) -> Floats32:
        """Return the hidden state at the start of an episode. For a feed-forward policy its width is 0."""
        return np.zeros((batch_size, self.spec.core), np.float32)

    def scores(self, observations: Any, state: Floats32) -> tuple[Floats32, Floats32]:
        """Return the logits or Q-values for a batch of observations, shape (batch, actions), and the next state."""
        return self._network.forward(self.spec.preprocess(observations), state)

    def pick_actions(self, scores: Floats32, rule: ActionMode | None, rng: np.random.Generator) -> Indices:
        """Return the best action of each row of scores, or a sample. The random policy always samples."""
        if (rule or self.spec.rule) == "sampled" or self.spec.head == "uniform":
            return sample_actions(scores, rng)
        actions: Indices = scores.argmax(axis=1)
        return actions

    def _as_batch(self, observation: Any) -> tuple[Any, int | None]:
        """Return the observation as a batch, and the batch's size, which is None if it was a single observation."""
        given = observation if isinstance(observation, Mapping) else {"": observation}
        arrays = {name: np.asarray(part) for name, part in given.items()}
        expected = {name: spec.shape for name, spec in self.spec.inputs.items()}
        found = {name: array.shape for name, array in arrays.items()}
        if all(found.get(name) == shape for name, shape in expected.items()):
            batch = {name: array[None] for name, array in arrays.items()}
            return batch.get("", batch), None
        if all(found.get(name) and found[name][0] and found[name][1:] == shape for name, shape in expected.items()):
            return arrays.get("", arrays), found[next(iter(expected))][0]
        raise RamcadeError(
            f"This policy takes observations of shape {expected.get('', expected)}, or a batch of them, not "
            f"{found.get('', found)}. It was trained with obs={'+'.join(self.task.obs)!r} and stack={self.task.stack}."
        )


class PolicyActor:
    """Plays a policy in a vector env, with a hidden state and a random generator of its own."""

    def __init__(self, policy: Policy, num_envs: int, seed: int, rule: ActionMode | None = None) -> None:
        self._policy = policy
        self._rule = rule
        self._rng = np.random.default_rng(seed)
        self._state = policy.initial_state(num_envs)

    def __call__(self, observations: Any, episode_starts: Mask) -> Indices:
        self._state[episode_starts] = 0
        scores, self._state = self._policy.scores(observations, self._state)
        return self._policy.pick_actions(scores, self._rule, self._rng)


def sample_actions(logits: Floats32, rng: np.random.Generator) -> Indices:
    """Sample an action from the softmax of each row of logits, by the Gumbel-max trick."""
    actions: Indices = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return actions
