"""A batch of NES consoles."""

import operator
import os
import threading
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.consoles.base import Console, NativeMachines
from ramcade.consoles.nes import fceumm, palette, power, savestate
from ramcade.consoles.nes.core import bus, render, vram
from ramcade.consoles.nes.core.cartridge import PRG_RAM
from ramcade.consoles.nes.core.scheduler import run_frames
from ramcade.consoles.nes.core.state import MACHINE, MACHINE_OFFSETS, Array
from ramcade.consoles.nes.ines import Rom, read_rom
from ramcade.consoles.nes.ram_init import initial_ram
from ramcade.consoles.nes.sound.synthesizer import Synthesizer
from ramcade.consoles.nes.translator.background import Translator
from ramcade.errors import RamcadeError, choose
from ramcade.files import PathLike
from ramcade.jit import prepare
from ramcade.parallel import ThreadPool, usable_cores
from ramcade.types import Bytes, Indices, Samples, Snapshots

FRAME_RATES = {"ntsc": 60.0988, "pal": 50.0070}
MAX_COUNT = 65_536
FRAMES_PER_CALL = 2048
"""Compiled code cannot be interrupted, so each thread returns to Python after about this many frames."""

_BLACK = 0x0F
_NO_ADDRESSES = np.zeros(0, np.int64)


