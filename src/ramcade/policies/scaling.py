"""The torch modules that scale an observation's numbers, and code its choices one-hot."""

import math

import torch
from torch import Tensor, nn

from ramcade.policies.spec import CLIP_OBSERVATION, VARIANCE_EPSILON, InputSpec, Scaling


class Normalizer(nn.Module):
    """Scales plain numbers. `standard` normalises by a running mean and variance, and `unit` divides bytes by 255."""

    seen: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, spec: InputSpec, scaling: Scaling) -> None:
        super().__init__()
        self.width = spec.width
        self.standardizes = scaling == "standard"
        self.divisor = 255 if spec.dtype == "uint8" and scaling == "unit" else 1
        self.register_buffer("seen", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("variance", torch.ones(self.width))

    def update(self, batch: Tensor) -> None:
        """Merge a batch's mean and variance into the running ones (Chan and others, 1979)."""
        if not self.standardizes:
            return
        batch = batch.reshape(-1, self.width).float()
        mean = batch.mean(dim=0)
        variance = (batch - mean).square_().mean(dim=0)
        self.seen += len(batch)
        share = len(batch) / self.seen
        shift = mean - self.mean
        self.variance += share * (variance - self.variance + (1 - share) * shift**2)
        self.mean += share * shift

    def forward(self, batch: Tensor) -> Tensor:
        batch = batch.reshape(-1, self.width).to(torch.float32, copy=True)  # The rest works in place, for speed.
        if not self.standardizes:
            return batch.div_(self.divisor)
        batch.sub_(self.mean).mul_((self.variance + VARIANCE_EPSILON).rsqrt())
        return batch.clamp_(-CLIP_OBSERVATION, CLIP_OBSERVATION)


class OneHot(nn.Module):
    choices: Tensor
    values: Tensor

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        choices, values = spec.one_hot_columns()
        self.width = spec.width
        self.num_choices = math.prod(spec.shape)
        self.register_buffer("choices", torch.from_numpy(choices), persistent=False)
        self.register_buffer("values", torch.from_numpy(values), persistent=False)

    def forward(self, batch: Tensor) -> Tensor:
        return (batch.reshape(-1, self.num_choices)[:, self.choices] == self.values).float()
