"""A batch of machines on a libretro core. They are divided among worker processes, so a crash ends only episodes."""

import os
import warnings
import weakref
import zlib
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Console
from ramcade.consoles.libretro.host import KEYFRAME_INTERVAL, Host, Snapshot
from ramcade.consoles.libretro.systems import System
from ramcade.consoles.savestate import core_state, damaged, pack, unpack
from ramcade.errors import RamcadeError, RamcadeWarning, missing_extra
from ramcade.files import PathLike
from ramcade.parallel import usable_cores
from ramcade.types import Bytes, Indices, Snapshots
from ramcade.workers import WorkerDiedError, WorkerProcess, stop_workers

FORMAT = 1
MAGIC = b"ramcade libretro state\n"
PAL_BELOW = 55
"""In frames a second."""


class LibretroConsole(Console):
    """`count` machines that run one ROM, in up to `threads` processes (by default, one for each core).

    If a process dies, its machines are `jammed` until a state is loaded into them.
    """

    portable_states = False

    def __init__(
        self, system: System, rom: PathLike, count: int = 1, threads: int | None = None, timing: str | None = None
    ) -> None:
        self.system = system
        self.name = system.name
        self.count = count
        self._library = _find_library(system)
        self.core = f"{system.library}-retro-{version('stable-retro')}"
        self.sha1 = system.describe(rom)["sha1"]
        self._rom = system.read_rom(rom)
        self._shares = np.array_split(np.arange(count), min(threads or usable_cores(), count))
        """The machines of each worker."""
        self._workers = [self._start_worker(len(share)) for share in self._shares]
        self._stop = weakref.finalize(self, stop_workers, self._workers, os.getpid())
        self._jammed = np.zeros(count, bool)
        try:
            shares = zip(self._workers, self._shares, strict=True)
            self._memory = np.concatenate([worker.memory(list(range(len(share)))) for worker, share in shares])
            self.frame_rate = self._workers[0].frame_rate()
            self.timing = "pal" if self.frame_rate < PAL_BELOW else "ntsc"
            if timing not in (None, self.timing):
                raise RamcadeError(f"Its header decides its timing, which is {self.timing}. Remove `timing`.")
        except RamcadeError as error:
            self.close()
            if isinstance(error, WorkerDiedError):
                raise RamcadeError(f"The core crashed on loading {rom}. {error} Use another dump or game.") from None
            raise RamcadeError(f"Cannot run {rom}. {error}") from None

    def _start_worker(self, count: int) -> WorkerProcess:
        return WorkerProcess(f"the {self.system.title} core", Host, self.system, self._library, self._rom, count)

    @property
    def ram(self) -> Bytes:
        """A read-only view of work RAM. Change it with `write`."""
        return _read_only(self._memory[:, : len(self.system.ram)])

    @property
    def wram(self) -> Bytes:
        return _read_only(self._memory[:, len(self.system.ram) :])

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return self._jammed.copy()

    def run(self, pads: NDArray[Any], watch: Indices) -> Bytes:
        offsets = self._offsets(watch)
        trace = np.empty((*pads.shape[:2], len(offsets)), np.uint8)
        for worker, share in zip(self._workers, self._shares, strict=True):
            worker.send("run", pads[share].astype(np.int64), offsets)
        for number, share in enumerate(self._shares):
            if reply := self._receive(number):
                trace[share], self._memory[share] = reply
            else:
                trace[share] = self._memory[share[:, None], offsets][:, None]
        return trace

    def read(self, addresses: Indices) -> Bytes:
        return self._memory.take(self._offsets(addresses), axis=1)

    def write(self, index: int, address: int, value: int) -> None:
        offset = int(self._offsets(np.array([address]))[0])
        self._call(index, "write", offset, value)
        self._memory[index, offset] = value

    def screen(self, index: int = 0) -> Bytes:
        picture: Bytes | None = self._call(index, "screen")
        width, height = self.system.screen_size
        return np.zeros((height, width, 3), np.uint8) if picture is None else picture

    def snapshot(self, indices: Indices) -> Snapshots:
        snapshots = np.empty(len(indices), object)
        owners = self._owners(indices)
        for number, _, local in owners:
            self._workers[number].send("snapshot", local)
        for number, chosen, local in owners:
            snapshots[chosen] = self._receive(number) or self._workers[number].snapshot(local)
        return snapshots

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        snapshots, indices = np.broadcast_to(snapshots, len(indices)), np.asarray(indices)
        owners = self._owners(indices)
        for number, chosen, local in owners:
            self._workers[number].send("restore", snapshots[chosen].tolist(), local)
        memories = [self._receive(number) for number, _, _ in owners]
        for (number, chosen, local), reply in zip(owners, memories, strict=True):
            # A worker that had died in the meantime has been replaced, and the new one may well manage.
            memory = self._workers[number].restore(snapshots[chosen].tolist(), local) if reply is None else reply
            if memory is None:
                raise damaged(ValueError(f"the {self.system.title} core cannot load it"))
            self._memory[indices[chosen]] = memory
            self._jammed[indices[chosen]] = False

    def core_state(self, index: int = 0) -> bytes:
        """Return one machine's state as its core writes it, which stable-retro can load."""
        return bytes(self._call(index, "core_state") or b"")

    def save(self, index: int = 0) -> bytes:
        (snapshot,) = self.snapshot(np.array([index]))
        parts = {"state": zlib.decompress(snapshot.state), "save_ram": zlib.decompress(snapshot.save_ram)}
        return pack(MAGIC, FORMAT, self.sha1, parts | {"since": np.array(snapshot.since, np.uint16).reshape(-1, 2)})

    def load(self, state: bytes, index: int = 0) -> None:
        """Overwrite one machine with a state from `save`, or from stable-retro. Those do not name their ROM."""
        save_ram, since = None, []
        if state.startswith(MAGIC):
            with unpack(state, MAGIC, FORMAT, self.sha1) as arrays:
                state, save_ram = arrays["state"].tobytes(), zlib.compress(arrays["save_ram"].tobytes(), 1)
                since = arrays["since"].astype(np.uint16).reshape(-1, 2)[:KEYFRAME_INTERVAL].tolist()
        state = core_state(state)
        if not state.startswith(self.system.state_magic):
            raise RamcadeError(f"This is not a {self.system.title} save state of ramcade or of stable-retro.")
        machine = np.array([index])
        before = self.snapshot(machine)
        try:
            self.restore(np.array([Snapshot(zlib.compress(state, 1), save_ram, tuple(map(tuple, since)))]), machine)
        except RamcadeError:
            self.restore(before, machine)
            raise

    def close(self) -> None:
        self._stop()

    # The workers

    def _owners(self, indices: Indices) -> list[tuple[int, Indices, list[int]]]:
        """Return, for each worker that has some of these machines, its number, their places in `indices`, and its own
        indices for them."""
        owners = []
        for number, share in enumerate(self._shares):
            if len(chosen := np.flatnonzero(np.isin(indices, share))):
                owners.append((number, chosen, (np.asarray(indices)[chosen] - share[0]).tolist()))
        return owners

    def _call(self, index: int, method: str, *arguments: Any) -> Any:
        ((number, _, (local,)),) = self._owners(np.array([index]))
        self._workers[number].send(method, local, *arguments)
        return self._receive(number)

    def _receive(self, number: int) -> Any:
        """Return a worker's reply. If it has died, start another, jam its machines, and return None."""
        try:
            return self._workers[number].receive()
        except WorkerDiedError as error:
            share = self._shares[number]
            message = f"{error} The episodes of its {len(share)} machines end as crashed, and it is started again."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
            self._workers[number].kill()
            self._workers[number] = self._start_worker(len(share))
            self._jammed[share] = True
            return None

    def _offsets(self, addresses: Indices) -> Indices:
        """Return where CPU addresses are in a machine's memory, or refuse any that is not in RAM."""
        addresses = np.asarray(addresses, np.int64)
        ram, external = self.system.ram, self.system.external_ram
        in_ram = (addresses >= ram.start) & (addresses < ram.stop)
        if (outside := ~in_ram & ((addresses < external.start) | (addresses >= external.stop))).any():
            regions = " and ".join(f"{each[0]:#x}-{each[-1]:#x}" for each in (ram, external) if each)
            raise RamcadeError(f"Address {addresses[outside][0]:#x} is not RAM. This console's is at {regions}.")
        return np.where(in_ram, addresses - ram.start, addresses - external.start + len(ram))


def _find_library(system: System) -> Path:
    """Return the file of a system's core, without importing stable-retro."""
    spec = find_spec("stable_retro")
    if spec is None or spec.origin is None:
        raise missing_extra("retro", f"A {system.title} game")
    libraries = sorted(Path(spec.origin).parent.glob(f"cores/{system.library}_libretro.*"))
    if not libraries:
        raise RamcadeError(f"The installed stable-retro lacks the core {system.library}. Install it again.")
    return libraries[0]


def _read_only(view: Bytes) -> Bytes:
    view.flags.writeable = False
    return view
