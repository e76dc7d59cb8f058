"""A batch of Atari 2600 consoles."""

import os
import pickle
import warnings
import weakref
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.atari.rom import RAM, describe
from ramcade.consoles.atari.stella import RAM_SIZE, VERSION, Helper, Machine, Played, Stella
from ramcade.consoles.base import Console
from ramcade.consoles.envelope import seal, unsealed
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike
from ramcade.parallel import usable_cores
from ramcade.types import Bytes, Indices, Snapshots

FORMAT = 1
MAGIC = b"ramcade Atari state\n"
MACHINES_PER_PROCESS = 8
"""With fewer, a helper costs more than it saves."""
FRAMES_PER_CALL = 64
"""Bounds what is played again to draw a picture."""


def _action(pad: int) -> int:
    """ALE's number for a pad byte. A is the fire button, and opposite directions cancel."""
    fire, up, down, left, right = (pad >> bit & 1 for bit in (0, 4, 5, 6, 7))
    stick = ((7, 2, 6), (4, 0, 3), (9, 5, 8))[1 + down - up][1 + right - left]
    return stick + 8 * fire if stick else fire


_ACTIONS = np.array([_action(pad) for pad in range(256)], np.uint8)


class Atari(Console):
    """`count` consoles that run one cartridge, on up to `threads` cores (by default, all).

    They begin as ALE leaves them after its reset, with a game under way, and stand still once that game is over. The
    second pad does nothing.
    """

    core = f"ale-{VERSION}"

    def __init__(self, rom: PathLike, count: int = 1, threads: int | None = None, timing: str | None = None) -> None:
        self.sha1 = describe(rom)["sha1"]
        self.count, self.timing = count, timing or "ntsc"
        self.frame_rate = 50 if self.timing == "pal" else 60
        self.processes = max(min(threads or usable_cores(), count // MACHINES_PER_PROCESS), 1)
        self._rom = Path(rom).expanduser().resolve()
        self._stella = Stella(self._rom)
        self._machines = [self._stella.power_on] * count
        self._ram = np.tile(np.frombuffer(self._stella.power_on.ram, np.uint8), (count, 1))
        self._helpers: list[Helper] = []
        self._parent = os.getpid()
        weakref.finalize(self, _dismiss, self._helpers, self._parent)

    @property
    def ram(self) -> Bytes:
        """Column 0 is the address 0x80. Change it with `write`."""
        view = self._ram.view()
        view.flags.writeable = False
        return view

    @property
    def wram(self) -> Bytes:
        return self._ram[:, :0]

    @property
    def jammed(self) -> NDArray[np.bool_]:
        return np.zeros(self.count, np.bool_)

    def run(self, pads: Bytes, watch: Indices) -> Bytes:
        actions, columns = _ACTIONS[pads[:, :, 0]], _columns(watch)
        trace = np.empty((*actions.shape, len(columns)), np.uint8)
        for first in range(0, actions.shape[1], FRAMES_PER_CALL):
            frames = slice(first, first + FRAMES_PER_CALL)
            self._machines, ram = self._play(actions[:, frames])
            self._ram[:], trace[:, frames] = ram[:, -1], ram[:, :, columns]
        return trace

    def _play(self, actions: Bytes) -> Played:
        if self.processes == 1 or self._parent != os.getpid():  # A fork must not talk to its parent's helpers.
            return self._stella.play(self._machines, actions)
        ends = [self.count * part // self.processes for part in range(self.processes + 1)]
        own, *others = [(self._machines[a:b], actions[a:b]) for a, b in pairwise(ends)]
        try:
            self._helpers += [Helper(self._rom) for _ in others[len(self._helpers) :]]
            for helper, share in zip(self._helpers, others, strict=True):
                helper.send(*share)
            parts = [self._stella.play(*own), *(helper.receive() for helper in self._helpers)]
        except BaseException as error:
            self.close()  # An answer may be left in a pipe.
            if not isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                raise
            message = f"A helper process of the Atari emulator failed ({error}). Going on with one core."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
            self.processes = 1
            return self._play(actions)
        return [machine for machines, _ in parts for machine in machines], np.concatenate([ram for _, ram in parts])

    def read(self, addresses: Indices) -> Bytes:
        return self._ram.take(_columns(addresses), axis=1)

    def write(self, index: int, address: int, value: int) -> None:
        self._put(index, self._stella.poke(self._machines[index], int(_columns(np.array([address]))[0]), value))

    def screen(self, index: int = 0) -> Bytes:
        return self._stella.draw(self._machines[index])

    def snapshot(self, indices: Indices) -> Snapshots:
        return np.array([self._machines[index] for index in indices], object)

    def restore(self, snapshots: Snapshots, indices: Indices) -> None:
        for machine, index in zip(np.broadcast_to(snapshots, len(indices)), indices, strict=True):
            self._put(index, machine)

    def save(self, index: int = 0) -> bytes:
        m = self._machines[index]
        parts = {"state": m.state, "ram": m.ram, "over": m.over, "before": m.before, "since": m.since}
        return seal(MAGIC, FORMAT, self.sha1, parts | {"core": self.core.encode()})

    def load(self, state: bytes, index: int = 0) -> None:
        if not isinstance(state, bytes) or not state.startswith(MAGIC):
            raise RamcadeError("This is not a ramcade Atari save state. Use the bytes that save() returned.")
        with unsealed(state, MAGIC, FORMAT, self.sha1) as named:
            part = {name: array.tobytes() for name, array in named.items()}
            machine = Machine(part["state"], part["ram"], bool(named["over"]), part["before"], part["since"])
            core = part["core"].decode()
            if len(machine.ram) != RAM_SIZE or not set(machine.since) <= set(_ACTIONS.tolist()):
                raise ValueError("it holds what no console would")
        if not all(map(self._stella.understands, filter(None, [machine.state, machine.before]))):
            raise RamcadeError(
                f"The save state was made with {core}, and {self.core} cannot read it. Install that version of ale-py."
            )
        self._put(index, machine)

    def close(self) -> None:
        _dismiss(self._helpers, self._parent)

    def _put(self, index: int, machine: Machine) -> None:
        self._machines[index], self._ram[index] = machine, np.frombuffer(machine.ram, np.uint8)


def _columns(addresses: Indices) -> Indices:
    columns = np.asarray(addresses, np.int64) - RAM.start
    if (outside := (columns < 0) | (columns >= RAM_SIZE)).any():
        raise RamcadeError(f"Address {columns[outside][0] + RAM.start:#x} is not RAM. The Atari's is at 0x80-0xff.")
    return columns


def _dismiss(helpers: list[Helper], parent: int) -> None:
    while helpers and parent == os.getpid():
        helpers.pop().close()
