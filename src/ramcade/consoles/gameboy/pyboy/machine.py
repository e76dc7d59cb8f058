"""One PyBoy instance: its buttons, memory, screen and state."""

import io
import warnings
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ramcade.consoles.gameboy.rom import CARTRIDGE_RAM, HIGH_RAM, RAM, Rom
from ramcade.errors import RamcadeError, missing_extra
from ramcade.types import Bytes, Indices

try:
    with warnings.catch_warnings(action="ignore"):  # SDL announces where its binaries come from
        from pyboy import PyBoy
        from pyboy.utils import PyBoyException, WindowEvent
except ImportError as error:
    raise missing_extra("gameboy", "What was stored on PyBoy") from error

BANKED_RAM = range(0xD000, 0xE000)
"""The Game Boy Color banks these addresses. ramcade always uses bank 1, which is what the plain Game Boy has there."""
MAX_GAP = 8
"""Addresses this close are read as one slice, which is quicker than two."""
REPLAY_FRAMES = 400
"""A snapshot may be an earlier state and up to this many frames of input. Saving takes as long as about 600."""

_KEYS = ("BUTTON_A", "BUTTON_B", "BUTTON_SELECT", "BUTTON_START", "ARROW_UP", "ARROW_DOWN", "ARROW_LEFT", "ARROW_RIGHT")
_EVENTS = [(getattr(WindowEvent, f"RELEASE_{key}"), getattr(WindowEvent, f"PRESS_{key}")) for key in _KEYS]
_BITS_OF = [[bit for bit in range(8) if (byte >> bit) & 1] for byte in range(256)]

Key = int | slice | tuple[int, int | slice]
"""An index into PyBoy's memory: an address or a slice of them, perhaps after a bank's number."""


class Snapshot(NamedTuple):
    """A machine's state, as an earlier save state and the inputs since."""

    base: bytes
    """A compressed save state."""
    since: tuple[tuple[int, int], ...]
    """The (buttons, frames) pairs that were played after it."""
    drawn: bool


class ReadPlan:
    """The keys of PyBoy's memory that cover a list of addresses, with neighbours merged into slices."""

    def __init__(self, addresses: Indices, colour: bool) -> None:
        wanted = sorted(set(addresses.tolist()))
        banks = [bank_of(address, colour) for address in wanted]
        self.singles: list[Key] = []
        self.slices: list[Key] = []
        # PyBoy refuses a slice that ends with its bank, so a bank's last byte is read alone.
        cuts = [
            i
            for i, (low, high) in enumerate(pairwise(wanted), 1)
            if high - low > MAX_GAP or ((low + 1) >> 12) != ((high + 1) >> 12) or (low >> 12) != (high >> 12)
        ]
        alone: list[int] = []
        sliced: list[int] = []
        bounds = [0, *cuts, len(wanted)] if wanted else []
        for first, stop in pairwise(bounds):
            low = wanted[first]
            high = wanted[stop - 1]
            bank = banks[first]
            if low == high:
                self.singles.append(low if bank is None else (bank, low))
                alone.append(low)
            else:
                self.slices.append(slice(low, high + 1) if bank is None else (bank, slice(low, high + 1)))
                sliced += range(low, high + 1)
        columns = {address: column for column, address in enumerate(alone + sliced)}
        self.length = len(columns)
        self.columns = np.array([columns[address] for address in addresses.tolist()], np.int64)
        """The index of each address among the bytes that are read."""


def bank_of(address: int, colour: bool) -> int | None:
    """Return the bank in which to access an address, or None if it is not banked. Refuse an address outside RAM.

    Cartridge RAM is always its first bank, whether or not the game has enabled it.
    """
    if address in CARTRIDGE_RAM:
        return 0
    if address not in RAM and address not in HIGH_RAM:
        raise RamcadeError(
            f"Address {address:#x} is not RAM. The Game Boy's is at 0xa000-0xdfff, and at 0xff80-0xfffe."
        )
    return 1 if colour and address in BANKED_RAM else None


class Machine:
    """One Game Boy."""

    def __init__(self, rom: Rom) -> None:
        self._colour = rom.colour
        # Given a file object and not a path, PyBoy reads and writes nothing beside the ROM.
        self._pyboy = PyBoy(io.BytesIO(rom.image), window="null", sound_emulated=False, log_level="CRITICAL")
        if rom.has_clock:
            self._pyboy.rtc_lock_experimental(True)  # Otherwise the time of day would change the game.
        self._held: int | None = 0
        self._drawn = False
        self._base: bytes | None = None
        self._since: list[tuple[int, int]] = []

    def play(self, pads: Sequence[tuple[int, int]], draw: bool) -> None:
        """Run a sequence of (buttons, frames) pairs. If `draw` is set, render the last frame."""
        pyboy = self._pyboy
        for number, (pad, frames) in enumerate(pads, 1):
            changed = 0xFF if self._held is None else self._held ^ pad  # After a load, the held buttons are unknown.
            for bit in _BITS_OF[changed]:
                pyboy.send_input(_EVENTS[bit][(pad >> bit) & 1])
            self._held = pad
            self._drawn = draw and number == len(pads)
            pyboy.tick(frames, self._drawn, False)
        if self._base:
            self._since += pads
            if sum(frames for _, frames in self._since) > REPLAY_FRAMES:
                self._base = None

    def read(self, plan: ReadPlan) -> bytes:
        memory = self._pyboy.memory
        values = [memory[key] for key in plan.singles]
        for key in plan.slices:
            values += memory[key]
        return bytes(values)

    def high_page(self) -> bytes:
        """Return FF00-FFFF as the CPU reads them."""
        return bytes(self._pyboy.memory[address] for address in range(0xFF00, 0x10000))

    def write(self, address: int, value: int) -> None:
        bank = bank_of(address, self._colour)
        self._pyboy.memory[address if bank is None else (bank, address)] = value
        self._base = None

    def screen(self) -> Bytes:
        """Return the last frame as RGB, shape (144, 160, 3).

        PyBoy cannot render a frame afterwards. If the last was not rendered, this runs the next and then undoes it.
        """
        state = None if self._drawn else self.save()
        if state:
            self._pyboy.tick(1, True, False)
        picture: Bytes = self._pyboy.screen.ndarray.copy()[:, :, :3]
        if state:
            self.load(state, drawn=False)
        return picture

    @property
    def drawn(self) -> bool:
        """Whether the last frame was rendered."""
        return self._drawn

    def snapshot(self) -> Snapshot:
        if self._base is None:
            self._base = zlib.compress(self.save(), 1)
            self._since = []
        return Snapshot(self._base, tuple(self._since), self._drawn)

    def restore(self, snapshot: Snapshot) -> None:
        self.load(zlib.decompress(snapshot.base), snapshot.drawn)
        self._base = snapshot.base
        self._since = []
        self.play(snapshot.since, snapshot.drawn)

    def save(self) -> bytes:
        self._pyboy.save_state(buffer := io.BytesIO())
        return buffer.getvalue()

    def load(self, state: bytes, drawn: bool) -> None:
        """Load one of PyBoy's states. If it cannot be read, raise ValueError and leave the machine corrupt."""
        self._held = None
        self._drawn = drawn
        self._base = None
        try:
            self._pyboy.load_state(buffer := io.BytesIO(state))
        except (PyBoyException, OverflowError, IndexError) as error:
            raise ValueError("it is cut short" if str(error) == "No data" else str(error)) from error
        if buffer.tell() != len(state):
            raise ValueError("it is longer than this cartridge's")
