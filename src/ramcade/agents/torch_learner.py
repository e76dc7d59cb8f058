"""The learner for any network on any device: torch differentiates it."""

from contextlib import AbstractContextManager

import torch

from ramcade.agents.learner import ADAM_EPSILON, Learner, Prediction
from ramcade.agents.neural import (
    apply_gradients,
    deterministic_torch,
    load_optimizer_state,
    new_network,
    optimizer_state,
    pick_device,
    to_tensor,
)
from ramcade.policies.spec import Parts, PolicySpec
from ramcade.types import Arrays, Floats32, Mask


class TorchLearner(Learner):
    def __init__(self, spec: PolicySpec, seed: int, device: str) -> None:
        self.device = pick_device(device)
        self.network = new_network(spec, seed, self.device)
        self.optimizer = torch.optim.Adam(self.network.parameters(), eps=ADAM_EPSILON, fused=True)
        self._outputs: list[torch.Tensor] = []

    @torch.no_grad()
    def predict(self, observations: Parts, state: Floats32, episode_starts: Mask | None = None) -> Prediction:
        return self.forward(observations, state, episode_starts)

    def forward(self, observations: Parts, state: Floats32, episode_starts: Mask | None = None) -> Prediction:
        output = self.network(
            [to_tensor(part, self.device) for part in observations],
            to_tensor(state, self.device),
            None if episode_starts is None else to_tensor(episode_starts, self.device),
        )
        self._outputs = [output.scores, output.values]
        return Prediction(*(tensor.detach().cpu().numpy() for tensor in output))

    def step(self, logit_gradients: Floats32, value_gradients: Floats32, learning_rate: float, max_norm: float) -> None:
        self.optimizer.param_groups[0]["lr"] = learning_rate
        gradients = [to_tensor(each, self.device) for each in (logit_gradients, value_gradients)]
        apply_gradients(self.optimizer, self._outputs, gradients, max_norm)

    def update_normalization(self, observations: Parts) -> None:
        self.network.update_normalization([to_tensor(part, self.device) for part in observations])

    def get_weights(self) -> Arrays:
        return self.network.get_weights()

    def set_weights(self, weights: Arrays) -> None:
        self.network.set_weights(weights)

    def optimizer_state(self) -> Arrays:
        return optimizer_state(self.optimizer)

    def load_optimizer_state(self, state: Arrays) -> None:
        load_optimizer_state(self.optimizer, state)

    def compute_context(self) -> AbstractContextManager[object]:
        return deterministic_torch()
