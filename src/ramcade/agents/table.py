"""A table of action values, with one row for each state."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ramcade.agents.inputs import Input
from ramcade.errors import RamcadeError

MAX_ENTRIES = 2**24


class Table(nn.Module):
    offsets: Tensor

    def __init__(self, inputs: list[Input], actions: int) -> None:
        super().__init__()
        if any(part.kind != "choices" for part in inputs):
            raise RamcadeError("A table needs states that can be counted, as FrozenLake's can. Use ppo or dqn here.")
        self._sizes = [size for part in inputs for size in part.sizes or ()]
        self._firsts = [first for part in inputs for first in part.firsts or ()]
        if (states := math.prod(self._sizes)) * actions > MAX_ENTRIES:
            raise RamcadeError(f"A table of {states:,} states is too large. Use ppo or dqn here.")
        self.values = nn.Parameter(torch.zeros(states, actions), requires_grad=False)
        strides = [math.prod(self._sizes[i + 1 :]) for i in range(len(self._sizes))]
        offsets = [torch.arange(size) * stride for size, stride in zip(self._sizes, strides, strict=True)]
        self.register_buffer("offsets", torch.cat(offsets).float(), persistent=False)

    def rows(self, parts: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
        """The row of each gathered observation."""
        choices = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1) - self._firsts
        return np.asarray(np.ravel_multi_index(tuple(choices.T), self._sizes), np.int64)

    def forward(self, one_hot: Tensor) -> Tensor:
        return self.values[(one_hot * self.offsets).sum(dim=1).long()]
