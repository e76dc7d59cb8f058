"""From observations to the numbers that a network takes: shrinking pictures, scaling bytes, coding choices."""

import math
from typing import Any, Literal

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from ramcade.models import Model

Scaling = Literal["standard", "unit", "none"]

PICTURE_SIDE = 96
"""Larger pictures are thinned to this many pixels a side, or fewer."""
SMALLEST_PICTURE = 36
"""What the convolutions need. Anything smaller is taken as plain numbers."""
CLIP = 5.0
"""In standard deviations. A byte that wakes up late would otherwise be huge."""


class Input(Model):
    """One part of an observation."""

    kind: Literal["numbers", "picture", "choices"]
    shape: tuple[int, ...]
    dtype: str
    sizes: list[int] | None = None
    """For choices: how many values each has, counting from `firsts`."""
    firsts: list[int] | None = None

    @classmethod
    def of(cls, space: Space[Any]) -> "Input":
        shape, dtype = space.shape or (), str(space.dtype)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
            return cls(kind="choices", shape=shape, dtype=dtype, sizes=sizes, firsts=np.ravel(space.start).tolist())
        picture = dtype == "uint8" and len(shape) in (3, 4) and min(shape[-3:-1]) >= SMALLEST_PICTURE
        return cls(kind="picture" if picture else "numbers", shape=shape, dtype=dtype)

    def shrink(self, batch: Any) -> Any:
        """What is worth storing of a batch, be it an array or a tensor."""
        if self.kind != "picture":
            return batch
        down, across = (math.ceil(side / PICTURE_SIDE) for side in self.shape[-3:-1])
        return batch[..., ::down, ::across, :]


class Numbers(nn.Module):
    """`standard` subtracts the mean and divides by the deviation, both measured in training. `unit` divides bytes by
    255."""

    seen: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, part: Input, scaling: Scaling) -> None:
        super().__init__()
        self.width, self.standard = math.prod(part.shape), scaling == "standard"
        self.divisor = 255 if part.dtype == "uint8" and scaling == "unit" else 1
        self.register_buffer("seen", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("variance", torch.ones(self.width))

    def measure(self, batch: Tensor) -> None:
        if self.standard:
            batch = batch.reshape(-1, self.width).float()
            mean = batch.mean(dim=0)
            variance = (batch - mean).square_().mean(dim=0)
            self.seen += len(batch)
            share, shift = len(batch) / self.seen, mean - self.mean
            self.variance += share * (variance - self.variance + (1 - share) * shift**2)
            self.mean += share * shift

    def forward(self, batch: Tensor) -> Tensor:
        batch = batch.reshape(-1, self.width).to(torch.float32, copy=True)  # the rest works in place, for speed
        if self.standard:
            return batch.sub_(self.mean).mul_((self.variance + 1e-8).rsqrt()).clamp_(-CLIP, CLIP)
        return batch.div_(self.divisor)


class Choices(nn.Module):
    """One input for each value of each choice."""

    owner: Tensor
    value: Tensor

    def __init__(self, part: Input) -> None:
        super().__init__()
        ranges = [range(first, first + size) for first, size in zip(part.firsts or [], part.sizes or [], strict=True)]
        owners, values = torch.tensor([(i, value) for i, values in enumerate(ranges) for value in values]).T
        self.choices, self.width = len(ranges), len(values)
        self.register_buffer("owner", owners, persistent=False)
        self.register_buffer("value", values, persistent=False)

    def forward(self, batch: Tensor) -> Tensor:
        return (batch.reshape(-1, self.choices)[:, self.owner] == self.value).float()


class Picture(nn.Module):
    """Three convolutions, as in the DQN paper but half as wide, to suit a CPU."""

    def __init__(self, part: Input) -> None:
        super().__init__()
        example = part.shrink(torch.zeros(1, *part.shape))
        self.layers = nn.Sequential(
            *(nn.Conv2d(math.prod(part.shape[:-3]) * part.shape[-1], 16, 8, stride=4), nn.ReLU()),
            *(nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Flatten()),
        )
        self.width: int = self(example).shape[1]

    def forward(self, batch: Tensor) -> Tensor:
        channels_first = batch.movedim(-1, -3).flatten(1, -3)  # stacked frames become further channels
        features: Tensor = self.layers(channels_first.float() / 255)
        return features


class Encoder(nn.Module):
    """Works in two stages, so that what has no weights is done once for a batch that is learned from many times."""

    def __init__(self, inputs: list[Input], scaling: Scaling) -> None:
        super().__init__()
        self._parts = [
            Picture(part) if part.kind == "picture" else Choices(part) if part.sizes else Numbers(part, scaling)
            for part in inputs
        ]
        self.parts = nn.ModuleList(self._parts)
        self.width = sum(part.width for part in self._parts)

    def measure(self, batch: list[Tensor]) -> None:
        """Take a batch of shrunk observations into the scaling."""
        for part, values in zip(self._parts, batch, strict=True):
            if isinstance(part, Numbers):
                part.measure(values)

    def scale(self, batch: list[Tensor]) -> list[Tensor]:
        return [x if isinstance(part, Picture) else part(x) for part, x in zip(self._parts, batch, strict=True)]

    def forward(self, scaled: list[Tensor]) -> Tensor:
        rows = [part(x) if isinstance(part, Picture) else x for part, x in zip(self._parts, scaled, strict=True)]
        return rows[0] if len(rows) == 1 else torch.cat(rows, dim=1)
