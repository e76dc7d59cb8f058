"""Runs branches from snapshots, with different inputs or with a byte of RAM changed, and returns the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.consoles.base import BUTTONS
from ramcade.consoles.gameboy.console import GameBoy
from ramcade.consoles.nes.console import NES
from ramcade.drafts.hardware import HARDWARE
from ramcade.errors import RamcadeError
from ramcade.games import roms
from ramcade.tasks.starts import NOTHING_WATCHED
from ramcade.types import Bytes, Indices, Mask, Snapshots

Timing = Literal["ntsc", "pal"]

A, B, SELECT, START, UP, DOWN, LEFT, RIGHT = (1 << bit for bit in range(len(BUTTONS)))
NAMETABLE_SIZE = 0x400
NAMETABLES_SIZE = 2 * NAMETABLE_SIZE
TILE_COLUMNS = 32
HIDDEN_Y = 0xEF
"""A sprite at this y or below it is off the screen."""
NO_SPRITE = -99
"""In the sprites' grid of tiles. It is far from any tile's number, so that a sprite that appears is no next digit."""
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
"""A console always runs all of its machines, so there is one console of each size."""
NEW_SCREEN_TILES = 128
"""Two backgrounds that differ in so many tiles are different screens."""
MAX_PICTURE_CHANGE = 0.3
"""Two pictures of one place differ in less than this share of the pixels that are not backdrop."""

_FIRST_MACHINE = np.zeros(1, np.int64)
_HASH_FACTORS = np.random.default_rng(0).integers(2**63, size=NAMETABLES_SIZE // 8) | 1


@dataclass(frozen=True)
class MachineView:
    """The state, RAM and video memory of a batch of machines. Each field has one row for each machine."""

    states: Snapshots
    memory: Bytes
    """The bytes at `Hardware.addresses`."""
    sprites: Bytes
    """Shape (machines, sprites, 4): y, tile, attributes and x."""
    nametables: Bytes
    scroll: Indices

    @cached_property
    def visible(self) -> Mask:
        """Which sprites are on the screen, shape (machines, sprites)."""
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
        return self._hash_sprites([0, 3]) + self.scroll

    @property
    def picture_hash(self) -> Indices:
        """A number that changes with the layout, with any sprite's tile or flip, and with any background tile."""
        background: Indices = self.nametables.view(np.int64) @ _HASH_FACTORS
        return self._hash_sprites([0, 1, 2, 3]) + self.scroll + background

    def _hash_sprites(self, fields: list[int]) -> Indices:
        mixed = self.sprites[..., fields] @ _HASH_FACTORS[fields]
        hashes: Indices = (mixed * (mixed >> 32)).sum(axis=1, where=self.visible)
        return hashes


