"""The MapRenderer: the world's image, and over it a heat map of visits, a flow field, or the moving players."""

import colorsys
import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from ramcade.report.maps.canvas import UNSEEN, unpack_rgb
from ramcade.report.maps.layout import GAP, lay_out
from ramcade.report.maps.stitching import StitchedWorld, Track
from ramcade.types import Bytes, Indices

Colour = tuple[int, ...]
Point = tuple[float, float]

BACKGROUND_COLOUR = (34, 38, 46)
TEXT_COLOUR = (225, 228, 234)
MAX_ZOOMED_SIDE = 800
"""A layout with no longer side is drawn at twice the size."""
LEGEND_HEIGHT = 40
LEGEND_WIDTH = 480
MAX_LABELLED_MAPS = 12
MAX_MOVE_CELLS = 3
"""A longer move in one step is a door or a warp."""
VIDEO_FPS = 30
MAX_VIDEO_SECONDS = 30
MAX_VIDEO_SIDE = 1920
FRAMES_PER_STEP = 4
TRAIL_STEPS = 6
GOLDEN_RATIO = 0.618
"""Hues that are this fraction of a turn apart stay distinct, however many there are."""
_ARROW = (1, -0.8 + 0.75j, -0.35, -0.8 - 0.75j)
"""The corners of an arrowhead that points right. Vectors here are complex numbers, so a product rotates them."""


