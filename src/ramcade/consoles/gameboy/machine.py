"""One PyBoy: its pad, its memory, its picture and its state."""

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
    raise missing_extra("gameboy", "The Game Boy") from error

BANKED_RAM = range(0xD000, 0xE000)
"""The Game Boy Color switches this. We always use bank 1, which is what the plain Game Boy has there."""
GAP = 8
"""Addresses this close are read as one slice, which is quicker than two."""
REPLAY_FRAMES = 400
"""A snapshot may be an earlier state and up to this many frames of input. Saving takes as long as about 600."""

_KEYS = ("BUTTON_A", "BUTTON_B", "BUTTON_SELECT", "BUTTON_START", "ARROW_UP", "ARROW_DOWN", "ARROW_LEFT", "ARROW_RIGHT")
_EVENTS = [(getattr(WindowEvent, f"RELEASE_{key}"), getattr(WindowEvent, f"PRESS_{key}")) for key in _KEYS]
_BITS_OF = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]

Key = int | slice | tuple[int, int | slice]
"""An index into PyBoy's memory: an address or a slice of them, perhaps after a bank's number."""


class Snapshot(NamedTuple):
    base: bytes
    """A state, compressed."""
    since: tuple[tuple[int, int], ...]
    """Each pad after it, with its number of frames."""
    drawn: bool


class Reading:
    """The few slices of PyBoy's memory that hold some addresses."""

    def __init__(self, addresses: Indices, colour: bool) -> None:
        wanted = sorted(set(addresses.tolist()))
        banks = [bank_of(address, colour) for address in wanted]
        self.singles: list[Key] = []
        self.slices: list[Key] = []
        # PyBoy refuses a slice that ends with its bank, so a bank's last byte is read alone.
        cuts = [
            i
            for i, (low, high) in enumerate(pairwise(wanted), 1)
            if high - low > GAP or (low + 1) >> 12 != (high + 1) >> 12 or low >> 12 != high >> 12
        ]
        alone, sliced = [], list[int]()
        for first, stop in pairwise([0, *cuts, len(wanted)] if wanted else []):
            low, high, bank = wanted[first], wanted[stop - 1], banks[first]
            if low == high:
                self.singles.append(low if bank is None else (bank, low))
                alone.append(low)
            else:
                self.slices.append(slice(low, high + 1) if bank is None else (bank, slice(low, high + 1)))
                sliced += range(low, high + 1)
        places = {address: place for place, address in enumerate(alone + sliced)}
        self.length = len(places)
        self.columns = np.array([places[address] for address in addresses.tolist()], np.int64)
        """Where each address is among the bytes that are read."""


def bank_of(address: int, colour: bool) -> int | None:
    """Cartridge RAM is its first bank, whether or not the game has it switched on."""
    if address in CARTRIDGE_RAM:
        return 0
    if address not in RAM and address not in HIGH_RAM:
        raise RamcadeError(
            f"Address {address:#x} is not RAM. The Game Boy's is at 0xa000-0xdfff, and at 0xff80-0xfffe."
        )
    return 1 if colour and address in BANKED_RAM else None


class Machine:
    def __init__(self, rom: Rom) -> None:
        self._colour = rom.colour
        # Given a file object and not a path, PyBoy reads and writes nothing beside the ROM.
        self._pyboy = PyBoy(io.BytesIO(rom.image), window="null", sound_emulated=False, log_level="CRITICAL")
        if rom.has_clock:
            self._pyboy.rtc_lock_experimental(True)  # or the time of day would change the game
        self._held: int | None = 0
        self._drawn = False
        self._base: bytes | None = None
        self._since: list[tuple[int, int]] = []

    def play(self, pads: Sequence[tuple[int, int]], draw: bool) -> None:
        """Hold each pad for its number of frames. `draw` draws the last frame."""
        pyboy = self._pyboy
        for number, (pad, frames) in enumerate(pads, 1):
            for bit in _BITS_OF[0xFF if self._held is None else self._held ^ pad]:
                pyboy.send_input(_EVENTS[bit][pad >> bit & 1])
            self._held, self._drawn = pad, draw and number == len(pads)
            pyboy.tick(frames, self._drawn, False)
        if self._base:
            self._since += pads
            if sum(frames for _, frames in self._since) > REPLAY_FRAMES:
                self._base = None

    def read(self, reading: Reading) -> bytes:
        memory = self._pyboy.memory
        found = [memory[key] for key in reading.singles]
        for key in reading.slices:
            found += memory[key]
        return bytes(found)

    def write(self, address: int, value: int) -> None:
        bank = bank_of(address, self._colour)
        self._pyboy.memory[address if bank is None else (bank, address)] = value
        self._base = None

    def screen(self) -> Bytes:
        """PyBoy cannot draw a frame afterwards. If the last was not drawn, this is the next, run and then undone."""
        state = None if self._drawn else self.save()
        if state:
            self._pyboy.tick(1, True, False)
        picture: Bytes = self._pyboy.screen.ndarray.copy()[:, :, :3]
        if state:
            self.load(state, drawn=False)
        return picture

    @property
    def drawn(self) -> bool:
        """Whether the state holds a picture of its last frame."""
        return self._drawn

    def snapshot(self) -> Snapshot:
        if self._base is None:
            self._base, self._since = zlib.compress(self.save(), 1), []
        return Snapshot(self._base, tuple(self._since), self._drawn)

    def restore(self, snapshot: Snapshot) -> None:
        self.load(zlib.decompress(snapshot.base), snapshot.drawn)
        self._base, self._since = snapshot.base, []
        self.play(snapshot.since, snapshot.drawn)

    def save(self) -> bytes:
        self._pyboy.save_state(buffer := io.BytesIO())
        return buffer.getvalue()

    def load(self, state: bytes, drawn: bool) -> None:
        """Raises a ValueError for a state that PyBoy cannot read, and is then left in pieces."""
        self._held, self._drawn, self._base = None, drawn, None
        try:
            self._pyboy.load_state(buffer := io.BytesIO(state))
        except (PyBoyException, OverflowError, IndexError) as error:
            raise ValueError("it is cut short" if str(error) == "No data" else str(error)) from error
        if buffer.tell() != len(state):
            raise ValueError("it is longer than this cartridge's")
