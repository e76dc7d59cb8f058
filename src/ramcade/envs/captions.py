"""What a viewer of the block world is shown beside the view: the crosshair, the inventory and the compass."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from ramcade.consoles.base import Bytes

ZOOM, LINE, DIAL = 2, 13, 20


def captioned(view: Bytes, carried: dict[str, int], held: str, needle: float | None) -> Bytes:
    image = Image.fromarray(view).resize((ZOOM * len(view),) * 2, Image.Resampling.NEAREST)
    pen, middle = ImageDraw.Draw(image), image.width // 2
    pen.line((middle - 5, middle, middle + 5, middle), "white")
    pen.line((middle, middle - 5, middle, middle + 5), "white")
    for number, (item, count) in enumerate(carried.items()):
        label = _label(f"{count} {item.replace('_', ' ')}", "yellow" if item == held else "white")
        image.paste(label, (4, 4 + LINE * number), label)
    if needle is not None:
        x, y, angle = image.width - DIAL - 6, DIAL + 6, math.radians(needle)
        pen.ellipse((x - DIAL, y - DIAL, x + DIAL, y + DIAL), "#222222", "white")
        pen.line((x, y, x + (DIAL - 3) * math.sin(angle), y - (DIAL - 3) * math.cos(angle)), "#ff4040", 3)
    return np.asarray(image)


@lru_cache(256)
def _label(text: str, colour: str) -> Image.Image:
    label = Image.new("RGBA", (120, LINE + 2))
    ImageDraw.Draw(label).text((1, 0), text, colour, stroke_width=1, stroke_fill="black")
    return label