class MapRenderer:
    """Draws a stitched world. Each image is RGB, shape (height, width, 3)."""

    def __init__(self, world: StitchedWorld) -> None:
        self.world = world
        self.layout = lay_out(world)
        self._zoom = 2 if max(self.layout.colours.shape) <= MAX_ZOOMED_SIDE else 1
        self._cell_side = world.cell_size * self._zoom
        self._max_move = MAX_MOVE_CELLS * max(world.cell_size, 16)
        self._font = ImageFont.load_default(14)
        self.visit_counts = Counter(cell for track in world.tracks for cell in self._visited_cells(track))
        """The steps spent in each cell, by its top left corner in the layout."""

    def world_image(self) -> Bytes:
        """Return the world alone."""
        return np.asarray(self._background(faded=False))

    def visits_image(self) -> Bytes:
        """Return a heat map of the steps spent in each cell, on a logarithmic scale."""
        image = self._background(faded=True)
        draw = ImageDraw.Draw(image, "RGBA")
        max_count = max(2, *self.visit_counts.values())
        for (x, y), count in self.visit_counts.items():
            left, top = x * self._zoom, y * self._zoom
            square = (left, top, left + self._cell_side - 1, top + self._cell_side - 1)
            draw.rectangle(square, (*_heat_colour(math.log(count, max_count)), 215))

        top = image.height - LEGEND_HEIGHT + 6
        draw.text((GAP, top), "Steps in a cell:  1", TEXT_COLOUR, self._font)
        for offset in range(200):
            draw.line((GAP + 130 + offset, top, GAP + 130 + offset, top + 16), _heat_colour(offset / 199))
        draw.text((GAP + 340, top), f"{max_count:,}", TEXT_COLOUR, self._font)
        return np.asarray(image)

    def flow_image(self) -> Bytes:
        """Return an arrow in each cell for the sum of the moves that left it, smaller where they nearly cancel."""
        sums: dict[Point, complex] = defaultdict(complex)
        distances: dict[Point, float] = defaultdict(float)
        for track in self.world.tracks:
            visible, xy = self.layout.locate(track)
            moves = np.diff(xy[visible], axis=0).tolist()
            for cell, (dx, dy) in zip(self._visited_cells(track), moves, strict=False):
                move = complex(dx, dy)
                if abs(move) <= self._max_move:
                    sums[cell] += move
                    distances[cell] += abs(move)

        image = self._background(faded=True)
        draw = ImageDraw.Draw(image)
        for (x, y), total in sums.items():
            if total:
                centre = complex(x * self._zoom + self._cell_side / 2, y * self._zoom + self._cell_side / 2)
                _draw_arrow(draw, centre, total, self._cell_side * (0.3 + 0.25 * abs(total) / distances[x, y]))

        top = image.height - LEGEND_HEIGHT + 6
        draw.text((GAP, top), "Which way players left a cell:", TEXT_COLOUR, self._font)
        for eighth in range(8):
            _draw_arrow(draw, complex(GAP + 220 + 28 * eighth, top + 8), 1j ** (eighth / 2), 10)
        return np.asarray(image)

    def player_frames(self) -> Iterator[Bytes]:
        """Yield video frames in which each episode's player is a dot with a trail, until its episode ends."""
        background = self._background(faded=False)
        shrink = min(1, MAX_VIDEO_SIDE / max(background.size))
        background = background.resize((round(background.width * shrink), round(background.height * shrink)))
        scale = self._zoom * shrink
        radius = max(4, min(self.world.cell_size, 16) * scale / 3)
        paths = [path for path in map(self._path, self.world.tracks) if len(path)]
        num_steps = max(map(len, paths))
        num_frames = min(num_steps * FRAMES_PER_STEP, VIDEO_FPS * MAX_VIDEO_SECONDS)
        for time in np.linspace(0, num_steps - 1, num_frames).tolist():
            image = background.copy()
            draw = ImageDraw.Draw(image)
            for index, path in enumerate(paths):
                if time <= len(path) - 1:
                    trail = [(x * scale, y * scale) for x, y in self._trail(path, time)]
                    colour = _hue_colour(index * GOLDEN_RATIO)
                    draw.line(trail, colour, round(radius / 2))
                    draw.circle(trail[-1], radius, colour, "black", 1)
            draw.text((GAP, image.height - 24), f"{len(paths)} episodes, step {int(time):,}", TEXT_COLOUR, self._font)
            yield np.asarray(image)

    def _visited_cells(self, track: Track) -> list[Point]:
        """Return the top left corner of the cell of each of a track's visible positions."""
        visible, xy = self.layout.locate(track)
        corners = xy - track.xy % self.world.cell_size
        return [(x, y) for x, y in corners[visible].tolist()]

    def _path(self, track: Track) -> Indices:
        """Return a track's points in the layout, shape (positions, 2). An unknown one repeats the last known one."""
        visible, xy = self.layout.locate(track)
        last_visible = np.maximum.accumulate(np.where(visible, np.arange(len(visible)), visible.argmax()))
        path: Indices = xy[last_visible] if visible.any() else xy[:0]
        return path

    def _trail(self, path: Indices, time: float) -> list[Point]:
        """Return a path's last few points since any jump. The last is interpolated, since `time` is between steps."""
        step = int(time)
        points = path[max(step - TRAIL_STEPS, 0) : step + 2].astype(np.float64)
        jumps = np.hypot(*np.diff(points, axis=0).T) > self._max_move
        if step + 1 < len(path):
            progress = 0 if jumps[-1] else time - step
            points[-1] = points[-2] + progress * (points[-1] - points[-2])
            jumps[-1] = False
        first = np.flatnonzero(jumps).max(initial=-1) + 1
        return [(x, y) for x, y in points[first:].tolist()]

    def _background(self, faded: bool) -> Image.Image:
        """Return the layout with its labels and room for a legend. If `faded`, it is dark grey."""
        colours = self.layout.colours
        pixels = unpack_rgb(colours)
        if faded:
            pixels[:] = 30 + 0.4 * pixels.mean(axis=-1, keepdims=True)
        pixels[colours == UNSEEN] = BACKGROUND_COLOUR
        height, width = (side * self._zoom for side in colours.shape)
        image = Image.new("RGB", (max(width, LEGEND_WIDTH), height + LEGEND_HEIGHT), BACKGROUND_COLOUR)
        image.paste(Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST))
        if len(self.layout.origins) > 1:
            draw = ImageDraw.Draw(image)
            for (x, y), map_ids in self.layout.groups:
                draw.text((x * self._zoom, y * self._zoom - 18), _group_label(map_ids), TEXT_COLOUR, self._font)
        return image


def _group_label(map_ids: list[int]) -> str:
    noun = "maps" if len(map_ids) > 1 else "map"
    more = "..." if len(map_ids) > MAX_LABELLED_MAPS else ""
    return f"{noun} {', '.join(map(str, map_ids[:MAX_LABELLED_MAPS]))}{more}"


def _heat_colour(fraction: float) -> Colour:
    return tuple(map(int, colormaps["plasma"](float(fraction), bytes=True)[:3]))


def _hue_colour(turns: float) -> Colour:
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(turns % 1, 0.8, 1))


def _draw_arrow(draw: ImageDraw.ImageDraw, centre: complex, direction: complex, size: float) -> None:
    """Draw an arrowhead whose hue gives its direction."""
    corners = (centre + size * direction / abs(direction) * corner for corner in _ARROW)
    colour = _hue_colour(math.atan2(direction.imag, direction.real) / math.tau)
    draw.polygon([(corner.real, corner.imag) for corner in corners], colour)
