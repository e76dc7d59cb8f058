"""The first-person renderer: one ray per pixel, traced in packets and then shaded.

All the rays of a packet take a step together, in branch-free float32 loops that the compiler vectorises. They hit the
same blocks as `raycast.cast`, except for an occasional ray that grazes an edge.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from ramcade.blocks.catalogue import BOTTOM, SIDE, TEXELS, TOP
from ramcade.blocks.commands import DEGREE
from ramcade.blocks.interaction import GROUND_BREAK_SPEED
from ramcade.blocks.raycast import EYE_HEIGHT, VIEW_DISTANCE, EmptySpace, classify_ray, occupied_slices, view_direction
from ramcade.blocks.state import Array, Layout, Rules, World
from ramcade.blocks.terrain import AIR, NO_POSITION, block_index, unpack_position
from ramcade.jit import f32, i32, i64, inline, kernel, noinline, record_dtype, trailing_zeros, u64

PACKET_SIZE = 1024
MISS = 0
"""The block index of a ray that hits nothing. That block is bedrock, and the fog at VIEW_DISTANCE hides it."""
HORIZON_COLOUR = (200.0, 222.0, 245.0)
ZENITH_COLOUR = (92.0, 150.0, 235.0)
LIGHT_X, LIGHT_Z, LIGHT_BOTTOM = 0.68, 0.84, 0.62
"""The brightness of each face, relative to a top face. There are no shadows and no night."""
CRACK_BRIGHTNESS = 0.35
MEAN_TEXEL = TEXELS * TEXELS
"""The index of a texture's mean colour."""

_STEP_BIAS = 2e-5
"""How far a step goes into the next block, so that rounding cannot leave the ray in the previous one."""
_MIN_DIVISOR = 1e-12

Vector = tuple[float, float, float]
RayInts = Annotated[Array, Layout("<u4", (PACKET_SIZE,))]
RayFloats = Annotated[Array, Layout("<f4", (PACKET_SIZE,))]


class Camera(NamedTuple):
    block: tuple[int, int, int]
    """The block that contains the eye. Points are relative to its corner, which keeps float32 precise."""
    eye: Vector
    forward: Vector
    up: Vector
    right: Vector
    side: float
    """The image's side in pixels. The field of view is 90 degrees."""


class RayPacket:
    # The results, by pixel.
    hit: RayInts
    """The index of the block that the pixel shows."""
    depth: RayFloats

    # The state of the rays that are still active.
    pixel: RayInts
    distance: RayFloats
    slices: Annotated[Array, Layout("<i8", (PACKET_SIZE,))]
    """The mask from `raycast.occupied_slices`."""

    # Temporaries, passed from one loop to the next.
    dx: RayFloats
    dy: RayFloats
    dz: RayFloats
    sector: RayInts
    slope_bin: RayInts
    slice: RayInts
    empty: RayInts
    """The number of empty slices, from `slice` on."""
    block: RayInts


class Shading:
    """The shading inputs of each pixel of a packet."""

    face: RayInts
    texel: RayInts
    light: RayFloats
    elevation: RayFloats
    """The upward component of the ray, which sets the sky's colour."""
    colour: Annotated[Array, Layout("<f4", (PACKET_SIZE, 3))]


def make_scratch() -> tuple[Any, ...]:
    """Return the scratch records that one thread needs for `draw`."""
    return tuple(np.zeros(1, record_dtype(record))[0] for record in (EmptySpace, RayPacket, Shading))


@kernel
def draw(
    worlds: Any, rules: Rules, env_ids: Array, images: Array, scratch: tuple[EmptySpace, RayPacket, Shading]
) -> None:
    """Render these worlds into `images`, shape (envs, side, side, 3)."""
    empty_space, rays, shading = scratch
    side = images.shape[1]
    for i, env_id in enumerate(env_ids):
        w = worlds[env_id]
        pixels = images[i].reshape(-1)
        camera = _make_camera(w, side)
        empty_space.computed[:] = False
        for first in range(0, side * side, PACKET_SIZE):
            count = min(PACKET_SIZE, side * side - first)
            _trace(w, camera, empty_space, rays, first, count)
            _find_texels(camera, rays, shading, first, count)
            _add_cracks(w, rules, rays, shading, count)
            _shade(w, rules, rays, shading, pixels[3 * first : 3 * (first + count)])


@inline
def _make_camera(w: World, side: int) -> Camera:
    block = math.floor(w.x), math.floor(w.y + EYE_HEIGHT), math.floor(w.z)
    eye = _to_float32((w.x - block[0], w.y + EYE_HEIGHT - block[1], w.z - block[2]))
    forward = _to_float32(view_direction(w.pitch, w.yaw))
    up = _to_float32(view_direction(w.pitch - 90 * DEGREE, w.yaw))
    right = _to_float32(view_direction(i64(0), w.yaw + 90 * DEGREE))
    return Camera(block, eye, forward, up, right, f32(side))


