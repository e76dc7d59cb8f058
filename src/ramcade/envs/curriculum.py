"""A curriculum along demonstrations.

Episodes start near the end of a demonstration, and further back as the agent succeeds (the backward algorithm of
Salimans and Chen, 2018). They also earn a bonus for following its cells (Ecoffet and others, 2021).
"""

from dataclasses import dataclass

import numpy as np

from ramcade import seeding
from ramcade.types import Arrays, Floats, Indices, Snapshots

START_WINDOW = 24
"""How many steps before the frontier an episode may start."""
FRONTIER_SHARE = 0.5
"""The share of episodes that start there. The others start anywhere after it, so that the rest is not forgotten."""
LOOKAHEAD = 48
"""How many steps of a demonstration an episode may skip and still count as following it."""
STEPS_TO_PASS = 72
"""An episode that follows a demonstration this many steps past the frontier moves it, without waiting for its end."""
STRAY_FRAMES = 600
"""The `patience` of a task that has none: an episode that earns neither reward nor bonus for so long is truncated."""

_NO_DEMO = -1


@dataclass(frozen=True)
class DemoTrajectory:
    """One demonstration, as states to start from and cells to follow."""

    start: str
    snapshots: Snapshots
    snapshot_interval: int
    """The steps from one snapshot to the next."""
    cells: Indices
    """The cell in which each step ended."""
    success: bool


class DemoCurriculum:
    """Keeps a frontier for each demonstration: the earliest of its steps from which the agent has succeeded.

    Args:
        backward: whether episodes start partway along the demonstrations.
        step_bonus: the reward for each step of a demonstration that an episode covers.
    """

    def __init__(self, demos: list[DemoTrajectory], num_envs: int, backward: bool, step_bonus: float) -> None:
        self._demos = demos
        self._backward = backward
        self._step_bonus = step_bonus
        self.patience = STRAY_FRAMES if step_bonus else None
        self._lengths = np.array([len(demo.cells) for demo in demos])
        # All demonstrations' cells in one array, each followed by padding for the lookahead.
        self._cells = np.concatenate([np.pad(demo.cells, (0, LOOKAHEAD), constant_values=-1) for demo in demos])
        self._offsets = np.cumsum(self._lengths + LOOKAHEAD) - self._lengths - LOOKAHEAD
        # A demonstration that failed has no end to work back from, so all of it is open at once.
        self._frontiers = np.where([backward and demo.success for demo in demos], self._lengths, 0)
        # For each env: which demonstration it follows, the step at which it started, and the step that it has reached.
        self._demo_ids = np.zeros(num_envs, np.int64)
        self._start_steps = np.zeros(num_envs, np.int64)
        self._reached_steps = np.zeros(num_envs, np.int64)

    @property
    def remaining(self) -> float:
        """The share of the demonstrations' steps that the frontiers have yet to move back over."""
        return float(self._frontiers.sum() / self._lengths.sum())

    def start_episode(self, env_id: int, start: str, seed: int) -> Snapshots | None:
        """Choose a demonstration for a new episode. Return the snapshot to start from, or None for the true start."""
        which, side, where = seeding.uniform(np.array([seed]), seeding.CURRICULUM).tolist()
        candidates = [demo_id for demo_id, demo in enumerate(self._demos) if demo.start == start]
        self._demo_ids[env_id] = _NO_DEMO
        self._start_steps[env_id] = self._reached_steps[env_id] = 0
        if not candidates:
            return None
        self._demo_ids[env_id] = demo_id = candidates[int(which * len(candidates))]
        if not self._backward:
            return None
        demo, frontier, length = self._demos[demo_id], self._frontiers[demo_id], self._lengths[demo_id]
        if side < FRONTIER_SHARE:
            step = frontier - where * max(START_WINDOW, 2 * demo.snapshot_interval)
        else:
            step = frontier + where * (length - frontier)
        index = int(np.clip(step, 0, length - 1)) // demo.snapshot_interval
        self._start_steps[env_id] = self._reached_steps[env_id] = index * demo.snapshot_interval
        return demo.snapshots[index : index + 1] if index else None

    def bonus(self, cells: Indices | None) -> Floats:
        """Advance each env along its demonstration, given the cell in which its step ended, and return its bonus."""
        if cells is None:
            return np.zeros(len(self._demo_ids))
        here = self._offsets[self._demo_ids] + self._reached_steps
        matches = self._cells[here[:, None] + np.arange(LOOKAHEAD)] == cells[:, None]
        steps_gained = np.where(matches, np.arange(1, LOOKAHEAD + 1), 0).max(axis=1)
        steps_gained[self._demo_ids == _NO_DEMO] = 0
        self._reached_steps += steps_gained
        passed = (steps_gained > 0) & (self._reached_steps >= self._frontiers[self._demo_ids] + STEPS_TO_PASS)
        np.minimum.at(self._frontiers, self._demo_ids[passed], self._start_steps[passed])
        return self._step_bonus * np.asarray(steps_gained, np.float64)

    def end_episode(self, env_id: int, success: bool) -> bool:
        """Move the frontier back if the episode succeeded. Return whether it was played from the true start."""
        demo_id, start_step = self._demo_ids[env_id], self._start_steps[env_id]
        if success and demo_id != _NO_DEMO:
            self._frontiers[demo_id] = min(self._frontiers[demo_id], start_step)
        return bool(start_step == 0)

    def state_dict(self) -> Arrays:
        """Return the arrays for a checkpoint. The keys are part of the stored format."""
        return {
            "frontiers": self._frontiers,
            "route": self._demo_ids,
            "began": self._start_steps,
            "reached": self._reached_steps,
        }

    def load_state_dict(self, state: Arrays) -> None:
        for key, array in self.state_dict().items():
            array[:] = state[key]
