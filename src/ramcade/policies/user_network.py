"""A user's torch module inside a Network, and the scaled observations that it is given."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from ramcade.errors import RamcadeError, wrap_user_errors
from ramcade.policies.scaling import Normalizer, OneHot
from ramcade.policies.spec import CLIP_OBSERVATION, InputSpec, PolicySpec
from ramcade.tasks import user_code

EXAMPLE_BATCH = 2


class UserEncoder(nn.Module):
    """Scales each part of the observation, keeping its shape, and passes it to the user's module."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        assert spec.network
        self._inputs = spec.inputs
        self._name = f"The network {user_code.short_name(spec.network)}"
        self.parts = nn.ModuleList(_scaler(part, spec) for part in spec.inputs.values())
        parts = {name: _scaled_space(part, spec) for name, part in spec.inputs.items()}
        self.module = self._build(spec, parts.get("") or spaces.Dict(parts))

        example = [
            torch.zeros(EXAMPLE_BATCH, *part.shape, dtype=getattr(torch, part.dtype)) for part in spec.inputs.values()
        ]
        with torch.no_grad():
            outputs = self(example)  # It also gives any lazy layers their sizes.
        shape = tuple(outputs.shape) if isinstance(outputs, Tensor) else ()
        width = spec.actions if spec.head == "own" else "features"
        if len(shape) != 2 or shape[0] != EXAMPLE_BATCH or width not in ("features", shape[1]):
            raise RamcadeError(
                f"{self._name} must return one tensor of shape (batch, {width}). For a batch of {EXAMPLE_BATCH} it "
                f"returned {shape or type(outputs).__name__}."
            )
        self.width: int = shape[1]

    def _build(self, spec: PolicySpec, observation_space: Space[Any]) -> nn.Module:
        assert spec.network
        make = user_code.load(spec.network)
        with wrap_user_errors(self._name, "It must take the observation space, and return a torch module."):
            if spec.head == "own":
                action_space = spec.action_space.space() if spec.action_space else spaces.Discrete(spec.actions)
                settings = make.Settings.from_stored(spec.network_settings)
                module = make.make_network(observation_space, action_space, settings)
            else:
                module = make(observation_space)
        if not isinstance(module, nn.Module):
            raise RamcadeError(f"{self._name} must return a torch.nn.Module, not {module!r:.60}.")
        return module

    def scale(self, observations: list[Tensor]) -> Any:
        """Return a batch as the user's module takes it: a tensor, or a dictionary of them."""
        scaled = {}
        for (name, part), scaler, batch in zip(self._inputs.items(), self.parts, observations, strict=True):
            scaled[name] = scaler(batch).reshape(-1, *part.shape) if part.kind == "numbers" else scaler(batch)
        return scaled.get("", scaled)

    def forward(self, observations: list[Tensor]) -> Any:
        # Dropout and batch normalisation are in training mode only while gradients are computed.
        learning = torch.is_grad_enabled() and not torch.compiler.is_exporting()
        if self.module.training != learning:
            self.module.train(learning)
        with wrap_user_errors(self._name, "Check it against the observation space that it was given."):
            return self.module(self.scale(observations))


class _ImageScaler(nn.Module):
    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self._low, self._high = spec.value_range

    def forward(self, batch: Tensor) -> Tensor:
        return (batch.float() - self._low) / (self._high - self._low)


class _Indices(nn.Module):
    def forward(self, batch: Tensor) -> Tensor:
        return batch.long()


def _scaler(part: InputSpec, spec: PolicySpec) -> nn.Module:
    if part.kind == "picture":
        return _ImageScaler(part)
    if part.kind == "choices":
        return OneHot(part)
    return _Indices() if part.kind == "sparse" else Normalizer(part, spec.scaling)


def _scaled_space(part: InputSpec, spec: PolicySpec) -> Space[Any]:
    if part.kind == "sparse":
        return spaces.MultiDiscrete(np.reshape(part.sizes or [], part.shape) + 1)
    if part.kind == "numbers":
        limit = CLIP_OBSERVATION if spec.scaling == "standard" else math.inf
        return spaces.Box(-limit, limit, part.shape)
    return spaces.Box(0, 1, part.shape if part.kind == "picture" else (part.width,))
