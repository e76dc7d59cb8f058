"""Go-Explore's archive: the shortest known trajectory to each cell, and the selection of cells to explore from.

The frontier of a zone is its state with the most progress. A cell is selected with a probability proportional to
`cost ** -SELECTION_EXPONENT`, where `cost = (1 + steps behind the frontier / radius) ** DISTANCE_EXPONENT * visits`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ramcade.search.cells import Key, Location
from ramcade.types import Floats

FRONTIER_RADIUS = 3
"""Cells within about this many steps of the frontier count as being on it."""
STALL_STEPS = 300
"""For each time that so many steps pass with no new record, the radius may grow by another FRONTIER_RADIUS."""
DISTANCE_EXPONENT = 2
SELECTION_EXPONENT = 4
PASS_THROUGH_WEIGHT = 0.5
"""What passing through a cell adds to its visit count. Being selected adds 1."""
REPLACE_AFTER = 4
"""A cell's fastest state may be doomed. So once it has been selected this often, another may replace it, and that one
may be a step slower for each selection of the cell."""
CELLS_PER_STEP = 3
"""Where progress is constant, the newest cells are the frontier, and this many cells count as one step behind it."""
COVERAGE_FRACTION = 0.6
"""The fraction of a CoverageArchive's selections that ignore the frontier."""
EVICTED_FRACTION = 0.25
"""The fraction of the cells that is evicted when memory is full."""
CELL_OVERHEAD = 4096
"""About how many bytes a cell takes besides its snapshot and its actions."""

CellHistory = tuple[Key, int, "CellHistory"] | None
"""The cells that a trajectory visited, as a linked list from the latest: (cell, step, earlier visits)."""


def visited_cells(history: CellHistory) -> Iterator[tuple[Key, int]]:
    """Yield each visit's cell and step, the latest first."""
    while history:
        cell, step, history = history
        yield cell, step


@dataclass(frozen=True, slots=True)
class Entry:
    """A state, and the trajectory that reaches it from the archive's root."""

    location: Location
    actions: bytes
    """One byte for each step."""
    snapshot: bytes
    history: CellHistory = None

    @property
    def size(self) -> int:
        """About how many bytes it takes in the archive."""
        return len(self.snapshot) + len(self.actions) + CELL_OVERHEAD


class Selection(NamedTuple):
    entry: Entry
    times_selected: int
    """How often its cell had been selected before."""


@dataclass(slots=True)
class _Cell:
    entry: Entry
    index: int
    """Its place in the archive's list and arrays. The root's is 0."""
    fewest_steps: int
    times_selected: int = 0
    replaceable_at: int = 0
    """The value of `times_selected` from which a slower entry may replace this one."""


