"""The guide: a reward bonus, in training only, for following known routes through a game (Ecoffet and others, 2021).

A route is the list of search cells that a trajectory passed through. All the routes from one start share a scale of
*waypoints*, which counts the steps of the first of them. An episode advances along that scale whenever it enters a cell
that any of them passed a little further on.
"""

from typing import NamedTuple

import numpy as np

from ramcade.jit import inline, kernel_including
from ramcade.types import Floats, Indices

LOOKAHEAD = 48
"""How many steps of a route an episode may skip and still count as following it."""
SPAN = 2**40
"""The waypoints of the start with index `i` count from `i * SPAN`."""


class Guide(NamedTuple):
    cells: Indices
    """The cell in which each step of each route ended, in the order of `waypoints`."""
    waypoints: Indices
    bonus: float
    """The reward for each waypoint that is passed."""
    reached: Indices
    """The furthest waypoint of each env's episode."""

    @classmethod
    def empty(cls, num_envs: int, bonus: float) -> "Guide":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), float(bonus), np.zeros(num_envs, np.int64))

    def with_route(self, cells: Indices, waypoints: Indices) -> "Guide":
        waypoints = np.concatenate([self.waypoints, waypoints])
        order = np.argsort(waypoints, kind="stable")
        return self._replace(cells=np.concatenate([self.cells, cells])[order], waypoints=waypoints[order])


@inline
def follow(guide: Guide, env: int, cell: int) -> float:
    """Advance an env along the routes, given the cell in which its step ended, and return its bonus."""
    before: int = guide.reached[env]
    low, high = 0, len(guide.waypoints)
    while low < high:
        middle = (low + high) // 2
        if guide.waypoints[middle] <= before:
            low = middle + 1
        else:
            high = middle
    while low < len(guide.waypoints) and guide.waypoints[low] <= before + LOOKAHEAD:
        if guide.cells[low] == cell:
            guide.reached[env] = guide.waypoints[low]
        low += 1
    return guide.bonus * float(guide.reached[env] - before)


@kernel_including()
def follow_all(guide: Guide, cells: Indices, rewards: Floats) -> None:
    """Do as `follow` for every env, and add the bonuses to `rewards`."""
    for env in range(len(cells)):
        rewards[env] += follow(guide, env, cells[env])
