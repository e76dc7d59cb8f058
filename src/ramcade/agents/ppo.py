"""Proximal policy optimisation, with the clipped surrogate objective (Schulman and others, 2017)."""

from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn.functional import mse_loss

from ramcade.agents.base import AgentSettings, Metrics
from ramcade.agents.neural import LayerWidths, NeuralAgent
from ramcade.agents.rollout_buffer import RolloutBatch, RolloutBuffer
from ramcade.envs.vector import VectorEnv, final_observations
from ramcade.policies.spec import ActionMode, Activation, InputSpecs, Parts, Scaling
from ramcade.types import Arrays, Floats, Mask

CHUNK_SIZE, IMAGE_CHUNK_SIZE = 2048, 512
"""A whole rollout goes through the network this many steps at a time, which bounds the memory that it takes."""


class PPOSettings(AgentSettings):
    horizon: int = Field(32, ge=1, le=100_000)
    """Steps of each env in one rollout."""
    epochs: int = Field(4, ge=1)
    """Optimisation passes over each rollout."""
    batch_size: int = Field(256, ge=2)
    """Minibatch size."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's initial learning rate."""
    final_rate: float = Field(0.1, gt=0)
    """The learning rate anneals linearly to this fraction of its initial value."""
    discount: float = Field(0.97, ge=0, le=1)
    """Discount factor (gamma)."""
    gae_lambda: float = Field(0.9, ge=0, le=1)
    """Lambda of generalised advantage estimation (GAE): 0 is one-step TD, and 1 is Monte Carlo."""
    clip: float = Field(0.2, gt=0)
    """Clip range (epsilon) of the probability ratio."""
    entropy: float = Field(0.01, ge=0)
    """Coefficient of the entropy bonus."""
    final_entropy: float = Field(1, ge=0)
    """The entropy coefficient anneals linearly to this fraction of its initial value."""
    value_weight: float = Field(0.5, ge=0)
    """Coefficient of the value loss."""
    max_gradient: float = Field(0.5, gt=0)
    """Gradient clipping: the maximum norm of the gradient."""
    reward_scale: float = Field(1, gt=0)
    """Multiplies the rewards that are learned from. Reported returns are not scaled."""
    hidden: LayerWidths = Field([128, 128])
    """Hidden layer sizes. The actor and the critic each have their own layers."""
    recurrent: bool = False
    """Put a GRU before those layers."""
    core_size: int = Field(128, ge=1, le=8192)
    """The GRU's hidden size."""
    unroll: int = Field(16, ge=1, le=1024)
    """Maximum sequence length of truncated backpropagation through time."""
    activation: Activation = "relu"
    """Activation function of the hidden layers."""
    scaling: Scaling = "standard"
    """Observation normalisation."""
    rule: ActionMode = "greedy"
    """How the trained policy picks actions in evaluation. Training always samples."""


