"""Action distributions, with the gradients that a policy-gradient method needs."""

import numpy as np

from ramcade.types import Floats, Floats32, Indices


class Categorical:
    """A softmax over discrete actions, from logits of shape (batch, actions)."""

    def __init__(self, logits: Floats32) -> None:
        logits = np.asfortranarray(logits)  # With few actions, NumPy is then several times faster along that axis.
        shifted = logits - logits.max(axis=1, keepdims=True)
        self.log_probs = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        self.probs = np.exp(self.log_probs)
        self.entropy: Floats32 = -(self.probs * self.log_probs).sum(axis=1)

    def sample(self, draws: Floats) -> Indices:
        """Return the action at each row's quantile, given uniform random numbers of shape (batch,)."""
        actions: Indices = (self.probs.cumsum(axis=1)[:, :-1] <= draws[:, None]).sum(axis=1)
        return actions

    def log_prob(self, actions: Indices) -> Floats32:
        log_probs: Floats32 = self.log_probs[np.arange(len(actions)), actions]
        return log_probs

    def log_prob_gradient(self, actions: Indices) -> Floats32:
        """Return the gradient of each action's log-probability with respect to the logits: one-hot minus `probs`."""
        gradient: Floats32 = -self.probs
        gradient[np.arange(len(actions)), actions] += 1
        return gradient

    def log_barrier_gradient(self) -> Floats32:
        """Return the gradient of each row's mean log-probability with respect to its logits.

        Unlike the entropy's, it does not vanish for an action whose probability is near 0.
        """
        gradient: Floats32 = np.float32(1 / self.probs.shape[1]) - self.probs
        return gradient

    def entropy_gradient(self) -> Floats32:
        """Return the gradient of each row's entropy with respect to its logits."""
        gradient: Floats32 = -self.probs * (self.log_probs + self.entropy[:, None])
        return gradient
