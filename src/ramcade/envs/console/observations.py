"""The observations of a console that depend on its present state alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.consoles.base import Console
from ramcade.envs.backend import Positions
from ramcade.errors import RamcadeError
from ramcade.games.rules.compiler import Compiler
from ramcade.games.rules.runtime import Rules
from ramcade.tasks.console import ConsoleTask
from ramcade.types import Bytes, Indices


@dataclass(frozen=True)
class Machines:
    """What observers and novelty terms read: a batch of consoles under a game's rules."""

    task: ConsoleTask
    console: Console
    rules: Rules

    def positions(self) -> Positions:
        """Return where each player was on the last frame."""
        cell = self.task.game.require_position("This").cell
        known, map_ids, x, y, *camera = np.floor(self.rules.values(self.rules.position)).astype(np.int64)
        return Positions(known > 0, map_ids, np.column_stack([x, y]), cell, np.column_stack(camera) if camera else None)


class Observer(ABC):
    """One kind of observation. To add a kind, subclass this and add a line to `OBSERVERS`."""

    needs_screen: ClassVar[bool] = False
    is_sparse: ClassVar[bool] = False
    """Whether it is categorical and mostly 0, where 0 means that there is nothing."""
    maximum: ClassVar[int] = 255
    """The greatest value of a byte of the observation."""
    remedy: ClassVar[str] = ""
    """What to tell a user whose game gives an empty observation."""

    def __init__(self, machines: Machines) -> None:
        self.machines = machines
        self.console = machines.console

    @abstractmethod
    def observe(self, env_ids: Indices) -> NDArray[Any]:
        """Return the observations of these envs, shape (len(env_ids), ...)."""

    def space(self, shape: tuple[int, ...]) -> Space[Any]:
        """Return the space of one env's observation, which has this shape."""
        return spaces.Box(0, self.maximum, shape, np.uint8)


class RamBytes(Observer):
    """An observation that is some bytes of RAM as they are."""

    @property
    @abstractmethod
    def addresses(self) -> Indices:
        """The CPU address of each byte."""

    def observe(self, env_ids: Indices) -> Bytes:
        return self.console.read(self.addresses)[env_ids]


class AllRam(RamBytes):
    @property
    def addresses(self) -> Indices:
        return np.array(self.machines.task.game.spec.addresses, np.int64)

    def observe(self, env_ids: Indices) -> Bytes:
        return np.concatenate([self.console.ram[env_ids], self.console.wram[env_ids]], axis=1)


class ConsoleRam(AllRam):
    @property
    def addresses(self) -> Indices:
        return super().addresses[: self.console.ram.shape[1]]

    def observe(self, env_ids: Indices) -> Bytes:
        return self.console.ram[env_ids]


class CartridgeRam(AllRam):
    remedy = "This console has no cartridge RAM"

    @property
    def addresses(self) -> Indices:
        return super().addresses[self.console.ram.shape[1] :]

    def observe(self, env_ids: Indices) -> Bytes:
        return self.console.wram[env_ids]


class NamedBytes(RamBytes):
    """The bytes behind the game file's variables."""

    remedy = "Add a [variables] table to its game file"

    @property
    def addresses(self) -> Indices:
        return self.machines.rules.variable_addresses


class ActiveBytes(RamBytes):
    """The bytes at the task's `active` addresses."""

    remedy = "No byte changed under random play; see `ramcade check`"

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        addresses, spec = machines.task.config.active or [], machines.task.game.spec
        if outside := [address for address in addresses if not any(address in each for each in spec.readable)]:
            raise RamcadeError(f"There is no RAM at the active address {min(outside):#x}. Remove it from the list.")
        self._addresses = np.array(addresses, np.int64)

    @property
    def addresses(self) -> Indices:
        return self._addresses


class Bits(Observer):
    """Each bit of the game file's [bits] table, lowest first."""

    maximum = 1
    remedy = "Add a [bits] table to its game file"

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        self._addresses = Compiler(machines.task.game, machines.task.starts[0]).bit_fields()

    def observe(self, env_ids: Indices) -> Bytes:
        return np.unpackbits(self.console.read(self._addresses)[env_ids], axis=1, bitorder="little")


class Features(Observer):
    """What the game file's [features] table computes."""

    remedy = "Add a [features] table to its game file"

    def observe(self, env_ids: Indices) -> NDArray[np.float32]:
        rules = self.machines.rules
        return rules.features(env_ids, self.console.read(rules.feature_program.addresses))

    def space(self, shape: tuple[int, ...]) -> Space[Any]:
        low, high = self.machines.rules.feature_bounds
        return spaces.Box(low, np.maximum(high, low + 1), dtype=np.float32)


class Pixels(Observer):
    needs_screen = True

    def observe(self, env_ids: Indices) -> Bytes:
        return np.stack([self.console.screen(env_id) for env_id in env_ids.tolist()])


class OneHotPosition(Observer):
    """The player's column and row, one-hot, and then the bits of its map's number. Given x as a number, a small
    network is slow to learn what to do at one spot alone."""

    maximum = 1
    COLUMNS, ROWS, MAP_BITS = 128, 32, 16  # A larger map wraps round.
    CELLS = 2  # The width of a column, in the game file's cells.

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        machines.task.game.require_position("The `place` observation")

    def observe(self, env_ids: Indices) -> Bytes:
        positions = self.machines.positions()
        column, row = (positions.xy // (self.CELLS * positions.cell)).T[..., None]
        one_hot_column = column % self.COLUMNS == np.arange(self.COLUMNS)
        one_hot_row = row % self.ROWS == np.arange(self.ROWS)
        map_bits = positions.map[:, None] >> np.arange(self.MAP_BITS) & 1
        observations: Bytes = np.hstack([one_hot_column, one_hot_row, map_bits]).astype(np.uint8)
        observations[~positions.known] = 0
        return observations[env_ids]


class SpriteGrid(Observer):
    """How many sprites have their middle in each square of a grid round the player."""

    SIDE, SQUARE = 13, 16  # The grid has SIDE by SIDE squares, each SQUARE pixels wide.
    HIDDEN_Y = 239  # A game hides a sprite by giving it this y, or a greater one.
    MIDDLE = (4, 5)  # From a sprite's x and y to the middle of its first tile, which is drawn a line below its y.

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        game = machines.task.game
        position = game.require_position("The `sprites` observation")
        if self.console.sprite_table() is None:
            raise RamcadeError(f"The emulator {self.console.core} has no `sprites` observation. Try `thumbnails`.")
        if position.camera is None:
            raise RamcadeError(f"The `sprites` observation needs `camera` in the [position] table of {game.name}.")

    def observe(self, env_ids: Indices) -> Bytes:
        positions, table, side = self.machines.positions(), self.console.sprite_table(), self.SIDE
        assert positions.camera is not None and table is not None
        sprite_y, sprite_x = table[..., 0], table[..., 3]
        corner = positions.xy - positions.camera - side * self.SQUARE // 2 - self.MIDDLE
        column = (sprite_x - corner[:, :1]) // self.SQUARE
        row = (sprite_y - corner[:, 1:]) // self.SQUARE
        inside = (column >= 0) & (column < side) & (row >= 0) & (row < side)
        counted = inside & (sprite_y < self.HIDDEN_Y) & positions.known[:, None]
        squares = (np.arange(len(table))[:, None] * side + row) * side + column
        counts = np.bincount(squares[counted], minlength=len(table) * side**2)
        return counts.astype(np.uint8).reshape(-1, side, side)[env_ids]
