"""The reward terms that pay for what is new in an episode: a cell, or a screen."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Console, Indices
from ramcade.envs.memories import Memory
from ramcade.envs.thumbnails import Album, thumbnail
from ramcade.games.machine import Values
from ramcade.games.rules import Rules
from ramcade.games.schema import Term

Cell = tuple[float, ...]


class Seen(Memory):
    @abstractmethod
    def clear(self, lane: int) -> None:
        """Forget everything."""

    @abstractmethod
    def visit(self, lane: int, cell: Cell) -> bool:
        """Take note of where a step ended. Returns whether that pays."""


class SeenCells(Seen):
    def __init__(self, count: int, width: int, after: int | None) -> None:
        self._visits: list[dict[Cell, float]] = [{} for _ in range(count)]
        self._width, self._after = width, after

    def clear(self, lane: int) -> None:
        self._visits[lane] = {}

    def visit(self, lane: int, cell: Cell) -> bool:
        before = self._visits[lane].get(cell, 0)
        self._visits[lane][cell] = before + 1
        return before == 0 if self._after is None else before >= self._after

    def pack(self, lane: int) -> NDArray[Any]:
        rows = [(*cell, visits) for cell, visits in self._visits[lane].items()]
        return np.array(rows, np.float64).reshape(-1, self._width + 1)

    def unpack(self, lane: int, packed: NDArray[Any]) -> None:
        self._visits[lane] = {tuple(row[:-1]): row[-1] for row in packed.tolist()}


class SeenScreens(Seen):
    def __init__(self, console: Console, threshold: float, capacity: int) -> None:
        self._console, pixels = console, thumbnail(console.screen(0)).size
        self._albums = [Album(pixels, threshold, capacity) for _ in range(console.count)]

    def clear(self, lane: int) -> None:
        self._albums[lane].clear()

    def visit(self, lane: int, cell: Cell) -> bool:
        return self._albums[lane].offer(thumbnail(self._console.screen(lane)))

    def pack(self, lane: int) -> NDArray[Any]:
        return self._albums[lane].pictures

    def unpack(self, lane: int, packed: NDArray[Any]) -> None:
        self.clear(lane)
        for picture in packed:
            self._albums[lane].offer(picture, force=True)


class Novelty:
    """Judges steps as the rules do, and adds what the novelty terms pay for each step's last frame."""

    def __init__(self, terms: dict[str, Term], rules: Rules, console: Console) -> None:
        self._rules = rules
        self._nodes = {rules.terms.index(name): nodes for name, nodes in rules.novelties.items()}
        self.memories: dict[int, Seen] = {}
        """By the term's column."""
        for column, nodes in self._nodes.items():
            term = terms[rules.terms[column]]
            if term.novelty == "screen":
                self.memories[column] = SeenScreens(console, term.threshold, term.capacity)
            else:
                self.memories[column] = SeenCells(console.count, len(nodes) - 3, term.after)
        self.looks = any(isinstance(memory, SeenScreens) for memory in self.memories.values())

    def begin(self, lanes: Indices) -> None:
        """After the rules have begun. The start counts as seen, and is not paid for."""
        for column, memory in self.memories.items():
            for lane, (counts, _, _, *cell) in zip(lanes.tolist(), self._read(column)[lanes].tolist(), strict=True):
                memory.clear(lane)
                if counts:
                    memory.visit(lane, tuple(cell))

    def judge(self, trace: Bytes) -> tuple[Values, Indices]:
        earlier = {column: self._read(column)[:, 2].tolist() for column in self.memories}
        paid, endings = self._rules.judge(trace)
        for column, memory in self.memories.items():
            for lane, (counts, weight, restarts, *cell) in enumerate(self._read(column).tolist()):
                if restarts != earlier[column][lane]:
                    memory.clear(lane)
                if counts and memory.visit(lane, tuple(cell)):
                    paid[lane, column] = weight
        return paid, endings

    def _read(self, column: int) -> Values:
        return self._rules.values(self._nodes[column]).T
