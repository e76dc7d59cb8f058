"""Small grey pictures, and a memory that says whether one is like any before it, at a cost that does not grow.

The memory hashes by locality (Datar and others, 2004). A picture is projected on random directions, and each projection
is rounded to a width that suits the threshold, so that pictures within it tend to round alike. Each table files
pictures under some of these rounded values, and a look-up compares only the newest few in its own drawer of each.
"""

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices
from ramcade.jit import entry, inline

HEIGHT = 36
"""Of a thumbnail, or a little more."""
DIRECTIONS = 96
WIDTH = 4
"""What projections are rounded to, in thresholds."""
TABLES = (96, 48, 32, 24, 24, *[16] * 5, *[12] * 8, *[8] * 12, *[5] * 6)
"""How many projections each table files by. Many find near twins in a crowd, and few find what is just near enough."""
DEPTH = 6
"""How many pictures of a drawer are compared."""
DRAWERS = 4096
STRIDE = 256
"""A comparison may give up after each run of this many pixels."""


def thumbnail(screen: Bytes) -> Bytes:
    return shrink(screen, max(len(screen) // HEIGHT, 1))


@entry
def shrink(screen: Bytes, factor: int) -> Bytes:
    """The mean of each square of pixels, over its three colours."""
    small = np.empty((screen.shape[0] // factor, screen.shape[1] // factor), np.uint8)
    for row in range(small.shape[0]):
        for column in range(small.shape[1]):
            total = 0
            for y in range(row * factor, (row + 1) * factor):
                for x in range(column * factor, (column + 1) * factor):
                    total += int(screen[y, x, 0]) + int(screen[y, x, 1]) + int(screen[y, x, 2])
            small[row, column] = total // (3 * factor * factor)
    return small


class Album:
    """Holds the newest `capacity` pictures of `pixels` values. One is new if its root mean square difference from each
    of them is above `threshold`. A picture just inside the threshold may be missed; none outside it is matched."""

    def __init__(self, pixels: int, threshold: float, capacity: int) -> None:
        rng = np.random.RandomState(0)  # whose numbers, unlike a Generator's, NumPy promises never to change
        self._signs = (2 * rng.randint(2, size=(DIRECTIONS, pixels)) - 1).astype(np.int8)
        self._width = max(int(WIDTH * threshold * pixels**0.5), 1)
        self._offsets = rng.randint(self._width, size=DIRECTIONS).astype(np.int64)
        self._mixers = np.zeros((len(TABLES), DIRECTIONS), np.int64)
        for mixer, count in zip(self._mixers, TABLES, strict=True):
            mixer[rng.permutation(DIRECTIONS)[:count]] = rng.randint(1, 2**31 - 1, size=count)
        self._limit = int(threshold**2 * pixels)
        # Pictures are numbered from 1 as they come, and number n is kept in slot n % capacity.
        self._pictures = np.zeros((capacity, pixels), np.uint8)
        self._older = np.zeros((capacity, len(TABLES)), np.int32)
        self._newest = np.zeros((len(TABLES), DRAWERS), np.int32)
        self._count = 0

    @property
    def pictures(self) -> Bytes:
        """A copy, oldest first."""
        capacity = len(self._pictures)
        return self._pictures[np.arange(max(self._count - capacity, 0) + 1, self._count + 1) % capacity]

    def clear(self) -> None:
        self._newest[:], self._count = 0, 0

    def offer(self, picture: Bytes, force: bool = False) -> bool:
        """Keep a picture if it is new, and say whether it was."""
        pixels, limit = picture.ravel(), -1 if force else self._limit
        drawers = _drawers(pixels, self._signs, self._offsets, self._width, self._mixers)
        new = _file(pixels, drawers, self._pictures, self._older, self._newest, self._count, limit)
        self._count += new
        return new


@entry
def _drawers(pixels: Bytes, signs: NDArray[np.int8], offsets: Indices, width: int, mixers: Indices) -> Indices:
    rounded = np.empty(len(signs), np.int64)
    for direction in range(len(signs)):
        total, row = np.int32(0), signs[direction]
        for i in range(len(pixels)):
            total = np.int32(total + np.int32(row[i]) * np.int32(pixels[i]))
        rounded[direction] = (total + offsets[direction]) // width
    drawers = np.empty(len(mixers), np.int64)
    for table in range(len(mixers)):
        mixed = 0
        for direction in range(len(rounded)):
            mixed += mixers[table, direction] * rounded[direction]
        drawers[table] = (mixed >> 16) % DRAWERS
    return drawers


@inline
def _within(a: Bytes, b: Bytes, limit: int) -> bool:
    distance = 0
    for first in range(0, len(a), STRIDE):
        part, these, those = np.int32(0), a[first : first + STRIDE], b[first : first + STRIDE]
        for i in range(len(these)):
            difference = np.int32(np.int32(these[i]) - np.int32(those[i]))
            part = np.int32(part + difference * difference)
        distance += int(part)
        if distance > limit:
            return False
    return True


@entry
def _file(
    pixels: Bytes,
    drawers: Indices,
    pictures: Bytes,
    older: NDArray[np.int32],
    newest: NDArray[np.int32],
    count: int,
    limit: int,
) -> bool:
    capacity = len(pictures)
    for table in range(len(drawers) if limit >= 0 else 0):
        number = newest[table, drawers[table]]
        for _ in range(DEPTH):
            if number <= max(count - capacity, 0):
                break
            if _within(pixels, pictures[number % capacity], limit):
                return False
            number = older[number % capacity, table]
    slot = (count + 1) % capacity
    pictures[slot] = pixels
    for table in range(len(drawers)):
        older[slot, table] = newest[table, drawers[table]]
        newest[table, drawers[table]] = count + 1
    return True
