"""What a line of sight meets."""

import math

from ramcade.blocks.commands import DEGREE
from ramcade.blocks.records import HEIGHT, World
from ramcade.blocks.terrain import AIR, AROUND, index
from ramcade.jit import inline, outline, wide

EYES = 1.62
SIGHT = 16.0 * AROUND
ALONG_X, ALONG_Y, ALONG_Z = range(3)

Hit = tuple[int, float, int, int, int, int]
"""The kind of block, or air for none; the distance; the block's x, y and z; and the axis that the ray entered by."""


@inline
def sine(angle: int) -> float:
    """Rounded, so that the last bit of a platform's own sine cannot change a recording."""
    return math.floor(math.sin(angle * (math.pi / 180 / DEGREE)) * 2.0**20 + 0.5) / 2.0**20


@inline
def cosine(angle: int) -> float:
    return sine(angle + 90 * DEGREE)


@outline
def heading(pitch: int, yaw: int) -> tuple[float, float, float]:
    return sine(yaw) * cosine(pitch), -sine(pitch), cosine(yaw) * cosine(pitch)


@inline
def _first_crossing(start: float, speed: float) -> tuple[int, float, float]:
    """Along one axis: which way a ray goes, when it first crosses into another block, and how often after that."""
    if speed == 0:
        return 0, math.inf, math.inf
    inside = start - math.floor(start)
    return (1, (1 - inside) / speed, 1 / speed) if speed > 0 else (-1, -inside / speed, -1 / speed)


@inline
def cast(w: World, dx: float, dy: float, dz: float, reach: float) -> Hit:
    """Follow a ray from the eyes through one block after another (Amanatides and Woo, 1987)."""
    x, y, z = math.floor(w.x), math.floor(w.y + EYES), math.floor(w.z)
    step_x, next_x, every_x = _first_crossing(w.x, dx)
    step_y, next_y, every_y = _first_crossing(w.y + EYES, dy)
    step_z, next_z, every_z = _first_crossing(w.z, dz)
    while True:
        if next_y <= next_x and next_y <= next_z:
            y, distance, axis = y + step_y, next_y, ALONG_Y
            next_y += every_y
            if y < 0 or (y >= w.ceiling and step_y > 0):
                break
        elif next_x < next_z:
            x, distance, axis = x + step_x, next_x, ALONG_X
            next_x += every_x
        else:
            z, distance, axis = z + step_z, next_z, ALONG_Z
            next_z += every_z
        if distance > reach:
            break
        kind = wide(w.blocks[index(x, y, z) & 0x7FFFFFFF]) if y < HEIGHT else AIR  # the mask spares a test of the sign
        if kind != AIR:
            return kind, distance, x, y, z, axis
    return AIR, reach, x, y, z, ALONG_Y


@outline
def look(w: World, pitch: int, yaw: int, reach: float) -> Hit:
    dx, dy, dz = heading(pitch, yaw)
    return cast(w, dx, dy, dz, reach)
