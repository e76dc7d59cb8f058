"""Behavioural cloning: learn to choose what the demonstrations chose."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ramcade.agents.base import Agent, AgentSettings, Metrics, Widths
from ramcade.agents.inputs import Input, Scaling
from ramcade.agents.policy import Activation, Blueprint, Policy, Rule
from ramcade.consoles.base import Indices
from ramcade.envs.lessons import NO_ACTION, Lessons

MOST_JUDGED = 1024


class BCSettings(AgentSettings):
    envs: int = Field(16, ge=1, le=1024)
    """How many envs play at once. Their play only shows progress."""
    schedule_steps: int = Field(50_000, ge=1)
    """How long the learning rate takes to fall, and how long a run with no other limit lasts."""
    horizon: int = Field(32, ge=1, le=100_000)
    """Steps that each env plays in a round."""
    updates: int = Field(32, ge=1)
    """In a round."""
    batch_size: int = Field(256, ge=1, le=2**20)
    """Steps in one update."""
    learning_rate: float = Field(1e-3, gt=0)
    """At the start."""
    final_rate: float = Field(1, gt=0)
    """The share of the learning rate that is left at the end of the schedule."""
    smoothing: float = Field(0, ge=0, lt=1)
    """The share of each target that is spread over all actions. A sampling policy then never stays stuck."""
    held_out: float = Field(0.1, ge=0, le=0.5)
    """The share that is kept back to measure accuracy on: whole episodes if there are enough, or else single steps."""
    hidden: Widths = Field([128, 128])
    """The network's layers."""
    activation: Activation = "relu"
    """After each hidden layer."""
    scaling: Scaling = "standard"
    """How observations are scaled."""
    rule: Rule = "greedy"
    """How the trained policy acts."""


class BC(Agent):
    Settings = BCSettings
    settings: BCSettings
    optimizer: torch.optim.Adam
    needs_demonstrations = True
    learns_by_playing = False

    def build(self, inputs: dict[str, Input] | None) -> None:
        envs, settings, seed, device = self.envs, self.settings, self.seed, self.device
        design = settings.model_dump(include={"hidden", "activation", "scaling", "rule"})
        # The critic is not trained. It is there so that PPO can go on from this policy.
        blueprint = Blueprint.fitting(envs, inputs, head="actor-critic", **design)
        self.policy = Policy(blueprint, envs.task, seed).to(device)
        learned = [*self.policy.encoder.parameters(), *self.policy.actor.parameters()]
        self.optimizer = torch.optim.Adam(learned, settings.learning_rate, fused=True)

    def study(self, lessons: Lessons) -> None:
        self._lessons, self._actions = lessons, lessons.actions
        rows = np.flatnonzero(self._actions != NO_ACTION)
        by_episode = len(lessons.firsts) * self.settings.held_out >= 1
        groups = np.searchsorted(lessons.firsts, rows, "right") - 1 if by_episode else np.arange(len(rows))
        count, rng = int(groups[-1]) + 1, np.random.default_rng(self.seed)
        held = np.isin(groups, rng.permutation(count)[: int(count * self.settings.held_out)])
        self._learned, self._held = rng.permutation(rows[~held]), rng.permutation(rows[held])
        self.measure(lessons, self._learned)

    def learn(self) -> Metrics:
        s, rng, losses = self.settings, self.round_rng(), []
        self.optimizer.param_groups[0]["lr"] = s.learning_rate * self.scheduled(1, s.final_rate)
        for _ in range(s.updates):
            logits, actions = self._predict(rng.choice(self._learned, s.batch_size))
            loss = torch.nn.functional.cross_entropy(logits, actions, label_smoothing=s.smoothing)
            self.descend(loss)
            losses.append(loss.detach())
        for _ in range(s.horizon):
            self.envs.step(self.policy.act(self.envs.observation, rng=rng))
        metrics = {"loss": torch.stack(losses).mean().item(), "accuracy": self._accuracy(self._learned)}
        return metrics | ({"held_out_accuracy": self._accuracy(self._held)} if len(self._held) else {})

    def _predict(self, rows: Indices) -> tuple[Tensor, Tensor]:
        logits = self.policy.actor(self.policy.encode(self.policy.gather(self._lessons.observations(rows))))
        return logits, self.policy.tensors([self._actions[rows]])[0]

    def _accuracy(self, rows: Indices) -> float:
        with torch.no_grad():
            logits, actions = self._predict(rows[:MOST_JUDGED])
        return (logits.argmax(dim=1) == actions).float().mean().item()
