"""Telling from an observation's space whether it is an image, and how its axes and values are laid out."""

from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import Space, spaces

Channels = Literal["first", "last"]

MIN_SIDE = 36
"""What the convolutions need. Anything smaller is taken as plain numbers."""
MAX_ASPECT_RATIO = 4
"""A longer array with two axes is a table, such as a history of RAM."""


class ImageFormat(NamedTuple):
    channels: Channels
    """`last` is (..., height, width, channels), and `first` is (..., height, width). Leading axes are channels too."""
    value_range: tuple[float, float]


def image_format(space: Space[Any]) -> ImageFormat | None:
    """Return the format of one observation, before ramcade stacks it, or None if it is not an image."""
    if not isinstance(space, spaces.Box) or not (channels := _channels(space.shape)):
        return None
    low, high = float(space.low.min()), float(space.high.max())
    if space.dtype == np.uint8:
        return ImageFormat(channels, (0, max(high, 1)))
    same_bounds = space.low.max() == low and space.high.min() == high
    usual = (low, high) in ((0, 1), (0, 255)) or ((low, high) == (-1, 1) and len(space.shape) > 2)
    return ImageFormat(channels, (low, high)) if same_bounds and usual else None


def _channels(shape: tuple[int, ...]) -> Channels | None:
    if len(shape) > 2 and min(shape[-3:-1]) >= max(MIN_SIDE, shape[-1]):
        return "last"
    if len(shape) < 2 or min(shape[-2:]) < MIN_SIDE:
        return None
    return "first" if len(shape) > 2 or max(shape) <= MAX_ASPECT_RATIO * min(shape) else None
