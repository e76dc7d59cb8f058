"""Replays episodes, noting where the player was and painting each screen onto its map."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ramcade.envs.backend import Positions
from ramcade.envs.console.backend import ConsoleEnv
from ramcade.envs.retracing import fitted, retrace
from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.schema import Position
from ramcade.report.maps.canvas import Canvas, Colours, packed
from ramcade.tasks.recording import Recording
from ramcade.types import Indices

SHOTS = 3
"""How many screens are taken from each spot. More would let standing still outvote walking past."""
SPOT = 8
PLAYER = np.array([16, 24])
"""Half the width and height of what the player may hide."""
FULL_VOTE = 8
"""Where the player stands, and next to a change of map, where there may be a fade, a screen has only one vote."""
SLACK = 4
"""The picture may trail the position by a frame, and so by a few pixels."""
MOST_SCROLL = 64
MISFIT = 0.4
"""A screen that differs this much wherever it is tried is not of the map."""
MOST_MISFITS = 0.25
"""A larger share of such screens means that the game flips from one to the next, which cannot be worked out."""


@dataclass(frozen=True)
class Walk:
    """One episode: the start, and then each step."""

    known: NDArray[np.bool_]
    map: Indices
    xy: Indices


@dataclass(frozen=True)
class Survey:
    walks: list[Walk]
    canvases: dict[int, Canvas]
    cell: int
    drifted: int = 0
    """How many of the replays differed from their recordings."""


def survey(recordings: Sequence[Recording], rom: str | None = None) -> Survey:
    """The recordings are of one game, and are read as the first one's game file says."""
    tasks = [recording.replay_config.settled() for recording in recordings]
    if not tasks[0].on_console:
        raise RamcadeError(f"{tasks[0].nature}, and a map needs a game file that names a position.")
    task = fitted(tasks[0], recordings).replace(
        start=list(dict.fromkeys(each.start[0] for each in tasks)),
        moments={name: moment for each in tasks for name, moment in each.moments.items()},
        states={name: state for each in tasks for name, state in each.states.items()},
        rom=rom or tasks[0].rom,
    )
    drifts: list[str] = []
    painter, walks = Painter(task.load_game().require_position("A map")), []
    with closing(ConsoleEnv(task.unwatched(), 1, render_mode="rgb_array")) as envs:
        envs.autoreset = False
        for number, recording in enumerate(recordings, 1):
            steps = retrace(envs, recording, f"Recording {number}", on_drift=drifts.append)
            places = [painter.look(envs) for _ in chain([None], steps)]
            painter.finish()
            walks.append(Walk(*(np.concatenate([place[field] for place in places]) for field in range(3))))
    if not painter.canvases:
        raise RamcadeError(f"The position in {task.game} never held in these episodes. Check its `when`.")
    if painter.misfits > MOST_MISFITS * painter.shots:
        message = f"{painter.misfits:,} of {painter.shots:,} screens fitted nowhere. Give [position] a `camera`."
        warnings.warn(message, RamcadeWarning, stacklevel=3)
    return Survey(walks, painter.canvases, painter.position.cell, len(drifts))


@dataclass(frozen=True)
class _Shot:
    place: Positions
    colours: Colours
    arriving: bool


class Painter:
    """Each screen is painted a step late, once it is known whether the player was about to leave the map."""

    def __init__(self, position: Position) -> None:
        self.position = position
        self.canvases: dict[int, Canvas] = {}
        self.shots = self.misfits = 0
        self._taken: Counter[tuple[int, ...]] = Counter()
        self._cameras: dict[int, dict[tuple[int, int], Indices]] = {}
        self._waiting: _Shot | None = None
        self._map: int | None = None

    def look(self, envs: VectorEnv) -> Positions:
        place = envs.positions()
        area = int(place.map[0])
        self.finish(leaving=area != self._map)
        spot = (area, *(place.xy[0] // SPOT).tolist())
        if place.known[0] and self._taken[spot] < SHOTS:
            left, top, right, bottom = self.position.view or (0, 0, None, None)
            colours = packed(envs.screen()[top:bottom, left:right])
            if colours.size and (colours != colours[0, 0]).any():  # a blank screen shows no place
                self._taken[spot] += 1
                self._waiting = _Shot(place, colours, arriving=area != self._map)
        self._map = area
        return place

    def finish(self, leaving: bool = True) -> None:
        shot, self._waiting = self._waiting, None
        if shot is None:
            return
        area, xy, camera = int(shot.place.map[0]), shot.place.xy[0], shot.place.camera
        corner = self._fit(area, xy, shot.colours) if camera is None else camera[0] + (self.position.view or [0, 0])[:2]
        self.shots, self.misfits = self.shots + 1, self.misfits + (corner is None)
        if corner is not None:
            votes = np.full(shot.colours.shape, 1 if leaving or shot.arriving else FULL_VOTE, np.int32)
            (left, top), (right, bottom) = np.maximum([xy - corner - PLAYER, xy - corner + PLAYER], 0)
            votes[top:bottom, left:right] = 1
            self.canvases.setdefault(area, Canvas(corner)).paint(corner, shot.colours, votes)

    def _fit(self, area: int, xy: Indices, colours: Colours) -> Indices | None:
        """Where a screen belongs when the game file has no camera. The first is taken to be centred on the player.
        From the nearest place already seen, the screen has scrolled by anything up to as far as the player moved."""
        cameras = self._cameras.setdefault(area, {})
        corner: Indices = xy - np.array(colours.shape[::-1]) // 2
        if cameras:
            places = np.array(list(cameras))
            nearest = places[np.abs(places - xy).sum(axis=1).argmin()]
            first, moved, canvas = cameras[tuple(nearest.tolist())], xy - nearest, self.canvases[area]

            def misfit(corner: Indices) -> float:
                return 1 if (share := canvas.disagreement(corner, colours)) is None else share

            corner = min((first + moved * follows for follows in ([0, 0], [1, 0], [0, 1], [1, 1])), key=misfit)
            for axis in np.flatnonzero((moved != 0) & (abs(moved) <= MOST_SCROLL)):
                shifts = range(min(moved[axis], 0) - SLACK, max(moved[axis], 0) + SLACK + 1)
                tries = [np.where(np.arange(2) == axis, first + shift, corner) for shift in shifts]
                corner = min([corner, *tries], key=misfit)
            if misfit(corner) > MISFIT:
                return None
        cameras[int(xy[0]), int(xy[1])] = corner
        return corner