class Archive:
    """Holds one Entry for each cell.

    Args:
        root: the state from which all trajectories begin. It is never evicted.
        max_bytes: the memory limit.
        step_penalty: how far each step of its trajectory sets a cell back, in steps of progress.
        progress_per_step: the progress that one step makes. By default it is estimated from the best trajectory.
    """

    def __init__(
        self, root: Entry, max_bytes: float, step_penalty: float, progress_per_step: float | None = None
    ) -> None:
        self.root = root
        self._free_bytes = max_bytes
        self._step_penalty = step_penalty
        self._given_progress_per_step = progress_per_step
        self._progress_per_step = progress_per_step or 0.0  # 0 until some progress has been made
        self._max_progress = root.location.progress
        self._steps_since_record = 0
        self._cells: list[_Cell] = []
        self._cells_by_key: dict[Key, _Cell] = {}
        self._zone_ids: dict[Key, int] = {}
        self._frontiers: list[Entry] = []  # by zone id
        self._stats = np.zeros((4, 256))  # The rows are each cell's zone id, progress, steps and visit count.
        self._visit_counts = self._stats[-1]
        self.add(root)

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def entries(self) -> list[Entry]:
        return [cell.entry for cell in self._cells]

    @property
    def best(self) -> Entry:
        """The frontier that takes the most steps to reach, since progress is not comparable between zones."""
        return max(self._frontiers, key=lambda frontier: len(frontier.actions))

    def is_new(self, location: Location) -> bool:
        return location.cell not in self._cells_by_key

    def is_record(self, location: Location) -> bool:
        """Return whether a state is beyond its zone's frontier or, while progress is constant, in a new cell."""
        zone_id = self._zone_ids.get(location.zone)
        if zone_id is None or (not self._progress_per_step and self.is_new(location)):
            return True
        return location.progress > self._frontiers[zone_id].location.progress

    def visit(self, location: Location) -> None:
        """Count a rollout's step through a cell."""
        self._steps_since_record += 1
        if cell := self._cells_by_key.get(location.cell):
            self._visit_counts[cell.index] += PASS_THROUGH_WEIGHT

    def accepts(self, location: Location, steps: int) -> bool:
        """Return whether a state that was reached in so many steps should become its cell's entry."""
        cell = self._cells_by_key.get(location.cell)
        if cell is None:
            return True
        held_steps = len(cell.entry.actions)
        if steps < held_steps or (steps == held_steps and location.progress > cell.entry.location.progress):
            return True
        if cell.index == 0:
            return False
        if self.is_record(location):
            return True
        return cell.times_selected >= cell.replaceable_at and steps <= cell.fewest_steps + cell.times_selected

    def add(self, entry: Entry) -> None:
        """Make this the entry of its cell, and evict others if memory is then full."""
        location = entry.location
        steps = len(entry.actions)
        if self.is_record(location):
            self._update_frontier(entry)
        if cell := self._cells_by_key.get(location.cell):
            self._free_bytes += cell.entry.size
        else:
            cell = self._add_cell(entry)
        self._free_bytes -= entry.size
        cell.entry = entry
        cell.fewest_steps = min(cell.fewest_steps, steps)
        cell.replaceable_at = cell.times_selected + REPLACE_AFTER
        self._stats[:3, cell.index] = self._zone_ids[location.zone], location.progress, steps
        while self._free_bytes < 0 and len(self) > 2:
            self._evict()

    def select(self, count: int, rng: np.random.Generator) -> list[Selection]:
        """Sample `count` entries to explore from, with replacement.

        While the frontier advances, they are close to it. The longer it stalls, the further back some of them are.
        """
        radius = FRONTIER_RADIUS * (1 + self._steps_since_record / STALL_STEPS) ** rng.random()
        cumulative = np.cumsum(self._costs(radius) ** -SELECTION_EXPONENT)
        return self._mark_selected(np.searchsorted(cumulative, cumulative[-1] * rng.random(count)).tolist())

    def _mark_selected(self, indices: list[int]) -> list[Selection]:
        selections = []
        for index in indices:
            cell = self._cells[index]
            selections.append(Selection(cell.entry, cell.times_selected))
            cell.times_selected += 1
            self._visit_counts[index] += 1
        return selections

    def _update_frontier(self, entry: Entry) -> None:
        """Take note of an entry that sets a record."""
        progress = entry.location.progress
        steps = len(entry.actions)
        self._steps_since_record = 0
        if progress > self._max_progress:
            self._max_progress = progress
            self._progress_per_step = self._given_progress_per_step or (progress - self.root.location.progress) / steps
        frontier = replace(entry, snapshot=b"", history=None)
        zone_id = self._zone_ids.setdefault(entry.location.zone, len(self._zone_ids))
        if zone_id == len(self._frontiers):
            self._frontiers.append(frontier)
        elif (progress, steps) > (self._frontiers[zone_id].location.progress, len(self._frontiers[zone_id].actions)):
            self._frontiers[zone_id] = frontier

    def _add_cell(self, entry: Entry) -> _Cell:
        if len(self) == self._stats.shape[1]:
            self._stats = np.pad(self._stats, ((0, 0), (0, len(self))))
            self._visit_counts = self._stats[-1]
        cell = _Cell(entry, index=len(self), fewest_steps=len(entry.actions))
        self._cells.append(cell)
        self._cells_by_key[entry.location.cell] = cell
        self._visit_counts[cell.index] = 1
        return cell

    def _costs(self, radius: float) -> Floats:
        """Return each cell's cost, shape (cells,). It is low near the zone's frontier, and with few visits."""
        zones, progress, steps, visit_counts = self._stats[:, : len(self)]
        if self._progress_per_step:
            zone_ids = zones.astype(np.intp)
            steps_behind = self._step_penalty * steps - progress / self._progress_per_step
            zone_minimums = np.full(len(self._zone_ids), np.inf)
            np.minimum.at(zone_minimums, zone_ids, steps_behind)
            steps_behind -= zone_minimums[zone_ids]
        else:
            steps_behind = np.arange(len(self))[::-1] / CELLS_PER_STEP
        costs: Floats = (1 + steps_behind / radius) ** DISTANCE_EXPONENT * visit_counts
        return costs

    def _evict(self) -> None:
        """Drop the cells with the highest costs."""
        costs = self._costs(FRONTIER_RADIUS)
        costs[0] = 0  # The root stays.
        kept = np.sort(np.argsort(costs, kind="stable")[: int(len(self) * (1 - EVICTED_FRACTION))])
        self._stats[:, : len(kept)] = self._stats[:, kept]
        self._free_bytes += sum(entry.size for entry in self.entries)
        self._cells = [self._cells[index] for index in kept]
        self._free_bytes -= sum(entry.size for entry in self.entries)
        self._cells_by_key = {cell.entry.location.cell: cell for cell in self._cells}
        for index, cell in enumerate(self._cells):
            cell.index = index


class CoverageArchive(Archive):
    """Explores all that a game can do, and not only towards its end. All its cells' keys must have one length.

    Some selections take two components of the key at random, and favour a pair of their values that has had few
    visits, such as an open menu together with a full party.
    """

    def select(self, count: int, rng: np.random.Generator) -> list[Selection]:
        for_coverage = int(rng.binomial(count, COVERAGE_FRACTION))
        selections = self._select_rare_pairs(for_coverage, rng) if for_coverage else []
        if for_coverage < count:
            selections += super().select(count - for_coverage, rng)
        return selections

    def _select_rare_pairs(self, count: int, rng: np.random.Generator) -> list[Selection]:
        components = np.array([cell.entry.location.cell for cell in self._cells]).T  # shape (key length, cells)
        visit_counts = self._visit_counts[: len(self)]
        indices = []
        for _ in range(count):
            first, second = components[rng.permutation(len(components))[[0, -1]]]
            # As complex numbers, the pairs are grouped much faster than with `axis=`.
            _, pair_ids = np.unique(first + 1j * second, return_inverse=True)
            pair_visits = np.bincount(pair_ids, visit_counts)[pair_ids]
            cumulative = np.cumsum(pair_visits**-SELECTION_EXPONENT / visit_counts)
            indices.append(int(np.searchsorted(cumulative, cumulative[-1] * rng.random())))
        return self._mark_selected(indices)
