"""From observations to the numbers that a network takes: shrinking pictures, scaling bytes, coding choices."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from ramcade.envs.base import Env
from ramcade.envs.pictures import Channels, PictureFormat
from ramcade.errors import RamcadeError
from ramcade.models import Model

Scaling = Literal["standard", "unit", "none"]

PICTURE_SIDE = 96
"""Larger pictures are thinned to this many pixels a side, or fewer."""
MAX_NETWORK_INPUTS = 2**18
"""For training a network. A rollout of 2,048 such observations takes 2 GB."""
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
    channels: Channels = "last"
    """For pictures: `last` is (..., height, width, channels), and `first` is (..., height, width)."""
    value_range: tuple[float, float] = (0, 255)
    """For pictures: the values that are scaled to 0 and 1."""

    @classmethod
    def of(cls, space: Space[Any], picture: PictureFormat | None = None) -> "Input":
        shape, dtype = space.shape or (), str(space.dtype)
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
            return cls(kind="choices", shape=shape, dtype=dtype, sizes=sizes, firsts=np.ravel(space.start).tolist())
        if picture:
            return cls(kind="picture", shape=shape, dtype=dtype, **picture._asdict())
        return cls(kind="numbers", shape=shape, dtype=dtype)

    def without_encoding(self) -> dict[str, Any]:
        """Return what an env must give, leaving out how the network takes it."""
        return self.model_dump(include={"shape", "dtype", "sizes", "firsts"})

    def as_first_release(self) -> "Input":
        """Return this part as the first release encoded it, since its checkpoints do not say."""
        if self.kind == "choices":
            return self
        picture = self.dtype == "uint8" and len(self.shape) in (3, 4) and min(self.shape[-3:-1]) >= 36
        return Input(kind="picture" if picture else "numbers", shape=self.shape, dtype=self.dtype)

    @property
    def sides(self) -> tuple[int, ...]:
        """A picture's height and width."""
        return self.shape[-3:-1] if self.channels == "last" else self.shape[-2:]

    def shrink(self, batch: Any) -> Any:
        """What is worth storing of a batch, be it an array or a tensor."""
        if self.kind != "picture":
            return batch
        down, across = (math.ceil(side / PICTURE_SIDE) for side in self.sides)
        return batch[..., ::down, ::across, :] if self.channels == "last" else batch[..., ::down, ::across]

    def check_range(self, batch: Any) -> None:
        """Refuse a picture whose space misstates its scale, such as 0-255 in a Box of 0-1. Noise may overstep it."""
        low, high = self.value_range
        if self.kind != "picture" or high >= 255 or not batch.size:
            return
        if (brightest := batch.max()) > high + 4 * (high - low):
            raise RamcadeError(
                f"A picture holds the value {brightest!s}, but its observation_space, by which it is scaled, goes from "
                f"{low:g} to {high:g}. Correct one of the two."
            )


def inputs_of(envs: Env) -> dict[str, Input]:
    """Return how a new network takes each part of the observation. One that is no dictionary has an empty name."""
    space = envs.single_observation_space
    if isinstance(space, spaces.Dict):
        return {name: Input.of(part, envs.pictures.get(name)) for name, part in space.items()}
    return {"": Input.of(space, next(iter(envs.pictures.values()), None))}


def check_width(inputs: Iterable[Input], limit: int) -> None:
    """Refuse observations that come to more than `limit` numbers, apart from pictures, before any is allocated."""
    width = sum(sum(part.sizes) if part.sizes else math.prod(part.shape) for part in inputs if part.kind != "picture")
    if width > limit:
        raise RamcadeError(
            f"The observation is too large: it makes {width:,} inputs, with one for each value of a Discrete, and this "
            f"agent may have {limit:,}. Use a smaller one, or split a large Discrete into a MultiDiscrete."
        )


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
        sizes = part.sizes or []
        ranges = [torch.arange(first, first + size) for first, size in zip(part.firsts or [], sizes, strict=True)]
        owners, values = torch.repeat_interleave(torch.tensor(sizes)), torch.cat(ranges)
        self.choices, self.width = len(ranges), len(values)
        self.register_buffer("owner", owners, persistent=False)
        self.register_buffer("value", values, persistent=False)

    def forward(self, batch: Tensor) -> Tensor:
        return (batch.reshape(-1, self.choices)[:, self.owner] == self.value).float()


class Picture(nn.Module):
    """Three convolutions, as in the DQN paper but half as wide, to suit a CPU."""

    def __init__(self, part: Input) -> None:
        super().__init__()
        self._part = part
        channels = math.prod(part.shape) // math.prod(part.sides)
        example = part.shrink(torch.zeros(1, *part.shape))
        self.layers = nn.Sequential(
            *(nn.Conv2d(channels, 16, 8, stride=4), nn.ReLU()),
            *(nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Flatten()),
        )
        self.width: int = self(example).shape[1]

    def forward(self, batch: Tensor) -> Tensor:
        batch = batch.movedim(-1, -3) if self._part.channels == "last" else batch.unsqueeze(-3)
        images = batch.flatten(1, -3).float()  # stacked frames become further channels
        low, high = self._part.value_range
        features: Tensor = self.layers((images - low if low else images) / (high - low))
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
