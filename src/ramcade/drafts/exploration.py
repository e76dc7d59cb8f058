"""A small Go-Explore that makes rare events happen, in a game whose goal is not known yet.

It keeps one state for each cell of the player's position. A state replaces another if more has happened on the way to
it, as counted by the bytes that only ever change in one direction.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ramcade.drafts.branch_runner import DOWN, LEFT, RIGHT, UP
from ramcade.drafts.failure import Failure
from ramcade.drafts.places import SCREEN_SPAN
from ramcade.drafts.progress import MAX_IDLE_SHARE, MAX_REVERSALS
from ramcade.drafts.random_play import STEP_FRAMES, PlayLog, RamTrace, random_pads
from ramcade.drafts.variables import Variable, offsets_of
from ramcade.types import Floats, Indices, Mask, Snapshots

NUM_MACHINES = 32
NUM_IDLE = 3
"""These machines show which bytes change by themselves, in the places that the search gets to."""
ROLLOUT_STEPS = 14
MAX_ITERATIONS = 70
MAX_STALLED_ITERATIONS = 15
CELL_SIZES = (16, 32)
"""In pixels: in a world of one screen, and in a larger one."""
DOOMED_STEPS = 3
"""A state so close to a loss is not kept."""
DECAY = 0.7
"""How much less likely a state is to be chosen, for each rank that it is behind the best."""

Cell = tuple[int, int]


@dataclass
class _Entry:
    state: Snapshots
    changes: NDArray[np.int16]
    """How many times each byte changed on the way here."""
    steps: int
    times_chosen: int = 0


class Exploration:
    def __init__(
        self, log: PlayLog, start: Snapshots, failure: Failure, x: Variable | None, y: Variable | None
    ) -> None:
        self._log = log
        self._failure = failure
        self._axes = [x, y]
        self._rises = np.zeros(len(log.runner.addresses), np.int64)
        self._falls = np.zeros(len(log.runner.addresses), np.int64)
        self._idle_changes = np.zeros(len(log.runner.addresses), np.int64)
        self._steps = self._idle_steps = 0
        self._ignored = ~log.may_be_counter
        self._ignored[list(offsets_of([x, y, *(counter.variable for counter in failure.counters)]))] = True
        for trace in log.traces:
            self._note_directions(trace, failure.alive(trace, DOOMED_STEPS))
        is_large = any(np.ptp(log.traces[0].read(axis)) > SCREEN_SPAN for axis in (x, y) if axis)
        self._cell_size = CELL_SIZES[is_large]
        self._origin = self._cells(log.traces[0], np.zeros(1, np.int64))[0, 0]
        self._archive = {_key(self._origin): _Entry(start, np.zeros(len(log.runner.addresses), np.int16), 0)}

    def run(self, num_states: int) -> Snapshots:
        """Search until it gets no further, and return the states that are furthest away or most advanced."""
        records = np.zeros(2)
        stalled = 0
        for _ in range(MAX_ITERATIONS):
            measures = self._measures()
            stalled = 0 if (measures.max(axis=1) > records).any() else stalled + 1
            records = np.maximum(records, measures.max(axis=1))
            if stalled > MAX_STALLED_ITERATIONS:
                break
            self._explore_from(*self._choose(measures))
        entries = list(self._archive.values())
        best_first = np.argsort(-self._measures(), axis=1, kind="stable").T.ravel()
        return np.concatenate([entries[index].state for index in np.resize(best_first, num_states)])

    def sample(self, count: int) -> Snapshots:
        """Return states from all over the archive."""
        entries = list(self._archive.values())
        return np.concatenate([entries[index].state for index in self._log.rng.permutation(len(entries))[:count]])

    @property
    def _counted(self) -> Indices:
        """The bytes that have so far changed in one direction only, and not for an idle player."""
        advances, reversals = np.maximum(self._rises, self._falls), np.minimum(self._rises, self._falls)
        is_earned = self._idle_changes * self._steps <= MAX_IDLE_SHARE * advances * self._idle_steps
        return np.flatnonzero((advances > 0) & (reversals <= MAX_REVERSALS * advances) & is_earned & ~self._ignored)

    def _measures(self) -> Floats:
        """Return each entry's distance from the start in cells, and its progress, shape (2, entries).

        Where nothing is far from the start, progress stands in for the distance.
        """
        distances = np.abs(np.array(list(self._archive)) - self._origin).sum(axis=1)
        counted = self._counted
        progress = _progress(np.array([entry.changes[counted] for entry in self._archive.values()]))
        return np.array([distances if distances.max() * self._cell_size > SCREEN_SPAN else progress, progress])

    def _choose(self, measures: Floats) -> tuple[list[_Entry], list[int]]:
        """Return an entry for each machine, and a direction to favour. Half go by distance, and half by progress."""
        cells, entries = list(self._archive), list(self._archive.values())
        rarity = 1 / (1 + np.array([entry.times_chosen for entry in entries])) ** 2
        chosen: list[int] = []
        for measure in measures:
            _, ranks = np.unique(-measure, return_inverse=True)
            weights = rarity * (DECAY**ranks + 1e-4)
            chosen += self._log.rng.choice(len(entries), NUM_MACHINES // 2, p=weights / weights.sum()).tolist()
        favoured = [_direction_of(cells[index] - self._origin) for index in chosen[: NUM_MACHINES // 2]]
        favoured += self._log.rng.choice([0, LEFT, RIGHT, UP, DOWN], NUM_MACHINES // 2).tolist()
        for index in chosen:
            entries[index].times_chosen += 1
        return [entries[index] for index in chosen], favoured

    def _explore_from(self, parents: list[_Entry], favoured: list[int]) -> None:
        states: list[Snapshots] = []
        pads = random_pads(self._log.rng, len(parents), ROLLOUT_STEPS, favoured)
        pads[-NUM_IDLE:] = 0
        origins = np.concatenate([parent.state for parent in parents])
        trace = self._log.play(origins, pads, lambda _, view: states.append(view.states))
        alive = self._failure.alive(trace, DOOMED_STEPS)
        self._note_directions(trace, alive)

        counted = self._counted
        changes = np.cumsum(np.diff(trace.changed_values, axis=1) != 0, axis=1, dtype=np.int16)
        inherited = np.array([parent.changes[counted] for parent in parents])
        achieved = _progress(inherited[:, None] + np.cumsum(np.diff(trace.bytes_at(counted), axis=1) != 0, axis=1))
        progress = dict(zip(self._archive, self._measures()[1].tolist(), strict=True))
        cells = self._cells(trace, np.array([parent.steps for parent in parents]))
        # The last steps are left out, since a loss may be just ahead.
        for machine, step in np.argwhere(alive[:, :-DOOMED_STEPS]).tolist():
            cell, parent = _key(cells[machine, step + 1]), parents[machine]
            if achieved[machine, step] > progress.get(cell, -1):
                progress[cell] = achieved[machine, step]
                state = states[step + 1][machine : machine + 1].copy()
                entry = _Entry(state, parent.changes.copy(), parent.steps + step)
                entry.changes[trace.changed_offsets] += changes[machine, step]
                self._archive[cell] = entry

    def _note_directions(self, trace: RamTrace, alive: Mask) -> None:
        deltas = np.diff(trace.changed_values, axis=1).astype(np.int8) * alive[..., None]
        self._rises[trace.changed_offsets] += np.count_nonzero(deltas > 0, axis=(0, 1))
        self._falls[trace.changed_offsets] += np.count_nonzero(deltas < 0, axis=(0, 1))
        self._idle_changes[trace.changed_offsets] += np.count_nonzero(deltas[trace.idle_steps], axis=0)
        self._steps += int(alive.sum())
        self._idle_steps += int(alive[trace.idle_steps].sum())

    def _cells(self, trace: RamTrace, steps_before: Indices) -> Indices:
        """Return the cell at each step, shape (machines, steps + 1, 2). Time stands in for an axis that is unknown."""
        time = STEP_FRAMES * (steps_before[:, None] + np.arange(trace.scroll.shape[1])) + np.zeros_like(trace.scroll)
        return np.stack([trace.read(axis) if axis else time for axis in self._axes], axis=2) // self._cell_size


def _progress(changes: NDArray[np.integer]) -> Floats:
    """Return the progress that counts of changes make. A byte's first change counts for most, so rare events tell."""
    progress: Floats = np.sqrt(changes, dtype=np.float64).sum(axis=-1).round(3)
    return progress


def _key(cell: Indices) -> Cell:
    return int(cell[0]), int(cell[1])


def _direction_of(displacement: Indices) -> int:
    """Return the direction of the d-pad that leads further along a displacement, or 0 if it is short."""
    across, down = displacement.tolist()
    if max(abs(across), abs(down)) < 2:
        return 0
    if abs(across) >= abs(down):
        return RIGHT if across > 0 else LEFT
    return DOWN if down > 0 else UP
