"""Deep Q-networks (Mnih and others, 2015). Two switches give Double DQN (van Hasselt and others, 2016), Dueling DQN
(Wang and others, 2016), and both at once."""

import copy
import math
from typing import ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ramcade.agents.base import Agent, AgentSettings, Metrics, Widths, final_observations, prefixed, under
from ramcade.agents.inputs import Input, Scaling
from ramcade.agents.policy import Activation, Blueprint, Policy
from ramcade.agents.replay import Batch, Parts, Replay
from ramcade.envs.base import Arrays

SMALLEST_PRIORITY = 1e-3


class DQNSettings(AgentSettings):
    double: bool = False
    """The online network picks the next action, and the target network values it."""
    dueling: bool = False
    """The network gives a state's value and each action's advantage apart."""
    horizon: int = Field(32, ge=1, le=100_000)
    """Steps that each env plays in a round."""
    schedule_steps: int = Field(300_000, ge=1)
    """How long schedules take to reach their last value, and how long a run with no other limit lasts."""
    replay_size: int | None = Field(None, ge=1)
    """Steps that are remembered. The default is 300,000, or as many as fit in 500 MB."""
    learning_starts: int = Field(4096, ge=0)
    """Steps before the first update."""
    steps_per_update: float = Field(16, gt=0)
    """1 is an update for every step."""
    target_period: int = Field(100, ge=1)
    """Updates between the copies of the network that make the targets."""
    batch_size: int = Field(256, ge=1, le=2**20)
    """Steps in one update."""
    learning_rate: float = Field(1e-3, gt=0)
    """At the start."""
    final_rate: float = Field(0.1, gt=0)
    """The share of the learning rate that is left at the end of the schedule."""
    discount: float = Field(0.97, ge=0, le=1)
    """What a reward is worth one step earlier."""
    n_step: int = Field(5, ge=1, le=1000)
    """How many real rewards a target holds."""
    prioritised: bool = True
    """Replay steps with large errors more often (Schaul and others, 2016)."""
    priority_exponent: float = Field(0.6, ge=0, le=1)
    """0 would draw evenly."""
    importance_exponent: float = Field(0.4, ge=0, le=1)
    """How much of the priorities' bias is undone at the start. It rises to 1 over the schedule."""
    epsilon_start: float = Field(1, ge=0, le=1)
    """The chance of a random action, at the start."""
    epsilon_end: float = Field(0.01, ge=0, le=1)
    """And once it has fallen."""
    epsilon_share: float = Field(0.2, gt=0, le=1)
    """The share of the schedule over which it falls."""
    epsilon_curve: Literal["linear", "smooth"] = "linear"
    """`smooth` is 1 - sech(exp(-t)) for t from -2 to 2, and is set once an episode."""
    max_gradient: float = Field(10, ge=0)
    """Longer gradients are shortened to this. 0 leaves them."""
    reward_scale: float = Field(1, gt=0)
    """Multiplies the rewards that are learned from, and not those that are reported."""
    hidden: Widths = Field([128, 128])
    """The network's layers."""
    activation: Activation = "relu"
    """After each hidden layer."""
    scaling: Scaling = "standard"
    """How observations are scaled."""


