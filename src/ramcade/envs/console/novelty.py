"""Episodic novelty rewards: for visiting a new cell, or for seeing a new screen."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Console
from ramcade.envs.console import cells
from ramcade.envs.console.cells import CELL, FIRST_VISIT, RESTARTS, CellTable
from ramcade.envs.console.history import PerEnvState
from ramcade.envs.console.observations import Machines
from ramcade.envs.console.thumbnails import THUMBNAIL_HEIGHT, LSHIndex, downscale
from ramcade.jit import kernel
from ramcade.types import Bytes, Floats, Indices

Cell = tuple[float, ...]

INITIAL_CAPACITY = 256


class EpisodicMemory(PerEnvState):
    """What each env has seen in its episode."""

    @abstractmethod
    def clear(self, env_id: int) -> None:
        """Forget all that one env has seen."""

    @abstractmethod
    def visit(self, env_id: int, cell: Cell) -> bool:
        """Remember where a step ended, and return whether that earns the term's reward."""


class CellMemory(EpisodicMemory):
    """Rewards the first visit to a cell or, with `after`, each visit beyond that many."""

    def __init__(self, num_envs: int, cell_size: int, after: int | None) -> None:
        self._table = CellTable.empty(num_envs, cell_size, INITIAL_CAPACITY, FIRST_VISIT if after is None else after)

    def reserve(self, visits: int) -> CellTable:
        """Return the table, with room for so many more visits in each env."""
        old = self._table
        needed = int(old.sizes.max()) + visits + 1  # A reset visits a cell too.
        if needed > old.entries.shape[1]:
            self._table = CellTable.empty(len(old.keys), old.keys.shape[1], 2 * needed, old.after)
            for env_id, size in enumerate(old.sizes.tolist()):
                _fill(self._table, env_id, old.entries[env_id, :size])
        return self._table

    def clear(self, env_id: int) -> None:
        cells.clear(self._table, env_id)

    def visit(self, env_id: int, cell: Cell) -> bool:
        if self._table.sizes[env_id] == self._table.entries.shape[1]:
            self.reserve(1)
        self._table.keys[env_id] = cell
        return cells.visit(self._table, env_id)

    def get_state(self, env_id: int) -> NDArray[Any]:
        return np.array(self._table.entries[env_id, : self._table.sizes[env_id]])

    def set_state(self, env_id: int, state: NDArray[Any]) -> None:
        if state.shape[1:] != self._table.entries.shape[2:]:
            raise ValueError("a novelty term's cells have another size")
        self.clear(env_id)
        _fill(self.reserve(len(state)), env_id, np.array(state, np.float64))


@kernel
def _fill(table: CellTable, env_id: int, entries: Floats) -> None:
    cells.fill(table, env_id, entries)


class ScreenMemory(EpisodicMemory):
    """Rewards a screen that has no near neighbour among those seen before."""

    def __init__(self, console: Console, threshold: float, capacity: int) -> None:
        self._console = console
        self._indexes = [LSHIndex(self._thumbnail(0).size, threshold, capacity) for _ in range(console.count)]

    def clear(self, env_id: int) -> None:
        self._indexes[env_id].clear()

    def visit(self, env_id: int, cell: Cell) -> bool:
        return self._indexes[env_id].add_if_novel(self._thumbnail(env_id))

    def get_state(self, env_id: int) -> NDArray[Any]:
        return self._indexes[env_id].images

    def set_state(self, env_id: int, state: NDArray[Any]) -> None:
        self.clear(env_id)
        for image in state:
            self._indexes[env_id].add(image)

    def _thumbnail(self, env_id: int) -> Bytes:
        return downscale(self._console.screen(env_id), THUMBNAIL_HEIGHT)


class NoveltyTerm:
    """One novelty term of a reward. The rules compute its cell and weight, and this adds the memory."""

    def __init__(self, name: str, machines: Machines) -> None:
        self._rules = machines.rules
        self._nodes = machines.rules.novelties[name]
        self.rows = np.array([node.row for node in self._nodes], np.int64)
        self.column = machines.rules.terms.index(name)
        term = machines.task.terms[name]
        self.needs_screen = term.novelty == "screen"
        self.memory: EpisodicMemory
        if self.needs_screen:
            self.memory = ScreenMemory(machines.console, term.threshold, term.capacity)
        else:
            self.memory = CellMemory(machines.console.count, len(self._nodes) - CELL, term.after)

    def reset(self, env_ids: Indices) -> None:
        """Clear these envs' memories, after the rules have been reset. The start counts as seen, and earns nothing."""
        for env_id, (applies, _, _, *cell) in zip(env_ids.tolist(), self._values()[env_ids].tolist(), strict=True):
            self.memory.clear(env_id)
            if applies:
                self.memory.visit(env_id, tuple(cell))

    def restart_counts(self) -> list[float]:
        """Return how often the term's `restart` condition has fired in each env."""
        counts: list[float] = self._values()[:, RESTARTS].tolist()
        return counts

    def rewards(self, earlier_restart_counts: list[float]) -> Floats:
        """Return each env's reward for the last frame of the step that the rules have just evaluated."""
        rewards = np.zeros(len(earlier_restart_counts))
        for env_id, (applies, weight, restart_count, *cell) in enumerate(self._values().tolist()):
            if restart_count != earlier_restart_counts[env_id]:
                self.memory.clear(env_id)
            if applies and self.memory.visit(env_id, tuple(cell)):
                rewards[env_id] = weight
        return rewards

    def _values(self) -> Floats:
        return self._rules.values(self._nodes).T
