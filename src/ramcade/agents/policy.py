"""The Policy: a network that scores each action, and chooses one."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from ramcade.agents.inputs import MAX_NETWORK_INPUTS, Encoder, Input, Scaling, check_width, inputs_of
from ramcade.agents.table import MAX_ENTRIES, Table
from ramcade.envs.base import Arrays, Env
from ramcade.errors import RamcadeError
from ramcade.games.task import Task
from ramcade.models import Model

Rule = Literal["greedy", "sampled"]
Activation = Literal["relu", "tanh"]


class Blueprint(Model):
    """All that it takes to build a policy again."""

    inputs: dict[str, Input]
    """An observation that is not a dictionary is one part with an empty name."""
    actions: int
    head: Literal["actor-critic", "values", "dueling", "table", "uniform"]
    """`values` and `dueling` are a network's estimates of each action's return, and `table` a table of them."""
    hidden: list[int] = Field([])
    core: int = 0
    """The width of a recurrent core, if there is one."""
    activation: Activation = "relu"
    scaling: Scaling = "none"
    rule: Rule = "greedy"
    """How it acts unless told otherwise."""

    @classmethod
    def fitting(cls, envs: Env, inputs: dict[str, Input] | None = None, **design: Any) -> "Blueprint":
        """Return a blueprint for these envs. `inputs` keeps the encoding of an earlier network."""
        if inputs is None:
            inputs = inputs_of(envs)
            if design["head"] not in ("table", "uniform"):
                check_width(inputs.values(), MAX_NETWORK_INPUTS)
        return cls(inputs=inputs, actions=len(envs.action_names), **design)

    def design(self) -> dict[str, Any]:
        """Return what must be equal for an agent to adopt a policy. It takes over the policy's encoding of inputs."""
        inputs = {name: part.without_encoding() for name, part in self.inputs.items()}
        return self.model_dump(exclude={"rule"}) | {"inputs": inputs}


class Dense(nn.Module):
    """`nn.Linear` with its weights stored as (inputs, outputs), which MKL's AVX-512 code multiplies twice as fast."""

    def __init__(self, inputs: int, outputs: int, gain: float) -> None:
        """Orthogonal weights keep the signal's size through the layers, times `gain`."""
        super().__init__()
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(inputs, outputs), gain))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, batch: Tensor) -> Tensor:
        return torch.addmm(self.bias, batch, self.weight)


class Dueling(nn.Module):
    """Takes a state's value and then each action's advantage, and gives each action's value."""

    def forward(self, outputs: Tensor) -> Tensor:
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(dim=1, keepdim=True)


class Core(nn.Module):
    """A layer, and a gated recurrent unit that remembers what came out of it. It passes both on."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inlet, self.unit = Dense(inputs, width, gain=2**0.5), nn.GRUCell(width, width)

    def forward(self, encoded: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step. Returns the features, and the next state."""
        present = self.inlet(encoded).relu()
        state = self.unit(present, state)
        return torch.cat([present, state], dim=1), state

    def unroll(self, encoded: Tensor, state: Tensor, fresh: Tensor) -> Tensor:
        """The features of whole sequences, from their first states. `fresh`, (sequences, steps), clears the state."""
        present, states = self.inlet(encoded).relu(), []
        for step, begins in zip(present.view(*fresh.shape, -1).unbind(1), fresh.unbind(1), strict=True):
            states.append(state := self.unit(step, state * ~begins[:, None]))
        return torch.cat([present, torch.stack(states, dim=1).flatten(0, 1)], dim=1)


