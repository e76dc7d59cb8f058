"""A batch of Atari 2600 consoles."""

import os
import warnings
import weakref
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.atari.rom import ALE_STATUS, RAM, describe
from ramcade.consoles.atari.stella import MEMORY_SIZE, RAM_SIZE, VERSION, Machine, PlayResult, Stella
from ramcade.consoles.base import Console
from ramcade.consoles.savestate import pack, unpack
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike
from ramcade.parallel import usable_cores
from ramcade.types import Bytes, Indices, Snapshots
from ramcade.workers import WorkerDiedError, WorkerProcess, stop_workers

FORMAT = 1
MAGIC = b"ramcade Atari state\n"
MACHINES_PER_PROCESS = 8
"""With fewer machines, a worker process costs more than it saves."""
FRAMES_PER_CALL = 64
"""This bounds the frames that are replayed to render the screen."""


def _action(pad: int) -> int:
    """Return ALE's action for a controller byte. A is the fire button, and opposite directions cancel."""
    fire, up, down, left, right = ((pad >> bit) & 1 for bit in (0, 4, 5, 6, 7))
    stick = ((7, 2, 6), (4, 0, 3), (9, 5, 8))[1 + down - up][1 + right - left]
    return stick + 8 * fire if stick else fire


_ACTIONS = np.array([_action(pad) for pad in range(256)], np.uint8)


class Atari(Console):
    """`count` Atari 2600 consoles that run one ROM, in up to `threads` processes (by default, one for each core).

    They start as ALE leaves them after its reset, with a game under way, and stop once that game is over. The second
    controller is ignored.
    """

    name = "atari"
    core = f"ale-{VERSION}"

    def __init__(self, rom: PathLike, count: int = 1, threads: int | None = None, timing: str | None = None) -> None:
        self.sha1 = describe(rom)["sha1"]
        self.count = count
        self.timing = timing or "ntsc"
        self.frame_rate = 50 if self.timing == "pal" else 60
        self.processes = max(min(threads or usable_cores(), count // MACHINES_PER_PROCESS), 1)
        self._rom = Path(rom).expanduser().resolve()
        self._stella = Stella(self._rom)
        self._machines = [self._stella.power_on] * count
        self._memory = np.tile(self._stella.power_on.memory, (count, 1))
        self._workers: list[WorkerProcess] = []
        self._parent = os.getpid()
        weakref.finalize(self, stop_workers, self._workers, self._parent)

    @property
    def ram(self) -> Bytes:
        """A read-only view of RAM, shape (count, 128). Column 0 is the address 0x80. Change it with `write`."""
        view = self._memory[:, :RAM_SIZE]
        view.flags.writeable = False
        return view

    @property
    def wram(self) -> Bytes:
        return self._memory[:, :0]

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return np.zeros(self.count, np.bool_)

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        actions = _ACTIONS[pads[:, :, 0]]
        columns = _columns(watch)
        trace = np.empty((*actions.shape, len(columns)), np.uint8)
        for first in range(0, actions.shape[1], FRAMES_PER_CALL):
            frames = slice(first, first + FRAMES_PER_CALL)
            self._machines, memory = self._play(actions[:, frames])
            self._memory[:] = memory[:, -1]
            trace[:, frames] = memory[:, :, columns]
        return trace

    def _play(self, actions: Bytes) -> PlayResult:
        """Run `actions`, shape (count, frames), with the machines split between this process and its workers."""
        if self.processes == 1 or self._parent != os.getpid():  # A fork must not talk to its parent's workers.
            return self._stella.play(self._machines, actions)
        ends = [self.count * part // self.processes for part in range(self.processes + 1)]
        own, *others = [(self._machines[start:stop], actions[start:stop]) for start, stop in pairwise(ends)]
        try:
            while len(self._workers) < len(others):
                self._workers.append(WorkerProcess("the Atari emulator", Stella, self._rom))
            for worker, share in zip(self._workers, others, strict=True):
                worker.send("play", *share)
            parts = [self._stella.play(*own), *(worker.receive() for worker in self._workers)]
        except BaseException as error:
            self.close()  # A reply may be left in a pipe.
            if not isinstance(error, OSError | WorkerDiedError):
                raise
            message = f"A worker process of the Atari emulator failed. {error} Continuing on one core."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
            self.processes = 1
            return self._play(actions)
        return [machine for machines, _ in parts for machine in machines], np.concatenate([ram for _, ram in parts])

    def read(self, addresses: Indices) -> Bytes:
        return self._memory.take(_columns(addresses), axis=1)

    def write(self, index: int, address: int, value: int) -> None:
        if address in ALE_STATUS:
            raise RamcadeError(f"Cannot write to {address:#x}, which only shows what ALE knows of the game.")
        self._set_machine(index, self._stella.poke(self._machines[index], int(_columns(np.array([address]))[0]), value))

    def screen(self, index: int = 0) -> Bytes:
        return self._stella.draw(self._machines[index])

    def snapshot(self, indices: Indices) -> Snapshots:
        return np.array([self._machines[index] for index in indices], object)

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        for machine, index in zip(np.broadcast_to(snapshots, len(indices)), indices, strict=True):
            self._set_machine(index, machine)

    def save(self, index: int = 0) -> bytes:
        machine = self._machines[index]
        parts = {
            "state": machine.state,
            "ram": machine.ram,
            "over": machine.over,
            "before": machine.before,
            "since": machine.since,
            "score": machine.score,
            "lives": machine.lives,
            "core": self.core.encode(),
        }
        return pack(MAGIC, FORMAT, self.sha1, parts)

    def load(self, state: bytes, index: int = 0) -> None:
        if not isinstance(state, bytes) or not state.startswith(MAGIC):
            raise RamcadeError("This is not a ramcade Atari save state. Use the bytes that save() returned.")
        with unpack(state, MAGIC, FORMAT, self.sha1) as arrays:
            part = {name: array.tobytes() for name, array in arrays.items()}
            score, lives = (int(arrays.get(name, 0)) for name in ("score", "lives"))  # The first release had neither.
            over = bool(arrays["over"])
            machine = Machine(part["state"], part["ram"], over, part["before"], part["since"], score, lives & 0xFF)
            core = part["core"].decode()
            if len(machine.ram) != RAM_SIZE or abs(score) >= 2**31 or not set(machine.since) <= set(_ACTIONS.tolist()):
                raise ValueError("its RAM, score or actions are invalid")
        if not all(self._stella.can_load(saved) for saved in (machine.state, machine.before) if saved):
            raise RamcadeError(
                f"The save state was made with {core}, and {self.core} cannot read it. Install that version of ale-py."
            )
        self._set_machine(index, machine)

    def close(self) -> None:
        stop_workers(self._workers, self._parent)

    def _set_machine(self, index: int, machine: Machine) -> None:
        self._machines[index] = machine
        self._memory[index] = machine.memory


def _columns(addresses: Indices) -> Indices:
    """Return the columns of the memory for CPU addresses, or refuse any that is not RAM."""
    columns = np.asarray(addresses, np.int64) - RAM.start
    if (outside := (columns < 0) | (columns >= MEMORY_SIZE)).any():
        raise RamcadeError(f"Address {columns[outside][0] + RAM.start:#x} is not RAM. The Atari's is at 0x80-0xff.")
    return columns
