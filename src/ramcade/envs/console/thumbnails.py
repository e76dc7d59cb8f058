"""Small grey images, and an approximate nearest-neighbour index over them whose cost does not grow as it fills.

The index uses locality-sensitive hashing (Datar and others, 2004). An image is projected on random directions, and each
projection is quantised to a width that suits the threshold, so that images within it tend to quantise alike. Each hash
table keys images by some of these values, and a query compares only the newest few images of its bucket in each table.
"""

import numpy as np
from numpy.typing import NDArray

from ramcade.jit import inline, kernel
from ramcade.types import Bytes, Indices

THUMBNAIL_HEIGHT = 36
DIRECTIONS = 96
BIN_WIDTH = 4
"""The width to which projections are quantised, in thresholds."""
TABLES = (96, 48, 32, 24, 24, *[16] * 5, *[12] * 8, *[8] * 12, *[5] * 6)
"""How many projections each table hashes. Many find near twins in a crowd, and few find what is just near enough."""
BUCKETS = 4096
BUCKET_DEPTH = 6
"""How many images of a bucket are compared."""
BLOCK = 256
"""A comparison may stop early after each block of this many pixels."""


def downscale(screen: Bytes, height: int) -> Bytes:
    """Return an RGB screen in grey, downscaled by a whole factor to at least `height` rows."""
    return _average_pool(screen, max(len(screen) // height, 1))


@kernel
def _average_pool(screen: Bytes, factor: int) -> Bytes:
    small = np.empty((screen.shape[0] // factor, screen.shape[1] // factor), np.uint8)
    for row in range(small.shape[0]):
        for column in range(small.shape[1]):
            total = 0
            for y in range(row * factor, (row + 1) * factor):
                for x in range(column * factor, (column + 1) * factor):
                    total += int(screen[y, x, 0]) + int(screen[y, x, 1]) + int(screen[y, x, 2])
            small[row, column] = total // (3 * factor * factor)
    return small


class LSHIndex:
    """Holds the newest `capacity` images of `pixels` values each.

    An image is novel if its root mean square difference from each of them is above `threshold`. A neighbour just inside
    the threshold may be missed, but none outside it is matched.
    """

    def __init__(self, pixels: int, threshold: float, capacity: int) -> None:
        rng = np.random.RandomState(0)  # NumPy promises never to change its numbers, unlike a Generator's.
        self._directions = (2 * rng.randint(2, size=(DIRECTIONS, pixels)) - 1).astype(np.int8)
        self._bin_width = max(int(BIN_WIDTH * threshold * pixels**0.5), 1)
        self._offsets = rng.randint(self._bin_width, size=DIRECTIONS).astype(np.int64)
        self._multipliers = np.zeros((len(TABLES), DIRECTIONS), np.int64)
        for multipliers, count in zip(self._multipliers, TABLES, strict=True):
            multipliers[rng.permutation(DIRECTIONS)[:count]] = rng.randint(1, 2**31 - 1, size=count)
        self._max_distance = int(threshold**2 * pixels)
        # Images are numbered from 1 as they come, and number n is kept in slot n % capacity.
        # Each bucket is a linked list, from `_newest` through `_older`.
        self._images = np.zeros((capacity, pixels), np.uint8)
        self._older = np.zeros((capacity, len(TABLES)), np.int32)
        self._newest = np.zeros((len(TABLES), BUCKETS), np.int32)
        self._count = 0

    @property
    def images(self) -> Bytes:
        """A copy of the images, flattened, oldest first."""
        capacity = len(self._images)
        return self._images[np.arange(max(self._count - capacity, 0) + 1, self._count + 1) % capacity]

    def clear(self) -> None:
        self._newest[:] = 0
        self._count = 0

    def add(self, image: Bytes) -> None:
        self._add(image, max_distance=-1)

    def add_if_novel(self, image: Bytes) -> bool:
        """Add an image if it is novel, and return whether it was."""
        return self._add(image, self._max_distance)

    def _add(self, image: Bytes, max_distance: int) -> bool:
        pixels = image.ravel()
        buckets = _hash(pixels, self._directions, self._offsets, self._bin_width, self._multipliers)
        added = _insert(pixels, buckets, self._images, self._older, self._newest, self._count, max_distance)
        if added:
            self._count += 1
        return added


@kernel
def _hash(pixels: Bytes, directions: NDArray[np.int8], offsets: Indices, width: int, multipliers: Indices) -> Indices:
    """Return the image's bucket in each table."""
    bins = np.empty(len(directions), np.int64)
    for direction in range(len(directions)):
        signs = directions[direction]
        projection = np.int32(0)
        for i in range(len(pixels)):
            projection = np.int32(projection + np.int32(signs[i]) * np.int32(pixels[i]))
        bins[direction] = (projection + offsets[direction]) // width
    buckets = np.empty(len(multipliers), np.int64)
    for table in range(len(multipliers)):
        key = 0
        for direction in range(len(bins)):
            key += multipliers[table, direction] * bins[direction]
        buckets[table] = (key >> 16) % BUCKETS
    return buckets


@inline
def _is_near(a: Bytes, b: Bytes, max_distance: int) -> bool:
    """Return whether the squared distance between two images is at most `max_distance`."""
    distance = 0
    for first in range(0, len(a), BLOCK):
        a_block = a[first : first + BLOCK]
        b_block = b[first : first + BLOCK]
        block_distance = np.int32(0)
        for i in range(len(a_block)):
            difference = np.int32(np.int32(a_block[i]) - np.int32(b_block[i]))
            block_distance = np.int32(block_distance + difference * difference)
        distance += int(block_distance)
        if distance > max_distance:
            return False
    return True


@kernel
def _insert(
    pixels: Bytes,
    buckets: Indices,
    images: Bytes,
    older: NDArray[np.int32],
    newest: NDArray[np.int32],
    count: int,
    max_distance: int,
) -> bool:
    """Insert an image unless one of its buckets holds a near one, and return whether it was inserted."""
    capacity = len(images)
    if max_distance >= 0:
        for table in range(len(buckets)):
            number = newest[table, buckets[table]]
            for _ in range(BUCKET_DEPTH):
                if number <= max(count - capacity, 0):
                    break
                if _is_near(pixels, images[number % capacity], max_distance):
                    return False
                number = older[number % capacity, table]
    slot = (count + 1) % capacity
    images[slot] = pixels
    for table in range(len(buckets)):
        older[slot, table] = newest[table, buckets[table]]
        newest[table, buckets[table]] = count + 1
    return True