class PPO(NeuralAgent):
    Settings: ClassVar[type[AgentSettings]] = PPOSettings
    settings: PPOSettings

    def __init__(self, envs: VectorEnv, inputs: InputSpecs, settings: PPOSettings, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        state_size = settings.core_size if settings.recurrent else 0
        self.network = self.build_network(head="actor-critic", core=state_size)
        self.optimizer = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)
        sequence_length = settings.unroll if settings.recurrent else 1
        example = self.spec.preprocess(envs.observations)
        self.buffer = RolloutBuffer(settings.horizon, example, state_size, sequence_length, self.device)
        self.state = np.zeros((envs.num_envs, state_size), np.float32)
        """Each env's recurrent state. For a feed-forward network its width is 0."""

    def train_iteration(self) -> Metrics:
        """Collect one rollout, and optimise on it for several epochs."""
        rng = self.iteration_rng()
        learning_rate = self.anneal_learning_rate()
        self.collect_rollout(rng)
        statistics = []
        for _ in range(self.settings.epochs):
            for sequences in self.buffer.split(self.settings.batch_size, rng):
                loss, batch_statistics = self.loss(self.buffer.batch(sequences))
                self.optimizer_step(loss, self.settings.max_gradient)
                statistics.append(batch_statistics)
        return mean_statistics(statistics) | {"learning_rate": learning_rate}

    @torch.no_grad()
    def collect_rollout(self, rng: np.random.Generator) -> None:
        """Fill the buffer: play `horizon` steps of every env, and compute the advantages and returns."""
        settings, buffer = self.settings, self.buffer
        observations = self.spec.preprocess(self.envs.observations)
        truncations = []
        for t in range(settings.horizon):
            buffer.store_observations(t, observations)
            buffer.states[t] = self.state
            output = self.network(self.tensors(observations), self.tensor(self.state), with_values=False)
            buffer.actions[t] = output.distribution.sample(rng)
            self.state = output.state.cpu().numpy()

            next_observations, rewards, terminated, truncated, info = self.step_envs(buffer.actions[t])
            observations = self.spec.preprocess(next_observations)
            buffer.rewards[t] = rewards * settings.reward_scale
            buffer.dones[t] = terminated | truncated
            if truncated.any():
                last_observations = self.spec.preprocess(final_observations(info, truncated))
                truncations.append((t, truncated, last_observations, self.state[truncated]))
            self.state[buffer.dones[t]] = 0

        # Update the observation normalisation first, and only then compute the old log-probabilities and values,
        # so that the probability ratio starts at exactly 1.
        for chunk in buffer.observation_chunks(CHUNK_SIZE):
            self.network.update_normalization(chunk)
        has_images = any(part.kind == "picture" for part in self.inputs.values())
        for sequences in buffer.split(IMAGE_CHUNK_SIZE if has_images else CHUNK_SIZE):
            batch = buffer.batch(sequences)
            output = self.network(batch.observations, batch.state, batch.episode_starts)
            buffer.log_probs.put(sequences, output.distribution.log_prob(batch.actions).cpu().numpy())
            buffer.values.put(sequences, output.values.cpu().numpy())

        # A truncated episode would have gone on, so bootstrap from the value of its last observation.
        for t, truncated, last_observations, state in truncations:
            buffer.rewards[t, truncated] += settings.discount * self.predict_values(last_observations, state)

        values = np.vstack([buffer.values, self.predict_values(observations, self.state)])
        advantages = generalized_advantages(
            buffer.rewards, values, buffer.dones, settings.discount, settings.gae_lambda
        )
        buffer.advantages[:] = advantages
        buffer.returns[:] = advantages + buffer.values

    def predict_values(self, observations: Parts, state: NDArray[np.float32]) -> NDArray[np.float32]:
        values: Tensor = self.network(self.tensors(observations), self.tensor(state)).values
        return values.cpu().numpy()

    def loss(self, batch: RolloutBatch) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss of one minibatch, and the statistics to log."""
        settings = self.settings
        output = self.network(batch.observations, batch.state, batch.episode_starts)
        distribution = output.distribution
        advantages = normalize(batch.advantages)

        # The clipped surrogate objective.
        log_ratio = distribution.log_prob(batch.actions) - batch.old_log_probs
        ratio = log_ratio.exp()
        surrogate = ratio * advantages
        clipped_surrogate = ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantages
        policy_loss = -torch.min(surrogate, clipped_surrogate).mean()

        value_loss = mse_loss(output.values, batch.returns)
        entropy = distribution.entropy().mean()
        entropy_coefficient = settings.entropy * self.anneal(1, settings.final_entropy)
        loss = policy_loss + settings.value_weight * value_loss - entropy_coefficient * entropy

        with torch.no_grad():
            approximate_kl = (ratio - 1 - log_ratio).mean()
        statistics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy, "kl": approximate_kl}
        return loss, {name: value.detach() for name, value in statistics.items()}

    def state_dict(self) -> Arrays:
        return super().state_dict() | ({"core_state": self.state} if self.settings.recurrent else {})

    def load_state_dict(self, state: Arrays) -> None:
        super().load_state_dict(state)
        if self.settings.recurrent:
            self.state = state["core_state"].copy()


def generalized_advantages(
    rewards: Floats, values: NDArray[np.floating], dones: Mask, discount: float, gae_lambda: float
) -> Floats:
    """Return the advantages by generalised advantage estimation (GAE; Schulman and others, 2016).

    `rewards`, `dones` and the result have the shape (horizon, num_envs). `values` has one more row, for the
    observations that follow the last step.
    """
    discounts = discount * ~dones
    td_errors: Floats = rewards + discounts * values[1:] - values[:-1]
    advantages = td_errors.copy()
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gae_lambda * discounts[t] * advantages[t + 1]
    return advantages


def normalize(advantages: Tensor) -> Tensor:
    """Return the advantages with mean 0 and variance 1, so that one entropy coefficient suits rewards of any size."""
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)


def mean_statistics(statistics: list[dict[str, Tensor]]) -> Metrics:
    """Return the mean of each statistic over an iteration's updates."""
    return {name: torch.stack([each[name] for each in statistics]).mean().item() for name in statistics[0]}
