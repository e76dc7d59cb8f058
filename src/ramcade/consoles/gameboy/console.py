"""A batch of Game Boys."""

from concurrent.futures import ThreadPoolExecutor, wait
from importlib.metadata import version
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Console
from ramcade.consoles.envelope import seal, unsealed
from ramcade.consoles.gameboy.machine import Machine, Reading
from ramcade.consoles.gameboy.rom import CARTRIDGE_RAM, RAM, read_rom
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.parallel import usable_cores
from ramcade.types import Bytes, Indices, Snapshots

FORMAT = 1
MAGIC = b"ramcade Game Boy state\n"
MAX_MACHINES = 1024
"""Each takes a few megabytes."""
READINGS_KEPT = 64


class GameBoy(Console):
    """`count` consoles that run one cartridge, on up to `threads` cores (by default, all). The second pad does
    nothing, and the cartridge's battery RAM begins empty."""

    core = f"pyboy-{version('pyboy')}"
    timing = "ntsc"
    frame_rate = 4_194_304 / 70_224
    fast_state = False
    portable_states = False

    def __init__(self, rom: PathLike, count: int = 1, threads: int | None = None) -> None:
        if count > MAX_MACHINES:
            raise RamcadeError(f"There may be {MAX_MACHINES:,} Game Boys at once, not {count:,}. Use fewer envs.")
        self._rom = read_rom(rom)
        self.sha1, self.count = self._rom.sha1, count
        self.threads = min(threads or usable_cores(), count)
        self._machines = [Machine(self._rom) for _ in range(count)]
        self._readings: dict[bytes, Reading] = {}
        self._pool: ThreadPoolExecutor | None = None
        self._spare: Machine | None = None

    @property
    def ram(self) -> Bytes:
        """A copy, read when it is asked for. Column 0 is the address 0xC000."""
        return self.read(np.arange(RAM.start, RAM.stop))

    @property
    def wram(self) -> Bytes:
        return self.read(np.arange(CARTRIDGE_RAM.start, CARTRIDGE_RAM.stop))

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return np.zeros(self.count, np.bool_)

    def ram_of(self, index: int) -> Bytes:
        return self._gather([self._machines[index]], np.arange(RAM.start, RAM.stop)).ravel()

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        """The trace has the last frame alone: stopping PyBoy at each would cost more than running it."""
        plays = [[(pad, len(list(run))) for pad, run in groupby(row)] for row in pads[:, :, 0].tolist()]
        waiting = iter(list(zip(self._machines, plays, strict=True)))

        def work() -> None:
            for machine, play in waiting:
                machine.play(play, self.drawing)

        if self.threads > 1:
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1, "ramcade-gameboy")
        helpers = [self._pool.submit(work) for _ in range(self.threads - 1)] if self._pool else []
        try:
            work()
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
        return self.read(watch)[:, None]

    def read(self, addresses: Indices) -> Bytes:
        return self._gather(self._machines, addresses)

    def write(self, index: int, address: int, value: int) -> None:
        self._machines[index].write(address, value)

    def screen(self, index: int = 0) -> Bytes:
        return self._machines[index].screen()

    def snapshot(self, indices: Indices) -> Snapshots:
        return np.fromiter((self._machines[index].snapshot() for index in indices), object)

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        for snapshot, index in zip(np.broadcast_to(snapshots, len(indices)), indices, strict=True):
            self._machines[index].restore(snapshot)

    def save(self, index: int = 0) -> bytes:
        machine = self._machines[index]
        parts = {"state": machine.save(), "core": self.core.encode(), "drawn": machine.drawn}
        return seal(MAGIC, FORMAT, self.sha1, parts)

    def load(self, state: bytes, index: int = 0) -> None:
        """Also takes a state that PyBoy itself saved, which does not say what cartridge it is of."""
        if not isinstance(state, bytes):
            raise RamcadeError("This is not a Game Boy save state. Use the bytes that save() returned.")
        state, drawn, core = self._unwrap(state) if state.startswith(MAGIC) else (state, False, None)
        self._spare = self._spare or Machine(self._rom)
        try:
            self._spare.load(state, drawn)
        except ValueError as error:
            self._spare = None
            origin = f"It was made with {core}" if core else "It may be of another game, emulator or PyBoy"
            raise RamcadeError(
                f"{self.core} cannot read this save state: {error}. {origin}. Install the PyBoy that saved it, or "
                "begin from a script or a recording, which outlast upgrades."
            ) from None
        self._machines[index], self._spare = self._spare, self._machines[index]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def _gather(self, machines: list[Machine], addresses: Indices) -> Bytes:
        addresses = np.asarray(addresses, np.int64)
        if (reading := self._readings.get(key := addresses.tobytes())) is None:
            if len(self._readings) == READINGS_KEPT:
                self._readings.clear()
            reading = self._readings[key] = Reading(addresses, self._rom.colour)
        found = np.frombuffer(b"".join([machine.read(reading) for machine in machines]), np.uint8)
        return found.reshape(len(machines), reading.length).take(reading.columns, axis=1)

    def _unwrap(self, state: bytes) -> tuple[bytes, bool, str]:
        with unsealed(state, MAGIC, FORMAT, self.sha1) as named:
            return named["state"].tobytes(), bool(named["drawn"]), named["core"].tobytes().decode()
