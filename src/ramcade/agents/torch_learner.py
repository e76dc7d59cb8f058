"""The learner for any network on any device: torch differentiates it."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor

from ramcade.agents.embedding import DECAY, EPSILON, row_rates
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
        parameters = dict(self.network.named_parameters())
        self._tables = {name: parameters.pop(name) for name in list(parameters) if name.endswith(".embedding")}
        self._row_rates = to_tensor(row_rates(spec), self.device)
        self._mean_squares = {name: torch.zeros_like(self._row_rates) for name in self._tables}
        self.optimizer = torch.optim.Adam(parameters.values(), eps=ADAM_EPSILON, fused=True)
        self._outputs: list[Tensor] = []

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
        clipping = apply_gradients(self.optimizer, self._outputs, gradients, max_norm)
        for name, table in self._tables.items():
            self._step_table(table, self._mean_squares[name], clipping, learning_rate)

    @torch.no_grad()
    def _step_table(self, table: Tensor, mean_squares: Tensor, clipping: Tensor | float, learning_rate: float) -> None:
        """Take a step of row-wise RMSprop, as `Embedding.step` does."""
        assert table.grad is not None
        squares = (clipping * table.grad.norm(dim=1)).square() / table.shape[1]
        mean_squares.lerp_(squares, (1 - DECAY) * (squares > 0))
        step_sizes = learning_rate * clipping * self._row_rates / (mean_squares.sqrt() + EPSILON)
        table.addcmul_(step_sizes[:, None], table.grad, value=-1)
        table.grad = None

    def update_normalization(self, observations: Parts) -> None:
        self.network.update_normalization([to_tensor(part, self.device) for part in observations])

    def get_weights(self) -> Arrays:
        return self.network.get_weights()

    def set_weights(self, weights: Arrays) -> None:
        self.network.set_weights(weights)

    def optimizer_state(self) -> Arrays:
        state = optimizer_state(self.optimizer)
        return state and state | {name: squares.cpu().numpy() for name, squares in self._mean_squares.items()}

    def load_optimizer_state(self, state: Arrays) -> None:
        load_optimizer_state(self.optimizer, {name: state[name] for name in state if name not in self._tables})
        for name in self._tables.keys() & state.keys():
            self._mean_squares[name].copy_(torch.tensor(state[name]))

    def compute_context(self) -> AbstractContextManager[object]:
        return deterministic_torch()
