"""The observations that show an agent its own past: the last screens, actions and rewards, and where it has been."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices
from ramcade.envs.base import Positions
from ramcade.envs.memories import Memory
from ramcade.games.machine import Values

RECENT = 3
"""How many screens or actions are shown."""
RECENT_REWARDS = 8
CHUNK = 32
"""Visited cells are kept in squares with this side."""


class Recollection(Memory):
    @abstractmethod
    def begin(self, lanes: Indices) -> None:
        """These machines have begun an episode."""

    @abstractmethod
    def advance(self, actions: Indices, paid: Values) -> None:
        """Every machine has taken a step."""

    @abstractmethod
    def __call__(self, lanes: Indices) -> NDArray[Any]:
        """The observation, in a new array."""


class Recent(Recollection):
    """The last few of something, newest first."""

    rows: NDArray[Any]

    def begin(self, lanes: Indices) -> None:
        self.rows[lanes] = 0

    def __call__(self, lanes: Indices) -> NDArray[Any]:
        return self.rows[lanes]

    def pack(self, lane: int) -> NDArray[Any]:
        return np.array(self.rows[lane])

    def unpack(self, lane: int, packed: NDArray[Any]) -> None:
        self.rows[lane] = packed


class RecentActions(Recent):
    """An action's number plus 1, and 0 before the episode has had that many."""

    def __init__(self, count: int) -> None:
        self.rows = np.zeros((count, RECENT), np.int64)

    def advance(self, actions: Indices, paid: Values) -> None:
        self.rows = np.column_stack([actions + 1, self.rows[:, :-1]])


class RecentRewards(Recent):
    """What each term has paid in the episode, and then on each of the last steps."""

    def __init__(self, count: int, terms: int) -> None:
        self.rows = np.zeros((count, 1 + RECENT_REWARDS, terms), np.float32)

    def advance(self, actions: Indices, paid: Values) -> None:
        self.rows[:, 2:] = self.rows[:, 1:-1]
        self.rows[:, 1] = paid
        self.rows[:, 0] += paid


class RecentScreens(Recent):
    """Grey pictures, shown as the channels of one."""

    def __init__(self, count: int, picture: Callable[[int], Bytes]) -> None:
        self._picture = picture
        self.rows = np.zeros((count, RECENT, *picture(0).shape), np.uint8)

    def begin(self, lanes: Indices) -> None:
        for lane in lanes.tolist():
            self.rows[lane] = self._picture(lane)

    def advance(self, actions: Indices, paid: Values) -> None:
        self.rows[:, 1:] = self.rows[:, :-1]
        self.rows[:, 0] = [self._picture(lane) for lane in range(len(self.rows))]

    def __call__(self, lanes: Indices) -> NDArray[Any]:
        return np.stack([self.rows[lanes, age] for age in range(RECENT)], axis=-1)


class Visited(Recollection):
    """A square of cells round the player, with 1 for those of this map that the episode has been in."""

    def __init__(self, count: int, side: int, positions: Callable[[], Positions]) -> None:
        self._side, self._positions = side, positions
        self._chunks: list[dict[tuple[int, int, int], Bytes]] = [{} for _ in range(count)]

    def begin(self, lanes: Indices) -> None:
        for lane in lanes.tolist():
            self._chunks[lane] = {}
        self._mark(lanes)

    def advance(self, actions: Indices, paid: Values) -> None:
        self._mark(np.arange(len(self._chunks)))

    def __call__(self, lanes: Indices) -> NDArray[Any]:
        side = self._side
        windows = np.zeros((len(lanes), side, side), np.uint8)
        cells = self._positions().cells[lanes].tolist()
        for window, lane, (area, column, row) in zip(windows, lanes.tolist(), cells, strict=True):
            for down, rows, chunk_rows in _spans(row - side // 2, side):
                for across, columns, chunk_columns in _spans(column - side // 2, side):
                    if (chunk := self._chunks[lane].get((area, across, down))) is not None:
                        window[rows, columns] = chunk[chunk_rows, chunk_columns]
        return windows

    def pack(self, lane: int) -> NDArray[Any]:
        cells = [
            (area, across * CHUNK + column, down * CHUNK + row)
            for (area, across, down), chunk in self._chunks[lane].items()
            for row, column in np.argwhere(chunk).tolist()
        ]
        return np.array(cells, np.int64).reshape(-1, 3)

    def unpack(self, lane: int, packed: NDArray[Any]) -> None:
        self._chunks[lane] = {}
        for cell in packed.tolist():
            self._set(lane, *cell)

    def _mark(self, lanes: Indices) -> None:
        positions = self._positions()
        lanes = lanes[positions.known[lanes]]
        for lane, cell in zip(lanes.tolist(), positions.cells[lanes].tolist(), strict=True):
            self._set(lane, *cell)

    def _set(self, lane: int, area: int, column: int, row: int) -> None:
        chunks, key = self._chunks[lane], (area, column // CHUNK, row // CHUNK)
        if key not in chunks:
            chunks[key] = np.zeros((CHUNK, CHUNK), np.uint8)
        chunks[key][row % CHUNK, column % CHUNK] = 1


def _spans(first: int, length: int) -> Iterator[tuple[int, slice, slice]]:
    """Each chunk that a run of cells crosses: its number, its part of the run, and the run's part of it."""
    for number in range(first // CHUNK, (first + length - 1) // CHUNK + 1):
        low, high = max(first, number * CHUNK), min(first + length, (number + 1) * CHUNK)
        yield number, slice(low - first, high - first), slice(low - number * CHUNK, high - number * CHUNK)
