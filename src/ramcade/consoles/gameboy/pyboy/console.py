"""A batch of Game Boys, each emulated by its own PyBoy."""

from importlib.metadata import version
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Console
from ramcade.consoles.gameboy.pyboy.machine import Machine, ReadPlan
from ramcade.consoles.gameboy.rom import CARTRIDGE_RAM, FRAME_RATE, RAM, Rom, read_rom
from ramcade.consoles.gameboy.savestate import MAGIC
from ramcade.consoles.savestate import pack, unpack
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.parallel import ThreadPool, usable_cores
from ramcade.types import Bytes, Indices, Snapshots

FORMAT = 1
MAX_MACHINES = 1024
"""Each machine takes a few megabytes."""
MAX_READ_PLANS = 64


class PyBoyConsole(Console):
    """`count` Game Boys that run one ROM, on up to `threads` threads (by default, one for each core).

    The second controller is ignored, and the cartridge's battery RAM starts empty.
    """

    name = "gameboy"
    core = f"pyboy-{version('pyboy')}"
    timing = "ntsc"
    frame_rate = FRAME_RATE
    fast_state = False
    portable_states = False

    def __init__(self, rom: PathLike | Rom, count: int = 1, threads: int | None = None) -> None:
        if count > MAX_MACHINES:
            raise RamcadeError(f"There may be {MAX_MACHINES:,} Game Boys at once, not {count:,}. Use fewer envs.")
        self._rom = rom if isinstance(rom, Rom) else read_rom(rom)
        self.sha1 = self._rom.sha1
        self.count = count
        self.threads = min(threads or usable_cores(), count)
        self.machines = [Machine(self._rom) for _ in range(count)]
        self._read_plans: dict[bytes, ReadPlan] = {}
        self._pool = ThreadPool(self.threads, "ramcade-pyboy")
        self._spare: Machine | None = None

    @property
    def ram(self) -> Bytes:
        """A copy of console RAM, shape (count, 8192). Column 0 is the address 0xC000."""
        return self.read(np.arange(RAM.start, RAM.stop))

    @property
    def wram(self) -> Bytes:
        return self.read(np.arange(CARTRIDGE_RAM.start, CARTRIDGE_RAM.stop))

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return np.zeros(self.count, np.bool_)

    def ram_of(self, index: int) -> Bytes:
        return self._gather([self.machines[index]], np.arange(RAM.start, RAM.stop)).ravel()

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        """Run the frames, and return the watched bytes after the last only, shape (count, 1, len(watch)).

        Stopping PyBoy after each frame would cost more than running it.
        """
        inputs = [[(pad, len(list(run))) for pad, run in groupby(row)] for row in pads[:, :, 0].tolist()]
        # Threads take machines from one list iterator, whose `next` is atomic.
        pending = iter(list(zip(self.machines, inputs, strict=True)))

        def work() -> None:
            for machine, machine_inputs in pending:
                machine.play(machine_inputs, self.drawing)

        self._pool.run(work, [()] * self.threads)
        return self.read(watch)[:, None]

    def read(self, addresses: Indices) -> Bytes:
        return self._gather(self.machines, addresses)

    def write(self, index: int, address: int, value: int) -> None:
        self.machines[index].write(address, value)

    def screen(self, index: int = 0) -> Bytes:
        return self.machines[index].screen()

    def snapshot(self, indices: Indices) -> Snapshots:
        return np.fromiter((self.machines[index].snapshot() for index in indices), object)

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        for snapshot, index in zip(np.broadcast_to(snapshots, len(indices)), indices, strict=True):
            self.machines[index].restore(snapshot)

    def save(self, index: int = 0) -> bytes:
        machine = self.machines[index]
        parts = {"state": machine.save(), "core": self.core.encode(), "drawn": machine.drawn}
        return pack(MAGIC, FORMAT, self.sha1, parts)

    def load(self, state: bytes, index: int = 0) -> None:
        """Overwrite one machine with a state from `save`, or with one of PyBoy's, which does not name its ROM."""
        if not isinstance(state, bytes):
            raise RamcadeError("This is not a Game Boy save state. Use the bytes that save() returned.")
        drawn = False
        core = None
        if state.startswith(MAGIC):
            state, drawn, core = self._unpack(state)
        # A failed load corrupts its machine, so load into a spare one and swap it in.
        self._spare = self._spare or Machine(self._rom)
        try:
            self._spare.load(state, drawn)
        except ValueError as error:
            self._spare = None
            origin = f"was made with {core}" if core else "may be of another game, or of another version of PyBoy"
            raise RamcadeError(
                f"This save state {origin}: {self.core} cannot read it ({error}). Check the ROM, or begin from a "
                "script or a recording, which outlast upgrades."
            ) from None
        self.machines[index], self._spare = self._spare, self.machines[index]

    def close(self) -> None:
        self._pool.close()

    def _gather(self, machines: list[Machine], addresses: Indices) -> Bytes:
        """Return the bytes at `addresses`, shape (len(machines), len(addresses))."""
        addresses = np.asarray(addresses, np.int64)
        key = addresses.tobytes()
        plan = self._read_plans.get(key)
        if plan is None:
            if len(self._read_plans) == MAX_READ_PLANS:
                self._read_plans.clear()
            plan = self._read_plans[key] = ReadPlan(addresses, self._rom.colour)
        values = np.frombuffer(b"".join([machine.read(plan) for machine in machines]), np.uint8)
        return values.reshape(len(machines), plan.length).take(plan.columns, axis=1)

    def _unpack(self, state: bytes) -> tuple[bytes, bool, str]:
        """Return PyBoy's own state, whether it holds a rendered frame, and the emulator version that saved it."""
        with unpack(state, MAGIC, FORMAT, self.sha1) as arrays:
            return arrays["state"].tobytes(), bool(arrays["drawn"]), arrays["core"].tobytes().decode()
