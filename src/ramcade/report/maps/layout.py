"""The layout of all maps in one image: those that share an edge are joined, and the rest are packed beside them."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np

from ramcade.report.maps.canvas import UNSEEN, Canvas, Colours, check_size, size_of
from ramcade.report.maps.stitching import StitchedWorld
from ramcade.report.maps.tracks import Track
from ramcade.types import Indices, Mask

MAX_JOIN_MISMATCH = 0.2
"""Maps are joined if a smaller fraction of their overlap differs. On the two sides of a door, far more does."""
TRANSITIONS_TRIED = 4
GAP = 24
"""Pixels between groups of maps, with room for a label."""
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1))


@dataclass(frozen=True)
class Layout:
    colours: Colours
    origins: dict[int, Indices]
    """Where each map's pixel (0, 0) is in the image, by map id."""
    groups: list[tuple[Indices, list[int]]]
    """The top left corner of each group of joined maps, and their ids."""

    def locate(self, track: Track) -> tuple[Mask, Indices]:
        """Return which of a track's positions are in the image, shape (positions,), and where, shape (positions, 2)."""
        xy = track.xy + np.array([self.origins.get(map_id, (0, 0)) for map_id in track.map.tolist()])
        inside = ((xy >= 0) & (xy < size_of(self.colours))).all(axis=1)
        return track.known & np.isin(track.map, list(self.origins)) & inside, xy


@dataclass(eq=False)
class _Group:
    """Maps that have been joined on one canvas."""

    canvas: Canvas
    origins: dict[int, Indices]


def lay_out(world: StitchedWorld) -> Layout:
    """Return all of a world's maps in one image."""
    groups = {map_id: _Group(canvas, {map_id: np.zeros(2, np.int64)}) for map_id, canvas in world.canvases.items()}
    for (old_map, new_map), counts in _map_transitions(world).items():
        if old_map in groups and new_map in groups and groups[old_map] is not groups[new_map]:
            offsets = [offset for offset, _ in counts.most_common(TRANSITIONS_TRIED)]
            _join(groups, old_map, new_map, offsets, world.cell_size)
    distinct = dict.fromkeys(groups.values())
    return _pack(sorted(distinct, key=lambda group: -math.prod(group.canvas.high - group.canvas.low)))


def _map_transitions(world: StitchedWorld) -> dict[tuple[int, int], Counter[tuple[int, ...]]]:
    """Count, for each change of map, the offsets: the last position in the old map minus the first in the new one."""
    transitions: dict[tuple[int, int], Counter[tuple[int, ...]]] = defaultdict(Counter)
    for track in world.tracks:
        map_ids = track.map[track.known].tolist()
        xy = track.xy[track.known]
        for step in np.flatnonzero(np.diff(map_ids)).tolist():
            offset = tuple((xy[step] - xy[step + 1]).tolist())
            transitions[map_ids[step], map_ids[step + 1]][offset] += 1
    return transitions


def _join(
    groups: dict[int, _Group], old_map: int, new_map: int, offsets: list[tuple[int, ...]], cell_size: int
) -> None:
    """Merge the new map's group into the old map's, if they match across the edge that the player crossed.

    The move that crossed it is not known, so each straight one of up to two cells is tried.
    """
    fixed, moving = groups[old_map], groups[new_map]
    lengths = sorted({*range(1, min(2 * cell_size, 32) + 1), cell_size}, key=lambda length: abs(length - cell_size))
    moves = [length * np.array(direction) for length in lengths for direction in _DIRECTIONS]
    shifts = [fixed.origins[old_map] + offset + move - moving.origins[new_map] for offset in offsets for move in moves]

    def mismatch(shift: Indices) -> float:
        low = np.maximum(fixed.canvas.low, moving.canvas.low + shift)
        high = np.minimum(fixed.canvas.high, moving.canvas.high + shift)
        if (low >= high).any():  # Screens that flip do not overlap. They may be joined, and the closer the better.
            distance = int((low - high).max())
            return MAX_JOIN_MISMATCH * (1 - 0.5 / (1 + distance))
        return fixed.canvas.mismatch(low, moving.canvas.crop(low - shift, high - low))

    shift = min(shifts, key=mismatch)
    if mismatch(shift) < MAX_JOIN_MISMATCH:
        colours = moving.canvas.colours
        fixed.canvas.paint(moving.canvas.low + shift, colours, votes=(colours != UNSEEN).astype(np.int32))
        fixed.origins |= {map_id: origin + shift for map_id, origin in moving.origins.items()}
        groups.update(dict.fromkeys(moving.origins, fixed))


def _pack(groups: list[_Group]) -> Layout:
    """Return the groups packed, in their order, into an image that is a little wider than it is high."""
    images = [_trim_black_border(group.canvas) for group in groups]
    sizes = [size_of(colours) + GAP for _, colours in images]
    total_area = sum(math.prod(size) for size in sizes)
    width = max(*(size[0] for size in sizes), round(1.3 * math.sqrt(total_area)))
    boxes: list[tuple[Indices, Indices]] = []
    for size in sizes:
        corner = _first_free_corner(boxes, size, width)
        boxes.append((corner, corner + size))
    extent = np.max([end for _, end in boxes], axis=0) + GAP
    check_size(*extent.tolist())

    layout = Layout(np.full(extent[::-1], UNSEEN, np.int32), {}, [])
    for group, (low, colours), (box_corner, _) in zip(groups, images, boxes, strict=True):
        corner = box_corner + GAP
        left, top = corner
        layout.colours[top : top + colours.shape[0], left : left + colours.shape[1]] = colours
        layout.origins.update({map_id: origin - low + corner for map_id, origin in group.origins.items()})
        layout.groups.append((corner, sorted(group.origins)))
    return layout


def _first_free_corner(boxes: list[tuple[Indices, Indices]], size: Indices, width: int) -> Indices:
    """Return the highest, and then leftmost, corner at which a rectangle overlaps none of the (start, end) boxes."""
    xs = sorted({0, *(int(end[0]) for _, end in boxes)})
    ys = sorted({0, *(int(end[1]) for _, end in boxes)})

    def is_free(corner: Indices) -> bool:
        overlaps = any((corner < end).all() and (start < corner + size).all() for start, end in boxes)
        return corner[0] + size[0] <= width and not overlaps

    return next(filter(is_free, (np.array([x, y]) for y, x in product(ys, xs))))


def _trim_black_border(canvas: Canvas) -> tuple[Indices, Colours]:
    """Return the top left corner and the image of a canvas, without the black that surrounds a small room."""
    colours = canvas.colours
    rows = np.flatnonzero((colours > 0).any(axis=1))
    columns = np.flatnonzero((colours > 0).any(axis=0))
    corner = canvas.low + np.array([columns[0], rows[0]])
    return corner, colours[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
