"""The first-person picture: the colour of what each pixel's ray meets."""

from typing import Annotated, Any

import numpy as np

from ramcade.blocks.hands import FOOTING
from ramcade.blocks.outlook import Outlook
from ramcade.blocks.rays import SIGHT
from ramcade.blocks.records import Array, Layout, Rules, World
from ramcade.blocks.terrain import NOWHERE, index, place_of
from ramcade.blocks.textures import BOTTOM, SIDE, TEXELS, TOP
from ramcade.blocks.view import BUNDLE, Bundle, Camera, Reals, Wholes, camera_of, direction, follow, point, to_face
from ramcade.jit import inline, kernel, narrow, outline, record_dtype, single, unsigned

HORIZON, ZENITH = (200.0, 222.0, 245.0), (92.0, 150.0, 235.0)
LIGHT_X, LIGHT_Z, LIGHT_BELOW = 0.68, 0.84, 0.62
"""Of a face, beside one that looks up. There are no shadows and no night."""
CRACKED = 0.35
MEAN = TEXELS * TEXELS
"""The texel that stands for a whole face."""


class Paint:
    """For each pixel of a bundle."""

    face: Wholes
    texel: Wholes
    light: Reals
    rise: Reals
    colour: Annotated[Array, Layout("<f4", (BUNDLE, 3))]


def make_easel() -> tuple[Any, ...]:
    """The working space that a thread needs to draw."""
    return tuple(np.zeros(1, record_dtype(record))[0] for record in (Outlook, Bundle, Paint))


@kernel
def draw(worlds: Any, rules: Rules, lanes: Array, pictures: Array, easel: tuple[Outlook, Bundle, Paint]) -> None:
    """Fill square pictures, (lanes, side, side, 3)."""
    outlook, rays, paint = easel
    side = pictures.shape[1]
    for row, lane in enumerate(lanes):
        w, pixels = worlds[lane], pictures[row].reshape(-1)
        camera, outlook.surveyed[:] = camera_of(w, side), False
        for first in range(0, side * side, BUNDLE):
            count = min(BUNDLE, side * side - first)
            follow(w, camera, outlook, rays, first, count)
            _find_texels(camera, rays, paint, first, count)
            _crack(w, rules, rays, paint, count)
            _colour(w, rules, rays, paint, pixels[3 * first : 3 * (first + count)])


@outline
def _find_texels(camera: Camera, rays: Bundle, paint: Paint, first: int, count: int) -> None:
    """Beyond the distance `sharp` a texel is under half a pixel, so a face has its mean colour and does not flicker."""
    sharp = camera.side / single(TEXELS)
    for pixel in range(count):
        dx, dy, dz = ray = direction(camera, first + pixel)
        x, y, z = point(camera, ray, rays.depth[pixel])
        back_x, back_y, back_z = (
            to_face(x, -dx),
            to_face(y, -dy),
            to_face(z, -dz),
        )  # the least is the way that it came in
        level, across_x, from_above = back_y <= min(back_x, back_z), back_x < min(back_y, back_z), dy < single(0)
        texel = (_texel(z) if level else TEXELS - 1 - _texel(y)) * TEXELS + (_texel(z) if across_x else _texel(x))
        flat, upright = single(1 if from_above else LIGHT_BELOW), single(LIGHT_X if across_x else LIGHT_Z)
        paint.face[pixel] = (TOP if from_above else BOTTOM) if level else SIDE
        paint.texel[pixel] = texel if rays.depth[pixel] < sharp else MEAN
        paint.light[pixel], paint.rise[pixel] = flat if level else upright, max(dy, single(0))


@inline
def _texel(at: float) -> int:
    return narrow(np.floor(at * single(TEXELS))) & TEXELS - 1


@inline
def _crack(w: World, rules: Rules, rays: Bundle, paint: Paint, count: int) -> None:
    if w.breaking != NOWHERE:
        block = index(*place_of(w.breaking))
        broken = w.progress / (FOOTING * rules.break_ticks[w.blocks[block], w.held])
        for pixel in range(count):
            if rays.met[pixel] == block and paint.texel[pixel] != MEAN and paint.texel[pixel] * 27 % 64 < 40 * broken:
                paint.light[pixel] *= CRACKED


@outline
def _colour(w: World, rules: Rules, rays: Bundle, paint: Paint, pixels: Array) -> None:
    for pixel in range(len(pixels) // 3):
        kind, face, texel = w.blocks[rays.met[pixel]], paint.face[pixel], paint.texel[pixel]
        for channel in range(3):
            paint.colour[pixel, channel] = rules.textures[kind, face, texel, channel]
    for pixel in range(len(pixels) // 3):
        far = rays.depth[pixel] / single(SIGHT)
        haze = far * far * far * far
        for channel in range(3):
            lit = paint.colour[pixel, channel] * paint.light[pixel]
            sky = single(HORIZON[channel]) + paint.rise[pixel] * single(ZENITH[channel] - HORIZON[channel])
            pixels[unsigned(3 * pixel + channel)] = narrow(lit * (single(1) - haze) + sky * haze)
