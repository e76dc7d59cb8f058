"""The heads-up display that viewers of the block world are shown: the crosshair, the inventory and the compass."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from ramcade.types import Bytes

ZOOM, LINE_HEIGHT, COMPASS_RADIUS = 2, 13, 20


def draw_hud(view: Bytes, inventory: dict[str, int], held: str, compass_degrees: float | None) -> Bytes:
    """Return the square `view` enlarged, with the display drawn over it."""
    side = ZOOM * len(view)
    image = Image.fromarray(view).resize((side, side), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)
    middle = side // 2
    pen.line((middle - 5, middle, middle + 5, middle), "white")
    pen.line((middle, middle - 5, middle, middle + 5), "white")
    for line, (item, count) in enumerate(inventory.items()):
        label = _label(f"{count} {item.replace('_', ' ')}", "yellow" if item == held else "white")
        image.paste(label, (4, 4 + LINE_HEIGHT * line), label)
    if compass_degrees is not None:
        radius = COMPASS_RADIUS
        x, y = side - radius - 6, radius + 6
        angle = math.radians(compass_degrees)
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), "#222222", "white")
        pen.line((x, y, x + (radius - 3) * math.sin(angle), y - (radius - 3) * math.cos(angle)), "#ff4040", 3)
    return np.asarray(image)


@lru_cache(256)
def _label(text: str, colour: str) -> Image.Image:
    label = Image.new("RGBA", (120, LINE_HEIGHT + 2))
    ImageDraw.Draw(label).text((1, 0), text, colour, stroke_width=1, stroke_fill="black")
    return label
