"""Runs branches from NES snapshots, with different inputs or with a byte of RAM changed, and returns the results.

Throughout this package, an `offset` is an index into `MachineView.memory`. `ADDRESSES` maps it to a CPU address.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.consoles.base import BUTTONS
from ramcade.consoles.nes.console import NES
from ramcade.consoles.specs import CONSOLES
from ramcade.tasks.starts import NOTHING_WATCHED
from ramcade.types import Bytes, Indices, Mask, Snapshots

Timing = Literal["ntsc", "pal"]

A, B, SELECT, START, UP, DOWN, LEFT, RIGHT = (1 << bit for bit in range(len(BUTTONS)))
ADDRESSES = np.array(CONSOLES["nes"].addresses)
CONSOLE_RAM_SIZE = 0x800
NAMETABLE_SIZE = 0x400
NAMETABLES_SIZE = 2 * NAMETABLE_SIZE
TILE_COLUMNS = 32
HIDDEN_Y = 0xEF
"""A sprite at this y or below it is off the screen."""
NO_SPRITE = -99
"""In the sprites' grid of tiles. It is far from any tile's number, so that a sprite that appears is no next digit."""
BATCH_SIZES = (2, 8, 32, 48, 64)
"""A console always runs all of its machines, so there is one console of each size."""

_FIRST_MACHINE = np.zeros(1, np.int64)


@dataclass(frozen=True)
class MachineView:
    """The state, RAM and video memory of a batch of machines. Each field has one row for each machine."""

    states: Snapshots
    memory: Bytes
    """Console RAM followed by cartridge RAM."""
    sprites: Bytes
    """Shape (machines, 64, 4): y, tile, attributes and x."""
    nametables: Bytes
    scroll: Indices

    @cached_property
    def visible(self) -> Mask:
        """Which sprites are on the screen, shape (machines, 64)."""
        return self.sprites[..., 0] < HIDDEN_Y

    @property
    def tiles(self) -> NDArray[np.int16]:
        """The background's tiles, followed by the sprites' tiles on a grid of their own, in rows of TILE_COLUMNS."""
        grid = np.full((len(self.sprites), TILE_COLUMNS * TILE_COLUMNS), NO_SPRITE, np.int16)
        machines, slots = np.nonzero(self.visible)
        y, tile, _, x = self.sprites[machines, slots].astype(np.int64).T
        grid[machines, y // 8 * TILE_COLUMNS + x // 8] = tile
        return np.hstack([self.nametables, grid])

    @property
    def layout_hash(self) -> Indices:
        """A number that changes when a sprite moves or the screen scrolls, whichever OAM slots the sprites are in."""
        positions = self.sprites[..., 0] + 3 * self.sprites[..., 3].astype(np.int64)
        hashes: Indices = positions.sum(axis=1, where=self.visible) + self.scroll
        return hashes


class BranchRunner:
    def __init__(self, rom: Path, threads: int | None = None, timing: Timing | None = None) -> None:
        self._consoles = [NES(rom, size, threads, timing=timing) for size in BATCH_SIZES]
        self.timing = self._consoles[0].timing
        self.power_on = self._consoles[0].snapshot(_FIRST_MACHINE)
        self.frames = 0
        """How many frames have been emulated in all."""

    def run(self, states: Snapshots, pads: ArrayLike, offsets: ArrayLike = 0, deltas: ArrayLike = 0) -> MachineView:
        """Add `deltas[i]` to byte `offsets[i]` of `states[i]`, play `pads[i]` from there, and return the results.

        `pads` has shape (machines, frames). All four arguments are broadcast over the machines.
        """
        pads = np.atleast_2d(np.asarray(pads, np.uint8))
        count = max(len(states), len(pads), np.size(offsets), np.size(deltas))
        states = np.broadcast_to(states, count)
        pads = np.broadcast_to(pads, (count, pads.shape[1]))
        pokes = np.zeros((count, 2), np.int64)
        pokes[:, 0] = offsets
        pokes[:, 1] = deltas
        batches = [slice(first, first + BATCH_SIZES[-1]) for first in range(0, count, BATCH_SIZES[-1])]
        results = [self._run_batch(states[batch], pads[batch], pokes[batch]) for batch in batches]
        return MachineView(*(np.concatenate(field) for field in zip(*results, strict=True)))

    def hold(self, states: Snapshots, buttons: ArrayLike, frames: int) -> MachineView:
        """Hold `buttons[i]` for so many frames from `states[i]`, and return the results."""
        return self.run(states, np.repeat(np.reshape(buttons, (-1, 1)), frames, axis=1))

    def view(self, states: Snapshots) -> MachineView:
        """Return the machines as they are in these states."""
        return self.run(states, np.zeros((1, 0)))

    def has_control(self, states: Snapshots) -> Mask:
        """Return, for each state, whether opposite directions move things on the screen further and further apart.

        That tells gameplay from a menu, whose cursor only jumps once.
        """
        opposites = np.array([LEFT, RIGHT, UP, DOWN, LEFT | A, RIGHT | A])  # A player between two walls has to jump.
        branches = np.repeat(states, len(opposites))
        gaps = []
        for _ in range(8):
            view = self.hold(branches, np.tile(opposites, len(states)), 4)
            branches = view.states
            pairs = view.layout_hash.reshape(len(states), -1, 2)
            gaps.append(pairs[..., 1] - pairs[..., 0])
        distinct_gaps = 1 + np.count_nonzero(np.diff(np.sort(gaps, axis=0), axis=0), axis=0)
        controlled: Mask = (distinct_gaps >= 5).any(axis=1)
        return controlled

    def screen(self, state: Snapshots) -> Bytes:
        """Return the RGB picture of one state."""
        nes = self._consoles[0]
        nes.restore(state, _FIRST_MACHINE)
        return nes.screen()

    def close(self) -> None:
        for nes in self._consoles:
            nes.close()

    def _run_batch(self, states: Snapshots, pads: Bytes, pokes: Indices) -> tuple[NDArray[np.generic], ...]:
        """Run on the smallest console that has enough machines, and return the fields of a MachineView."""
        nes = next(nes for nes in self._consoles if nes.count >= len(states))
        rows = np.minimum(np.arange(nes.count), len(states) - 1)  # Spare machines repeat the last branch.
        nes.restore(states[rows], np.arange(nes.count))
        for machine in np.flatnonzero(pokes[:, 1]).tolist():
            offset, delta = pokes[machine].tolist()
            ram = nes.ram
            if offset >= CONSOLE_RAM_SIZE:
                ram = nes.wram
                offset -= CONSOLE_RAM_SIZE
            ram[machine, offset] = (int(ram[machine, offset]) + delta) % 256
        nes.run(np.stack([pads[rows], np.zeros_like(pads[rows])], axis=2), NOTHING_WATCHED)
        self.frames += nes.count * pads.shape[1]

        used = np.arange(len(states))
        memory = np.hstack([nes.ram[used], nes.wram[used]])
        sprites, nametables, scroll = (part[used] for part in nes.video())
        return nes.snapshot(used), memory, sprites, nametables[:, :NAMETABLES_SIZE], scroll


def button_names(buttons: int) -> str:
    """Return a pad's byte as a game file writes it, with the direction first: `right+B`."""
    names = [name for bit, name in enumerate(BUTTONS) if buttons >> bit & 1]
    return "+".join(reversed(names)) or "none"
