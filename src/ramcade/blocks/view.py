"""The picture's rays, followed a bundle at a time.

All the rays of a bundle take a step together, in loops with no branches and in single precision, which the compiler
turns into vector instructions. They meet what `rays.cast` would, but for the odd ray that shaves an edge.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from ramcade.blocks.commands import DEGREE
from ramcade.blocks.outlook import Outlook, bearing, slices_in_the_way
from ramcade.blocks.rays import EYES, SIGHT, heading
from ramcade.blocks.records import Array, Layout, World
from ramcade.blocks.terrain import AIR, index
from ramcade.jit import inline, narrow, outline, single, trailing_zeros, unsigned, wide

BUNDLE = 1024
BEYOND = 0
"""The block that a ray ends on if it meets nothing. It is bedrock, and lost in the haze at SIGHT."""

_NUDGE = 2e-5
"""How far a step goes into the next block, so that rounding cannot leave it in the last."""
_TINY = 1e-12

Vector = tuple[float, float, float]
Wholes = Annotated[Array, Layout("<u4", (BUNDLE,))]
Reals = Annotated[Array, Layout("<f4", (BUNDLE,))]


class Camera(NamedTuple):
    block: tuple[int, int, int]
    eyes: Vector
    """From that block's corner, as are the points of the rays."""
    ahead: Vector
    up: Vector
    right: Vector
    side: float
    """In pixels. The view is 90 degrees wide."""


class Bundle:
    met: Wholes
    """For each pixel, the index of the block that it shows."""
    depth: Reals

    # Of the rays that are still going:
    pixel: Wholes
    distance: Reals
    slices: Annotated[Array, Layout("<i8", (BUNDLE,))]
    """As in `Outlook`."""

    # Passed from one loop to the next:
    dx: Reals
    dy: Reals
    dz: Reals
    sector: Wholes
    slope: Wholes
    slice: Wholes
    empty: Wholes
    """How many slices are, from that one on."""
    block: Wholes


@inline
def camera_of(w: World, side: int) -> Camera:
    block = math.floor(w.x), math.floor(w.y + EYES), math.floor(w.z)
    eyes = _singles((w.x - block[0], w.y + EYES - block[1], w.z - block[2]))
    ahead, up = _singles(heading(w.pitch, w.yaw)), _singles(heading(w.pitch - 90 * DEGREE, w.yaw))
    return Camera(block, eyes, ahead, up, _singles(heading(wide(0), w.yaw + 90 * DEGREE)), single(side))


@inline
def direction(camera: Camera, pixel: int) -> Vector:
    """Pixels are numbered along the rows."""
    centre, per_side = single(narrow(pixel)) + single(0.5), single(1) / camera.side
    row = np.floor(centre * per_side)
    u = single(2) * (centre - row * camera.side) * per_side - single(1)
    v = single(1) - (single(2) * row + single(1)) * per_side
    scale, (ax, ay, az), (ux, uy, uz) = single(1) / np.sqrt(single(1) + u * u + v * v), camera.ahead, camera.up
    rx, _, rz = camera.right
    return (ax + u * rx + v * ux) * scale, (ay + v * uy) * scale, (az + u * rz + v * uz) * scale


@inline
def point(camera: Camera, ray: Vector, distance: float) -> Vector:
    x, y, z = camera.eyes
    return x + ray[0] * distance, y + ray[1] * distance, z + ray[2] * distance


@inline
def to_face(at: float, speed: float) -> float:
    """Along one axis: how far a ray goes before it leaves the block that it is in."""
    inside = at - np.floor(at)
    distance: float = ((single(1) - inside if speed >= single(0) else inside) + single(_NUDGE)) / abs(speed)
    return distance


@outline
def follow(w: World, camera: Camera, outlook: Outlook, rays: Bundle, first: int, count: int) -> None:
    """Fill `met` and `depth` for so many pixels, from the first."""
    for ray in range(count):
        rays.pixel[ray], rays.distance[ray] = ray, 0
        rays.sector[ray], rays.slope[ray] = bearing(*direction(camera, first + ray))
    for ray in range(count):
        rays.slices[ray] = slices_in_the_way(w, outlook, rays.sector[ray], rays.slope[ray])
    while count:
        _step(camera, rays, first, count)
        for ray in range(count):  # apart, since its 64 bits would halve the rays in the other loops' vectors
            rays.empty[ray] = trailing_zeros(rays.slices[ray] >> rays.slice[ray])
        _leap(camera, rays, count, w.ceiling)
        count = _drop_arrivals(w, rays, count)


@inline
def _step(camera: Camera, rays: Bundle, first: int, count: int) -> None:
    """Into the next block."""
    for ray in range(count):
        rays.dx[ray], rays.dy[ray], rays.dz[ray] = dx, dy, dz = direction(camera, first + rays.pixel[ray])
        x, y, z = point(camera, (dx, dy, dz), rays.distance[ray])
        rays.distance[ray] += min(to_face(x, dx), to_face(y, dy), to_face(z, dz))
        behind, speed = _across_slices(camera, dx, dz)
        rays.slice[ray] = narrow(behind + rays.distance[ray] * speed)


@inline
def _leap(camera: Camera, rays: Bundle, count: int, ceiling: int) -> None:
    """Over any empty slices and down to the ceiling, and find the block there."""
    left, bottom, front = camera.block
    aloft = max(single(bottom - ceiling) + camera.eyes[1] + single(_NUDGE), single(0))
    for ray in range(count):
        behind, speed = _across_slices(camera, rays.dx[ray], rays.dz[ray])
        landing = (single(narrow(rays.slice[ray] + rays.empty[ray])) - behind + single(_NUDGE)) / speed
        descent = aloft / max(-rays.dy[ray], single(_TINY))
        distance = min(max(rays.distance[ray], landing, descent), single(SIGHT))
        x, y, z = point(camera, (rays.dx[ray], rays.dy[ray], rays.dz[ray]), distance)
        height = narrow(bottom + narrow(np.floor(y)))
        block = index(left + narrow(np.floor(x)), height, front + narrow(np.floor(z)))
        lost = (distance == single(SIGHT)) | (height < 0) | (height >= narrow(ceiling))
        rays.block[ray], rays.distance[ray] = BEYOND if lost else block, single(SIGHT) if lost else distance


@inline
def _drop_arrivals(w: World, rays: Bundle, count: int) -> int:
    """Close the ranks over the rays that have met a block. Returns how many go on."""
    going = 0
    for ray in range(count):
        pixel, block, distance, place = rays.pixel[ray], rays.block[ray], rays.distance[ray], unsigned(going)
        rays.met[pixel], rays.depth[pixel] = block, distance
        rays.pixel[place], rays.distance[place], rays.slices[place] = pixel, distance, rays.slices[ray]
        going += w.blocks[block] == AIR
    return going


@inline
def _across_slices(camera: Camera, dx: float, dz: float) -> tuple[float, float]:
    """How much of slice 0 is behind a ray's start, and how fast it crosses the slices."""
    along_x = abs(dx) >= abs(dz)
    start, speed = camera.eyes[0] if along_x else camera.eyes[2], dx if along_x else dz
    return start if speed >= single(0) else single(1) - start, max(abs(speed), single(_TINY))


@inline
def _singles(vector: Vector) -> Vector:
    return single(vector[0]), single(vector[1]), single(vector[2])
