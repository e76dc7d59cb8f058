"""The archive: the quickest way found to each cell, and the choice of which to explore from next."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ramcade.search.cells import Key, Place

NEAR = 3
"""Cells within about this many steps of the front count as being at it."""
PATIENCE = 300
"""Each time so many steps have been played with no advance, the search may look NEAR steps further back."""
REACH = 2
"""How steeply effort falls with the distance from the front."""
GREED = 4
"""How strongly the cheapest cells are preferred."""
VISIT = 0.5
"""Passing through a cell counts as this much of a try from it."""
STALE = 4
"""Once a state has been tried this often, another may take over its cell, since the quickest may be doomed. That one
may be a step slower for each try."""
CELLS_A_STEP = 3
"""Where there is no progress to go by, the newest cells are the front, and this many count as one step."""
CURIOSITY = 0.6
"""The share of a CuriousArchive's picks that do not go to the front."""
DROPPED = 0.25
"""The share of cells that is forgotten when memory is full."""
OVERHEAD = 4096
"""About how many bytes a cell takes besides its snapshot and its path."""

Trail = tuple[Key, int, "Trail"] | None
"""The cells that a path went through, latest first: a cell, its step, and the trail before it."""


@dataclass(frozen=True, slots=True)
class Entry:
    place: Place
    path: bytes
    """The actions that lead here."""
    snapshot: bytes
    trail: Trail = None

    @property
    def size(self) -> int:
        return len(self.snapshot) + len(self.path) + OVERHEAD


@dataclass(slots=True)
class Cell:
    entry: Entry
    row: int
    quickest: int
    """The fewest steps in which it has been reached."""
    tries: int = 0
    stale_at: int = 0


