"""Advantage actor-critic (Mnih and others, 2016), in its synchronous form.

A2C collects rollouts just as PPO does, and then takes one plain policy-gradient step on the whole of each.
"""

import math

from pydantic import Field

from ramcade.agents.base import LayerWidths, Metrics, NetworkSettings
from ramcade.agents.ppo import PPO, PPOSettings, mean_statistics
from ramcade.envs.wrapped import AnyEnvs
from ramcade.policies.spec import ActionMode, Activation, InputSpecs, Scaling
from ramcade.types import Floats32

ITERATION_STEPS = 2048
"""An iteration holds as many rollouts as make about this many env steps."""


class A2CSettings(NetworkSettings):
    defaults_of_old_runs = PPOSettings.defaults_of_old_runs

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
    normalize_returns: bool = True
    """Divide rewards by the running root mean square of the discounted return. Reported returns are not scaled."""
    reward_scale: float = Field(1, gt=0)
    """Multiplies the rewards that are learned from, if returns are not normalised."""
    hidden: LayerWidths = Field([128, 128])
    """Hidden layer sizes."""
    shared: bool = False
    """The actor and the critic share their hidden layers."""
    activation: Activation = "relu"
    """Activation function of the hidden layers."""
    scaling: Scaling = "standard"
    """Observation normalisation."""
    rule: ActionMode = "greedy"
    """How the trained policy picks actions in evaluation. Training always samples."""


class A2C(PPO):
    Settings = A2CSettings

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: A2CSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, PPOSettings(**settings.model_dump()), seed, device)

    def train_iteration(self) -> Metrics:
        learning_rate = self.scheduled_learning_rate()
        statistics = []
        for _ in range(math.ceil(ITERATION_STEPS / (self.settings.horizon * self.settings.envs))):
            with self.collector.rollout() as buffer:
                self.steps += buffer.size
                self.compute_advantages(buffer)
                statistics.append(self.gradient_step(buffer.batch(self.sequences(buffer)), learning_rate))
        return mean_statistics(statistics) | {"learning_rate": learning_rate}

    def policy_gradient(
        self, log_probs: Floats32, old_log_probs: Floats32, advantages: Floats32
    ) -> tuple[Floats32, Metrics]:
        """The policy loss is -log_prob * advantage, so its gradient with respect to log_prob is -advantage."""
        return -advantages, {"policy_loss": -float((log_probs * advantages).mean())}
