"""The first-person picture: one ray for each pixel."""

import math
from typing import Any

from ramcade.blocks.commands import DEGREE
from ramcade.blocks.hands import FOOTING
from ramcade.blocks.rays import ALONG_X, ALONG_Y, EYES, SIGHT, Hit, cast, heading
from ramcade.blocks.records import Array, Rules, World
from ramcade.blocks.terrain import AIR, place_number
from ramcade.blocks.textures import BOTTOM, SIDE, TEXELS, TOP
from ramcade.jit import entry, inline, wide

HORIZON, ZENITH = (200.0, 222.0, 245.0), (92.0, 150.0, 235.0)
LIGHT_X, LIGHT_Z, LIGHT_BELOW = 0.68, 0.84, 0.62
"""Of a face, beside one that looks up. There are no shadows and no night."""
CRACKED = 0.35

Colour = tuple[float, float, float]


@entry
def draw(worlds: Any, rules: Rules, lanes: Array, pictures: Array) -> None:
    """Fill square pictures, (lanes, side, side, 3). The view is 90 degrees wide."""
    side = pictures.shape[1]
    for row, lane in enumerate(lanes):
        w = worlds[lane]
        ax, ay, az = heading(w.pitch, w.yaw)
        ux, uy, uz = heading(w.pitch - 90 * DEGREE, w.yaw)
        rx, _, rz = heading(wide(0), w.yaw + 90 * DEGREE)
        for down in range(side):
            v = 1 - (2 * down + 1) / side
            for across in range(side):
                u = (2 * across + 1) / side - 1
                scale = 1 / math.sqrt(1 + u * u + v * v)
                dx, dy, dz = (ax + u * rx + v * ux) * scale, (ay + v * uy) * scale, (az + u * rz + v * uz) * scale
                red, green, blue = _colour(w, rules, cast(w, dx, dy, dz, SIGHT), dx, dy, dz, side / TEXELS)
                pictures[row, down, across, 0] = red
                pictures[row, down, across, 1] = green
                pictures[row, down, across, 2] = blue


@inline
def _colour(w: World, rules: Rules, hit: Hit, dx: float, dy: float, dz: float, sharp: float) -> Colour:
    """Beyond the distance `sharp` a texel is under half a pixel, so a face has its mean colour and does not flicker."""
    kind, distance, x, y, z, axis = hit
    sky = _blend(HORIZON, ZENITH, max(dy, 0.0))
    if kind == AIR:
        return sky
    face = SIDE if axis != ALONG_Y else TOP if dy < 0 else BOTTOM
    light = LIGHT_X if axis == ALONG_X else LIGHT_Z if face == SIDE else 1.0 if face == TOP else LIGHT_BELOW
    texel = TEXELS * TEXELS
    if distance < sharp:
        at_x, at_y, at_z = w.x + dx * distance - x, w.y + EYES + dy * distance - y, w.z + dz * distance - z
        texel = _texel(at_z if axis == ALONG_Y else 1 - at_y) * TEXELS + _texel(at_z if axis == ALONG_X else at_x)
        if w.breaking == place_number(x, y, z):
            broken = w.progress / (FOOTING * rules.break_ticks[kind, w.held])
            light *= CRACKED if texel * 27 % 64 < 40 * broken else 1.0
    paint = rules.textures
    lit = paint[kind, face, texel, 0] * light, paint[kind, face, texel, 1] * light, paint[kind, face, texel, 2] * light
    haze = distance * distance / (SIGHT * SIGHT)
    return _blend(lit, sky, haze * haze)


@inline
def _texel(share: float) -> int:
    return min(max(int(share * TEXELS), 0), TEXELS - 1)


@inline
def _blend(a: Colour, b: Colour, share: float) -> Colour:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])
