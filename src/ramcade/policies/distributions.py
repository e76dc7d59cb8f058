"""Action distributions, for networks that are being trained."""

import numpy as np
from torch import Tensor

from ramcade.policies.policy import sample_actions
from ramcade.types import Indices


class Categorical:
    """A softmax over discrete actions, from logits of shape (batch, actions).

    Unlike `torch.distributions.Categorical`, it samples with a NumPy generator, so a seed gives the same actions on
    every device.
    """

    def __init__(self, logits: Tensor) -> None:
        self._logits = logits
        self._log_probs = logits.log_softmax(dim=1)

    def sample(self, rng: np.random.Generator) -> Indices:
        return sample_actions(self._logits.cpu().numpy(), rng)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._log_probs.gather(1, actions[:, None])[:, 0]

    def entropy(self) -> Tensor:
        return -(self._log_probs.exp() * self._log_probs).sum(dim=1)
