"""Beginning episodes along demonstrations, further back as the agent succeeds (Salimans and Chen, 2018)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Indices, Snapshots
from ramcade.envs import chance

REACH = 24
"""How many points before the frontier an episode may begin."""
FRONTIER_SHARE = 0.5
"""The other episodes begin anywhere after the frontier, so that the rest of the way is not forgotten."""


class Curriculum:
    """Each demonstration has a frontier: the earliest of its points from which the agent has succeeded."""

    def __init__(self, paths: list[Snapshots], successes: list[bool], count: int) -> None:
        """`paths` holds snapshots along each demonstration, from its start. One that failed has no end to work back
        from, so all of it is open at once."""
        self._snapshots = np.concatenate(paths)
        self._lengths = np.array([len(path) for path in paths])
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._frontiers = self._lengths * successes
        self._placed = np.zeros((count, 2), np.int64)  # the demonstration and the point of each episode under way

    @property
    def left(self) -> float:
        """The share of the way that the frontiers have yet to move back over."""
        return float(self._frontiers.sum() / self._lengths.sum())

    def place(self, lanes: Indices, seeds: Indices) -> tuple[Snapshots, Indices]:
        """Choose where new episodes begin. Returns the snapshots, and the lanes, of those that leave the true start."""
        which, side, where = chance.uniform(seeds[:, None], chance.CURRICULUM).T
        path = (which * len(self._lengths)).astype(np.int64)
        frontier, length = self._frontiers[path], self._lengths[path]
        offset = np.where(side < FRONTIER_SHARE, -where * REACH, where * (length - frontier))
        point = np.clip(frontier + np.floor(offset).astype(np.int64), 0, length - 1)
        self._placed[lanes] = np.stack([path, point], axis=1)
        return self._snapshots[(self._firsts[path] + point)[point > 0]], lanes[point > 0]

    def judge(self, lane: int, success: bool) -> bool:
        """Take note of an episode's end. Returns whether it began midway."""
        path, point = self._placed[lane]
        if success:
            self._frontiers[path] = min(self._frontiers[path], point)
        return bool(point)

    def state(self) -> dict[str, NDArray[Any]]:
        return {"frontiers": self._frontiers, "placed": self._placed}

    def load_state(self, state: dict[str, NDArray[Any]]) -> None:
        self._frontiers, self._placed = state["frontiers"].copy(), state["placed"].copy()
