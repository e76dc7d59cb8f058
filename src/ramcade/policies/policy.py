"""The Policy: a spec and weights, which acts with NumPy alone unless its network is a user's."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from ramcade.envs.episodes import CompilableActor
from ramcade.envs.vector import VectorEnv
from ramcade.envs.wrapped import WRAPPER, AnyEnvs, WrappedEnvs
from ramcade.errors import RamcadeError
from ramcade.policies.actions import action_fields
from ramcade.policies.inference import NumPyNetwork, dense_actor
from ramcade.policies.spec import MAX_TABLE_ENTRIES, ActionMode, InputSpecs, PolicySpec, check_width
from ramcade.tasks import user_code
from ramcade.tasks.config import TaskConfig
from ramcade.tensor_file import reported_as_damage
from ramcade.types import Arrays, Floats32, Mask, strip_prefix

if TYPE_CHECKING:
    from ramcade.policies.network import TorchInference


class Policy:
    """A trained policy, as `ramcade.load` returns it."""

    def __init__(self, spec: PolicySpec, weights: Arrays, task: TaskConfig) -> None:
        self.spec = spec
        self.weights = weights
        self.task = task
        """What it was trained on."""
        if spec.head != "uniform":
            check_width(spec.inputs, MAX_TABLE_ENTRIES)
        self._rng = np.random.default_rng(0)
        self._state = self.initial_state(0)

    @cached_property
    def _network(self) -> "NumPyNetwork | TorchInference":
        """A user's network is built only here, so that a policy can be opened and described without running it."""
        if not self.spec.network:
            return NumPyNetwork(self.spec, self.network_weights)
        from ramcade.policies.network import TorchInference

        return TorchInference(self.spec, self.network_weights)

    @property
    def network_weights(self) -> Arrays:
        """The weights without the state of any wrapper."""
        return {name: array for name, array in self.weights.items() if not name.startswith(f"{WRAPPER}.")}

    def with_code(self, network: Any = None, agent: Any = None, wrap: Any = None) -> "Policy":
        """Return the policy with a user's code as it is given now, in place of any that it needs."""
        spec = self.spec
        network = agent if spec.head == "own" else network
        if network is not None and spec.network:
            spec = spec.replace(network=user_code.reference_to(network, "network"))
        if wrap is not None and spec.wrap:
            spec = spec.replace(wrap=user_code.reference_to(wrap, "wrap"))
        return self if spec is self.spec else Policy(spec, self.weights, self.task)

    def wrap(self, envs: VectorEnv) -> Any:
        """Return a vector env as this policy must see it: inside its wrapper, as training left that, if it has one."""
        return wrapped.outer if isinstance(wrapped := self.view_of(envs), WrappedEnvs) else envs

    def view_of(self, envs: VectorEnv) -> AnyEnvs:
        if not self.spec.wrap:
            return envs
        wrapped = WrappedEnvs(envs, self.spec.wrap)
        with reported_as_damage("The policy's stored state does not fit the wrapper", "Give the one that trained it."):
            wrapped.load_trained(strip_prefix(WRAPPER, self.weights), freeze=True)
        return wrapped

    @classmethod
    def uniform(cls, inputs: InputSpecs, action_space: Space[Any], task: TaskConfig, masked: bool = True) -> "Policy":
        """Return the policy that takes every action with the same probability."""
        spec = PolicySpec(inputs=inputs, **action_fields(action_space), masked=masked, head="uniform", rule="sampled")
        return cls(spec, {}, task)

    def act(
        self,
        observation: Any,
        rule: ActionMode | None = None,
        rng: np.random.Generator | None = None,
        action_mask: ArrayLike | None = None,
    ) -> Any:
        """Return the action for one observation, or an array of actions for a batch.

        A recurrent policy keeps a hidden state for each env of the batch, until `reset` or until the batch's size
        changes. `rule` overrides how actions are picked, and `rng` is used for sampling. `action_mask` is true for
        the actions that it may choose, as in `info["action_mask"]`.
        """
        batch, size = self._as_batch(observation)
        if len(self._state) != (size or 1):
            self._state = self.initial_state(size or 1)
        scores, self._state = self.scores(batch, self._state)
        if action_mask is not None and np.size(action_mask) != scores.size:
            raise RamcadeError(f"action_mask needs {self.spec.actions} values for each observation.")
        masks = None if action_mask is None else np.asarray(action_mask, bool).reshape(scores.shape)
        draws = (rng or self._rng).random((len(scores), *self.spec.draw_shape)) if self.samples(rule) else None
        actions = self.spec.choose_actions(scores, masks, draws)
        if size:
            return actions
        return actions[0] if self.spec.action_space else int(actions[0])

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

    def __init__(self, policy: Policy, envs: AnyEnvs, rule: ActionMode | None = None) -> None:
        self._policy = policy
        self._envs = envs
        self._samples = policy.samples(rule)
        self._state = policy.initial_state(envs.num_envs)
        self.dense = dense_actor(policy.spec, policy.weights, self._samples)

    def __call__(self, observations: Any, episode_starts: Mask) -> NDArray[Any]:
        self._state[episode_starts] = 0
        scores, self._state = self._policy.scores(observations, self._state)
        spec = self._policy.spec
        masks = self._envs.action_masks if spec.masked else None
        return spec.choose_actions(scores, masks, self._envs.action_draws(spec.draw_shape) if self._samples else None)
