"""Image stitching: replaying episodes, and painting each screen onto its map."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ramcade.envs.backend import Backend, Positions
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike
from ramcade.games.schema import Position
from ramcade.report.maps import sprite
from ramcade.report.maps.canvas import Canvas, Colours, pack_rgb, size_of
from ramcade.report.maps.tracks import Track, find_tracks
from ramcade.tasks.base import Task
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve
from ramcade.types import Bytes, Indices

MAX_PAINTED = 32
"""Of more episodes, the screens are taken from so many, which between them visit the most cells."""
BIN_SIZE = 8
MAX_SCREENS_PER_BIN = 3
"""Screens taken while the player is in one square of BIN_SIZE pixels. More would let standing still outvote moving."""
FULL_VOTE = 8
"""A pixel's usual weight. It is 1 near the player, and next to a change of map, where there may be a fade."""
SCROLL_SLACK = 4
"""The screen may lag the position by a frame, and so by a few pixels."""
MAX_SCROLL = 64
MAX_MISMATCH = 0.4
"""A screen is dropped if, wherever it is tried, a larger fraction of its pixels differ from the map's."""
MAX_DROPPED_FRACTION = 0.25
"""If more screens than this are dropped, the game flips from one screen to the next, and the camera is unknown."""


@dataclass(frozen=True)
class StitchedWorld:
    tracks: list[Track]
    canvases: dict[int, Canvas]
    """By map id."""
    cell_size: int
    sprites: list[Bytes]
    """The player's, as `SpriteCutter.sprites` gives them."""


def require_position(task: Task) -> Position:
    """Return where a task's game keeps the player's position, or refuse a game that cannot be mapped."""
    return task.require_console("a map needs a game file that names a position").game.require_position("A map")


def stitch(recordings: Sequence[Recording], rom: PathLike | None = None) -> StitchedWorld:
    """Replay recordings of one game, and return its maps and the player's tracks. The first one's game file is used."""
    by_emulator: dict[str, list[int]] = {}
    for index, recording in enumerate(recordings):
        if recording.emulation and recordings[0].emulation and recording.emulation.sha1 != recordings[0].emulation.sha1:
            raise RamcadeError(
                f"A map is of one ROM, and these are of {recordings[0].task.game} and {recording.task.game}."
            )
        by_emulator.setdefault(recording.emulation.core if recording.emulation else "", []).append(index)
    stitcher = Stitcher(require_position(resolve(recordings[0].replay_config)))
    found: dict[int, Track] = {}
    for indices in by_emulator.values():
        group = [recordings[index] for index in indices]
        task = _task_for_replays(recordings[0], group, rom)
        found |= dict(zip(indices, find_tracks(task, group), strict=True))
        with make_env(task, render_mode="rgb_array") as envs:
            for chosen in _widest_cover([found[index] for index in indices], stitcher.position.cell):
                for _ in replay(group[chosen], envs, name=f"Recording {indices[chosen] + 1}"):
                    stitcher.capture(envs.backend)
                stitcher.paint_pending(leaving_map=True)
    tracks = [found[index] for index in range(len(recordings))]
    if not stitcher.canvases:
        raise RamcadeError(f"The position in {task.name} never held in these episodes. Check its `when`.")
    dropped, total = stitcher.num_dropped, stitcher.num_screens
    if dropped > MAX_DROPPED_FRACTION * total:
        message = f"{dropped:,} of {total:,} screens fitted nowhere. Give [position] a `camera`."
        warnings.warn(message, RamcadeWarning, stacklevel=3)
    return StitchedWorld(tracks, stitcher.canvases, stitcher.position.cell, stitcher.cutter.sprites(stitcher.canvases))


def _task_for_replays(first: Recording, recordings: list[Recording], rom: PathLike | None) -> ConsoleTask:
    """Return the task of the `first` recording, with the starts and the emulator of these."""
    configs = {each.model_dump_json(): each for each in (recording.replay_config for recording in recordings)}
    tasks = [resolve(config) for config in configs.values()]
    task = resolve(first.replay_config).replace(
        start=list(dict.fromkeys(start for each in tasks for start in each.starts[:1])),
        moments={name: start for each in tasks for name, start in each.config.moments.items()},
        states={name: state for each in tasks for name, state in each.config.states.items()},
        rom=rom or tasks[0].config.rom,
        rom_identity=tasks[0].config.rom_identity,
    )
    return task.for_replay(recordings).without_observations().require_console("it has no map")


