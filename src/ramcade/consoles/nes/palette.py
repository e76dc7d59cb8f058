"""The NES's colours, computed from its composite video signal."""

import numpy as np

from ramcade.types import Bytes


def _colours() -> Bytes:
    """Return RGB for 64 colours under 8 emphases, shape (512, 3), decoding the PPU's square wave as a TV would."""
    low, high = np.array([[0.228, 0.312, 0.552, 0.880], [0.616, 0.840, 1.100, 1.100]])  # volts, for each brightness
    black = low[1]
    white = high[3]
    emphasis, level, hue, phase = np.ogrid[:8, :4, :16, :12]
    is_high = (hue == 0) | ((hue < 13) & ((hue + phase) % 12 < 6))
    dimmed = sum(((emphasis >> bit) & 1) * ((4 * bit + phase) % 12 < 6) for bit in range(3))
    volts = np.where(hue > 13, black, np.where(is_high, high[level], low[level]) * np.where(dimmed, 0.816, 1))
    signal = (volts - black) / (white - black)
    angle = np.pi * (phase + 3.9) / 6
    yiq = np.stack([(signal * wave).mean(-1) for wave in (1, 1.7 * np.cos(angle), 1.7 * np.sin(angle))], -1)
    rgb = yiq @ np.array([[1, 1, 1], [0.956, -0.272, -1.106], [0.621, -0.647, 1.703]])
    return np.array(rgb.clip(0, 1).reshape(-1, 3) * 255 + 0.5, np.uint8)


COLOURS = _colours()