class DQN(Agent):
    Settings: ClassVar[type[DQNSettings]] = DQNSettings
    settings: DQNSettings
    optimizer: torch.optim.Adam

    def build(self, inputs: dict[str, Input] | None) -> None:
        envs, settings, seed, device = self.envs, self.settings, self.seed, self.device
        design = settings.model_dump(include={"hidden", "activation", "scaling"})
        blueprint = Blueprint.fitting(envs, inputs, head="dueling" if settings.dueling else "values", **design)
        self.policy = Policy(blueprint, envs.task, seed).to(device)
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), eps=1e-5, fused=True)
        first = self.policy.gather(envs.observation)
        self.replay = Replay(settings.replay_size, first, envs.task.stack, settings.prioritised)
        self.updates = 0
        self._epsilons = np.full(envs.num_envs, self.epsilon)

    @property
    def epsilon(self) -> float:
        s = self.settings
        done = min(self.envs.total_steps / (s.epsilon_share * s.schedule_steps), 1)
        left = 1 - done if s.epsilon_curve == "linear" else (_smooth(done) - _smooth(1)) / (_smooth(0) - _smooth(1))
        return s.epsilon_end + (s.epsilon_start - s.epsilon_end) * left

    def learn(self) -> Metrics:
        s, envs, rng = self.settings, self.envs, self.round_rng()
        rate = self.optimizer.param_groups[0]["lr"] = s.learning_rate * self.scheduled(1, s.final_rate)
        seen, values, losses = [self.policy.gather(envs.observation)], [], []
        for _ in range(s.horizon):
            values.append(self.policy.scores(seen[-1]))
            due = self._updates_due()
            seen.append(self.play(values[-1], rng))
            losses += [self.update(rng) for _ in range(self._updates_due() - due)]
        self.policy.encoder.measure(self.policy.tensors([np.concatenate(part) for part in zip(*seen, strict=True)]))

        q = np.concatenate(values)
        metrics = {"epsilon": float(self._epsilons.mean()), "learning_rate": rate}
        metrics |= {"loss": torch.stack(losses).mean().item()} if losses else {}
        metrics |= {"max_q": float(q.max()), "max_q_action": int(q.max(axis=0).argmax())}
        return metrics | {f"q_{action}": mean for action, mean in enumerate(q.mean(axis=0).tolist())}

    def play(self, values: np.ndarray, rng: np.random.Generator) -> Parts:
        """Take an epsilon-greedy step in every env, and remember it. Returns what is seen next."""
        count, choices = values.shape
        actions = np.where(rng.random(count) < self._epsilons, rng.integers(choices, size=count), values.argmax(axis=1))
        observation, rewards, terminated, truncated, info = self.envs.step(actions)
        seen = self.policy.gather(observation)
        finals = self.policy.gather(final_observations(info, truncated)) if truncated.any() else []
        self.replay.add(actions, rewards * self.settings.reward_scale, terminated, truncated, seen, finals)
        self._epsilons[terminated | truncated | (self.settings.epsilon_curve == "linear")] = self.epsilon
        return seen

    def update(self, rng: np.random.Generator) -> Tensor:
        s, loss = self.settings, self.loss(rng)
        self.descend(loss, s.max_gradient)
        self.updates += 1
        if self.updates % s.target_period == 0:
            self.target.load_state_dict(self.policy.state_dict())
        return loss.detach()

    def loss(self, rng: np.random.Generator) -> Tensor:
        return self.replay_loss(self.replay, self.settings.batch_size, rng)[0]

    def replay_loss(self, replay: Replay, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The Huber loss of a batch from a replay; and the batch's action values and actions."""
        s = self.settings
        batch = replay.batch(replay.draw(count, rng), s.n_step, s.discount)
        values, actions = (
            self.policy.actor(self.policy.encode(batch.observations)),
            *self.policy.tensors([batch.actions]),
        )
        taken, targets = values.gather(1, actions[:, None])[:, 0], self.targets(batch)
        if not s.prioritised:
            return torch.nn.functional.huber_loss(taken, targets), values, actions
        (weights,) = self.policy.tensors([replay.importance(batch.slots, self.scheduled(s.importance_exponent, 1))])
        errors = (taken.detach() - targets).abs().cpu().numpy().astype(np.float64)
        replay.prioritise(batch.slots, (np.nan_to_num(errors) + SMALLEST_PRIORITY) ** s.priority_exponent)
        return (weights * torch.nn.functional.huber_loss(taken, targets, reduction="none")).mean(), values, actions

    def targets(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            returns, discounts, *after = self.policy.tensors([batch.returns, batch.discounts, *batch.next_observations])
            scaled = self.policy.encoder.scale(after)
            frozen: Tensor = self.target.actor(self.target.encoder(scaled))
            chooser: Tensor = self.policy.actor(self.policy.encoder(scaled)) if self.settings.double else frozen
            return returns + discounts * frozen.gather(1, chooser.argmax(dim=1, keepdim=True))[:, 0]

    def state(self) -> Arrays:
        state = super().state() | prefixed("target", self.target.weights()) | prefixed("replay", self.replay.state())
        return state | {"updates": np.array(self.updates), "epsilons": self._epsilons}

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self.target.load_weights(under("target", state))
        self.replay.load_state(under("replay", state))
        self.updates, self._epsilons = state["updates"].item(), state["epsilons"].copy()

    def adopt(self, policy: Policy) -> None:
        super().adopt(policy)
        self.target.load_weights(policy.weights())

    def _updates_due(self) -> int:
        return int(max(self.envs.total_steps - self.settings.learning_starts, 0) / self.settings.steps_per_update)


def _smooth(done: float) -> float:
    return 1 - 1 / math.cosh(math.exp(2 - 4 * done))