class Archive:
    def __init__(self, root: Entry, memory: float, haste: float, pace: float | None = None) -> None:
        """`memory` is in bytes. `haste` is what a step costs, as a share of the progress that a step makes, which is
        `pace` if that is known."""
        self.root = root
        self._free, self._haste, self._known_pace = memory, haste, pace
        self._pace, self._furthest = pace or 0.0, root.place.progress
        self._cells: dict[Key, Cell] = {}
        self._rows: list[Cell] = []
        self._zones: dict[Key, int] = {}
        self._fronts: list[Entry] = []
        self._table = np.zeros((4, 256))  # each cell's zone, progress, steps and wear
        self._wear = self._table[-1]
        self._stalled = 0
        self.add(root)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def entries(self) -> list[Entry]:
        return [cell.entry for cell in self._rows]

    @property
    def best(self) -> Entry:
        """Progress does not compare between zones, so this is the front that takes the most steps to reach."""
        return max(self._fronts, key=lambda front: len(front.path))

    def is_new(self, place: Place) -> bool:
        return place.cell not in self._cells

    def is_record(self, place: Place) -> bool:
        """Whether it is further than anything else in its zone or, with no progress to go by, new."""
        if (zone := self._zones.get(place.zone)) is None or (not self._pace and self.is_new(place)):
            return True
        return place.progress > self._fronts[zone].place.progress

    def visit(self, place: Place) -> None:
        self._stalled += 1
        if cell := self._cells.get(place.cell):
            self._wear[cell.row] += VISIT

    def wants(self, place: Place, steps: int) -> bool:
        if not (cell := self._cells.get(place.cell)) or (cell.row > 0 and self.is_record(place)):
            return True
        if (-steps, place.progress) > (-len(cell.entry.path), cell.entry.place.progress):
            return True
        return cell.row > 0 and cell.tries >= cell.stale_at and steps <= cell.quickest + cell.tries

    def add(self, entry: Entry) -> None:
        place, steps = entry.place, len(entry.path)
        if self.is_record(place):
            self._advance(entry)
        if cell := self._cells.get(place.cell):
            self._free += cell.entry.size
        else:
            cell = self._append(entry)
        self._free -= entry.size
        cell.entry, cell.quickest, cell.stale_at = entry, min(cell.quickest, steps), cell.tries + STALE
        self._table[:3, cell.row] = self._zones[place.zone], place.progress, steps
        while self._free < 0 and len(self) > 2:
            self._forget()

    def pick(self, count: int, rng: np.random.Generator) -> list[tuple[Entry, int]]:
        """Entries to explore from, each with how often its cell has been tried. While the front moves it gets all the
        effort, and the longer it is stuck, the further back some picks look for another way."""
        near = NEAR * (1 + self._stalled / PATIENCE) ** rng.random()
        weights = np.cumsum(self._costs(near) ** -GREED)
        return self._take(np.searchsorted(weights, weights[-1] * rng.random(count)).tolist())

    def _take(self, rows: list[int]) -> list[tuple[Entry, int]]:
        picked = []
        for row in rows:
            cell = self._rows[row]
            picked.append((cell.entry, cell.tries))
            cell.tries += 1
            self._wear[row] += 1
        return picked

    def _advance(self, entry: Entry) -> None:
        place, steps = entry.place, len(entry.path)
        self._stalled = 0
        if place.progress > self._furthest:
            self._furthest = place.progress
            self._pace = self._known_pace or (place.progress - self.root.place.progress) / steps
        front, zone = replace(entry, snapshot=b"", trail=None), self._zones.setdefault(place.zone, len(self._zones))
        if zone == len(self._fronts):
            self._fronts.append(front)
        elif (place.progress, steps) > (self._fronts[zone].place.progress, len(self._fronts[zone].path)):
            self._fronts[zone] = front

    def _append(self, entry: Entry) -> Cell:
        if len(self) == self._table.shape[1]:
            self._table = np.pad(self._table, ((0, 0), (0, len(self))))
            self._wear = self._table[-1]
        cell = self._cells[entry.place.cell] = Cell(entry, len(self), len(entry.path))
        self._rows.append(cell)
        self._wear[cell.row] = 1
        return cell

    def _costs(self, near: float) -> NDArray[np.float64]:
        """Low for cells near the front of their zone, and for those seldom tried or passed through."""
        zone, progress, steps, wear = self._table[:, : len(self)]
        if self._pace:
            behind, zone = self._haste * steps - progress / self._pace, zone.astype(np.intp)
            fronts = np.full(len(self._zones), np.inf)
            np.minimum.at(fronts, zone, behind)
            behind -= fronts[zone]
        else:
            behind = np.arange(len(self))[::-1] / CELLS_A_STEP
        costs: NDArray[np.float64] = (1 + behind / near) ** REACH * wear
        return costs

    def _forget(self) -> None:
        costs = self._costs(NEAR)
        costs[0] = 0
        kept = np.sort(np.argsort(costs, kind="stable")[: int(len(self) * (1 - DROPPED))])
        self._table[:, : len(kept)] = self._table[:, kept]
        self._free += sum(entry.size for entry in self.entries)
        self._rows = [self._rows[row] for row in kept]
        self._free -= sum(entry.size for entry in self.entries)
        self._cells = {cell.entry.place.cell: cell for cell in self._rows}
        for row, cell in enumerate(self._rows):
            cell.row = row


class CuriousArchive(Archive):
    """For seeing all that a game can do, and not only its end. Some picks go to a pair of values in the cells' keys
    that has seldom been tried together, such as an open menu and a full party. All keys must be of one length."""

    def pick(self, count: int, rng: np.random.Generator) -> list[tuple[Entry, int]]:
        rows, curious = [], int(rng.binomial(count, CURIOSITY))
        keys = np.array([cell.entry.place.cell for cell in self._rows] if curious else [])
        wear = self._wear[: len(self)]
        for _ in range(curious):
            first, second = keys.T[rng.permutation(keys.shape[1])[[0, -1]]]
            groups = np.unique(first + 1j * second, return_inverse=True)[1]
            weights = np.cumsum(np.bincount(groups, wear)[groups] ** -GREED / wear)
            rows.append(int(np.searchsorted(weights, weights[-1] * rng.random())))
        return self._take(rows) + (super().pick(count - curious, rng) if curious < count else [])
