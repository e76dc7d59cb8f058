"""Lays maps out on one sheet: those that the player walked between are joined, and the rest are insets."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ramcade.report.maps.canvas import UNSEEN, Canvas, Colours, check_size
from ramcade.report.maps.surveying import Survey, Walk
from ramcade.types import Indices

JOINED = 0.2
"""Maps that overlap are joined if they differ on less than this share. Through a door, they differ on far more."""
CROSSINGS_TRIED = 4
GAP = 24
"""Between groups, with room for a label."""


@dataclass(frozen=True)
class Sheet:
    colours: Colours
    origins: dict[int, Indices]
    """Where each map's pixel (0, 0) is."""
    labels: list[tuple[Indices, list[int]]]
    """The top left corner of each group, and its maps."""

    def place(self, walk: Walk) -> tuple[NDArray[np.bool_], Indices]:
        """Which of a walk's positions are on the sheet, and where."""
        xy = walk.xy + np.array([self.origins.get(area, (0, 0)) for area in walk.map.tolist()])
        inside = ((xy >= 0) & (xy < self.colours.shape[::-1])).all(axis=1)
        return walk.known & np.isin(walk.map, list(self.origins)) & inside, xy


@dataclass
class _Group:
    canvas: Canvas
    origins: dict[int, Indices]


def lay_out(survey: Survey) -> Sheet:
    groups = {area: _Group(canvas, {area: np.zeros(2, np.int64)}) for area, canvas in survey.canvases.items()}
    for (left, entered), offsets in _crossings(survey).items():
        if left in groups and entered in groups and groups[left] is not groups[entered]:
            _join(groups, left, entered, [offset for offset, _ in offsets.most_common(CROSSINGS_TRIED)], survey.cell)
    distinct = {id(group): group for group in groups.values()}.values()
    return _shelve(sorted(distinct, key=lambda group: -math.prod(group.canvas.high - group.canvas.low)))


def _crossings(survey: Survey) -> dict[tuple[int, int], Counter[tuple[int, ...]]]:
    """For each change of map, the last position in the one less the first in the other."""
    found: dict[tuple[int, int], Counter[tuple[int, ...]]] = {}
    for walk in survey.walks:
        maps, xy = walk.map[walk.known].tolist(), walk.xy[walk.known]
        for step in np.flatnonzero(np.diff(maps)).tolist():
            offset = tuple((xy[step] - xy[step + 1]).tolist())
            found.setdefault((maps[step], maps[step + 1]), Counter())[offset] += 1
    return found


def _join(groups: dict[int, _Group], left: int, entered: int, offsets: list[tuple[int, ...]], cell: int) -> None:
    """The step that crossed the edge is not known, so each straight one of up to two cells is tried."""
    ours, theirs = groups[left], groups[entered]
    lengths = sorted({*range(1, min(2 * cell, 32) + 1), cell}, key=lambda length: abs(length - cell))
    steps = [length * np.array(way) for length in lengths for way in ((1, 0), (-1, 0), (0, 1), (0, -1))]
    shifts = [ours.origins[left] + offset + step - theirs.origins[entered] for offset in offsets for step in steps]

    def misfit(shift: Indices) -> float:
        low, high = (
            np.maximum(ours.canvas.low, theirs.canvas.low + shift),
            np.minimum(ours.canvas.high, theirs.canvas.high + shift),
        )
        if (low >= high).any():  # screens that flip do not overlap, and should touch
            return JOINED * (1 - 0.5 / (1 + int((low - high).max())))
        share = ours.canvas.disagreement(low, theirs.canvas.view(low - shift, high - low))
        return 1 if share is None else share

    shift = min(shifts, key=misfit)
    if misfit(shift) < JOINED:
        colours = theirs.canvas.colours
        ours.canvas.paint(theirs.canvas.low + shift, colours, (colours != UNSEEN).astype(np.int32))
        ours.origins |= {area: origin + shift for area, origin in theirs.origins.items()}
        groups.update(dict.fromkeys(theirs.origins, ours))


def _trimmed(canvas: Canvas) -> tuple[Indices, Colours]:
    """Without the black round a small room."""
    colours = canvas.colours
    rows, columns = (np.flatnonzero((colours > 0).any(axis=axis)) for axis in (1, 0))
    corner = canvas.low + np.array([columns[0], rows[0]])
    return corner, colours[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _shelve(groups: list[_Group]) -> Sheet:
    """Largest first, each group goes to the highest and then leftmost corner that has room for it."""
    pictures = [_trimmed(group.canvas) for group in groups]
    sizes = [np.array(colours.shape[::-1]) + GAP for _, colours in pictures]
    width = max(*(size[0] for size in sizes), round(1.3 * math.sqrt(sum(map(math.prod, sizes)))))
    corners: list[Indices] = []
    for size in sizes:
        ends = np.array([(0, 0), *(corner + taken for corner, taken in zip(corners, sizes, strict=False))])
        free = (
            np.array([x, y])
            for y in sorted(set(ends[:, 1].tolist()))
            for x in sorted(set(ends[:, 0].tolist()))
            if x + size[0] <= width
            and not any(
                ((x, y) < end).all() and (at - size < (x, y)).all() for at, end in zip(corners, ends[1:], strict=True)
            )
        )
        corners.append(next(free))
    extent = np.max([corner + size for corner, size in zip(corners, sizes, strict=True)], axis=0) + GAP
    check_size(*extent.tolist())
    sheet = Sheet(np.full(extent[::-1], UNSEEN, np.int32), {}, [])
    for group, (low, colours), corner in zip(groups, pictures, corners, strict=True):
        left, top = corner + GAP
        sheet.colours[top : top + colours.shape[0], left : left + colours.shape[1]] = colours
        sheet.origins.update({area: origin - low + corner + GAP for area, origin in group.origins.items()})
        sheet.labels.append((corner + GAP, sorted(group.origins)))
    return sheet
