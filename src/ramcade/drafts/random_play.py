"""Random play, the log of what it did to RAM, and a search for the far end of a level."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ramcade.drafts.branch_runner import ADDRESSES, DOWN, LEFT, RIGHT, UP, A, B, BranchRunner, MachineView
from ramcade.drafts.variables import Variable
from ramcade.envs.episodes import RandomActor
from ramcade.types import Bytes, Indices, Mask, Snapshots

STEP_FRAMES = 8
"""RAM is sampled, and an action is chosen, once in so many frames."""
NUM_MACHINES = 32
CHANGES_KEPT = 3
"""How many ByteChanges are kept for each byte."""
STACK = range(0x1C0, 0x200)
RAM_PAGES = 8

DIRECTIONS = np.array([RIGHT, LEFT, UP, DOWN, 0])
DIRECTION_PRIOR = (1, 1, 0.4, 0.4, 0.3)
"""The Dirichlet distribution from which each machine draws its probabilities for DIRECTIONS."""
FAVOURED_WEIGHT = 6

ROLLOUT_STEPS = 14
MAX_ITERATIONS = 80
MAX_STALLED_ITERATIONS = 12
CELL_WIDTH, CELL_HEIGHT = 16, 32
MAX_SPEED = 16
"""In pixels a frame. A faster move is a respawn or a warp."""
FRONTIER_SIZE = 8

_NEVER = 2**62

Cell = tuple[int, int]


class ByteChange(NamedTuple):
    """A step in which a byte changed, and what it takes to play that step again."""

    state_before: Snapshots
    pads: Bytes
    old: int
    new: int


@dataclass(frozen=True)
class RamTrace:
    """The RAM of a batch of machines at every step. Only the bytes that changed are stored for every step."""

    initial: Bytes
    """All of RAM before the first step, shape (machines, bytes)."""
    changed_offsets: Indices
    changed_values: Bytes
    """Shape (machines, steps + 1, len(changed_offsets))."""

    def bytes_at(self, offsets: list[int] | Indices) -> Bytes:
        """Return these bytes at every step, shape (machines, steps + 1, len(offsets))."""
        values = np.repeat(self.initial[:, None, offsets], self.changed_values.shape[1], axis=1)
        changed = np.isin(offsets, self.changed_offsets)
        columns = np.searchsorted(self.changed_offsets, np.asarray(offsets)[changed])
        values[..., changed] = self.changed_values[..., columns]
        return values

    def read(self, variable: Variable) -> Indices:
        """Return a variable at every step, shape (machines, steps + 1)."""
        return variable.decode(self.bytes_at(variable.offsets))


class PlayLog:
    """Plays inputs, and collects traces of RAM and statistics of each byte."""

    def __init__(self, runner: BranchRunner, rng: np.random.Generator) -> None:
        self.runner = runner
        self.rng = rng
        self.traces: list[RamTrace] = []
        """The first is of random play from the game's start."""
        self.steps = 0
        self.change_counts = np.zeros(len(ADDRESSES), np.int64)
        """On how many of the steps each byte changed."""
        self.sampled_changes: dict[int, list[ByteChange]] = defaultdict(list)
        self._next_sample_at = np.ones(len(ADDRESSES), np.int64)
        self._next_sample_at[STACK] = _NEVER
        self._steps_matching_oam = np.zeros(RAM_PAGES)

    @property
    def may_be_variable(self) -> Mask:
        """Which bytes are neither in the stack nor in the page that is copied to OAM, the sprites' memory."""
        offsets = np.arange(len(ADDRESSES))
        oam_pages = np.flatnonzero(self._steps_matching_oam > 0.7 * self.steps)
        return ~np.isin(offsets, STACK) & ~np.isin(offsets // 256, oam_pages)

    def play(self, states: Snapshots, pads: Bytes, on_step: Callable[[MachineView], None] | None = None) -> RamTrace:
        """Play `pads`, shape (machines, frames), and log and return the trace."""
        view = self.runner.run(states, pads[:, :0])
        memories = [view.memory]
        for frame in range(0, pads.shape[1], STEP_FRAMES):
            step_pads = pads[:, frame : frame + STEP_FRAMES]
            before = view
            view = self.runner.run(before.states, step_pads)
            memories.append(view.memory)
            self._count_changes(before, view, step_pads)
            self._count_oam_matches(view)
            if on_step:
                on_step(view)
        values = np.stack(memories, axis=1)
        changed = np.flatnonzero((values != values[:, :1]).any(axis=(0, 1)))
        self.traces.append(RamTrace(memories[0], changed, values[..., changed]))
        return self.traces[-1]

    def deltas(self, variable: Variable) -> Indices:
        """Return a variable's change on every step that has been played, as a flat array."""
        return np.concatenate([np.diff(trace.read(variable)).ravel() for trace in self.traces])

    def _count_changes(self, before: MachineView, after: MachineView, pads: Bytes) -> None:
        changed = before.memory != after.memory
        self.change_counts += changed.sum(axis=0)
        self.steps += len(changed)
        for offset in np.flatnonzero(self.change_counts >= self._next_sample_at).tolist():
            machine = int(self.rng.choice(np.flatnonzero(changed[:, offset])))
            old, new = int(before.memory[machine, offset]), int(after.memory[machine, offset])
            samples = self.sampled_changes[offset]
            samples.append(ByteChange(before.states[machine : machine + 1].copy(), pads[machine], old, new))
            # A byte's changes are sampled further and further apart, so that they come from different situations.
            self._next_sample_at[offset] = 2 * self.change_counts[offset] + 1 if len(samples) < CHANGES_KEPT else _NEVER

    def _count_oam_matches(self, view: MachineView) -> None:
        """Count, for each page of RAM, the machines in which it holds the tiles of half of the visible sprites."""
        tiles = view.memory[:, 1 : 256 * RAM_PAGES : 4].reshape(len(view.memory), RAM_PAGES, -1)
        matches = ((tiles == view.sprites[:, None, :, 1]) & view.visible[:, None]).sum(axis=2)
        num_visible = view.visible.sum(axis=1, keepdims=True).clip(1)
        self._steps_matching_oam += (matches >= 0.5 * num_visible).sum(axis=0)


def random_pads(rng: np.random.Generator, count: int, steps: int, favoured: int = 0) -> Bytes:
    """Return random inputs for `count` machines, shape (count, steps * STEP_FRAMES), that may favour one direction.

    Each machine has its own probabilities for the directions, for A and for B, and for repeating its last action.
    """
    prior = np.array(DIRECTION_PRIOR)
    if favoured:
        prior[favoured == DIRECTIONS] += FAVOURED_WEIGHT
    actions = DIRECTIONS
    probabilities = rng.dirichlet(prior, count)
    for button in (A, B):
        pressed = rng.uniform(0.2, 0.9, (count, 1))
        actions = np.concatenate([actions, actions | button])
        probabilities = np.hstack([probabilities * (1 - pressed), probabilities * pressed])
    actor = RandomActor(count, len(actions), rng, repeat=rng.uniform(0, 0.7, count), probabilities=probabilities)
    pads = actions[np.stack([actor() for _ in range(steps)], axis=1)]
    return np.repeat(pads, STEP_FRAMES, axis=1).astype(np.uint8)


class FrontierSearch:
    """A small Go-Explore over the player's position, which tries to get as far as it can in one direction."""

    def __init__(
        self, log: PlayLog, start: Snapshots, x: Variable, y: Variable | None, lives: Variable | None, direction: int
    ) -> None:
        self._log = log
        self._x = x
        self._y = y
        self._lives = lives
        self._direction = direction
        start_view = log.runner.view(start)
        self._initial_lives = _read_or_zero(lives, start_view)
        self._archive: dict[Cell, Snapshots] = {(int(self._progress(start_view)[0] // CELL_WIDTH), 0): start}
        self._times_chosen: dict[Cell, int] = defaultdict(int)
        self._alive = np.ones(NUM_MACHINES, bool)
        self._last_progress = np.zeros(NUM_MACHINES, np.int64)

    def run(self) -> Snapshots:
        """Search until there is no more progress, and return the furthest few states."""
        furthest_columns = []
        for _ in range(MAX_ITERATIONS):
            column, _ = max(self._archive)
            furthest_columns.append(column)
            if furthest_columns.count(column) > MAX_STALLED_ITERATIONS:
                break
            states = np.concatenate([self._archive[cell] for cell in self._choose_cells()])
            self._alive[:] = True
            self._last_progress = self._progress(self._log.runner.view(states))
            pads = random_pads(self._log.rng, NUM_MACHINES, ROLLOUT_STEPS, self._direction)
            self._log.play(states, pads, self._add_cells)
        return np.concatenate([self._archive[cell] for cell in sorted(self._archive, reverse=True)[:FRONTIER_SIZE]])

    def _choose_cells(self) -> list[Cell]:
        """Return a cell for each machine, preferring those that are far along and have seldom been chosen."""
        cells = sorted(self._archive, reverse=True)
        furthest = cells[0][0]
        weights = np.array([0.8 ** (furthest - cell[0]) / (1 + self._times_chosen[cell]) ** 2 + 1e-9 for cell in cells])
        chosen = [cells[index] for index in self._log.rng.choice(len(cells), NUM_MACHINES, p=weights / weights.sum())]
        for cell in chosen:
            self._times_chosen[cell] += 1
        return chosen

    def _add_cells(self, view: MachineView) -> None:
        """Archive the new cells of the machines that have neither lost a life nor been moved elsewhere."""
        progress = self._progress(view)
        self._alive &= _read_or_zero(self._lives, view) >= self._initial_lives
        self._alive &= np.abs(progress - self._last_progress) < MAX_SPEED * STEP_FRAMES
        self._last_progress = progress
        heights = _read_or_zero(self._y, view)
        for machine in np.flatnonzero(self._alive).tolist():
            cell = int(progress[machine] // CELL_WIDTH), int(heights[machine] // CELL_HEIGHT)
            if cell not in self._archive:
                self._archive[cell] = view.states[machine : machine + 1].copy()

    def _progress(self, view: MachineView) -> Indices:
        x = self._x.read(view.memory)
        return x if self._direction == RIGHT else -x


def _read_or_zero(variable: Variable | None, view: MachineView) -> Indices:
    return variable.read(view.memory) if variable else np.zeros(len(view.memory), np.int64)
