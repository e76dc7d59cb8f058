"""The picture of one map, voted on pixel by pixel by the screens that showed it."""

import numpy as np
from numpy.typing import NDArray

from ramcade.errors import RamcadeError
from ramcade.types import Bytes, Indices

Colours = NDArray[np.int32]
"""Each pixel as 0xRRGGBB, or UNSEEN."""

UNSEEN = -1
MARGIN = 256
"""A canvas grows by this much more than it must."""
MAX_PIXELS = 50_000_000


def packed(picture: Bytes) -> Colours:
    red, green, blue = np.moveaxis(picture.astype(np.int32), -1, 0)
    colours: Colours = red << 16 | green << 8 | blue
    return colours


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RamcadeError(
            f"The map would be {width:,} by {height:,} pixels, and may have {MAX_PIXELS:,}. Map fewer starts, or give "
            "[position] a `when` that leaves out the moments at which x and y mean nothing."
        )


class Canvas:
    """Corners are (x, y), in the map's own pixels. The vote is Boyer and Moore's: a colour that most screens show at
    a pixel ends up there, so whoever walks past leaves no mark."""

    def __init__(self, corner: Indices) -> None:
        self._corner = corner.copy()
        self._colours, self._leads = np.full((0, 0), UNSEEN, np.int32), np.zeros((0, 0), np.int32)
        self.low, self.high = corner.copy(), corner.copy()
        """The corners of all that has been painted."""

    @property
    def colours(self) -> Colours:
        return self.view(self.low, self.high - self.low)

    def paint(self, corner: Indices, colours: Colours, votes: NDArray[np.int32]) -> None:
        size = np.array(colours.shape[::-1])
        self.low, self.high = np.minimum(self.low, corner), np.maximum(self.high, corner + size)
        self._grow()
        left, top = corner - self._corner
        area = np.s_[top : top + size[1], left : left + size[0]]
        leads = self._leads[area]
        leads += np.where(self._colours[area] == colours, votes, -votes)
        np.copyto(self._colours[area], colours, where=leads < 0)
        np.abs(leads, out=leads)

    def view(self, corner: Indices, size: Indices) -> Colours:
        """Any rectangle of it, as a copy."""
        seen = np.full(size[::-1], UNSEEN, np.int32)
        low, high = np.maximum(corner, self.low), np.minimum(corner + size, self.high)
        if (low < high).all():
            seen[_between(low - corner, high - corner)] = self._colours[
                _between(low - self._corner, high - self._corner)
            ]
        return seen

    def disagreement(self, corner: Indices, colours: Colours) -> float | None:
        """The share of the pixels that both have seen on which they differ, if there are any."""
        ours = self.view(corner, np.array(colours.shape[::-1]))
        shared = (ours != UNSEEN) & (colours != UNSEEN)
        return np.count_nonzero(shared & (ours != colours)) / np.count_nonzero(shared) if shared.any() else None

    def _grow(self) -> None:
        before, after = self._corner - self.low, self.high - self._corner - self._colours.shape[::-1]
        if max(*before, *after) > 0:
            check_size(*(self.high - self.low).tolist())
            before, after = (np.where(lack > 0, lack + MARGIN, 0) for lack in (before, after))
            padding = list(zip(before[::-1].tolist(), after[::-1].tolist(), strict=True))
            self._colours = np.pad(self._colours, padding, constant_values=UNSEEN)
            self._leads, self._corner = np.pad(self._leads, padding), self._corner - before


def _between(low: Indices, high: Indices) -> tuple[slice, slice]:
    return slice(low[1], high[1]), slice(low[0], high[0])
