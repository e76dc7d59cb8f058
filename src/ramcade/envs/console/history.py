"""The observations that show an agent its own past: the last screens, actions and rewards, and where it has been."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.envs.console.observations import Machines, Observer
from ramcade.envs.console.thumbnails import THUMBNAIL_HEIGHT, downscale
from ramcade.games.rules.ops import LARGEST
from ramcade.types import Bytes, Floats, Indices

RECENT_STEPS = 3
"""How many screens or actions are shown."""
CHUNK = 32
"""Visited cells are kept in squares with this side."""


class PerEnvState(ABC):
    """State that an episode builds up. It goes into snapshots and checkpoints as one array for each env."""

    @abstractmethod
    def get_state(self, env_id: int) -> NDArray[Any]:
        """Return a new array, of any length."""

    @abstractmethod
    def set_state(self, env_id: int, state: NDArray[Any]) -> None:
        """Load what `get_state` returned."""


class HistoryObserver(Observer, PerEnvState):
    """An observation that depends on the episode so far."""

    @abstractmethod
    def reset(self, env_ids: Indices) -> None:
        """Start the history of these envs' new episodes."""

    @abstractmethod
    def update(self, actions: Indices, reward_terms: Floats) -> None:
        """Add the step that every env has just taken."""


class RollingHistory(HistoryObserver):
    """The last few values of something, newest first."""

    history: NDArray[Any]

    def reset(self, env_ids: Indices) -> None:
        self.history[env_ids] = 0

    def observe(self, env_ids: Indices) -> NDArray[Any]:
        return self.history[env_ids]

    def get_state(self, env_id: int) -> NDArray[Any]:
        return np.array(self.history[env_id])

    def set_state(self, env_id: int, state: NDArray[Any]) -> None:
        self.history[env_id] = state


class RecentActions(RollingHistory):
    """Each action's index plus 1, and 0 before the episode has had that many steps."""

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        self.history = np.zeros((self.console.count, RECENT_STEPS), np.int64)

    def update(self, actions: Indices, reward_terms: Floats) -> None:
        self.history = np.column_stack([actions + 1, self.history[:, :-1]])

    def space(self, shape: tuple[int, ...]) -> Space[Any]:
        return spaces.MultiDiscrete([len(self.machines.task.actions) + 1] * RECENT_STEPS)


class RecentRewards(RollingHistory):
    """Each reward term's total in the episode, and then its value on each of the last steps."""

    remedy = "Add terms under [rewards.default] in its game file"

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        shape = (self.console.count, 1 + machines.task.config.recent_rewards, len(machines.rules.terms))
        self.history = np.zeros(shape, np.float32)

    def update(self, actions: Indices, reward_terms: Floats) -> None:
        self.history[:, 2:] = self.history[:, 1:-1]
        self.history[:, 1] = reward_terms
        self.history[:, 0] += reward_terms

    def space(self, shape: tuple[int, ...]) -> Space[Any]:
        return spaces.Box(-LARGEST, LARGEST, shape, np.float32)


class RecentScreens(RollingHistory):
    """The last screens, downscaled and in grey, as the channels of one image."""

    needs_screen = True
    height = 72  # Or a little more, since a screen is downscaled by a whole factor.

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        self.history = np.zeros((self.console.count, RECENT_STEPS, *self._screen(0).shape), np.uint8)

    def reset(self, env_ids: Indices) -> None:
        for env_id in env_ids.tolist():
            self.history[env_id] = self._screen(env_id)

    def update(self, actions: Indices, reward_terms: Floats) -> None:
        self.history[:, 1:] = self.history[:, :-1]
        self.history[:, 0] = [self._screen(env_id) for env_id in range(len(self.history))]

    def observe(self, env_ids: Indices) -> Bytes:
        return np.moveaxis(self.history[env_ids], 1, -1)

    def _screen(self, env_id: int) -> Bytes:
        return downscale(self.console.screen(env_id), self.height)


class RecentThumbnails(RecentScreens):
    height = THUMBNAIL_HEIGHT


class VisitedCells(HistoryObserver):
    """A square of cells round the player, with 1 for each cell of this map that the episode has been in."""

    maximum = 1

    def __init__(self, machines: Machines) -> None:
        super().__init__(machines)
        self._side = machines.task.game.require_position("The `visited` observation").window
        # For each env, a CHUNK by CHUNK square of flags for each (map, chunk column, chunk row) that it has entered.
        self._chunks: list[dict[tuple[int, int, int], Bytes]] = [{} for _ in range(self.console.count)]

    def reset(self, env_ids: Indices) -> None:
        for env_id in env_ids.tolist():
            self._chunks[env_id] = {}
        self._mark_positions(env_ids)

    def update(self, actions: Indices, reward_terms: Floats) -> None:
        self._mark_positions(np.arange(len(self._chunks)))

    def observe(self, env_ids: Indices) -> Bytes:
        side = self._side
        windows = np.zeros((len(env_ids), side, side), np.uint8)
        cells = self.machines.positions().cells[env_ids].tolist()
        for window, env_id, (map_id, column, row) in zip(windows, env_ids.tolist(), cells, strict=True):
            for chunk_y, rows, chunk_rows in _chunks_crossed(row - side // 2, side):
                for chunk_x, columns, chunk_columns in _chunks_crossed(column - side // 2, side):
                    if (chunk := self._chunks[env_id].get((map_id, chunk_x, chunk_y))) is not None:
                        window[rows, columns] = chunk[chunk_rows, chunk_columns]
        return windows

    def get_state(self, env_id: int) -> NDArray[Any]:
        cells = [
            (map_id, chunk_x * CHUNK + column, chunk_y * CHUNK + row)
            for (map_id, chunk_x, chunk_y), chunk in self._chunks[env_id].items()
            for row, column in np.argwhere(chunk).tolist()
        ]
        return np.array(cells, np.int64).reshape(-1, 3)

    def set_state(self, env_id: int, state: NDArray[Any]) -> None:
        self._chunks[env_id] = {}
        for cell in state.tolist():
            self._mark(env_id, *cell)

    def _mark_positions(self, env_ids: Indices) -> None:
        positions = self.machines.positions()
        env_ids = env_ids[positions.known[env_ids]]
        for env_id, cell in zip(env_ids.tolist(), positions.cells[env_ids].tolist(), strict=True):
            self._mark(env_id, *cell)

    def _mark(self, env_id: int, map_id: int, column: int, row: int) -> None:
        chunks = self._chunks[env_id]
        key = (map_id, column // CHUNK, row // CHUNK)
        if key not in chunks:
            chunks[key] = np.zeros((CHUNK, CHUNK), np.uint8)
        chunks[key][row % CHUNK, column % CHUNK] = 1


def _chunks_crossed(first: int, length: int) -> Iterator[tuple[int, slice, slice]]:
    """Yield each chunk that a line of cells crosses: its index, and the overlap as slices of the line and of it."""
    for index in range(first // CHUNK, (first + length - 1) // CHUNK + 1):
        low = max(first, index * CHUNK)
        high = min(first + length, (index + 1) * CHUNK)
        yield index, slice(low - first, high - first), slice(low - index * CHUNK, high - index * CHUNK)
