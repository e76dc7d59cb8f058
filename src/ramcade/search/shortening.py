"""Shortening a trajectory: the same search again, with the known trajectory as the measure of progress."""

import numpy as np

from ramcade.search.archive import Entry, visited_cells
from ramcade.search.cells import Location
from ramcade.search.explore import ExplorationPolicy, Rollout

MIN_LOOP_STEPS = 4
"""Two visits to one cell make a loop if they are at least this many steps apart."""
RANDOM_STEPS = (0, 1, 2, 4, 8, 16)
"""A rollout takes one of these numbers of random steps, and then follows the known trajectory."""


def loop_steps(entry: Entry) -> int:
    """Return how many steps a trajectory spends in loops: staying in a cell, or leaving it only to come back."""
    visits = list(visited_cells(entry.history))
    first_visits = dict(visits)  # They come latest first, so the earliest is written last.
    total = 0
    counted_from = len(entry.actions)
    for cell, step in visits:
        if step <= counted_from and step - first_visits[cell] >= MIN_LOOP_STEPS:
            total += step - first_visits[cell]
            counted_from = first_visits[cell]
    return total


class ShorteningPolicy(ExplorationPolicy):
    """Follows a known trajectory, after a few random steps.

    A state's progress is the last step at which the known trajectory was in the same cell. So its loops are skipped,
    and any faster route between two of its cells sets a record.
    """

    def __init__(self, num_actions: int, rng: np.random.Generator, known: Entry) -> None:
        super().__init__(num_actions, rng)
        self._known_actions = known.actions
        self._action_prior = np.bincount(list(known.actions), minlength=num_actions).astype(np.float64) + 0.1
        self._last_visits = dict(reversed(list(visited_cells(known.history))))

    def start_rollout(self, entry: Entry, times_selected: int) -> Rollout:
        rollout = super().start_rollout(entry, times_selected)
        rollout.reference_step = int(entry.location.progress)
        rollout.random_steps_left = self._random.choice(RANDOM_STEPS)
        return rollout

    def act(self, rollout: Rollout) -> int:
        rollout.random_steps_left -= 1
        rollout.reference_step += 1
        if rollout.random_steps_left >= 0 or rollout.reference_step > len(self._known_actions):
            return super().act(rollout)
        return self._known_actions[rollout.reference_step - 1]

    def relabel(self, rollout: Rollout, location: Location) -> Location:
        step = self._last_visits.get(location.cell)
        if step is None:
            return location._replace(zone=(), progress=rollout.location.progress)
        rollout.reference_step = step
        return location._replace(zone=(), progress=step)
