"""Random play, and the log of what it did to RAM."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ramcade.drafts.branch_runner import (
    DOWN,
    LEFT,
    RIGHT,
    UP,
    A,
    B,
    BranchRunner,
    MachineView,
    count_differing_tiles,
)
from ramcade.drafts.variables import Variable
from ramcade.envs.episodes import RandomActor
from ramcade.types import Bytes, Indices, Mask, Snapshots

STEP_FRAMES = 8
"""RAM is sampled, and an action is chosen, once in so many frames."""
CHANGES_KEPT = 3
"""How many ByteChanges are kept for each byte."""
PAGE = 256
MAX_OAM_SAMPLES = 100
OAM_TOLERANCES = np.array([8, 0, 0xFF, 8])
"""For y, tile, attributes and x. RAM already holds the sprites of the next frame."""

DIRECTIONS = np.array([RIGHT, LEFT, UP, DOWN, 0])
DIRECTION_PRIOR = np.array([1, 1, 0.7, 0.7, 0.3])
"""The Dirichlet distribution from which each machine draws its probabilities for DIRECTIONS."""
FAVOURED_WEIGHT = 6
TAPPING_SHARE = 0.3

IDLE_FROM = 4
"""An idle machine shows the game left alone from this step on. It may vary the game by a press in half as many."""

_NEVER = 2**62

StepCallback = Callable[[int, MachineView], None]
"""Takes the number of the step that is about to be played, and the machines."""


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
    scroll: Indices
    """As x + 256 * y, shape (machines, steps + 1)."""
    tiles_redrawn: Indices
    """How many background tiles changed on each step, shape (machines, steps)."""
    is_idle: Mask
    """Which machines left the controller alone."""

    @property
    def idle_steps(self) -> Mask:
        """The steps on which an idle machine's last presses have had their effect, shape (machines, steps)."""
        steps: Mask = self.is_idle[:, None] & (np.arange(self.tiles_redrawn.shape[1]) >= IDLE_FROM)
        return steps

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

    def __init__(self, runner: BranchRunner, rng: np.random.Generator, start: Snapshots) -> None:
        self.runner = runner
        self._offsets = np.arange(len(runner.addresses))
        self._stack = runner.stack(start)
        self.rng = rng
        self.traces: list[RamTrace] = []
        """The first is of random play from the game's start."""
        self.steps = 0
        self.change_counts = np.zeros_like(self._offsets)
        """On how many of the steps each byte changed."""
        self.sampled_changes: dict[int, list[ByteChange]] = defaultdict(list)
        self._next_sample_at = np.ones_like(self._offsets)
        self._next_sample_at[self._stack] = _NEVER
        self._steps_with_sprites = 0
        self._steps_matching_oam = np.zeros(runner.hardware.console_ram_size // PAGE)

    @property
    def in_sprite_page(self) -> Mask:
        """Which bytes are in the page that is copied to OAM, the sprites' memory."""
        pages = np.flatnonzero(self._steps_matching_oam > 0.3 * self._steps_with_sprites)
        return np.isin(self._offsets // PAGE, pages)

    @property
    def may_be_variable(self) -> Mask:
        """Which bytes are neither in the stack nor in the sprites' page."""
        return ~np.isin(self._offsets, self._stack) & ~self.in_sprite_page

    @property
    def may_be_counter(self) -> Mask:
        """Which bytes may be variables, or are sprites' tiles, in which the smallest games keep their digits."""
        is_tile: Mask = self._offsets % 4 == self.runner.hardware.oam_order.index(1)
        return self.may_be_variable | (self.in_sprite_page & is_tile)

    def value_ranges(self) -> tuple[Bytes, Bytes]:
        """Return the lowest and the highest value that each byte has had."""
        initial = np.concatenate([trace.initial for trace in self.traces])
        lowest, highest = initial.min(axis=0), initial.max(axis=0)
        for trace in self.traces:
            np.minimum.at(lowest, trace.changed_offsets, trace.changed_values.min(axis=(0, 1)))
            np.maximum.at(highest, trace.changed_offsets, trace.changed_values.max(axis=(0, 1)))
        return lowest, highest

    def play(self, states: Snapshots, pads: Bytes, before_step: StepCallback | None = None) -> RamTrace:
        """Play `pads`, shape (machines, frames), and log and return the trace."""
        is_idle = np.count_nonzero(pads[:, IDLE_FROM * STEP_FRAMES // 2 :], axis=1) == 0
        view = self.runner.run(states, pads[:, :0])
        memories, scrolls, tiles_redrawn = [view.memory], [view.scroll], []
        for frame in range(0, pads.shape[1], STEP_FRAMES):
            if before_step:
                before_step(frame // STEP_FRAMES, view)
            step_pads = pads[:, frame : frame + STEP_FRAMES]
            before = view
            view = self.runner.run(before.states, step_pads)
            memories.append(view.memory)
            scrolls.append(view.scroll)
            tiles_redrawn.append(count_differing_tiles(before.nametables, view.nametables))
            self._count_changes(before, view, step_pads)
            self._count_oam_matches(view)
        values = np.stack(memories, axis=1)
        changed = np.flatnonzero((values != values[:, :1]).any(axis=(0, 1)))
        trace = RamTrace(
            memories[0], changed, values[..., changed], np.stack(scrolls, 1), np.stack(tiles_redrawn, 1), is_idle
        )
        self.traces.append(trace)
        return trace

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
        """Count, for each page of RAM, the steps on which it holds half of the visible sprites, in any order."""
        if self._steps_with_sprites >= MAX_OAM_SAMPLES:
            return
        machine = self.rng.integers(len(view.memory))
        sprites = view.sprites[machine][view.visible[machine] & view.sprites[machine].any(axis=1)].astype(np.int64)
        if len(sprites):
            hardware, pages = self.runner.hardware, len(self._steps_matching_oam)
            order = list(hardware.oam_order)
            slots = view.memory[machine, : PAGE * pages].reshape(pages, -1, 1, 4)
            differences = np.abs(slots - (sprites + hardware.oam_origin)[:, order])
            matches = (differences <= OAM_TOLERANCES[order]).all(axis=3).any(axis=1)
            self._steps_with_sprites += 1
            self._steps_matching_oam += matches.mean(axis=1) >= 0.5


def random_pads(rng: np.random.Generator, count: int, steps: int, favoured: ArrayLike = 0) -> Bytes:
    """Return random inputs for `count` machines, shape (count, steps * STEP_FRAMES), each favouring a direction or 0.

    Each machine has its own probabilities for the directions, for A and for B, and for repeating its last action.
    """
    is_favoured = (np.broadcast_to(favoured, count)[:, None] == DIRECTIONS) & (DIRECTIONS != 0)
    weights = rng.gamma(DIRECTION_PRIOR + FAVOURED_WEIGHT * is_favoured)
    actions = DIRECTIONS
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    for button in (A, B):
        pressed = rng.uniform(0.2, 0.9, (count, 1))
        actions = np.concatenate([actions, actions | button])
        probabilities = np.hstack([probabilities * (1 - pressed), probabilities * pressed])
    actor = RandomActor(count, len(actions), rng, repeat=rng.uniform(0, 0.7, count), probabilities=probabilities)
    pads = actions[np.stack([actor() for _ in range(steps)], axis=1)]
    # Where only a new press counts, holding does little. So some machines tap, and some of those seldom.
    taps = rng.random((count, 1)) < TAPPING_SHARE
    pads[taps & (rng.random((count, steps)) > rng.uniform(0.15, 1, (count, 1)))] = 0
    frames = np.repeat(pads, STEP_FRAMES, axis=1).astype(np.uint8)
    frames[taps & (np.arange(steps * STEP_FRAMES) % STEP_FRAMES >= STEP_FRAMES - 2)] = 0
    return frames


def widened(steps: Mask, margin: int) -> Mask:
    """Return the steps that are within `margin` of one of these."""
    padded = np.pad(steps, ((0, 0), (margin, margin)))
    return np.asarray(sliding_window_view(padded, 2 * margin + 1, axis=1).any(axis=2))
