"""Proximal policy optimisation (Schulman and others, 2017)."""

import torch
from pydantic import Field
from torch import Tensor

from ramcade.agents.base import Agent, AgentSettings, Metrics, Widths
from ramcade.agents.inputs import Input, Scaling
from ramcade.agents.policy import Activation, Blueprint, Policy, Rule
from ramcade.agents.rollouts import Rollout, collect
from ramcade.envs.base import Arrays


class PPOSettings(AgentSettings):
    horizon: int = Field(32, ge=1, le=100_000)
    """Steps that each env plays in a round."""
    epochs: int = Field(4, ge=1)
    """Passes over a round's steps."""
    batch_size: int = Field(256, ge=2)
    """Steps in one update."""
    learning_rate: float = Field(1e-3, gt=0)
    """At the start."""
    final_rate: float = Field(0.1, gt=0)
    """The share of the learning rate that is left at the end of the schedule."""
    discount: float = Field(0.97, ge=0, le=1)
    """What a reward is worth one step earlier."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """0 judges an action by the critic's next value, and 1 by all the rewards that followed."""
    clip: float = Field(0.2, gt=0)
    """How far an action's probability may move, as a ratio, before it stops being pushed."""
    entropy: float = Field(0.01, ge=0)
    """The weight of the bonus for keeping options open."""
    final_entropy: float = Field(1, ge=0)
    """The share of that weight that is left at the end of the schedule."""
    value_weight: float = Field(0.5, ge=0)
    """The weight of the critic's error."""
    max_gradient: float = Field(0.5, gt=0)
    """Longer gradients are shortened to this."""
    reward_scale: float = Field(1, gt=0)
    """Multiplies the rewards that are learned from, and not those that are reported."""
    hidden: Widths = Field([128, 128])
    """The layers of the actor, and of the critic."""
    recurrent: bool = False
    """Put a core before those layers that remembers the episode so far."""
    core_size: int = Field(128, ge=1, le=8192)
    """Its width."""
    unroll: int = Field(16, ge=1, le=1024)
    """The most steps that the core learns back through."""
    activation: Activation = "relu"
    """After each hidden layer."""
    scaling: Scaling = "standard"
    """How observations are scaled."""
    rule: Rule = "greedy"
    """How the trained policy acts."""


class PPO(Agent):
    Settings = PPOSettings
    settings: PPOSettings
    optimizer: torch.optim.Adam

    def build(self, inputs: dict[str, Input] | None) -> None:
        envs, settings, seed, device = self.envs, self.settings, self.seed, self.device
        design = settings.model_dump(include={"hidden", "activation", "scaling", "rule"})
        design["core"] = settings.core_size * settings.recurrent
        blueprint = Blueprint.fitting(envs, inputs, head="actor-critic", **design)
        self.policy = Policy(blueprint, envs.task, seed).to(device)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), eps=1e-5, fused=True)
        self._core_state = self.policy.blank_state(envs.num_envs)

    def learn(self) -> Metrics:
        s, rng = self.settings, self.round_rng()
        rate = self.optimizer.param_groups[0]["lr"] = s.learning_rate * self.scheduled(1, s.final_rate)
        rollout = collect(self.envs, self.policy, s, rng, self._core_state, s.unroll if s.recurrent else 1)
        sequences, measured = rollout.experience.sequences, []
        for _ in range(s.epochs):
            order = torch.from_numpy(rng.permutation(len(sequences))).to(self.device)
            for batch in torch.split(sequences[order], max(s.batch_size // sequences.shape[1], 1)):
                loss, parts = self.loss(rollout, batch)
                self.descend(loss, s.max_gradient)
                measured.append(parts)
        means = torch.stack(measured).mean(dim=0).tolist()
        return dict(zip(("policy_loss", "value_loss", "entropy", "kl"), means, strict=True), learning_rate=rate)

    def loss(self, rollout: Rollout, sequences: Tensor) -> tuple[Tensor, Tensor]:
        s, rows, encoded = self.settings, sequences.flatten(), rollout.experience.features(self.policy, sequences)
        log_probabilities = self.policy.actor(encoded).log_softmax(dim=1)
        log_ratio = log_probabilities.gather(1, rollout.actions[rows, None])[:, 0] - rollout.log_probabilities[rows]
        ratio = log_ratio.exp()
        advantages = rollout.advantages[rows]
        advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)

        policy_loss = -torch.min(ratio * advantages, ratio.clamp(1 - s.clip, 1 + s.clip) * advantages).mean()
        value_loss = torch.nn.functional.mse_loss(self.policy.critic(encoded)[:, 0], rollout.returns[rows])
        entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=1).mean()
        with torch.no_grad():
            parts = torch.stack([policy_loss, value_loss, entropy, (ratio - 1 - log_ratio).mean()])
        bonus = s.entropy * self.scheduled(1, s.final_entropy)
        return policy_loss + s.value_weight * value_loss - bonus * entropy, parts

    def state(self) -> Arrays:
        return super().state() | ({"core_state": self._core_state} if self.settings.recurrent else {})

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self._core_state[:] = state.get("core_state", 0)