@inline
def _to_float32(vector: Vector) -> Vector:
    return f32(vector[0]), f32(vector[1]), f32(vector[2])


@inline
def _ray_direction(camera: Camera, pixel: int) -> Vector:
    """Return the unit vector through a pixel's centre. Pixels are numbered in row-major order."""
    centre = f32(i32(pixel)) + f32(0.5)
    inverse_side = f32(1) / camera.side
    row = np.floor(centre * inverse_side)
    u = f32(2) * (centre - row * camera.side) * inverse_side - f32(1)
    v = f32(1) - (f32(2) * row + f32(1)) * inverse_side
    scale = f32(1) / np.sqrt(f32(1) + u * u + v * v)
    fx, fy, fz = camera.forward
    ux, uy, uz = camera.up
    rx, _, rz = camera.right
    return (fx + u * rx + v * ux) * scale, (fy + v * uy) * scale, (fz + u * rz + v * uz) * scale


@inline
def _point_on_ray(camera: Camera, direction: Vector, distance: float) -> Vector:
    x, y, z = camera.eye
    return x + direction[0] * distance, y + direction[1] * distance, z + direction[2] * distance


@inline
def _distance_to_face(position: float, direction: float) -> float:
    """Return how far a ray travels before it leaves its block along one axis."""
    fraction = position - np.floor(position)
    remaining = f32(1) - fraction if direction >= f32(0) else fraction
    distance: float = (remaining + f32(_STEP_BIAS)) / abs(direction)
    return distance


@noinline
def _trace(w: World, camera: Camera, empty_space: EmptySpace, rays: RayPacket, first: int, count: int) -> None:
    """Fill `rays.hit` and `rays.depth` for `count` pixels, starting at pixel `first`."""
    for ray in range(count):
        rays.pixel[ray] = ray
        rays.distance[ray] = 0
        rays.sector[ray], rays.slope_bin[ray] = classify_ray(*_ray_direction(camera, first + ray))
    for ray in range(count):
        rays.slices[ray] = occupied_slices(w, empty_space, rays.sector[ray], rays.slope_bin[ray])
    while count:
        _step(camera, rays, first, count)
        # This loop is separate, since its 64-bit values would halve the vector width of the others.
        for ray in range(count):
            rays.empty[ray] = trailing_zeros(rays.slices[ray] >> rays.slice[ray])
        _skip_empty_space(camera, rays, count, w.ceiling)
        count = _compact_rays(w, rays, count)


@inline
def _step(camera: Camera, rays: RayPacket, first: int, count: int) -> None:
    """Advance each ray into the next block."""
    for ray in range(count):
        dx, dy, dz = _ray_direction(camera, first + rays.pixel[ray])
        rays.dx[ray], rays.dy[ray], rays.dz[ray] = dx, dy, dz
        x, y, z = _point_on_ray(camera, (dx, dy, dz), rays.distance[ray])
        rays.distance[ray] += min(_distance_to_face(x, dx), _distance_to_face(y, dy), _distance_to_face(z, dz))
        behind, rate = _slice_motion(camera, dx, dz)
        rays.slice[ray] = i32(behind + rays.distance[ray] * rate)


@inline
def _skip_empty_space(camera: Camera, rays: RayPacket, count: int, ceiling: int) -> None:
    """Advance each ray past any empty slices and down to the world's ceiling, and find the block that it is in."""
    origin_x, origin_y, origin_z = camera.block
    above_ceiling = max(f32(origin_y - ceiling) + camera.eye[1] + f32(_STEP_BIAS), f32(0))
    for ray in range(count):
        behind, rate = _slice_motion(camera, rays.dx[ray], rays.dz[ray])
        to_occupied = (f32(i32(rays.slice[ray] + rays.empty[ray])) - behind + f32(_STEP_BIAS)) / rate
        to_ceiling = above_ceiling / max(-rays.dy[ray], f32(_MIN_DIVISOR))
        distance = min(max(rays.distance[ray], to_occupied, to_ceiling), f32(VIEW_DISTANCE))
        x, y, z = _point_on_ray(camera, (rays.dx[ray], rays.dy[ray], rays.dz[ray]), distance)
        height = i32(origin_y + i32(np.floor(y)))
        block = block_index(origin_x + i32(np.floor(x)), height, origin_z + i32(np.floor(z)))
        missed = (distance == f32(VIEW_DISTANCE)) | (height < 0) | (height >= i32(ceiling))
        rays.block[ray] = MISS if missed else block
        rays.distance[ray] = f32(VIEW_DISTANCE) if missed else distance


