"""What the agents that train a torch network share: the device, the optimiser's step, and checkpoints."""

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ramcade.agents.base import Agent, parse_device
from ramcade.demos.dataset import DemoDataset
from ramcade.envs.wrapped import AnyEnvs
from ramcade.errors import RamcadeError
from ramcade.policies.network import Network
from ramcade.policies.spec import InputSpecs, Parts, PolicySpec
from ramcade.types import Arrays, Indices, strip_prefix, with_prefix

MAX_NORMALIZATION_ROWS, NORMALIZATION_BATCH = 20_000, 512


class NeuralAgent(Agent):
    network: Network
    optimizer: torch.optim.Optimizer

    def __init__(self, envs: AnyEnvs, inputs: InputSpecs, settings: Any, seed: int, device: str) -> None:
        super().__init__(envs, inputs, settings, seed, device)
        self.device = pick_device(device)

    def build_network(self, **architecture: Any) -> Network:
        """Set `spec`, and return a new network for it."""
        self.spec = self.network_spec(**architecture)
        return new_network(self.spec, self.seed, self.device)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return to_tensor(array, self.device)

    def tensors(self, observations: Parts) -> list[Tensor]:
        return [to_tensor(part, self.device) for part in observations]

    def anneal_learning_rate(self) -> float:
        """Set the learning rate for this iteration, and return it."""
        learning_rate = self.scheduled_learning_rate()
        self.optimizer.param_groups[0]["lr"] = learning_rate
        return learning_rate

    def optimizer_step(self, loss: Tensor, max_grad_norm: float = 0) -> None:
        """Take one gradient step on the loss, with gradient clipping unless `max_grad_norm` is 0."""
        apply_gradients(self.optimizer, [loss], None, max_grad_norm)

    def fit_normalization(self, demos: DemoDataset, rows: Indices) -> None:
        """Update the observation normalisation with an even sample of these rows of the demonstrations."""
        sample = rows[:: math.ceil(len(rows) / MAX_NORMALIZATION_ROWS)]
        for batch in np.array_split(sample, math.ceil(len(sample) / NORMALIZATION_BATCH)):
            self.network.update_normalization(self.tensors(self.spec.preprocess(demos.observations(batch))))

    def get_weights(self) -> Arrays:
        return self.network.get_weights()

    def set_weights(self, weights: Arrays) -> None:
        self.network.set_weights(weights)

    def state_dict(self) -> Arrays:
        return super().state_dict() | with_prefix("optimizer", optimizer_state(self.optimizer))

    def load_state_dict(self, state: Arrays) -> None:
        self.network.set_weights(strip_prefix("policy", state))
        load_optimizer_state(self.optimizer, strip_prefix("optimizer", state))

    @classmethod
    def check_device(cls, device: str) -> None:
        pick_device(device)

    def compute_context(self) -> AbstractContextManager[object]:
        return deterministic_torch()


@contextmanager
def deterministic_torch() -> Iterator[None]:
    """Run torch on one thread, deterministically, so that a seed gives the same weights on any number of cores.

    More threads would also be slower, because torch's idle workers spin and take the emulator's cores. Subnormal
    numbers are flushed to zero: Adam's moments decay to them, and the processor takes a slow path for each.
    """
    threads = torch.get_num_threads()
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(was_flushing)


def new_network(spec: PolicySpec, seed: int, device: torch.device) -> Network:
    with deterministic_torch():
        return Network(spec, seed).to(device)


def apply_gradients(
    optimizer: torch.optim.Optimizer, outputs: list[Tensor], gradients: list[Tensor] | None, max_norm: float
) -> Tensor | float:
    """Backpropagate from a loss, or from outputs with their gradients, clip unless `max_norm` is 0, and take a step.

    Return the factor by which clipping scaled the gradients.
    """
    parameters = optimizer.param_groups[0]["params"]
    for parameter in parameters:
        parameter.grad = None  # This is `zero_grad`, without its overhead.
    torch.autograd.backward(outputs, gradients)
    norm = None
    if max_norm:
        norm = torch.nn.utils.clip_grad_norm_(parameters, max_norm, foreach=parameters[0].device.type != "mps")
    optimizer.step()
    return 1.0 if norm is None else (max_norm / (norm + 1e-6)).clamp(max=1)


def optimizer_state(optimizer: torch.optim.Optimizer) -> Arrays:
    state: Arrays = {}
    for index, moments in optimizer.state_dict()["state"].items():
        state |= {f"{index}.{name}": tensor.cpu().numpy() for name, tensor in moments.items()}
    return state


def load_optimizer_state(optimizer: torch.optim.Optimizer, state: Arrays) -> None:
    moments: dict[int, dict[str, Tensor]] = {}
    for key, array in state.items():
        index, name = key.split(".")
        moments.setdefault(int(index), {})[name] = torch.tensor(array)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})


def to_tensor(array: NDArray[Any], device: torch.device) -> Tensor:
    """Return an array as a tensor on the device. float64 becomes float32, which is all that MPS has."""
    dtype = np.float32 if array.dtype == np.float64 else None
    return torch.from_numpy(np.ascontiguousarray(array, dtype)).to(device)


def pick_device(name: str) -> torch.device:
    """Return the device that a user named, such as `cuda:1`, or refuse it."""
    available = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    device_type, index = parse_device(name)
    if (index or 0) >= available[device_type]:
        raise RamcadeError(f"This PyTorch finds no device {name!r}. Use --device cpu, or install a build that does.")
    return torch.device(device_type) if index is None else torch.device(device_type, index)
