"""Draws the world, and over it the visits, the flow and the walkers."""

import colorsys
import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from ramcade.report.maps.canvas import UNSEEN
from ramcade.report.maps.layout import GAP, lay_out
from ramcade.report.maps.surveying import Survey, Walk
from ramcade.types import Bytes, Indices

Colour = tuple[int, ...]
Point = tuple[float, float]

BACKGROUND, TEXT = (34, 38, 46), (225, 228, 234)
SMALL = 800
"""A sheet with no longer side is drawn at twice the size."""
KEY_HEIGHT, KEY_WIDTH = 40, 480
LONGEST_MOVE = 3
"""In cells. A longer one is a door or a warp."""
VIDEO_RATE, VIDEO_SECONDS, VIDEO_SIDE = 30, 30, 1920
FRAMES_A_STEP, TRAIL = 4, 6


class Atlas:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.sheet = survey, lay_out(survey)
        self._zoom = 2 if max(self.sheet.colours.shape) <= SMALL else 1
        self._side, self._font = survey.cell * self._zoom, ImageFont.load_default(14)
        self.visits = Counter(cell for walk in survey.walks for cell in self._cells(walk) if cell)
        """The steps spent in each cell, by its top left corner on the sheet."""

    def world(self) -> Image.Image:
        return self._background(faded=False)

    def heat(self) -> Image.Image:
        image, most = self._background(faded=True), max(2, *self.visits.values())
        pen = ImageDraw.Draw(image, "RGBA")
        for (x, y), steps in self.visits.items():
            left, top = x * self._zoom, y * self._zoom
            pen.rectangle((left, top, left + self._side - 1, top + self._side - 1), (*_hot(math.log(steps, most)), 215))
        top = image.height - KEY_HEIGHT + 6
        pen.text((GAP, top), "Steps in a cell:  1", TEXT, self._font)
        for offset in range(200):
            pen.line((GAP + 130 + offset, top, GAP + 130 + offset, top + 16), _hot(offset / 199))
        pen.text((GAP + 340, top), f"{most:,}", TEXT, self._font)
        return image

    def flow(self) -> Image.Image:
        """An arrow for the sum of the moves that left each cell. It is smaller where they nearly cancel."""
        image = self._background(faded=True)
        sums: dict[Point, complex] = defaultdict(complex)
        lengths: dict[Point, float] = defaultdict(float)
        for walk in self.survey.walks:
            shown, xy = self.sheet.place(walk)
            cells = [cell for cell in self._cells(walk) if cell]
            for cell, (dx, dy) in zip(cells, np.diff(xy[shown], axis=0).tolist(), strict=False):
                if 0 < abs(move := complex(dx, dy)) <= LONGEST_MOVE * max(self.survey.cell, 16):
                    sums[cell] += move
                    lengths[cell] += abs(move)
        pen = ImageDraw.Draw(image)
        for (x, y), total in sums.items():
            if total:
                middle = complex(x * self._zoom + self._side / 2, y * self._zoom + self._side / 2)
                _arrow(pen, middle, total, self._side * (0.3 + 0.25 * abs(total) / lengths[x, y]))
        top = image.height - KEY_HEIGHT + 6
        pen.text((GAP, top), "Which way players left a cell:", TEXT, self._font)
        for turn in range(8):
            _arrow(pen, complex(GAP + 220 + 28 * turn, top + 8), 1j ** (turn / 2), 10)
        return image

    def walkers(self) -> Iterator[Bytes]:
        """Frames in which every episode is a dot. A dot waits where it was last seen, and is gone when it ends."""
        backdrop = self._background(faded=False)
        shrink = min(1, VIDEO_SIDE / max(backdrop.size))
        backdrop = backdrop.resize((round(backdrop.width * shrink), round(backdrop.height * shrink)))
        paths = [path for walk in self.survey.walks if len(path := self._path(walk))]
        steps, scale = max(map(len, paths)), self._zoom * shrink
        radius = max(4, min(self.survey.cell, 16) * scale / 3)
        for time in np.linspace(0, steps - 1, min(steps * FRAMES_A_STEP, VIDEO_RATE * VIDEO_SECONDS)).tolist():
            pen = ImageDraw.Draw(image := backdrop.copy())
            for number, path in enumerate(paths):
                if time <= len(path) - 1:
                    trail = [(x * scale, y * scale) for x, y in self._trail(path, time)]
                    colour = _hue(number * 0.618)
                    pen.line(trail, colour, round(radius / 2))
                    pen.circle(trail[-1], radius, colour, "black", 1)
            pen.text((GAP, image.height - 24), f"{len(paths)} episodes, step {int(time):,}", TEXT, self._font)
            yield np.asarray(image)

    def _cells(self, walk: Walk) -> list[Point | None]:
        shown, xy = self.sheet.place(walk)
        corners = (xy - walk.xy % self.survey.cell).tolist()
        return [(x, y) if known else None for known, (x, y) in zip(shown.tolist(), corners, strict=True)]

    def _path(self, walk: Walk) -> Indices:
        shown, xy = self.sheet.place(walk)
        latest = np.maximum.accumulate(np.where(shown, np.arange(len(shown)), shown.argmax()))
        path: Indices = xy[latest] if shown.any() else xy[:0]
        return path

    def _trail(self, path: Indices, time: float) -> list[Point]:
        """The last few steps, back to any jump."""
        step = int(time)
        points = path[max(step - TRAIL, 0) : step + 2].astype(np.float64)
        jumps = np.hypot(*np.diff(points, axis=0).T) > LONGEST_MOVE * max(self.survey.cell, 16)
        if step + 1 < len(path):
            points[-1] = points[-2] + (0 if jumps[-1] else time - step) * (points[-1] - points[-2])
            jumps[-1] = False
        return [(x, y) for x, y in points[np.flatnonzero(jumps).max(initial=-1) + 1 :].tolist()]

    def _background(self, faded: bool) -> Image.Image:
        colours = self.sheet.colours
        pixels = np.stack([colours >> shift & 255 for shift in (16, 8, 0)], axis=-1).astype(np.uint8)
        if faded:
            pixels[:] = 30 + 0.4 * pixels.mean(axis=-1, keepdims=True)
        pixels[colours == UNSEEN] = BACKGROUND
        height, width = (side * self._zoom for side in colours.shape)
        image = Image.new("RGB", (max(width, KEY_WIDTH), height + KEY_HEIGHT), BACKGROUND)
        image.paste(Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST))
        pen = ImageDraw.Draw(image)
        for (x, y), maps in self.sheet.labels if len(self.sheet.origins) > 1 else ():
            label = f"map{'s' * (len(maps) > 1)} {', '.join(map(str, maps[:12]))}{'...' * (len(maps) > 12)}"
            pen.text((x * self._zoom, y * self._zoom - 18), label, TEXT, self._font)
        return image


def _hot(share: float) -> Colour:
    return tuple(map(int, colormaps["plasma"](float(share), bytes=True)[:3]))


def _hue(turns: float) -> Colour:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(turns % 1, 0.8, 1))


def _arrow(pen: ImageDraw.ImageDraw, middle: complex, way: complex, size: float) -> None:
    corners = (middle + size * way / abs(way) * corner for corner in (1, -0.8 + 0.75j, -0.35, -0.8 - 0.75j))
    pen.polygon([(point.real, point.imag) for point in corners], _hue(math.atan2(way.imag, way.real) / math.tau))
