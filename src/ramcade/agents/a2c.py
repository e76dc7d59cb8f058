"""Advantage actor-critic (Mnih and others, 2016), in its synchronous form: one update from each short rollout."""

import math

import torch
from pydantic import Field
from torch import Tensor

from ramcade.agents.base import Agent, AgentSettings, Metrics, Widths
from ramcade.agents.inputs import Input, Scaling
from ramcade.agents.policy import Activation, Blueprint, Policy, Rule
from ramcade.agents.rollouts import Rollout, collect

ROUND_STEPS = 2048
"""A round holds enough updates for about this many steps."""


class A2CSettings(AgentSettings):
    horizon: int = Field(8, ge=1, le=100_000)
    """Steps that each env plays for one update."""
    learning_rate: float = Field(2e-3, gt=0)
    """At the start."""
    final_rate: float = Field(0.1, gt=0)
    """The share of the learning rate that is left at the end of the schedule."""
    discount: float = Field(0.97, ge=0, le=1)
    """What a reward is worth one step earlier."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """0 judges an action by the critic's next value, and 1 by all the rewards that followed."""
    entropy: float = Field(0.01, ge=0)
    """The weight of the bonus for keeping options open."""
    value_weight: float = Field(0.5, ge=0)
    """The weight of the critic's error."""
    max_gradient: float = Field(0.5, gt=0)
    """Longer gradients are shortened to this."""
    reward_scale: float = Field(1, gt=0)
    """Multiplies the rewards that are learned from, and not those that are reported."""
    hidden: Widths = Field([128, 128])
    """The layers of the actor, and of the critic."""
    activation: Activation = "relu"
    """After each hidden layer."""
    scaling: Scaling = "standard"
    """How observations are scaled."""
    rule: Rule = "greedy"
    """How the trained policy acts."""


class A2C(Agent):
    Settings = A2CSettings
    settings: A2CSettings
    optimizer: torch.optim.Adam

    def build(self, inputs: dict[str, Input] | None) -> None:
        envs, settings, seed, device = self.envs, self.settings, self.seed, self.device
        design = settings.model_dump(include={"hidden", "activation", "scaling", "rule"})
        blueprint = Blueprint.fitting(envs, inputs, head="actor-critic", **design)
        self.policy = Policy(blueprint, envs.task, seed).to(device)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), eps=1e-5, fused=True)

    def learn(self) -> Metrics:
        s, rng = self.settings, self.round_rng()
        rate = self.optimizer.param_groups[0]["lr"] = s.learning_rate * self.scheduled(1, s.final_rate)
        measured = []
        for _ in range(math.ceil(ROUND_STEPS / (s.horizon * s.envs))):
            rollout = collect(self.envs, self.policy, s, rng)
            loss, parts = self.loss(rollout)
            self.descend(loss, s.max_gradient)
            measured.append(parts)
        means = torch.stack(measured).mean(dim=0).tolist()
        return dict(zip(("policy_loss", "value_loss", "entropy"), means, strict=True), learning_rate=rate)

    def loss(self, rollout: Rollout) -> tuple[Tensor, Tensor]:
        s, encoded = self.settings, rollout.experience.features(self.policy, rollout.experience.sequences)
        log_probabilities = self.policy.actor(encoded).log_softmax(dim=1)
        taken = log_probabilities.gather(1, rollout.actions[:, None])[:, 0]
        # Standardised, so that one entropy weight suits rewards of any size.
        advantages = (rollout.advantages - rollout.advantages.mean()) / (rollout.advantages.std(correction=0) + 1e-8)

        policy_loss = -(taken * advantages).mean()
        value_loss = torch.nn.functional.mse_loss(self.policy.critic(encoded)[:, 0], rollout.returns)
        entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=1).mean()
        parts = torch.stack([policy_loss, value_loss, entropy]).detach()
        return policy_loss + s.value_weight * value_loss - s.entropy * entropy, parts
