"""What every console offers: a batch of machines that run one cartridge. It knows nothing of games."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from ramcade.types import Bytes, Indices, Snapshots

BUTTONS = ("A", "B", "select", "start", "up", "down", "left", "right")
"""The bits of a pad byte, lowest first."""


class Console(ABC):
    count: int
    """How many machines there are."""
    sha1: str
    """Of the cartridge's data, whatever its header or file name."""
    core: str
    """Names the emulation's behaviour. It changes whenever the same inputs may give other RAM."""
    timing: str
    """`ntsc` or `pal`."""
    frame_rate: float
    fast_state = True
    """Whether all of RAM, or a snapshot, costs little beside a step. If not, they are taken only when needed."""
    portable_states = True
    """Whether a stored state can be trusted after `core` has changed."""
    drawing = True
    """Whoever will not look at every step may turn this off. A console that must draw as it runs is then faster, and
    its `screen` is slow and one frame ahead."""

    @property
    @abstractmethod
    def ram(self) -> Bytes:
        """Console RAM, (count, size)."""

    def ram_of(self, index: int) -> Bytes:
        """The console RAM of one machine."""
        row: Bytes = self.ram[index]
        return row

    def memory_of(self, index: int) -> Bytes:
        """A copy of one machine's console RAM, and then its cartridge RAM."""
        return np.concatenate([self.ram_of(index), self.wram[index]])

    @property
    @abstractmethod
    def wram(self) -> Bytes:
        """Cartridge RAM, (count, size). The size is 0 on a console that has none."""

    @property
    @abstractmethod
    def jammed(self) -> NDArray[np.bool_]:
        """Which machines have crashed for good."""

    @abstractmethod
    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        """Run one frame per row of `pads`, (count, frames, 2), which holds both pads' buttons.

        Returns the bytes at the CPU addresses `watch` as each frame ended, (count, frames, len(watch)). A console
        that is not `fast_state` gives the last frame alone.
        """

    @abstractmethod
    def read(self, addresses: Indices) -> Bytes:
        """The bytes at CPU addresses in console or cartridge RAM, (count, len(addresses))."""

    @abstractmethod
    def write(self, index: int, address: int, value: int) -> None:
        """Change one byte of one machine's console or cartridge RAM."""

    @abstractmethod
    def screen(self, index: int = 0) -> Bytes:
        """The last frame of one machine, (height, width, 3). Asking changes nothing."""

    def sprite_table(self) -> Bytes | None:
        """Return each machine's sprites as y, tile, attributes and x, shape (count, sprites, 4), if it can."""
        return None

    @abstractmethod
    def snapshot(self, indices: Indices) -> Snapshots:
        """Copies of machines, one array element each, for any console with this cartridge in this process."""

    @abstractmethod
    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        """Overwrite machine `indices[i]` with `snapshots[i]`."""

    @abstractmethod
    def save(self, index: int = 0) -> bytes:
        """A state that can be stored: later releases open it."""

    @abstractmethod
    def load(self, state: bytes, index: int = 0) -> None:
        """Overwrite one machine with a stored state. Junk, or another cartridge's state, is refused."""

    @abstractmethod
    def close(self) -> None:
        """Let go of threads."""
