"""The machines of one worker process."""

import os
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.libretro.core import SAVE_RAM, SYSTEM_RAM, Core
from ramcade.consoles.libretro.systems import System
from ramcade.types import Bytes, Indices

KEYFRAME_INTERVAL = 64
"""In frames. See `Machine`."""
OPTIONS = {
    b"genesis_plus_gx_bram": b"per game",
    b"genesis_plus_gx_render": b"single field",
    b"genesis_plus_gx_blargg_ntsc_filter": b"disabled",
}
"""As stable-retro sets them, so that its save states and movies go on in the same way."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """One machine. Both parts are compressed, since they are mostly blank."""

    state: bytes
    save_ram: bytes | None
    """The cartridge's, which a core leaves out of its state. None stands for what it holds at power-on."""
    since: tuple[tuple[int, ...], ...] = ()
    """The joypads of each frame that has been played since those."""


class Machine:
    """One machine, whose future depends only on its snapshot and its buttons.

    If loading a state disturbs the core a little, saving and resuming would change the game. So such a machine loads
    its own state at fixed intervals, and its snapshot is the last of those keyframes, with the buttons since.
    """

    def __init__(self, system: System, library: Path, rom: bytes) -> None:
        self._system = system
        self._core = core = Core(library, rom, system.suffixes[0], OPTIONS)
        self.frame_rate = core.rates[0]
        self.regions = [core.memory(SYSTEM_RAM)[: len(system.ram)]]
        """Live views of RAM, and of any external RAM, in the core's byte order."""
        if system.external_ram:
            self.regions = [core.mapped_memory[each.start][: len(each)] for each in (system.ram, system.external_ram)]
        self._save_ram = core.memory(SAVE_RAM)
        self._initial_save_ram = self._save_ram.tobytes()
        self._keyframe: Snapshot | None = None
        self._since: list[tuple[int, ...]] = []
        self._take_keyframe()

    def run_frame(self, joypads: list[int]) -> None:
        if len(self._since) >= KEYFRAME_INTERVAL:
            self._take_keyframe()
        self._core.joypads = joypads
        self._core.run_frame()
        if self._keyframe:
            self._since.append(tuple(joypads))

    def _take_keyframe(self) -> None:
        if not self._system.has_exact_states:
            self.restore(self.current_state())

    def write(self, offset: int, value: int) -> None:
        ram = self.regions[0]
        if offset < len(ram):
            ram[offset ^ self._system.swaps_bytes] = value
        else:
            self.regions[1][offset - len(ram)] = value
        self._take_keyframe()

    def screen(self) -> Bytes:
        """Return the last frame, at the system's usual size. A state has no picture, so after one it is the next."""
        if (pixels := self._core.pixels()) is None:
            snapshot = self.snapshot()
            self.run_frame([0, 0])
            pixels = self._core.pixels()
            self.restore(snapshot)
        width, height = self._system.screen_size
        if pixels is None:
            return np.zeros((height, width, 3), np.uint8)
        rows, columns = np.arange(height) * len(pixels) // height, np.arange(width) * pixels.shape[1] // width
        return self._core.to_rgb(pixels[rows][:, columns])

    def current_state(self) -> Snapshot:
        return Snapshot(zlib.compress(self._core.save(), 1), zlib.compress(self._save_ram.data, 1))

    def snapshot(self) -> Snapshot:
        return replace(self._keyframe, since=tuple(self._since)) if self._keyframe else self.current_state()

    def restore(self, snapshot: Snapshot) -> bool:
        """Load a snapshot, and return whether it fits."""
        save_ram = self._initial_save_ram if snapshot.save_ram is None else zlib.decompress(snapshot.save_ram)
        if len(save_ram) != len(self._save_ram):
            return False
        self._save_ram[:] = np.frombuffer(save_ram, np.uint8)
        if not self._core.load(zlib.decompress(snapshot.state)):
            return False
        self._since = []
        if not self._system.has_exact_states:
            self._keyframe = Snapshot(snapshot.state, zlib.compress(save_ram, 1))
        for joypads in snapshot.since:
            self.run_frame(list(joypads))
        return True


class Host:
    """Runs `count` machines in turn. A machine's memory is its RAM and then any external RAM, as the CPU sees them."""

    def __init__(self, system: System, library: Path, rom: bytes, count: int) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Cores print as they load a game.
        self._system = system
        self._machines = [Machine(system, library, rom) for _ in range(count)]
        pads = np.arange(2 << max(system.buttons.values()))
        self._joypads = np.zeros_like(pads)
        """For each pad, its buttons as libretro numbers them."""
        for joypad_id, button in enumerate(system.joypad):
            if button:
                self._joypads |= (pads >> system.buttons[button] & 1) << joypad_id

    def frame_rate(self) -> float:
        return self._machines[0].frame_rate

    def run(self, pads: NDArray[Any], offsets: Indices) -> tuple[Bytes, Bytes]:
        """Run `pads`, shape (count, frames, 2). Return the bytes at `offsets` after each frame, and then all memory."""
        trace = np.empty((*pads.shape[:2], len(offsets)), np.uint8)
        in_ram = offsets < len(self._system.ram)
        columns = [np.flatnonzero(in_ram), np.flatnonzero(~in_ram)]
        sources = [offsets[in_ram] ^ self._system.swaps_bytes, offsets[~in_ram] - len(self._system.ram)]
        all_joypads = self._joypads[pads % len(self._joypads)].tolist()
        for machine, frames, rows in zip(self._machines, all_joypads, trace, strict=True):
            for joypads, row in zip(frames, rows, strict=True):
                machine.run_frame(joypads)
                for region, source, column in zip(machine.regions, sources, columns, strict=False):
                    row[column] = region[source]
        return trace, self.memory(list(range(len(self._machines))))

    def memory(self, indices: list[int]) -> Bytes:
        memory = np.empty((len(indices), len(self._system.ram) + len(self._system.external_ram)), np.uint8)
        for row, index in zip(memory, indices, strict=True):
            np.concatenate(self._machines[index].regions, out=row)
        if self._system.swaps_bytes:
            memory.view(np.uint16).byteswap(inplace=True)
        return memory

    def write(self, index: int, offset: int, value: int) -> None:
        self._machines[index].write(offset, value)

    def screen(self, index: int) -> Bytes:
        return self._machines[index].screen()

    def core_state(self, index: int) -> bytes:
        return zlib.decompress(self._machines[index].current_state().state)

    def snapshot(self, indices: list[int]) -> list[Snapshot]:
        return [self._machines[index].snapshot() for index in indices]

    def restore(self, snapshots: list[Snapshot], indices: list[int]) -> Bytes | None:
        """Load a snapshot into each of these machines, and return their memory, or None if one does not fit."""
        loaded = [self._machines[index].restore(each) for each, index in zip(snapshots, indices, strict=True)]
        return self.memory(indices) if all(loaded) else None