@inline
def _compact_rays(w: World, rays: RayPacket, count: int) -> int:
    """Move the rays that are still in air to the front of the packet, and return how many they are.

    Every ray is written as a hit and also as active, which avoids a branch. The wrong one is overwritten later.
    """
    active = 0
    for ray in range(count):
        pixel = rays.pixel[ray]
        block = rays.block[ray]
        distance = rays.distance[ray]
        rays.hit[pixel] = block
        rays.depth[pixel] = distance
        slot = u64(active)
        rays.slices[slot] = rays.slices[ray]
        rays.pixel[slot] = pixel
        rays.distance[slot] = distance
        active += i64(w.blocks[block] == AIR)
    return active


@inline
def _slice_motion(camera: Camera, dx: float, dz: float) -> tuple[float, float]:
    """Return the fraction of slice 0 that is behind a ray's origin, and the slices crossed per unit of distance."""
    along_x = abs(dx) >= abs(dz)
    origin = camera.eye[0] if along_x else camera.eye[2]
    direction = dx if along_x else dz
    behind = origin if direction >= f32(0) else f32(1) - origin
    return behind, max(abs(direction), f32(_MIN_DIVISOR))


@noinline
def _find_texels(camera: Camera, rays: RayPacket, shading: Shading, first: int, count: int) -> None:
    """Find the face, the texel and the light of each pixel's hit."""
    # Further away, a texel covers under half a pixel and would flicker, so the face's mean colour is drawn.
    detail_distance = camera.side / f32(TEXELS)
    for pixel in range(count):
        dx, dy, dz = _ray_direction(camera, first + pixel)
        x, y, z = _point_on_ray(camera, (dx, dy, dz), rays.depth[pixel])
        # The ray entered by the face that is nearest when it is traced backwards.
        back_x, back_y, back_z = _distance_to_face(x, -dx), _distance_to_face(y, -dy), _distance_to_face(z, -dz)
        on_y_face = back_y <= min(back_x, back_z)
        on_x_face = back_x < min(back_y, back_z)
        from_above = dy < f32(0)
        row = _texel_coordinate(z) if on_y_face else TEXELS - 1 - _texel_coordinate(y)
        column = _texel_coordinate(z) if on_x_face else _texel_coordinate(x)
        y_face = TOP if from_above else BOTTOM
        y_face_light = f32(1 if from_above else LIGHT_BOTTOM)
        side_light = f32(LIGHT_X if on_x_face else LIGHT_Z)
        shading.face[pixel] = y_face if on_y_face else SIDE
        shading.texel[pixel] = row * TEXELS + column if rays.depth[pixel] < detail_distance else MEAN_TEXEL
        shading.light[pixel] = y_face_light if on_y_face else side_light
        shading.elevation[pixel] = max(dy, f32(0))


@inline
def _texel_coordinate(position: float) -> int:
    return i32(np.floor(position * f32(TEXELS))) & (TEXELS - 1)


@inline
def _add_cracks(w: World, rules: Rules, rays: RayPacket, shading: Shading, count: int) -> None:
    """Darken a scattered share of the texels of the block that is being broken, in proportion to the progress."""
    if w.breaking == NO_POSITION:
        return
    block = block_index(*unpack_position(w.breaking))
    progress = w.progress / (GROUND_BREAK_SPEED * rules.break_ticks[w.blocks[block], w.held])
    for pixel in range(count):
        texel = shading.texel[pixel]
        if rays.hit[pixel] == block and texel != MEAN_TEXEL and texel * 27 % 64 < 40 * progress:
            shading.light[pixel] *= CRACK_BRIGHTNESS


@noinline
def _shade(w: World, rules: Rules, rays: RayPacket, shading: Shading, pixels: Array) -> None:
    """Fill the flat RGB `pixels` with each texel's colour, lit and then blended into the sky by distance fog."""
    for pixel in range(len(pixels) // 3):
        kind = w.blocks[rays.hit[pixel]]
        face = shading.face[pixel]
        texel = shading.texel[pixel]
        for channel in range(3):
            shading.colour[pixel, channel] = rules.textures[kind, face, texel, channel]
    for pixel in range(len(pixels) // 3):
        depth = rays.depth[pixel] / f32(VIEW_DISTANCE)
        fog = depth * depth * depth * depth
        for channel in range(3):
            lit = shading.colour[pixel, channel] * shading.light[pixel]
            sky_gradient = f32(ZENITH_COLOUR[channel] - HORIZON_COLOUR[channel])
            sky = f32(HORIZON_COLOUR[channel]) + shading.elevation[pixel] * sky_gradient
            pixels[u64(3 * pixel + channel)] = i32(lit * (f32(1) - fog) + sky * fog)
