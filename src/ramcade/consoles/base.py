"""The interface that every console implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.parallel import ThreadPool
from ramcade.types import Bytes, Indices, Samples, Snapshots

BUTTONS = ("A", "B", "select", "start", "up", "down", "left", "right")
"""The bits of a controller's byte, lowest first."""
BUTTON_BITS = {name: bit for bit, name in enumerate(BUTTONS)}
SAMPLE_RATE = 48_000
"""Of sound, in Hz."""


class NativeMachines(NamedTuple):
    """What compiled code needs to run a console's machines itself."""

    console: str
    """Its key in `CONSOLES`."""
    memory: Bytes
    """Each machine as raw bytes, as a snapshot has them, shape (count, size)."""
    ram_offset: int
    wram_offset: int
    offsets: Callable[[Indices], Indices]
    """Takes CPU addresses, and returns where their bytes are in a machine."""
    run_frame: int
    """The address of a C function `(machine, cartridge, buttons)` that returns whether the CPU has halted."""
    cartridge: int
    pool: ThreadPool
    after_running: Callable[[], None]
    """To be called from Python after each batch of frames."""


class Console(ABC):
    """A batch of machines that run one ROM. It knows nothing of games or rewards."""

    name: str
    """Its key in `CONSOLES`."""
    count: int
    """The number of machines."""
    sha1: str
    """The hash of the ROM's data. An iNES header and the file's name do not affect it."""
    core: str
    """The emulator's version. It changes whenever the same inputs may give different RAM."""
    timing: str
    """`ntsc` or `pal`."""
    frame_rate: float
    fast_state = True
    """Whether reading all of RAM, or taking a snapshot, costs much less than a step. If not, callers do so rarely."""
    portable_states = True
    """Whether a save state can be trusted after `core` has changed."""
    has_sound = False
    drawing = True
    """Whether the screen is needed on every step. If not, a console that renders as it runs (PyBoy) runs
    faster, but its `screen` is slow and one frame ahead."""

    @property
    @abstractmethod
    def ram(self) -> Bytes:
        """Console RAM, shape (count, size)."""

    def ram_of(self, index: int) -> Bytes:
        """Return the console RAM of one machine, shape (size,)."""
        row: Bytes = self.ram[index]
        return row

    def memory_of(self, index: int) -> Bytes:
        """Return a copy of one machine's console RAM followed by its cartridge RAM."""
        return np.concatenate([self.ram_of(index), self.wram[index]])

    @property
    @abstractmethod
    def wram(self) -> Bytes:
        """Cartridge RAM, or the Game Boy Advance's external RAM, shape (count, size). The size may be 0."""

    @property
    @abstractmethod
    def jammed(self) -> NDArray[np.bool_]:
        """Whether each machine's CPU has halted, shape (count,)."""

    @abstractmethod
    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        """Run one frame for each row of `pads`, the buttons of both controllers, shape (count, frames, 2).

        Their dtype is uint16 on a console with more than eight buttons.

        Return the bytes at the CPU addresses `watch` after each frame, shape (count, frames, len(watch)). A console
        without `fast_state` returns only the last frame's.
        """

    def native(self) -> NativeMachines | None:
        """Return the machines for compiled code, or None if only Python can run them."""
        return None

    @abstractmethod
    def read(self, addresses: Indices) -> Bytes:
        """Return the bytes at CPU addresses in console or cartridge RAM, shape (count, len(addresses))."""

    @abstractmethod
    def write(self, index: int, address: int, value: int) -> None:
        """Change one byte of one machine's console or cartridge RAM."""

    @abstractmethod
    def screen(self, index: int = 0) -> Bytes:
        """Return one machine's last frame as RGB, shape (height, width, 3). It does not change the machine."""

    def sound(self, pads: Bytes, index: int = 0) -> Samples:
        """Return the sound that one machine will make if it runs `pads`, shape (frames, 2). It does not change it.

        A console without `has_sound` returns no samples.
        """
        return np.zeros(0, np.int16)

    def sprite_table(self) -> Bytes | None:
        """Return each sprite's y, tile, attributes and x, shape (count, sprites, 4), or None if unavailable."""
        return None

    @abstractmethod
    def snapshot(self, indices: Indices) -> Snapshots:
        """Return copies of machines, one array element each. They are valid for this ROM, in this process."""

    @abstractmethod
    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        """Overwrite machine `indices[i]` with `snapshots[i]`."""

    @abstractmethod
    def save(self, index: int = 0) -> bytes:
        """Return one machine's save state, which later releases can load."""

    @abstractmethod
    def load(self, state: bytes, index: int = 0) -> None:
        """Overwrite one machine with a save state. A damaged state, or another ROM's, is refused."""

    @abstractmethod
    def close(self) -> None:
        """Stop any worker threads or processes."""
