"""The buffers that a backend writes observations into, with frame stacking."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space

from ramcade.envs.backend import Backend
from ramcade.types import Arrays, Indices


class FrameStack:
    """Holds the last `size` observations of each env, oldest first. With a size of 1 there is no axis for the stack."""

    def __init__(self, backend: Backend, size: int) -> None:
        self._backend = backend
        self.size = size
        self.spaces: dict[str, Space[Any]] = {}
        self.buffers: Arrays = {}
        """One for each part of the observation, shape (num_envs, size, ...)."""
        self._newest: Arrays = {}
        for name, space in backend.observation_spaces.items():
            self.spaces[name] = stacked = batch_space(space, size) if size > 1 else space
            self.buffers[name] = buffer = np.zeros((backend.num_envs, *(stacked.shape or ())), stacked.dtype)
            self._newest[name] = buffer[:, -1] if size > 1 else buffer

    def reset(self, env_ids: Indices) -> None:
        """Fill the stacks of these envs with their current observation."""
        self._backend.observe(env_ids, self._newest)
        if self.size > 1:
            for buffer in self.buffers.values():
                buffer[env_ids, :-1] = buffer[env_ids, -1:]

    def push(self, env_ids: Indices) -> None:
        """Drop the oldest observation of every env, and observe these envs anew."""
        if self.size > 1:
            for buffer in self.buffers.values():
                buffer[:, :-1] = buffer[:, 1:]
        if len(env_ids):
            self._backend.observe(env_ids, self._newest)

    def refresh(self, env_ids: Indices) -> None:
        """Overwrite the newest observation of these envs, and keep the older ones."""
        self._backend.observe(env_ids, self._newest)
