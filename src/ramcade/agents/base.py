"""What every agent offers to the training loop."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import BeforeValidator, Field, TypeAdapter

from ramcade.agents.inputs import Input
from ramcade.agents.policy import Policy
from ramcade.consoles.base import Indices
from ramcade.envs.base import Arrays, Env
from ramcade.envs.lessons import Lessons
from ramcade.envs.making import MAX_ENVS
from ramcade.errors import RamcadeError
from ramcade.models import Model

Metrics = dict[str, float]

MOST_MEASURED = 20_000

_INPUTS = TypeAdapter(dict[str, Input])

Widths = Annotated[
    list[Annotated[int, Field(ge=1, le=8192)]],
    BeforeValidator(lambda given: str(given).split(",") if isinstance(given, str | int) else given),
    Field(max_length=16),
]


class AgentSettings(Model):
    envs: int = Field(64, ge=1, le=MAX_ENVS)
    """How many envs play at once."""
    schedule_steps: int = Field(500_000, ge=1)
    """How long schedules take to reach their last value, and how long a run with no other limit lasts."""


class Agent(ABC):
    Settings: ClassVar[type[AgentSettings]]
    policy: Policy
    optimizer: torch.optim.Optimizer | None = None
    finished = False
    """An agent that has nothing left to learn ends its run."""
    needs_demonstrations: ClassVar[bool] = False
    learns_by_playing: ClassVar[bool] = True

    def __init__(self, envs: Env, settings: Any, seed: int, device: torch.device) -> None:
        self.envs, self.settings, self.seed, self.device = envs, settings, seed, device
        self.build(None)

    @abstractmethod
    def build(self, inputs: dict[str, Input] | None) -> None:
        """Create the policy and all that depends on it. `inputs` keeps the encoding of an earlier network."""

    @abstractmethod
    def learn(self) -> Metrics:
        """Play and learn for one round, of a second or so. Between rounds, a run can stop and resume exactly."""

    def study(self, lessons: Lessons) -> None:  # noqa: B027 (most agents have no use for them)
        """Take the run's demonstrations, before the first round and again on resuming."""

    def measure(self, lessons: Lessons, rows: Indices) -> None:
        """Take some of these rows into the policy's scaling."""
        sample = rows[:: -(-len(rows) // MOST_MEASURED)]
        for chunk in np.array_split(sample, -(-len(sample) // 512)):
            self.policy.encoder.measure(self.policy.tensors(self.policy.gather(lessons.observations(chunk))))

    def adopt(self, policy: Policy) -> None:
        """Begin from the weights of a policy with the same design."""
        self._encode_as(policy.blueprint.inputs)
        self.policy.load_weights(policy.weights())

    def round_rng(self) -> np.random.Generator:
        """Each round has its own random numbers, so that a checkpoint need not hold a generator."""
        return np.random.default_rng([self.seed, self.envs.total_steps])

    def scheduled(self, first: float, last: float) -> float:
        """A value that moves in a straight line over `schedule_steps`, and then holds."""
        done: float = min(self.envs.total_steps / self.settings.schedule_steps, 1)
        return first + done * (last - first)

    def descend(self, loss: torch.Tensor, max_gradient: float = 0) -> None:
        """One step of the optimiser. A gradient longer than `max_gradient` is shortened to that, unless it is 0."""
        assert self.optimizer
        parameters = self.optimizer.param_groups[0]["params"]
        for parameter in parameters:
            parameter.grad = None  # as zero_grad does, without its overhead
        torch.autograd.backward(loss)
        if max_gradient:
            torch.nn.utils.clip_grad_norm_(parameters, max_gradient, foreach=self.device.type != "mps")
        self.optimizer.step()

    def state(self) -> Arrays:
        state = prefixed("policy", self.policy.weights())
        state["inputs"] = np.frombuffer(_INPUTS.dump_json(self.policy.blueprint.inputs), np.uint8)
        for index, moments in self.optimizer.state_dict()["state"].items() if self.optimizer else ():
            state |= {f"optimizer.{index}.{name}": tensor.cpu().numpy() for name, tensor in moments.items()}
        return state

    def load_state(self, state: Arrays) -> None:
        if "inputs" in state:
            self._encode_as(_INPUTS.validate_json(state["inputs"].tobytes()))
        else:
            self._encode_as({name: part.as_first_release() for name, part in self.policy.blueprint.inputs.items()})
        self.policy.load_weights(under("policy", state))
        if self.optimizer:
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key, array in under("optimizer", state).items():
                index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = torch.tensor(array)
            self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})

    def _encode_as(self, inputs: dict[str, Input]) -> None:
        """Rebuild the network if the weights to be loaded took the observation another way, such as densely."""
        ours = self.policy.blueprint.inputs
        if inputs == ours:
            return
        if any(name not in inputs or inputs[name].without_encoding() != ours[name].without_encoding() for name in ours):
            raise RamcadeError(
                f"The observation_space of {self.envs.task.game} has changed since these weights were trained. "
                "Change it back, or train a new run."
            )
        self.build(inputs)


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Undoes `prefixed`."""
    return {name.removeprefix(f"{prefix}."): a for name, a in arrays.items() if name.startswith(f"{prefix}.")}


def final_observations(info: dict[str, Any], mask: Any) -> Any:
    """The last observations of the episodes that a step ended, as a batch."""
    finals = list(info["final_obs"][mask])
    if isinstance(finals[0], dict):
        return {name: np.stack([final[name] for final in finals]) for name in finals[0]}
    return np.stack(finals)
