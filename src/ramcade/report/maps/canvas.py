"""The Canvas: the image of one map, in which the screens that showed a pixel vote on its colour."""

import numpy as np
from numpy.typing import NDArray

from ramcade.errors import RamcadeError
from ramcade.types import Bytes, Indices

Colours = NDArray[np.int32]
"""An image of shape (height, width), with each pixel as 0xRRGGBB or UNSEEN."""

UNSEEN = -1
GROWTH_MARGIN = 256
"""A canvas grows by this many more pixels than it must, so that it is seldom copied."""
MAX_PIXELS = 50_000_000


class Canvas:
    """An image that grows to hold whatever is painted on it. Corners and sizes are (x, y), in the map's own pixels.

    Each pixel runs a weighted Boyer-Moore majority vote. It ends up with the colour that most screens show there, so
    moving sprites leave no mark.
    """

    def __init__(self, corner: Indices) -> None:
        self._origin = corner.copy()
        self._colours = np.full((0, 0), UNSEEN, np.int32)
        self._vote_margins = np.zeros((0, 0), np.int32)
        self.low = corner.copy()
        """The top left corner of all that has been painted."""
        self.high = corner.copy()
        """Its bottom right corner."""

    @property
    def colours(self) -> Colours:
        """A copy of all that has been painted."""
        return self.crop(self.low, self.high - self.low)

    def paint(self, corner: Indices, colours: Colours, votes: NDArray[np.int32]) -> None:
        """Add an image whose top left is at `corner`. `votes` has its shape, and gives each pixel's weight."""
        end = corner + size_of(colours)
        self.low = np.minimum(self.low, corner)
        self.high = np.maximum(self.high, end)
        self._grow()
        region = _region(corner - self._origin, end - self._origin)
        margins = self._vote_margins[region]
        margins += np.where(self._colours[region] == colours, votes, -votes)
        np.copyto(self._colours[region], colours, where=margins < 0)
        np.abs(margins, out=margins)

    def crop(self, corner: Indices, size: Indices) -> Colours:
        """Return a copy of a rectangle, which may reach beyond what has been painted."""
        cropped = np.full(size[::-1], UNSEEN, np.int32)
        low, high = np.maximum(corner, self.low), np.minimum(corner + size, self.high)
        if (low < high).all():
            overlap = self._colours[_region(low - self._origin, high - self._origin)]
            cropped[_region(low - corner, high - corner)] = overlap
        return cropped

    def mismatch(self, corner: Indices, colours: Colours) -> float:
        """Return the fraction of the overlapping pixels in which an image at `corner` differs, or 1 if none overlap."""
        painted = self.crop(corner, size_of(colours))
        overlap = (painted != UNSEEN) & (colours != UNSEEN)
        if not overlap.any():
            return 1.0
        return float(np.count_nonzero(overlap & (painted != colours)) / np.count_nonzero(overlap))

    def _grow(self) -> None:
        """Pad the arrays until they cover `low` to `high`."""
        before = self._origin - self.low
        after = self.high - self._origin - size_of(self._colours)
        if max(*before, *after) <= 0:
            return
        check_size(*(self.high - self.low).tolist())
        before, after = (np.where(missing > 0, missing + GROWTH_MARGIN, 0) for missing in (before, after))
        padding = list(zip(before[::-1].tolist(), after[::-1].tolist(), strict=True))
        self._colours = np.pad(self._colours, padding, constant_values=UNSEEN)
        self._vote_margins = np.pad(self._vote_margins, padding)
        self._origin = self._origin - before


def pack_rgb(image: Bytes) -> Colours:
    """Return an RGB image, shape (height, width, 3), with one integer for each pixel."""
    red, green, blue = np.moveaxis(image.astype(np.int32), -1, 0)
    colours: Colours = red << 16 | green << 8 | blue
    return colours


def unpack_rgb(colours: Colours) -> Bytes:
    """Return the RGB image of packed colours, shape (height, width, 3)."""
    return np.stack([(colours >> shift) & 255 for shift in (16, 8, 0)], axis=-1).astype(np.uint8)


def size_of(colours: Colours) -> Indices:
    """Return an image's (width, height)."""
    return np.array(colours.shape[::-1])


def check_size(width: int, height: int) -> None:
    """Refuse a map that would take too much memory."""
    if width * height > MAX_PIXELS:
        raise RamcadeError(
            f"The map would be {width:,} by {height:,} pixels, and may have {MAX_PIXELS:,}. Map fewer starts, or give "
            "[position] a `when` that leaves out the frames in which x and y mean nothing."
        )


def _region(low: Indices, high: Indices) -> tuple[slice, slice]:
    return slice(low[1], high[1]), slice(low[0], high[0])
