"""The player's sprite, cut out of the screens: it is what differs from the stitched map round the player."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ramcade.report.maps.canvas import UNSEEN, Canvas, Colours, size_of, unpack_rgb
from ramcade.types import Bytes, Indices

HALF_SIZE = np.array([16, 24])
"""Half the width and height of the region that the player's sprite may hide."""
DOWN, UP, RIGHT, LEFT = FACINGS = range(4)
MIN_SAMPLES, MAX_SAMPLES = 4, 48
MIN_SHARE = 0.3
"""A pixel belongs to the sprite if it has one colour, other than the map's, in this share of the samples."""
MIN_PIXELS = 16


class _Sample(NamedTuple):
    map_id: int
    corner: Indices
    colours: Colours


def facings(moves: Indices) -> Indices:
    """Return the direction of each move, given shape (..., 2)."""
    x, y = moves[..., 0], moves[..., 1]
    return np.where(abs(x) > abs(y), np.where(x > 0, RIGHT, LEFT), np.where(y < 0, UP, DOWN))


class SpriteCutter:
    """Collects the player's surroundings just after moves in each direction."""

    def __init__(self) -> None:
        self._samples: dict[int, list[_Sample]] = defaultdict(list)

    def add(self, move: Indices, map_id: int, player: Indices, screen_corner: Indices, screen: Colours) -> None:
        samples = self._samples[int(facings(move))]
        corner = player - HALF_SIZE
        (left, top), (right, bottom) = corner - screen_corner, player + HALF_SIZE - screen_corner
        fits = min(left, top) >= 0 and (size_of(screen) >= (right, bottom)).all()
        if move.any() and fits and len(samples) < MAX_SAMPLES:
            samples.append(_Sample(map_id, corner, screen[top:bottom, left:right].copy()))

    def sprites(self, canvases: dict[int, Canvas]) -> list[Bytes]:
        """Return an RGBA image for each of FACINGS, centred on the player. Return none if no sprite stands out."""
        found = {}
        for facing, samples in sorted(self._samples.items()):
            if (
                len(samples) >= MIN_SAMPLES
                and (sprite := _cut_out(samples, canvases))[..., 3].sum() >= 255 * MIN_PIXELS
            ):
                found[facing] = sprite
        return [found.get(facing, next(iter(found.values()))) for facing in FACINGS] if found else []


def _cut_out(samples: list[_Sample], canvases: dict[int, Canvas]) -> Bytes:
    seen = np.array([sample.colours for sample in samples])
    behind = np.array([canvases[sample.map_id].crop(sample.corner, 2 * HALF_SIZE) for sample in samples])
    in_front = (seen != behind) & (behind != UNSEEN)
    # For each sample and pixel, how many samples have that colour in front of the map there.
    agreeing = ((seen[:, None] == seen[None, :]) & in_front[None, :]).sum(axis=1)
    colours = np.take_along_axis(seen, agreeing.argmax(axis=0)[None], axis=0)[0]
    is_opaque = agreeing.max(axis=0) >= MIN_SHARE * len(samples)
    return np.dstack([unpack_rgb(colours), 255 * is_opaque]).astype(np.uint8)
