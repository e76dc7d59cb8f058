"""A batch of machines whose emulator is ramcade's own: each is a flat record, which compiled code runs."""

import operator
import threading
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.consoles.base import Console, NativeMachines
from ramcade.consoles.translator.background import Translator
from ramcade.errors import RamcadeError
from ramcade.parallel import ThreadPool, usable_cores
from ramcade.types import Bytes, Indices, Snapshots

MAX_COUNT = 65_536
FRAMES_PER_CALL = 2048
"""Compiled code cannot be interrupted, so each thread returns to Python after about this many frames."""

_NO_INDICES = np.zeros(0, np.int64)


class CompiledConsole(Console):
    """What the NES and the Game Boy share. A subclass calls `_allocate` once it has a cartridge."""

    memory_map: ClassVar[dict[range, int]]
    """For each range of CPU addresses that holds RAM, where its first byte is in a machine."""
    address_advice: str
    ram_offset: int
    wram_offset: int
    translator: Translator | None
    _offset_table: Indices

    def __init__(self, count: int, threads: int | None) -> None:
        self.count = check_int("count", count, 1, MAX_COUNT)
        threads = usable_cores() if threads is None else check_int("threads", threads, 1, 1024)
        self.threads = min(threads, self.count)
        self._frames_per_call = max(FRAMES_PER_CALL * self.threads // self.count, 1)
        self._lock = threading.Lock()  # Two threads that ran one machine at once would corrupt it.

    def _allocate(self, machine: NDArray[Any], size: int, carts: NDArray[Any]) -> None:
        """Fill the batch with copies of a machine, an array of one, of which this cartridge needs `size` bytes."""
        self._carts = carts
        # The next machine starts where the needed part of a record ends.
        memory = np.zeros(size * (self.count - 1) + machine.itemsize, np.uint8)
        self._machines = np.ndarray(self.count, machine.dtype, memory, strides=(size,))
        self._raw = np.ndarray(self.count, (np.void, size), memory)  # NumPy copies records slowly, field by field.
        self.machine_bytes: Bytes = self._raw.view(np.uint8).reshape(self.count, size)
        self._addresses = (memory.ctypes.data, size, carts.ctypes.data)
        self._raw[:] = self._to_snapshot(machine)
        self._pool = ThreadPool(self.threads, f"ramcade-{self.name}")

    @abstractmethod
    def _prepare(self, arguments: tuple[Any, ...]) -> Any:
        """Return the core's `run_frames`, compiled for these arguments."""

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return self._machines["jammed"].astype(np.bool_)

    def step(self, buttons: ArrayLike = 0, frames: int = 1, second: ArrayLike = 0) -> None:
        """Run `frames` frames, holding `buttons` on the first controller and `second` on the other.

        Each is a number, or one number for each machine. Bits 0-7 are A, B, Select, Start, Up, Down, Left and Right.
        """
        frames = check_int("frames", frames, 0, 1 << 40)
        pads = np.empty((self.count, min(frames, self._frames_per_call), 2), np.uint8)
        pads[:, :, 0] = self._check_buttons("buttons", buttons)
        pads[:, :, 1] = self._check_buttons("second", second)
        for done in range(0, frames, self._frames_per_call):
            self._run(pads[:, : frames - done], _NO_INDICES)

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        pads = np.asarray(pads)
        if pads.dtype != np.uint8 or pads.ndim != 3 or pads.shape[::2] != (self.count, 2):
            raise RamcadeError(f"pads must be uint8 of shape ({self.count}, frames, 2), not {pads.dtype} {pads.shape}.")
        offsets = self.offsets(watch)
        stride = self._frames_per_call
        if pads.shape[1] <= stride:
            return self._run(pads, offsets)
        traces = [self._run(pads[:, first : first + stride], offsets) for first in range(0, pads.shape[1], stride)]
        return np.concatenate(traces, axis=1)

    def _run(self, pads: Bytes, offsets: Indices) -> Bytes:
        trace = np.empty((self.count, pads.shape[1], len(offsets)), np.uint8)
        next_machine = np.zeros(1, np.int64)  # the counter through which threads claim machines
        arguments = (*self._addresses, np.array(pads, order="C"), offsets, trace, next_machine)
        run_frames = self._prepare(arguments)
        with self._lock:
            self._pool.run(run_frames, [arguments] * self.threads)
        self._update_translation()
        return trace

    def _update_translation(self) -> None:
        if self.translator:
            self.translator.update()

    def native(self) -> NativeMachines:
        self._run(np.zeros((self.count, 0, 2), np.uint8), _NO_INDICES)  # This loads the core, and notes its address.
        return NativeMachines(
            console=self.name,
            memory=self.machine_bytes,
            ram_offset=self.ram_offset,
            wram_offset=self.wram_offset,
            offsets=self.offsets,
            run_frame=int(self._carts["run_frame"][0]),
            cartridge=self._carts.ctypes.data,
            pool=self._pool,
            after_running=self._update_translation,
        )

    def offsets(self, addresses: ArrayLike) -> Indices:
        """Return where the bytes at CPU addresses are in a machine. Refuse any address that is not in RAM."""
        array = np.asarray(addresses)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
            raise RamcadeError(f"Addresses must be a list of whole numbers, not {addresses!r}.")
        if not array.size:
            return _NO_INDICES
        array = array.astype(np.int64)
        offsets: Indices = self._offset_table[array.clip(-1, 0x10000)]
        if offsets.min() < 0:
            raise RamcadeError(f"Address {array[offsets < 0][0]:#x} is not RAM. {self.address_advice}")
        return offsets

    def __init_subclass__(cls) -> None:
        cls._offset_table = np.full(0x10001, -1)  # The last entry stands for all that is out of range.
        for addresses, first in cls.memory_map.items():
            cls._offset_table[addresses.start : addresses.stop] = first + np.arange(len(addresses))

    def read(self, addresses: Indices) -> Bytes:
        return self.machine_bytes.take(self.offsets(addresses), axis=1)

    def snapshot(self, indices: Indices) -> Snapshots:
        snapshots: Snapshots = self._raw[self._check_indices(indices)]
        return snapshots

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        indices = self._check_indices(indices)
        if getattr(snapshots, "dtype", None) != self._raw.dtype or snapshots.size not in (1, indices.size):
            raise RamcadeError("restore takes what snapshot() returned, one element for each index.")
        self._raw[indices] = snapshots

    def close(self) -> None:
        self._pool.close()

    def _copy(self, index: int) -> NDArray[Any]:
        """Return a copy of one machine, in an array of one."""
        machine = np.zeros(1, self._machines.dtype)
        np.ndarray(1, self._raw.dtype, machine)[0] = self._raw[self._check_index(index)]
        return machine

    def _to_snapshot(self, machine: NDArray[Any]) -> Any:
        """Return the snapshot of a machine, which is an array of one."""
        return np.ndarray(1, self._raw.dtype, machine)[0]

    def _check_index(self, index: int) -> int:
        return check_int("index", index, 0, self.count - 1)

    def _check_indices(self, indices: ArrayLike) -> NDArray[Any]:
        array = np.atleast_1d(indices)
        if not array.size:
            return _NO_INDICES
        if array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= self.count:
            raise RamcadeError(f"indices must be whole numbers from 0 to {self.count - 1}, not {indices!r}.")
        return array

    def _check_buttons(self, name: str, buttons: ArrayLike) -> NDArray[Any] | int:
        if type(buttons) is int and 0 <= buttons <= 0xFF:  # Checking it as an array takes as long as a frame.
            return buttons
        array = np.asarray(buttons)
        if array.dtype.kind not in "iu" or array.shape not in ((), (self.count,)) or (array >> 8).any():
            raise RamcadeError(
                f"{name} must be a number from 0 to 255, or one for each of the {self.count} machines, not "
                f"{buttons!r}. Bits 0-7 are A, B, Select, Start, Up, Down, Left and Right."
            )
        return array.reshape(-1, 1)


def check_int(name: str, value: Any, low: int, high: int) -> int:
    """Return an argument as an int, or refuse it unless it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise RamcadeError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return operator.index(value)
