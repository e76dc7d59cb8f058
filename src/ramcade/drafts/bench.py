"""Branches save states under different buttons, or with a byte changed, and shows what came of each."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.consoles.base import BUTTONS
from ramcade.consoles.nes.console import NES
from ramcade.consoles.specs import CONSOLES
from ramcade.types import Bytes, Indices, Snapshots

Timing = Literal["ntsc", "pal"]

A, B, SELECT, START, UP, DOWN, LEFT, RIGHT = (1 << bit for bit in range(len(BUTTONS)))
ADDRESSES = np.array(CONSOLES["nes"].addresses)
"""Of each cell of `Sight.memory`."""
STACK = range(0x1C0, 0x200)
LANES = (2, 8, 32, 48, 64)
HIDDEN_Y = 0xEF
COLUMNS, NAMETABLES = 32, 0x800

_NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Sight:
    """Some machines, one to a row."""

    states: Snapshots
    memory: Bytes
    sprites: Bytes
    """(machines, 64, 4): y, tile, attributes and x."""
    nametables: Bytes
    scroll: Indices

    @cached_property
    def visible(self) -> NDArray[np.bool_]:
        return self.sprites[..., 0] < HIDDEN_Y

    @property
    def tiles(self) -> NDArray[np.int16]:
        """The background's tiles, and then the sprites' on a grid of their own, in rows of COLUMNS."""
        grid = np.full((len(self.sprites), COLUMNS * COLUMNS), -99, np.int16)
        machines, slots = np.nonzero(self.visible)
        y, tile, _, x = self.sprites[machines, slots].astype(np.int64).T
        grid[machines, y // 8 * COLUMNS + x // 8] = tile
        return np.hstack([self.nametables, grid])

    @property
    def layout(self) -> Indices:
        """A number that changes when a sprite moves or the screen scrolls, whichever slots the sprites are in."""
        places: Indices = ((self.sprites[..., 0] + 3 * self.sprites[..., 3].astype(np.int64)) * self.visible).sum(
            axis=1
        )
        return places + self.scroll


class Bench:
    def __init__(self, rom: Path, threads: int | None = None, timing: Timing | None = None) -> None:
        self._consoles = {count: NES(rom, count, threads, timing=timing) for count in LANES}
        self.timing = self._consoles[LANES[0]].timing
        self.power_on = self._consoles[LANES[0]].snapshot(np.zeros(1, np.int64))
        self.frames = 0

    def run(self, states: Snapshots, pads: ArrayLike, cells: ArrayLike = 0, add: ArrayLike = 0) -> Sight:
        """Play `pads`, (machines, frames), after adding `add` to a cell of each machine's memory. One state, one row
        of pads or one number serves for all."""
        pads = np.atleast_2d(np.asarray(pads, np.uint8))
        count = max(len(states), len(pads), np.size(cells), np.size(add))
        states, pads = np.broadcast_to(states, count), np.broadcast_to(pads, (count, pads.shape[1]))
        pokes = np.zeros((count, 2), np.int64)
        pokes[:, 0], pokes[:, 1] = cells, add
        groups = (slice(first, first + LANES[-1]) for first in range(0, count, LANES[-1]))
        results = [self._run(states[group], pads[group], pokes[group]) for group in groups]
        return Sight(*(np.concatenate(part) for part in zip(*results, strict=True)))

    def hold(self, states: Snapshots, buttons: ArrayLike, frames: int) -> Sight:
        return self.run(states, np.repeat(np.reshape(buttons, (-1, 1)), frames, axis=1))

    def in_control(self, states: Snapshots) -> NDArray[np.bool_]:
        """Whether opposite directions take things on the screen further and further apart. A menu's cursor only hops,
        and a player between two walls may have to jump."""
        pairs, looks = np.array([LEFT, RIGHT, UP, DOWN, LEFT | A, RIGHT | A]), []
        branches = np.repeat(states, len(pairs))
        for _ in range(8):
            sight = self.hold(branches, np.tile(pairs, len(states)), 4)
            branches = sight.states
            looks.append(np.diff(sight.layout.reshape(len(states), -1, 2))[..., 0])
        distinct = 1 + np.count_nonzero(np.diff(np.sort(looks, axis=0), axis=0), axis=0)
        controlled: NDArray[np.bool_] = (distinct >= 5).any(axis=1)
        return controlled

    def screen(self, state: Snapshots) -> Bytes:
        nes = self._consoles[LANES[0]]
        nes.restore(state, np.zeros(1, np.int64))
        return nes.screen()

    def close(self) -> None:
        for nes in self._consoles.values():
            nes.close()

    def _run(self, states: Snapshots, pads: Bytes, pokes: Indices) -> tuple[NDArray[np.generic], ...]:
        nes = next(nes for count, nes in self._consoles.items() if count >= len(states))
        rows = np.minimum(np.arange(nes.count), len(states) - 1)
        nes.restore(states[rows], np.arange(nes.count))
        for lane in np.flatnonzero(pokes[:, 1]).tolist():
            cell, amount = pokes[lane].tolist()
            memory, place = (nes.ram, cell) if cell < nes.ram.shape[1] else (nes.wram, cell - nes.ram.shape[1])
            memory[lane, place] = (int(memory[lane, place]) + amount) % 256
        nes.run(np.stack([pads[rows], np.zeros_like(pads[rows])], axis=2), _NOTHING)
        self.frames += nes.count * pads.shape[1]
        lanes = np.arange(len(states))
        sprites, nametables, scroll = (part[lanes] for part in nes.video())
        return (
            nes.snapshot(lanes),
            np.hstack([nes.ram[lanes], nes.wram[lanes]]),
            sprites,
            nametables[:, :NAMETABLES],
            scroll,
        )


def spelt(buttons: int) -> str:
    """As a game file names them, the direction first."""
    return "+".join(name for bit, name in reversed(list(enumerate(BUTTONS))) if buttons >> bit & 1) or "none"
