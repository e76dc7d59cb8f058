"""The Policy: a spec and weights, which acts with NumPy alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ramcade.envs.episodes import CompilableActor
from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeError
from ramcade.policies.distributions import Categorical
from ramcade.policies.inference import NumPyNetwork, dense_actor
from ramcade.policies.spec import MAX_TABLE_ENTRIES, ActionMode, InputSpecs, PolicySpec, check_width
from ramcade.tasks.config import TaskConfig
from ramcade.types import Arrays, Floats32, Indices, Mask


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
        """Return the best action of each row of scores, or a sample."""
        if self.samples(rule):
            return Categorical(scores).sample(rng.random(len(scores)))
        actions: Indices = scores.argmax(axis=1)
        return actions

    def samples(self, rule: ActionMode | None) -> bool:
        """Return whether it samples its actions under a rule, or by default. The random policy always does."""
        return (rule or self.spec.rule) == "sampled" or self.spec.head == "uniform"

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


class PolicyActor(CompilableActor):
    """Plays a policy in a vector env, with a hidden state of its own. Each episode's seed decides its samples."""

    def __init__(self, policy: Policy, envs: VectorEnv, rule: ActionMode | None = None) -> None:
        self._policy = policy
        self._envs = envs
        self._samples = policy.samples(rule)
        self._state = policy.initial_state(envs.num_envs)
        self.dense = dense_actor(policy.spec, policy.weights, self._samples)

    def __call__(self, observations: Any, episode_starts: Mask) -> Indices:
        self._state[episode_starts] = 0
        scores, self._state = self._policy.scores(observations, self._state)
        return Categorical(scores).sample(self._envs.action_draws()) if self._samples else scores.argmax(axis=1)
