"""The MapRenderer: the world's image, and over it a heat map of visits, a flow field, or the moving players."""

import colorsys
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from ramcade.report.maps.canvas import UNSEEN, unpack_rgb
from ramcade.report.maps.layout import GAP, lay_out
from ramcade.report.maps.sprite import FACINGS, HALF_SIZE, facings
from ramcade.report.maps.stitching import StitchedWorld
from ramcade.report.maps.tracks import Track
from ramcade.types import Bytes, Floats, Indices

Colour = tuple[int, ...]
Point = tuple[float, float]

BACKGROUND_COLOUR = (34, 38, 46)
TEXT_COLOUR = (225, 228, 234)
DOT_COLOUR = (255, 70, 70)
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
_ARROW = (1, -0.8 + 0.75j, -0.35, -0.8 - 0.75j)
"""The corners of an arrowhead that points right. Vectors here are complex numbers, so a product rotates them."""


class MapRenderer:
    """Draws a stitched world. Each image is RGB, shape (height, width, 3).

    Args:
        tracks: those of the world's tracks whose visits and flow are shown. The default is all of them.
    """

    def __init__(self, world: StitchedWorld, tracks: list[Track] | None = None) -> None:
        self.world = world
        self._tracks = tracks or world.tracks
        self.layout = lay_out(world)
        self._zoom = 2 if max(self.layout.colours.shape) <= MAX_ZOOMED_SIDE else 1
        self._cell_side = world.cell_size * self._zoom
        self._max_move = MAX_MOVE_CELLS * max(world.cell_size, 16)
        self._font = ImageFont.load_default(14)
        self.visit_counts = Counter(cell for track in self._tracks for cell in self._visited_cells(track))
        """The steps spent in each cell, by its top left corner in the layout."""

    def world_image(self) -> Bytes:
        """Return the world alone."""
        return np.asarray(self._background(faded=False))

    def visits_image(self) -> Bytes:
        """Return a heat map of the steps spent in each cell, on a logarithmic scale."""
        image = self._background(faded=True)
        draw = ImageDraw.Draw(image, "RGBA")
        max_count = max([2, *self.visit_counts.values()])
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
        for track in self._tracks:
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

    def player_frames(self, groups: Sequence[tuple[str, list[Track]]]) -> Iterator[Bytes]:
        """Yield video frames in which each episode's player walks until its episode ends. Each group of episodes has a
        title, and a map of its own beside the others."""
        background = self._background(faded=False)
        shrink = min(1, MAX_VIDEO_SIDE / max(len(groups) * background.width, background.height))
        background = background.resize((round(background.width * shrink), round(background.height * shrink)))
        scale = self._zoom * shrink
        markers = self._markers(scale)
        crowds = [_Crowd([path for path in map(self._path, tracks) if len(path)]) for _, tracks in groups]
        num_steps = max(crowd.points.shape[1] for crowd in crowds) - 1
        num_frames = min(num_steps * FRAMES_PER_STEP, VIDEO_FPS * MAX_VIDEO_SECONDS)
        for time in np.linspace(0, num_steps - 1, num_frames).tolist():
            panels = []
            for (title, tracks), crowd in zip(groups, crowds, strict=True):
                image = background.copy()
                points, headings = crowd.at(time, self._max_move)
                corners = np.rint(points * scale - np.array(markers[0].size) / 2).astype(np.int64)
                # Many players stand in one place. Those lower on the map are drawn in front.
                for y, x, facing in np.unique(np.column_stack([corners[:, ::-1], headings]), axis=0).tolist():
                    image.paste(markers[facing], (x, y), markers[facing])
                caption = f"{title}{len(tracks):,} episodes, step {int(time):,}"
                ImageDraw.Draw(image).text((GAP, image.height - 24), caption, TEXT_COLOUR, self._font)
                panels.append(np.asarray(image))
            yield np.hstack(panels)

    def _markers(self, scale: float) -> list[Image.Image]:
        """Return what is drawn for a player who faces each way: its sprite or, if that was not found, a dot."""
        if self.world.sprites:
            size = tuple(np.ceil(2 * HALF_SIZE * scale).astype(int).tolist())
            return [Image.fromarray(each).resize(size, Image.Resampling.NEAREST) for each in self.world.sprites]
        radius = round(max(4, min(self.world.cell_size, 16) * scale / 3))
        dot = Image.new("RGBA", (2 * radius + 1, 2 * radius + 1))
        ImageDraw.Draw(dot).circle((radius, radius), radius, DOT_COLOUR, "black", 1)
        return [dot] * len(FACINGS)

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


class _Crowd:
    """The paths of many players, as arrays."""

    def __init__(self, paths: list[Indices]) -> None:
        self.lengths = np.array([len(path) for path in paths], np.int64)
        width = self.lengths.max(initial=1) + 1
        self.points = np.zeros((len(paths), width, 2), np.int32)
        for row, path in zip(self.points, paths, strict=True):
            row[: len(path)] = path
            row[len(path) :] = path[-1]
        moves = np.diff(self.points, axis=1)
        last_move = np.maximum.accumulate(np.where(moves.any(axis=2), np.arange(width - 1), 0), axis=1)
        self.facings = np.take_along_axis(facings(moves), last_move, axis=1)

    def at(self, time: float, max_move: int) -> tuple[Floats, Indices]:
        """Return the point and the facing of each player who is still playing, at a time that may be between steps."""
        step = min(int(time), self.facings.shape[1] - 1)
        playing = time <= self.lengths - 1
        before, after = self.points[playing, step], self.points[playing, step + 1]
        is_walk = np.hypot(*(after - before).T) <= max_move
        return before + (time - step) * is_walk[:, None] * (after - before), self.facings[playing, step]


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