class NES(Console):
    """A batch of NES consoles that run one ROM, from power-on.

    Args:
        rom: A .nes file, or a zip that holds one.
        count: The number of machines.
        threads: The number of threads to run them on. The default is one for each core.
        timing: "ntsc" or "pal". The default is what the ROM's file says.
        skip_idle: Whether to skip idle loops. It changes only the speed.
        board: The cartridge's board, as the attribute `board` gives it. The default is what the ROM's header says.
        power_on_ram: The initial contents of console RAM: "zeros", "ff", "fceux" or "random:SEED".
        translate: Whether to translate the game's code to the host's. It changes only the speed.
    """

    has_sound = True

    def __init__(
        self,
        rom: PathLike | Rom,
        count: int = 1,
        threads: int | None = None,
        timing: str | None = None,
        skip_idle: bool = True,
        board: dict[str, Any] | None = None,
        power_on_ram: str = "zeros",
        translate: bool = True,
    ) -> None:
        if not isinstance(rom, Rom | str | os.PathLike):
            raise RamcadeError(f"rom must be the path of a .nes or .zip file, not {type(rom).__name__}.")
        self.count = _check_int("count", count, 1, MAX_COUNT)
        threads = usable_cores() if threads is None else _check_int("threads", threads, 1, 1024)
        self.threads = min(threads, self.count)
        self._frames_per_call = max(FRAMES_PER_CALL * self.threads // self.count, 1)
        self.rom = rom if isinstance(rom, Rom) else read_rom(rom)
        if board is not None:
            self.rom = self.rom.with_board(board)
        self.board = self.rom.board
        self.power_on_ram = power_on_ram
        # "nes-1" gave every board 8 KiB of cartridge RAM. A board with 8 KiB runs as it did, so keeps that name.
        self.core = "nes-1" if self.rom.prg_ram == PRG_RAM else "nes-2"
        self.sha1 = self.rom.sha1
        self.timing = self.rom.timing if timing is None else timing
        self.frame_rate = choose("timing", self.timing, FRAME_RATES)
        self._carts, self.translator = _shared_cartridge(
            self.rom, self.timing == "pal", bool(skip_idle), bool(translate)
        )
        # Few boards need a machine's last field, so the next machine usually starts there.
        size = MACHINE.itemsize if self.rom.prg_ram > PRG_RAM else MACHINE_OFFSETS["wram_banks"]
        memory = np.zeros(size * (self.count - 1) + MACHINE.itemsize, np.uint8)
        self._machines = np.ndarray(self.count, MACHINE, memory, strides=(size,))
        self._raw = np.ndarray(self.count, (np.void, size), memory)  # NumPy copies records slowly, field by field.
        self._addresses = (memory.ctypes.data, size, self._carts.ctypes.data)
        self._raw[:] = self._to_snapshot(power.power_on(self.rom, self._carts[0]))
        self._ram: Bytes = self._machines["ram"]
        self._ram[:] = np.frombuffer(initial_ram(power_on_ram), np.uint8)
        self._wram: Bytes = self._machines["wram"]
        self._pool = ThreadPool(self.threads, "ramcade-nes")
        self._lock = threading.Lock()  # Two threads that ran one machine at once would corrupt it.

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
        """Run `frames` frames, holding `buttons` on the first controller and `second` on the other.

        Each is a number, or one number for each machine. Bits 0-7 are A, B, Select, Start, Up, Down, Left and Right.
        """
        frames = _check_int("frames", frames, 0, 1 << 40)
        pads = np.empty((self.count, min(frames, self._frames_per_call), 2), np.uint8)
        pads[:, :, 0] = self._check_buttons("buttons", buttons)
        pads[:, :, 1] = self._check_buttons("second", second)
        for done in range(0, frames, self._frames_per_call):
            self._run(pads[:, : frames - done], _NO_ADDRESSES)

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        pads = np.asarray(pads)
        if pads.dtype != np.uint8 or pads.ndim != 3 or pads.shape[::2] != (self.count, 2):
            raise RamcadeError(f"pads must be uint8 of shape ({self.count}, frames, 2), not {pads.dtype} {pads.shape}.")
        watch = _check_addresses(watch)
        stride = self._frames_per_call
        if pads.shape[1] <= stride:
            return self._run(pads, watch)
        traces = [self._run(pads[:, first : first + stride], watch) for first in range(0, pads.shape[1], stride)]
        return np.concatenate(traces, axis=1)

    def _run(self, pads: Bytes, watch: Indices) -> Bytes:
        trace = np.empty((self.count, pads.shape[1], len(watch)), np.uint8)
        next_machine = np.zeros(1, np.int64)  # the counter through which threads claim machines
        arguments = (*self._addresses, np.array(pads, order="C"), watch, trace, next_machine)
        power.prepare_core(arguments)
        with self._lock:
            self._pool.run(run_frames, [arguments] * self.threads)
        self._update_translation()
        return trace

    def _update_translation(self) -> None:
        if self.translator:
            self.translator.update()

    def native(self) -> NativeMachines:
        self._run(np.zeros((self.count, 0, 2), np.uint8), _NO_ADDRESSES)  # This loads the core, and notes its address.
        wram = MACHINE_OFFSETS["wram"]
        return NativeMachines(
            memory=self._raw.view(np.uint8).reshape(self.count, -1),
            wram_offset=wram,
            offsets=lambda addresses: np.where(addresses < bus.WRAM, addresses & 0x7FF, addresses - bus.WRAM + wram),
            run_frame=int(self._carts["run_frame"][0]),
            cartridge=self._carts.ctypes.data,
            pool=self._pool,
            after_running=self._update_translation,
        )

    def reset(self, index: int | None = None) -> None:
        """Press the reset button of one machine, or of all. RAM is kept."""
        indices = range(self.count) if index is None else [self._check_index(index)]
        for i in indices:
            power.press_reset(self._machines[i], self._carts[0])

    def read(self, addresses: Indices) -> Bytes:
        addresses = _check_addresses(addresses)
        values = self._ram[:, addresses & 0x7FF]
        in_wram = addresses >= bus.WRAM
        if in_wram.any():
            values[:, in_wram] = self._wram[:, addresses[in_wram] - bus.WRAM]
        return np.ascontiguousarray(values)

    def write(self, index: int, address: int, value: int) -> None:
        address = int(_check_addresses([address])[0])
        index = self._check_index(index)
        value = _check_int("value", value, 0, 0xFF)
        if address < bus.WRAM:
            self._ram[index, address & 0x7FF] = value
        elif self.rom.prg_ram:
            bus.write_wram(self._machines[index], self._carts[0], address, value)
        else:
            raise RamcadeError(f"Cannot write to {address:#x}: {self.rom.name} has no cartridge RAM.")

    def screen(self, index: int = 0) -> Bytes:
        return palette.COLOURS.take(self.colour_indices(index), axis=0)

    def colour_indices(self, index: int = 0) -> NDArray[np.uint16]:
        """Return the last frame before the palette, shape (240, 256): the PPU's colour + 64 * the emphasis bits."""
        picture = np.full((render.HEIGHT, render.WIDTH), _BLACK, np.uint16)
        arguments = (self._copy(index), self._carts, picture)
        prepare(render.draw, arguments, "the NES renderer (a few seconds)")
        render.draw(*arguments)
        return picture

    def sound(self, pads: Bytes, index: int = 0) -> Samples:
        pads = np.asarray(pads)
        if pads.dtype != np.uint8 or pads.shape[1:] != (2,):
            raise RamcadeError(f"pads must be uint8 of shape (frames, 2), not {pads.dtype} {pads.shape}.")
        with self._lock:
            return self._synthesizer.play(self._copy(index), pads)

    @cached_property
    def _synthesizer(self) -> Synthesizer:
        return Synthesizer(self.rom, self.timing == "pal")

    def video(self) -> tuple[Bytes, Bytes, Indices]:
        """Return each machine's sprites, nametables and scroll.

        Sprites have shape (count, 64, 4): y, tile, attributes and x. Nametables have shape (count, 4096). The scroll,
        shape (count,), is the one that the game last set, as x + 256 * y.
        """
        machines = self._machines
        address = machines["temp_address"]
        scroll_x = ((address & 31) << 3) | machines["fine_x"]
        scroll_y = (((address >> 5) & 31) << 3) | ((address >> 12) & 7)
        return machines["oam"].reshape(-1, 64, 4), machines["nametables"], scroll_x + 256 * scroll_y

    def displayed_nametables(self) -> Indices:
        """Return, for each machine, which KiB of its nametables holds the top left corner of the screen."""
        selected = (self._machines["temp_address"] >> 10) & 3
        pages: Indices = vram.NAMETABLE_PAGES[self._machines["mirroring"], selected].astype(np.int64)
        return pages

    def sprite_table(self) -> Bytes:
        return self.video()[0]

    def snapshot(self, indices: Indices) -> Snapshots:
        return self._raw[self._check_indices(indices)]

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        indices = self._check_indices(indices)
        if getattr(snapshots, "dtype", None) != self._raw.dtype or snapshots.size not in (1, indices.size):
            raise RamcadeError("restore takes what snapshot() returned, one element for each index.")
        self._raw[indices] = snapshots

    def save(self, index: int = 0) -> bytes:
        return savestate.save(self._copy(index), self._carts[0], self.sha1)

    def load(self, state: bytes, index: int = 0, check_revision: bool = True) -> None:
        """Overwrite one machine with a state from `save`, or from FCEUX or FCEUmm.

        FCEUX and FCEUmm do not name the ROM in a state, so it is inferred, unless `check_revision` is false.
        """
        index = self._check_index(index)
        if not isinstance(state, bytes | bytearray | memoryview):
            raise RamcadeError(f"This is not an NES save state. Pass the bytes of one, not {type(state).__name__}.")
        if state[: len(savestate.MAGIC)] == savestate.MAGIC:
            machine = savestate.load(state, self._carts[0], self.sha1)
        else:
            machine = fceumm.load(state, self.rom, self._carts[0])
            if check_revision:
                fceumm.check_revision(machine, self._carts, self.rom)
        self._raw[index] = self._to_snapshot(machine)

    def close(self) -> None:
        self._pool.close()

    def _copy(self, index: int) -> Array:
        """Return a copy of one machine, in an array of one."""
        machine = np.zeros(1, MACHINE)
        np.ndarray(1, self._raw.dtype, machine)[0] = self._raw[self._check_index(index)]
        return machine

    def _to_snapshot(self, machine: Array) -> Any:
        """Return the snapshot of a machine, which is an array of one."""
        return np.ndarray(1, self._raw.dtype, machine)[0]

    def _check_index(self, index: int) -> int:
        return _check_int("index", index, 0, self.count - 1)

    def _check_indices(self, indices: ArrayLike) -> Array:
        array = np.atleast_1d(indices)
        if not array.size:
            return _NO_ADDRESSES
        if array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= self.count:
            raise RamcadeError(f"indices must be whole numbers from 0 to {self.count - 1}, not {indices!r}.")
        return array

    def _check_buttons(self, name: str, buttons: ArrayLike) -> Array | int:
        if type(buttons) is int and 0 <= buttons <= 0xFF:  # Checking it as an array takes as long as a frame.
            return buttons
        array = np.asarray(buttons)
        if array.dtype.kind not in "iu" or array.shape not in ((), (self.count,)) or (array >> 8).any():
            raise RamcadeError(
                f"{name} must be a number from 0 to 255, or one for each of the {self.count} machines, not "
                f"{buttons!r}. Bits 0-7 are A, B, Select, Start, Up, Down, Left and Right."
            )
        return array.reshape(-1, 1)


@lru_cache(maxsize=4)
def _shared_cartridge(rom: Rom, pal: bool, skip_idle: bool, translate: bool) -> tuple[Array, Translator | None]:
    """Return an array of one `Cart`, and its translator. All consoles with one ROM share them."""
    carts = power.load_cartridge(rom, pal, skip_idle)
    return carts, Translator(carts, rom) if translate else None


def _check_int(name: str, value: Any, low: int, high: int) -> int:
    """Return an argument as an int, or refuse it unless it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise RamcadeError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return operator.index(value)


def _check_addresses(addresses: ArrayLike) -> Indices:
    """Return CPU addresses as int64, or refuse any that is not in console or cartridge RAM."""
    array = np.asarray(addresses)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise RamcadeError(f"Addresses must be a list of whole numbers, not {addresses!r}.")
    if not array.size:
        return _NO_ADDRESSES
    array = array.astype(np.int64)
    outside = ((array >> 13) != 0) & ((array >> 13) != (bus.WRAM >> 13))
    if outside.any():
        raise RamcadeError(
            f"Address {array[outside][0]:#x} is not RAM. Use 0x0-0x7ff for the console's, 0x6000-0x7fff for the "
            "cartridge's."
        )
    return array