class Policy(nn.Module):
    _anchor: Tensor
    """Empty. It moves with the weights, and is far quicker to find."""

    def __init__(self, blueprint: Blueprint, task: Task, seed: int = 0) -> None:
        super().__init__()
        check_width(blueprint.inputs.values(), MAX_ENTRIES)
        self.blueprint = blueprint
        self.task = task
        """What it was trained on."""
        self._rng = np.random.default_rng(seed)
        self._state = self.blank_state(0)
        self.register_buffer("_anchor", torch.empty(0), persistent=False)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = Encoder(list(blueprint.inputs.values()), blueprint.scaling)
            self.core = Core(self.encoder.width, blueprint.core) if blueprint.core else None
            self.actor = self._actor()
            if blueprint.head == "actor-critic":
                self.critic = self._network(1, gain=1)

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    def gather(self, observations: Any) -> list[NDArray[Any]]:
        """A batch of observations as a list of parts, as small as they can be stored."""
        inputs = self.blueprint.inputs
        batches = [part.shrink(observations[name] if name else observations) for name, part in inputs.items()]
        for part, batch in zip(inputs.values(), batches, strict=True):
            part.check_range(batch)
        return batches

    def tensors(self, parts: Sequence[NDArray[Any]]) -> list[Tensor]:
        singles = (part.astype(np.float32) if part.dtype == np.float64 else part for part in parts)  # MPS lacks doubles
        return [torch.from_numpy(np.ascontiguousarray(part)).to(self.device) for part in singles]

    def encode(self, parts: Sequence[NDArray[Any]]) -> Tensor:
        encoded: Tensor = self.encoder(self.encoder.scale(self.tensors(parts)))
        return encoded

    def blank_state(self, count: int) -> NDArray[np.float32]:
        """The core's, as episodes begin. With no core, its width is 0."""
        return np.zeros((count, self.blueprint.core), np.float32)

    def features(self, parts: Sequence[NDArray[Any]], state: NDArray[Any] | None = None) -> Tensor:
        """What the actor takes. This is a step for the core, and updates its `state` in place."""
        if self.core is None:
            return self.encode(parts)
        state = self.blank_state(len(parts[0])) if state is None else state
        features, after = self.core.forward(self.encode(parts), *self.tensors([state]))
        state[:] = after.detach().cpu().numpy()
        return features

    def scores(self, parts: Sequence[NDArray[Any]], state: NDArray[Any] | None = None) -> NDArray[np.float32]:
        """For each gathered observation, how much the policy favours each action."""
        with torch.inference_mode():
            scores: Tensor = self.actor(self.features(parts, state))
            return scores.cpu().numpy()

    def act(self, observation: Any, rule: Rule | None = None, rng: np.random.Generator | None = None) -> Any:
        """The action for one observation, or an array of actions for a batch.

        A recurrent policy remembers each env of the batch until `reset`, or until the batch's size changes."""
        batch, single = self._batched(observation)
        parts = self.gather(batch)
        if len(self._state) != len(parts[0]):
            self._state = self.blank_state(len(parts[0]))
        scores = self.scores(parts, self._state)
        sampled = (rule or self.blueprint.rule) == "sampled" or self.blueprint.head == "uniform"
        actions = sample(scores, rng or self._rng) if sampled else scores.argmax(axis=1)
        return int(actions[0]) if single else actions

    def reset(self, mask: Any = None) -> None:
        """Say which envs of the batch have begun a new episode: a flag for each, or nothing for all."""
        if mask is None or np.size(mask) != len(self._state):
            self._state = self.blank_state(0)
        else:
            self._state[np.asarray(mask, bool).ravel()] = 0

    def weights(self) -> Arrays:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Arrays) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def _actor(self) -> nn.Module:
        head, actions = self.blueprint.head, self.blueprint.actions
        if head == "table":
            return Table(list(self.blueprint.inputs.values()), actions)
        if head == "dueling":
            return self._network(1 + actions, gain=0.01).append(Dueling())
        return self._network(actions, gain=0 if head == "uniform" else 0.01)

    def _network(self, outputs: int, gain: float) -> nn.Sequential:
        """`gain` sets how large the outputs begin."""
        widths = [2 * self.blueprint.core or self.encoder.width, *self.blueprint.hidden]
        activation = nn.ReLU if self.blueprint.activation == "relu" else nn.Tanh
        hidden = [layer for sizes in pairwise(widths) for layer in (Dense(*sizes, gain=2**0.5), activation())]
        return nn.Sequential(*hidden, Dense(widths[-1], outputs, gain))

    def _batched(self, observation: Any) -> tuple[Any, bool]:
        inputs = self.blueprint.inputs
        given = observation if isinstance(observation, Mapping) else {"": observation}
        arrays = {name: np.array(part) for name, part in given.items()}
        for skipped in (0, 1):
            if all(name in arrays and arrays[name].shape[skipped:] == part.shape for name, part in inputs.items()):
                batch = {name: array if skipped else array[None] for name, array in arrays.items()}
                return batch.get("", batch), not skipped
        expected, found = {n: part.shape for n, part in inputs.items()}, {n: part.shape for n, part in arrays.items()}
        raise RamcadeError(
            f"This policy takes observations of shape {expected.get('', expected)}, or a batch of them, not "
            f"{found.get('', found)}. It was trained with obs={'+'.join(self.task.obs)!r} and stack={self.task.stack}."
        )


def sample(logits: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw from the softmax of each row: the largest logit, after adding Gumbel noise."""
    actions: NDArray[np.int64] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return actions
