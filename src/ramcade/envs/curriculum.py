"""Training along demonstrations: episodes begin further back as the agent succeeds (Salimans and Chen, 2018), and are
paid for following the way (Ecoffet and others, 2021)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Indices, Snapshots
from ramcade.envs import chance

REACH = 24
"""How many steps before the frontier an episode may begin."""
FRONTIER_SHARE = 0.5
"""The other episodes begin anywhere after the frontier, so that the rest of the way is not forgotten."""
LOOKAHEAD = 48
"""How many steps of a demonstration an episode may skip and still be on its way."""
PROOF = 72
"""An episode that follows the way this many steps past the frontier moves it, without waiting for its end."""

_EPISODE = np.dtype([("route", np.int64), ("began", np.int64), ("reached", np.int64)])


@dataclass(frozen=True)
class Route:
    """One demonstration on a console."""

    start: int
    """Which of the task's starts it begins at."""
    snapshots: Snapshots
    every: int
    """The steps from one snapshot to the next."""
    cells: Indices
    """Where each step ended."""
    success: bool


class Curriculum:
    """Each route has a frontier: the earliest of its steps from which the agent has succeeded."""

    def __init__(self, routes: list[Route], count: int, backward: bool, guide: float) -> None:
        """`guide` is paid for each step of a route that an episode leaves behind."""
        self._routes, self._backward, self.guide = routes, backward, guide
        self._lengths = np.array([len(route.cells) for route in routes])
        self._firsts = np.cumsum(self._lengths + LOOKAHEAD) - self._lengths - LOOKAHEAD
        self._cells = np.concatenate([np.pad(route.cells, (0, LOOKAHEAD), constant_values=-1) for route in routes])
        # A route that failed has no end to work back from, so all of it is open at once.
        self._frontiers = self._lengths * [backward and route.success for route in routes]
        self._episodes = np.zeros(count, _EPISODE)

    @property
    def left(self) -> float:
        """The share of the way that the frontiers have yet to move back over."""
        return float(self._frontiers.sum() / self._lengths.sum())

    def place(self, lane: int, start: int, seed: Indices) -> Snapshots | None:
        """Choose a route of this start for a new episode. Returns where it begins, or None for the true start."""
        which, side, where = chance.uniform(seed, chance.CURRICULUM).tolist()
        fitting = [number for number, route in enumerate(self._routes) if route.start == start]
        if not fitting:
            self._episodes[lane] = -1, 0, 0
            return None
        number = fitting[int(which * len(fitting))]
        route, frontier, length = self._routes[number], self._frontiers[number], self._lengths[number]
        offset = -where * max(REACH, 2 * route.every) if side < FRONTIER_SHARE else where * (length - frontier)
        point = int(np.clip(frontier + offset, 0, length - 1)) // route.every if self._backward else 0
        self._episodes[lane] = number, point * route.every, point * route.every
        return route.snapshots[point : point + 1] if point else None

    def follow(self, cells: Indices) -> NDArray[np.float64]:
        """Take note of where a step ended in each env. Returns what following the routes paid."""
        routes, began, reached = (self._episodes[name] for name in ("route", "began", "reached"))
        ahead = self._cells[(self._firsts[routes] + reached)[:, None] + np.arange(LOOKAHEAD)]
        gained: Indices = ((ahead == cells[:, None]) * np.arange(1, LOOKAHEAD + 1)).max(axis=1) * (routes >= 0)
        reached += gained
        through = (gained > 0) & (reached >= self._frontiers[routes] + PROOF)
        np.minimum.at(self._frontiers, routes[through], began[through])
        return self.guide * gained.astype(np.float64)

    def judge(self, lane: int, success: bool) -> bool:
        """Take note of an episode's end. Returns whether it began midway."""
        route, began, _ = self._episodes[lane].item()
        if success and route >= 0:
            self._frontiers[route] = min(self._frontiers[route], began)
        return bool(began)

    def state(self) -> dict[str, NDArray[Any]]:
        return {"frontiers": self._frontiers} | {name: self._episodes[name].copy() for name in _EPISODE.names or ()}

    def load_state(self, state: dict[str, NDArray[Any]]) -> None:
        self._frontiers = state["frontiers"].copy()
        for name in _EPISODE.names or ():
            self._episodes[name] = state[name]