def _widest_cover(tracks: list[Track], cell_size: int) -> list[int]:
    """Return the indices of up to MAX_PAINTED tracks, each chosen for the most cells that the others lack."""
    missing = {index: track.cells(cell_size) for index, track in enumerate(tracks)}
    chosen: list[int] = []
    while missing and len(chosen) < MAX_PAINTED:
        chosen.append(max(missing, key=lambda index: len(missing[index])))
        covered = missing.pop(chosen[-1])
        missing = {index: cells - covered for index, cells in missing.items()}
    return sorted(chosen)


@dataclass(frozen=True)
class _Screen:
    positions: Positions
    colours: Colours
    entering_map: bool
    move: Indices


class Stitcher:
    """Paints screens onto a canvas for each map.

    Each screen is painted one step late, once it is known whether the player was about to leave the map.
    """

    def __init__(self, position: Position) -> None:
        self.position = position
        self.canvases: dict[int, Canvas] = {}
        self.num_screens = 0
        self.num_dropped = 0
        self._screens_per_bin: Counter[tuple[int, ...]] = Counter()
        self._cameras: dict[int, dict[tuple[int, int], Indices]] = {}  # By map id, then by the player's (x, y).
        self._pending: _Screen | None = None
        self._last_map_id: int | None = None
        self._last_xy = np.zeros(2, np.int64)
        self.cutter = sprite.SpriteCutter()

    def capture(self, backend: Backend) -> None:
        """Take the first env's screen if the map needs it."""
        positions = backend.positions()
        map_id = int(positions.map[0])
        changed_map = map_id != self._last_map_id
        self._last_map_id = map_id
        self.paint_pending(leaving_map=changed_map)
        bin_key = (map_id, *(positions.xy[0] // BIN_SIZE).tolist())
        if positions.known[0] and self._screens_per_bin[bin_key] < MAX_SCREENS_PER_BIN:
            left, top, right, bottom = self.position.view or (0, 0, None, None)
            colours = pack_rgb(backend.render(0)[top:bottom, left:right])
            is_blank = not colours.size or (colours == colours[0, 0]).all()
            if not is_blank:
                self._screens_per_bin[bin_key] += 1
                self._pending = _Screen(positions, colours, changed_map, positions.xy[0] - self._last_xy)
        self._last_xy = positions.xy[0]

    def paint_pending(self, leaving_map: bool) -> None:
        """Paint the screen of the step before, if one was taken."""
        screen = self._pending
        self._pending = None
        if screen is None:
            return
        self.num_screens += 1
        map_id = int(screen.positions.map[0])
        player = screen.positions.xy[0]
        if screen.positions.camera is None:
            corner = self._estimate_camera(map_id, player, screen.colours)
        else:
            corner = screen.positions.camera[0] + (self.position.view or [0, 0])[:2]
        if corner is None:
            self.num_dropped += 1
            return
        votes = np.full(screen.colours.shape, 1 if leaving_map or screen.entering_map else FULL_VOTE, np.int32)
        left, top = np.maximum(player - corner - sprite.HALF_SIZE, 0)
        right, bottom = np.maximum(player - corner + sprite.HALF_SIZE, 0)
        votes[top:bottom, left:right] = 1
        self.canvases.setdefault(map_id, Canvas(corner)).paint(corner, screen.colours, votes)
        if not (leaving_map or screen.entering_map):
            self.cutter.add(screen.move, map_id, player, corner, screen.colours)

    def _estimate_camera(self, map_id: int, player: Indices, colours: Colours) -> Indices | None:
        """Return a screen's top left corner on its map, for a game file with no `camera`, or None if it fits nowhere.

        A map's first screen is taken to be centred on the player. Any later one is matched with the canvas: since the
        nearest position already seen, it has scrolled by anything up to as far as the player has moved.
        """
        cameras = self._cameras.setdefault(map_id, {})
        corner: Indices = player - size_of(colours) // 2
        if cameras:
            seen = np.array(list(cameras))
            nearest = seen[np.abs(seen - player).sum(axis=1).argmin()]
            previous_corner = cameras[tuple(nearest.tolist())]
            moved = player - nearest
            mismatch = partial(self.canvases[map_id].mismatch, colours=colours)

            # First let the camera either stay or follow the player on each axis. Then refine one axis at a time.
            follows = ([0, 0], [1, 0], [0, 1], [1, 1])
            corner = min((previous_corner + moved * axes for axes in follows), key=mismatch)
            for axis in np.flatnonzero((moved != 0) & (abs(moved) <= MAX_SCROLL)):
                scrolls = range(min(moved[axis], 0) - SCROLL_SLACK, max(moved[axis], 0) + SCROLL_SLACK + 1)
                candidates = [np.where(np.arange(2) == axis, previous_corner + scroll, corner) for scroll in scrolls]
                corner = min([corner, *candidates], key=mismatch)
            if mismatch(corner) > MAX_MISMATCH:
                return None
        cameras[int(player[0]), int(player[1])] = corner
        return corner