class BranchRunner:
    def __init__(self, rom: Path, threads: int | None = None, timing: Timing | None = None) -> None:
        self.hardware = HARDWARE[roms.describe(rom)["console"]]
        self.addresses = self.hardware.addresses
        self._consoles: list[NES | GameBoy]
        if self.hardware.console == "nes":
            self._consoles = [NES(rom, size, threads, timing=timing) for size in BATCH_SIZES]
        elif timing == "pal":
            raise RamcadeError("The Game Boy has one timing in every region. Remove `timing`.")
        else:
            self._consoles = [GameBoy(rom, size, threads) for size in BATCH_SIZES]
        self._places = self._consoles[0].offsets(self.addresses)
        firsts = self._consoles[0].offsets([region.start for region in self.hardware.regions])
        self._regions = [
            slice(first, first + len(region)) for first, region in zip(firsts, self.hardware.regions, strict=True)
        ]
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
        results = [
            self._run_batch(console, states[batch], pads[batch], pokes[batch])
            for console, batch in self._batches(count)
        ]
        return MachineView(*(np.concatenate(field) for field in zip(*results, strict=True)))

    def hold(self, states: Snapshots, buttons: ArrayLike, frames: int) -> MachineView:
        """Hold `buttons[i]` for so many frames from `states[i]`, and return the results."""
        return self.run(states, np.repeat(np.reshape(buttons, (-1, 1)), frames, axis=1))

    def view(self, states: Snapshots) -> MachineView:
        """Return the machines as they are in these states."""
        return self.run(states, np.zeros((1, 0)))

    def history(self, state: Snapshots, pads: Bytes, offsets: Indices) -> Bytes:
        """Play `pads` from one state, and return these bytes after each frame, shape (frames, bytes)."""
        console = self._consoles[0]
        console.restore(state, _FIRST_MACHINE)
        return self._play(console, pads[None], self.addresses[offsets]).reshape(len(pads), -1)

    def stack(self, state: Snapshots) -> Indices:
        """Return the offsets of the bytes that the stack is likely to use, in a game that has got to this state."""
        console = self._consoles[0]
        console.restore(state, _FIRST_MACHINE)
        return np.flatnonzero(np.isin(self.addresses, console.likely_stack()))

    def screen(self, state: Snapshots) -> Bytes:
        """Return the RGB picture of one state."""
        console = self._consoles[0]
        console.restore(state, _FIRST_MACHINE)
        return console.screen()

    def show_same_screen(self, state: Snapshots, other: Snapshots) -> bool:
        """Return whether two states show one place: by their tiles, whatever the scroll, or else by their pictures."""
        console = self._consoles[1]
        console.restore(np.concatenate([state, other]), np.arange(2))
        nametables = console.video()[1]
        displayed = nametables.reshape(2, -1, NAMETABLE_SIZE)[np.arange(2), console.displayed_nametables()]
        if min(count_differing_tiles(*nametables), 2 * count_differing_tiles(*displayed)) < NEW_SCREEN_TILES:
            return True
        pictures = np.array([self.screen(each)[::2, ::2].sum(axis=2) for each in (state, other)])
        is_drawn = (pictures != np.median(pictures, axis=(1, 2), keepdims=True)).any(axis=0)
        return bool(np.count_nonzero(pictures[0] != pictures[1]) < MAX_PICTURE_CHANGE * np.count_nonzero(is_drawn))

    def close(self) -> None:
        for console in self._consoles:
            console.close()

    def _batches(self, count: int) -> Iterator[tuple[NES | GameBoy, slice]]:
        """Divide so many branches among the consoles."""
        first = 0
        for console in reversed(self._consoles):
            while count - first >= console.count:
                yield console, slice(first, first + console.count)
                first += console.count

    def _run_batch(
        self, console: NES | GameBoy, states: Snapshots, pads: Bytes, pokes: Indices
    ) -> tuple[NDArray[np.generic], ...]:
        """Run one branch on each of a console's machines, and return the fields of a MachineView."""
        machines = np.arange(console.count)
        console.restore(states, machines)
        console.machine_bytes[machines, self._places[pokes[:, 0]]] += pokes[:, 1].astype(np.uint8)
        self._play(console, pads, NOTHING_WATCHED)
        sprites, nametables, scroll = console.video()
        memory = np.hstack([console.machine_bytes[:, region] for region in self._regions])
        return console.snapshot(machines), memory, sprites.copy(), nametables[:, :NAMETABLES_SIZE].copy(), scroll

    def _play(self, console: NES | GameBoy, pads: Bytes, addresses: Indices) -> Bytes:
        self.frames += pads.size
        return console.run(np.stack([pads, np.zeros_like(pads)], axis=2), addresses)


def count_differing_tiles(nametables: Bytes, others: Bytes) -> Indices:
    """Return in how many tiles each pair of backgrounds differs."""
    counts: Indices = np.count_nonzero(nametables != others, axis=-1)
    return counts


def button_names(buttons: int) -> str:
    """Return a pad's byte as a game file writes it, with the direction first: `right+B`."""
    names = [name for bit, name in enumerate(BUTTONS) if buttons >> bit & 1]
    return "+".join(reversed(names)) or "none"
