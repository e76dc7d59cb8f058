"""A batch of NES consoles."""

import math
import operator
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.consoles.base import Console
from ramcade.consoles.nes import bus, fceumm, power, revisions, screen, states
from ramcade.consoles.nes.frames import CORE, LARGEST_SQUAD, run_frames
from ramcade.consoles.nes.ram_init import initial_ram
from ramcade.consoles.nes.records import MACHINE, Array
from ramcade.consoles.nes.rom import PRG_RAM, Rom, read_rom
from ramcade.consoles.nes.timing import FRAME_RATES
from ramcade.errors import RamcadeError, choose
from ramcade.files import PathLike
from ramcade.jit import prepare
from ramcade.parallel import usable_cores
from ramcade.types import Bytes, Indices, Snapshots

MAX_COUNT = 65_536
FRAMES_PER_CALL = 4096
"""Compiled code cannot be interrupted, so each thread comes back to Python after about this many frames."""

_BLANK = 0x0F
_NO_ADDRESSES = np.zeros(0, np.int64)
_RAW = np.dtype((np.void, MACHINE.itemsize))  # NumPy copies records field by field, and raw bytes at once.


class NES(Console):
    """`count` consoles that run one cartridge, from power-on, on `threads` threads (by default, one for each core).

    `timing` is "ntsc" or "pal", and `board` is as `Rom.board` gives it. Both default to what the ROM's file says.
    `power_on_ram` is "zeros", "ff", "fceux" or "random:SEED". `skip_idle` changes only the speed.
    """

    def __init__(
        self,
        rom: PathLike | Rom,
        count: int = 1,
        threads: int | None = None,
        timing: str | None = None,
        skip_idle: bool = True,
        board: dict[str, Any] | None = None,
        power_on_ram: str = "zeros",
    ) -> None:
        if not isinstance(rom, Rom | str | os.PathLike):
            raise RamcadeError(f"rom must be the path of a .nes or .zip file, not {type(rom).__name__}.")
        self.count = _whole("count", count, 1, MAX_COUNT)
        self.threads = min(usable_cores() if threads is None else _whole("threads", threads, 1, 1024), self.count)
        squads = self.threads * math.ceil(self.count / self.threads / LARGEST_SQUAD)
        self._squad = math.ceil(self.count / squads)
        self._stride = max(FRAMES_PER_CALL * self.threads // self.count, 1)
        self.rom = rom if isinstance(rom, Rom) else read_rom(rom)
        if board is not None:
            self.rom = self.rom.with_board(board)
        self.board = self.rom.board
        self.power_on_ram = power_on_ram
        # "nes-1" gave every board 8 KiB of cartridge RAM. Those that have as much still run exactly as they did.
        self.core = "nes-1" if self.rom.prg_ram == PRG_RAM else "nes-2"
        self.sha1 = self.rom.sha1
        self.timing = self.rom.timing if timing is None else timing
        self.frame_rate = choose("timing", self.timing, FRAME_RATES)
        self._carts = power.plug_in(self.rom, self.timing == "pal", bool(skip_idle))
        self._machines = np.zeros(self.count, MACHINE)
        self._raw = self._machines.view(_RAW)
        self._raw[:] = power.switch_on(self.rom, self._carts[0]).view(_RAW)
        self._ram: Bytes = self._machines["ram"]
        self._ram[:] = np.frombuffer(initial_ram(power_on_ram), np.uint8)
        self._wram: Bytes = self._machines["wram"]
        self._pool: ThreadPoolExecutor | None = None
        self._pool_process = 0
        self._running = threading.Lock()  # Two callers in one machine could take it anywhere.

    @property
    def ram(self) -> Bytes:
        return self._ram

    @property
    def wram(self) -> Bytes:
        return self._wram

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return self._machines["jammed"].astype(np.bool_)

    def step(self, buttons: ArrayLike = 0, frames: int = 1, second: ArrayLike = 0) -> None:
        """Hold `buttons` on the first pad and `second` on the other: an int, or one byte per machine."""
        frames = _whole("frames", frames, 0, 1 << 40)
        pads = np.empty((self.count, min(frames, self._stride), 2), np.uint8)
        pads[:, :, 0] = self._buttons("buttons", buttons)
        pads[:, :, 1] = self._buttons("second", second)
        for done in range(0, frames, self._stride):
            self._run(pads[:, : frames - done], _NO_ADDRESSES)

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        pads = np.asarray(pads)
        if pads.dtype != np.uint8 or pads.ndim != 3 or pads.shape[::2] != (self.count, 2):
            raise RamcadeError(f"pads must be uint8 of shape ({self.count}, frames, 2), not {pads.dtype} {pads.shape}.")
        watch, stride = _addresses(watch), self._stride
        if pads.shape[1] <= stride:
            return self._run(pads, watch)
        return np.concatenate([self._run(pads[:, i : i + stride], watch) for i in range(0, pads.shape[1], stride)], 1)

    def _run(self, pads: Bytes, watch: Indices) -> Bytes:
        trace = np.empty((self.count, pads.shape[1], len(watch)), np.uint8)
        work = (
            self._machines,
            self._carts,
            np.array(pads, order="C"),
            watch,
            trace,
            self._squad,
            np.zeros(1, np.int64),
        )
        prepare(run_frames, work, CORE)
        with self._running:
            helpers = [self._helpers().submit(run_frames, *work) for _ in range(self.threads - 1)]
            try:
                run_frames(*work)
            finally:
                for helper in helpers:
                    if not helper.cancel():
                        helper.result()
        return trace

    def _helpers(self) -> ThreadPoolExecutor:
        if self._pool is None or self._pool_process != os.getpid():  # Threads do not survive a fork.
            self._pool, self._pool_process = ThreadPoolExecutor(self.threads - 1, "ramcade-nes"), os.getpid()
        return self._pool

    def reset(self, index: int | None = None) -> None:
        """Press the reset button of one machine, or of all. RAM is kept."""
        for i in range(self.count) if index is None else [self._index(index)]:
            power.press_reset(self._machines[i], self._carts[0])

    def read(self, addresses: Indices) -> Bytes:
        addresses = _addresses(addresses)
        values = self._ram[:, addresses & 0x7FF]
        in_wram = addresses >= bus.WRAM
        if in_wram.any():
            values[:, in_wram] = self._wram[:, addresses[in_wram] - bus.WRAM]
        return np.ascontiguousarray(values)

    def write(self, index: int, address: int, value: int) -> None:
        address = int(_addresses([address])[0])
        index, value = self._index(index), _whole("value", value, 0, 0xFF)
        if address < bus.WRAM:
            self._ram[index, address & 0x7FF] = value
        elif self.rom.prg_ram:
            bus.write_wram(self._machines[index], self._carts[0], address, value)
        else:
            raise RamcadeError(f"Cannot write to {address:#x}: {self.rom.name} has no cartridge RAM.")

    def screen(self, index: int = 0) -> Bytes:
        return screen.COLOURS.take(self.colour_indices(index), axis=0)

    def colour_indices(self, index: int = 0) -> NDArray[np.uint16]:
        """The last frame before a palette is applied, (240, 256): the PPU's colour, plus 64 times the emphasis bits."""
        picture = np.full((screen.HEIGHT, screen.WIDTH), _BLANK, np.uint16)
        work = (self._copy(index), self._carts, picture)
        prepare(screen.draw, work, "the NES renderer (a few seconds)")
        screen.draw(*work)
        return picture

    def video(self) -> tuple[Bytes, Bytes, Indices]:
        """What each machine's picture is made of: its sprites, (count, 64, 4), as y, tile, attributes and x; the bytes
        of its nametables; and the scroll that it last set, as x + 256 y."""
        machines = self._machines
        address = machines["temp_address"]
        scroll = (address & 31) << 3 | machines["fine_x"] | (address >> 5 & 31) << 11 | (address >> 12 & 7) << 8
        return machines["oam"].reshape(-1, 64, 4), machines["nametables"], scroll

    def sprite_table(self) -> Bytes:
        return self.video()[0]

    def snapshot(self, indices: Indices) -> Snapshots:
        return self._raw[self._indices(indices)]

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        indices = self._indices(indices)
        if getattr(snapshots, "dtype", None) != _RAW or snapshots.size not in (1, indices.size):
            raise RamcadeError("restore takes what snapshot() returned, one element for each index.")
        self._raw[indices] = snapshots

    def save(self, index: int = 0) -> bytes:
        return states.save(self._copy(index), self._carts[0], self.sha1)

    def load(self, state: bytes, index: int = 0, check_revision: bool = True) -> None:
        """Overwrite one machine with a state from `save`, or from FCEUX or FCEUmm.

        Their states do not name their ROM, so it is judged from their contents, unless `check_revision` is false.
        """
        index = self._index(index)
        if not isinstance(state, bytes | bytearray | memoryview):
            raise RamcadeError(f"This is not an NES save state. Pass the bytes of one, not {type(state).__name__}.")
        if state[: len(states.MAGIC)] == states.MAGIC:
            machine = states.load(state, self._carts[0], self.sha1)
        else:
            machine = fceumm.load(state, self.rom, self._carts[0])
            if check_revision:
                revisions.check(machine, self._carts, self.rom)
        self._raw[index] = machine.view(_RAW)[0]

    def close(self) -> None:
        if self._pool is not None and self._pool_process == os.getpid():
            self._pool.shutdown()
        self._pool = None

    def _copy(self, index: int) -> Array:
        return self._raw[[self._index(index)]].view(MACHINE)

    def _index(self, index: int) -> int:
        return _whole("index", index, 0, self.count - 1)

    def _indices(self, indices: ArrayLike) -> Array:
        array = np.atleast_1d(indices)
        if not array.size:
            return _NO_ADDRESSES
        if array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= self.count:
            raise RamcadeError(f"indices must be whole numbers from 0 to {self.count - 1}, not {indices!r}.")
        return array

    def _buttons(self, name: str, buttons: ArrayLike) -> Array | int:
        if type(buttons) is int and 0 <= buttons <= 0xFF:  # Checking it as an array takes as long as a frame.
            return buttons
        array = np.asarray(buttons)
        if array.dtype.kind not in "iu" or array.shape not in ((), (self.count,)) or (array >> 8).any():
            raise RamcadeError(
                f"{name} must be a number from 0 to 255, or one for each of the {self.count} machines, not "
                f"{buttons!r}. Bits 0-7 are A, B, Select, Start, Up, Down, Left and Right."
            )
        return array.reshape(-1, 1)


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise RamcadeError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return operator.index(value)


def _addresses(addresses: ArrayLike) -> Indices:
    array = np.asarray(addresses)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise RamcadeError(f"Addresses must be a list of whole numbers, not {addresses!r}.")
    array = array.astype(np.int64)
    outside = (array >> 13 != 0) & (array >> 13 != bus.WRAM >> 13)
    if outside.any():
        raise RamcadeError(
            f"Address {array[outside][0]:#x} is not RAM. Use 0x0-0x7ff for the console's, 0x6000-0x7fff for the "
            "cartridge's."
        )
    return array
