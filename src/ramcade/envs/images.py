"""Image observations: which spaces hold one, and with what channel order and range of values."""

from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import Space, spaces

Channels = Literal["first", "last"]

MIN_SIDE = 36
"""The smallest height and width that the CNN accepts. A smaller array is flattened instead."""
MAX_ASPECT_RATIO = 4
"""A 2-D array that is more elongated than this is a table, such as a history of RAM, and not a grey image."""


class ImageFormat(NamedTuple):
    channels: Channels
    """`last` is (..., height, width, channels), and `first` is (..., height, width). Leading axes are channels too."""
    value_range: tuple[float, float]


def image_format(space: Space[Any]) -> ImageFormat | None:
    """Return the format of one observation, before frame stacking, or None if it is not an image."""
    if not isinstance(space, spaces.Box) or not (channels := _channel_order(space.shape)):
        return None
    low, high = float(space.low.min()), float(space.high.max())
    if space.dtype == np.uint8:
        return ImageFormat(channels, (0, max(high, 1)))
    uniform_bounds = space.low.max() == low and space.high.min() == high
    pixel_range = (low, high) in ((0, 1), (0, 255)) or ((low, high) == (-1, 1) and len(space.shape) > 2)
    return ImageFormat(channels, (low, high)) if uniform_bounds and pixel_range else None


def _channel_order(shape: tuple[int, ...]) -> Channels | None:
    """Return where the channel axis of an image with this shape is, or None if no image has the shape."""
    if len(shape) > 2 and min(shape[-3:-1]) >= max(MIN_SIDE, shape[-1]):
        return "last"
    if len(shape) < 2 or min(shape[-2:]) < MIN_SIDE:
        return None
    if len(shape) == 2 and max(shape) > MAX_ASPECT_RATIO * min(shape):
        return None
    return "first"
