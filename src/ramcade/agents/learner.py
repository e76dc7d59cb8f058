"""The Learner: an actor-critic network with its optimiser, as the on-policy agents use it."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import NamedTuple

from ramcade.policies.spec import Parts, PolicySpec
from ramcade.types import Arrays, Floats32, Mask

ADAM_EPSILON = 1e-5


class Prediction(NamedTuple):
    logits: Floats32
    """Shape (batch, actions)."""
    values: Floats32
    """Shape (batch,)."""
    state: Floats32
    """The recurrent state after the last step of each sequence. For a feed-forward network its width is 0."""


class Learner(ABC):
    """An agent gives it the gradient of the loss with respect to the network's outputs, and it does the rest.

    `DenseLearner` and `TorchLearner` use the same names for weights and for the optimisers' state, so either can resume
    what the other began. The arguments of `predict` and `forward` are those of `Network.forward`, as arrays.
    """

    @abstractmethod
    def predict(self, observations: Parts, state: Floats32, episode_starts: Mask | None = None) -> Prediction:
        """Return the network's outputs."""

    @abstractmethod
    def forward(self, observations: Parts, state: Floats32, episode_starts: Mask | None = None) -> Prediction:
        """Do as `predict`, and keep what the next `step` needs for backpropagation."""

    @abstractmethod
    def step(self, logit_gradients: Floats32, value_gradients: Floats32, learning_rate: float, max_norm: float) -> None:
        """Backpropagate the gradients of the last outputs, clip the gradient's norm, and take one gradient step.

        An embedding table's gradient is scaled with the rest, but does not count towards the norm.
        """

    @abstractmethod
    def update_normalization(self, observations: Parts) -> None:
        """Add a batch of observations to the running mean and variance that normalise the inputs."""

    @abstractmethod
    def get_weights(self) -> Arrays:
        """Return a copy of the weights."""

    def rollout_weights(self) -> Arrays:
        """Return the weights for `dense_actor`. Its embedding table stays as it is until this is called again."""
        return self.get_weights()

    @abstractmethod
    def set_weights(self, weights: Arrays) -> None: ...

    @abstractmethod
    def optimizer_state(self) -> Arrays:
        """Return Adam's `step`, `exp_avg` and `exp_avg_sq` for each parameter, under keys such as `0.step`.

        An embedding table is not among those. Its rows' mean squares are under the table's own name.
        """

    @abstractmethod
    def load_optimizer_state(self, state: Arrays) -> None: ...

    @abstractmethod
    def compute_context(self) -> AbstractContextManager[object]:
        """Return the context in which it gives the same results on any number of cores."""


def make_learner(spec: PolicySpec, seed: int, device: str) -> Learner:
    """Return a new network. Each kind is imported here, since torch takes seconds to load."""
    if spec.is_dense and device.lower() == "cpu":
        from ramcade.agents.dense_learner import DenseLearner

        return DenseLearner(spec, seed)
    from ramcade.agents.torch_learner import TorchLearner

    return TorchLearner(spec, seed, device)
