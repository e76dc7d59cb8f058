"""Advantage actor-critic (Mnih and others, 2016), in its synchronous form.

A2C collects rollouts just as PPO does, and then takes one plain policy-gradient step on the whole of each.
"""

import math

from pydantic import Field
from torch import Tensor
from torch.nn.functional import mse_loss

from ramcade.agents.base import AgentSettings, Metrics
from ramcade.agents.neural import LayerWidths
from ramcade.agents.ppo import PPO, PPOSettings, mean_statistics, normalize
from ramcade.agents.rollout_buffer import RolloutBatch
from ramcade.envs.vector import VectorEnv
from ramcade.policies.spec import ActionMode, Activation, InputSpecs, Scaling

ITERATION_STEPS = 2048
"""An iteration holds as many rollouts as make about this many env steps."""


class A2CSettings(AgentSettings):
    horizon: int = Field(8, ge=1, le=100_000)
    """Steps of each env in one rollout, and so in one update."""
    learning_rate: float = Field(2e-3, gt=0)
    """Adam's initial learning rate."""
    final_rate: float = Field(0.1, gt=0)
    """The learning rate anneals linearly to this fraction of its initial value."""
    discount: float = Field(0.97, ge=0, le=1)
    """Discount factor (gamma)."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """Lambda of generalised advantage estimation (GAE): 0 is one-step TD, and 1 is Monte Carlo."""
    entropy: float = Field(0.01, ge=0)
    """Coefficient of the entropy bonus."""
    value_weight: float = Field(0.5, ge=0)
    """Coefficient of the value loss."""
    max_gradient: float = Field(0.5, gt=0)
    """Gradient clipping: the maximum norm of the gradient."""
    reward_scale: float = Field(1, gt=0)
    """Multiplies the rewards that are learned from. Reported returns are not scaled."""
    hidden: LayerWidths = Field([128, 128])
    """Hidden layer sizes. The actor and the critic each have their own layers."""
    activation: Activation = "relu"
    """Activation function of the hidden layers."""
    scaling: Scaling = "standard"
    """Observation normalisation."""
    rule: ActionMode = "greedy"
    """How the trained policy picks actions in evaluation. Training always samples."""


class A2C(PPO):
    Settings = A2CSettings

    def __init__(self, envs: VectorEnv, inputs: InputSpecs, settings: A2CSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, PPOSettings(**settings.model_dump()), seed, device)

    def train_iteration(self) -> Metrics:
        rng = self.iteration_rng()
        learning_rate = self.anneal_learning_rate()
        statistics = []
        for _ in range(math.ceil(ITERATION_STEPS / (self.settings.horizon * self.settings.envs))):
            self.collect_rollout(rng)
            loss, batch_statistics = self.loss(self.buffer.batch(self.buffer.sequences))
            self.optimizer_step(loss, self.settings.max_gradient)
            statistics.append(batch_statistics)
        return mean_statistics(statistics) | {"learning_rate": learning_rate}

    def loss(self, batch: RolloutBatch) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss of one rollout, and the statistics to log."""
        output = self.network(batch.observations)
        distribution = output.distribution
        policy_loss = -(distribution.log_prob(batch.actions) * normalize(batch.advantages)).mean()
        value_loss = mse_loss(output.values, batch.returns)
        entropy = distribution.entropy().mean()
        loss = policy_loss + self.settings.value_weight * value_loss - self.settings.entropy * entropy
        statistics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return loss, {name: value.detach() for name, value in statistics.items()}
