"""Ray casting: exact voxel traversal for one ray, and a table that lets the renderer's rays skip empty space.

For empty-space skipping, the horizontal directions around the player are divided into sectors. Each sector is divided
into slices, one block thick, across its major axis. The player stands in slice 0. For each sector and slope,
`EmptySpace` has a mask with a bit set for each slice in which such a ray may hit a block.
"""

import math
from typing import Annotated

from ramcade.blocks.commands import DEGREE
from ramcade.blocks.state import COLUMN_BASE, HEIGHT, Array, Layout, World
from ramcade.blocks.terrain import AIR, LOAD_RADIUS, block_index, column_index
from ramcade.jit import f32, i32, i64, inline, leading_zeros, noinline, trailing_zeros, u64

EYE_HEIGHT = 1.62
VIEW_DISTANCE = 16.0 * LOAD_RADIUS
X_AXIS, Y_AXIS, Z_AXIS = range(3)

Hit = tuple[int, float, int, int, int, int]
"""The kind of block (air for a miss), its distance, its x, y and z, and the axis along which the ray entered it."""


@inline
def sine(angle: int) -> float:
    """Return the sine rounded to 20 bits, so that a platform's last bit cannot change how a recording replays."""
    return math.floor(math.sin(angle * (math.pi / 180 / DEGREE)) * 2.0**20 + 0.5) / 2.0**20


@inline
def cosine(angle: int) -> float:
    return sine(angle + 90 * DEGREE)


@noinline
def view_direction(pitch: int, yaw: int) -> tuple[float, float, float]:
    """Return the unit vector with this pitch and yaw."""
    return sine(yaw) * cosine(pitch), -sine(pitch), cosine(yaw) * cosine(pitch)


@inline
def _start_traversal(origin: float, direction: float) -> tuple[int, float, float]:
    """Return, for one axis, a ray's step (-1, 0 or 1), the distance to its first block boundary, and their spacing."""
    if direction == 0:
        return 0, math.inf, math.inf
    fraction = origin - math.floor(origin)
    if direction > 0:
        return 1, (1 - fraction) / direction, 1 / direction
    return -1, -fraction / direction, -1 / direction


@inline
def cast(w: World, dx: float, dy: float, dz: float, reach: float) -> Hit:
    """Return the first block that a ray from the eyes hits, by voxel traversal (Amanatides and Woo, 1987)."""
    x, y, z = math.floor(w.x), math.floor(w.y + EYE_HEIGHT), math.floor(w.z)
    step_x, next_x, delta_x = _start_traversal(w.x, dx)
    step_y, next_y, delta_y = _start_traversal(w.y + EYE_HEIGHT, dy)
    step_z, next_z, delta_z = _start_traversal(w.z, dz)
    while True:
        if next_y <= next_x and next_y <= next_z:
            axis = Y_AXIS
            distance = next_y
            y += step_y
            next_y += delta_y
            if y < 0 or (y >= w.ceiling and step_y > 0):
                break
        elif next_x < next_z:
            axis = X_AXIS
            distance = next_x
            x += step_x
            next_x += delta_x
        else:
            axis = Z_AXIS
            distance = next_z
            z += step_z
            next_z += delta_z
        if distance > reach:
            break
        # The mask lets the compiler drop its test for a negative index.
        kind = i64(w.blocks[block_index(x, y, z) & 0x7FFFFFFF]) if y < HEIGHT else AIR
        if kind != AIR:
            return kind, distance, x, y, z, axis
    return AIR, reach, x, y, z, Y_AXIS


@noinline
def cast_at_angles(w: World, pitch: int, yaw: int, reach: float) -> Hit:
    """Return the first block that a ray with this pitch and yaw hits."""
    dx, dy, dz = view_direction(pitch, yaw)
    return cast(w, dx, dy, dz, reach)


SECTORS_PER_QUADRANT = 16
SECTORS = 4 * SECTORS_PER_QUADRANT
SLICES = int(VIEW_DISTANCE)
"""The number of slices in the table. Those beyond are never skipped."""
ALL_SLICES = -1
MIN_SLOPE, MAX_SLOPE = -2.0, 3.0
"""The range of the table, in blocks of rise per slice. A steeper ray soon ends, so it skips nothing."""
SLOPE_BINS = 320
TOO_STEEP = SLOPE_BINS
"""The slope bin of a ray outside that range."""
GROUND_TOP, CANOPY_BOTTOM, CANOPY_TOP = range(3)

_BINS_PER_SLOPE = SLOPE_BINS / (MAX_SLOPE - MIN_SLOPE)
_EPSILON = 1e-4
_MAX_SLICE_COLUMNS = 2 + math.ceil(2 * SLICES / SECTORS_PER_QUADRANT)


class EmptySpace:
    """The table for one viewpoint. A sector is computed when a ray first needs it."""

    computed: Annotated[Array, Layout("u1", (SECTORS,))]
    slices: Annotated[Array, Layout("<i8", (SECTORS, SLOPE_BINS + 1))]
    edges: Annotated[Array, Layout("<u4", (3, SLICES))]
    """Scratch space for one sector. A slice is empty from GROUND_TOP to CANOPY_BOTTOM, and from CANOPY_TOP up."""


@inline
def classify_ray(dx: float, dy: float, dz: float) -> tuple[int, int]:
    """Return a ray's sector and slope bin."""
    along_x = abs(dx) >= abs(dz)
    major = dx if along_x else dz
    minor = dz if along_x else dx
    quadrant = (2 if along_x else 0) + (1 if major < f32(0) else 0)
    per_slice = f32(1) / max(abs(major), f32(_EPSILON))
    part = min((minor * per_slice + f32(1)) * f32(SECTORS_PER_QUADRANT / 2), f32(SECTORS_PER_QUADRANT - 1))
    slope = (dy * per_slice - f32(MIN_SLOPE)) * f32(_BINS_PER_SLOPE)
    in_range = (slope >= f32(0)) & (slope < f32(SLOPE_BINS))
    return quadrant * SECTORS_PER_QUADRANT + i32(part), i32(slope if in_range else f32(TOO_STEEP))


@inline
def occupied_slices(w: World, table: EmptySpace, sector: int, slope_bin: int) -> int:
    """Return the mask of the slices in which a ray may hit a block."""
    if slope_bin == TOO_STEEP:
        return ALL_SLICES
    if not table.computed[sector]:
        _compute_sector(w, table, sector)
    slices: int = table.slices[sector, slope_bin]
    return slices


@noinline
def _compute_sector(w: World, table: EmptySpace, sector: int) -> None:
    along_x = sector >= 2 * SECTORS_PER_QUADRANT
    sign = -1 if sector & SECTORS_PER_QUADRANT else 1
    major = w.x if along_x else w.z
    behind = major % 1 if sign > 0 else 1 - major % 1
    _find_edge_heights(w, table, sector & (SECTORS_PER_QUADRANT - 1), along_x, sign, behind)
    _heights_to_slope_bins(table, f32(w.y + EYE_HEIGHT - COLUMN_BASE), f32(behind))

    # Mark the bins at which each slice's bit flips. A running XOR, from the lowest bin up, then gives the masks.
    for slope_bin in range(SLOPE_BINS):
        table.slices[u64(sector), slope_bin] = 0
    for i in range(SLICES):
        for edge in range(3):
            table.slices[u64(sector), table.edges[edge, i]] ^= 1 << i
    mask = ALL_SLICES
    for slope_bin in range(SLOPE_BINS):
        mask ^= table.slices[u64(sector), slope_bin]
        table.slices[u64(sector), slope_bin] = mask
    table.computed[sector] = True


@inline
def _find_edge_heights(w: World, table: EmptySpace, part: int, along_x: bool, sign: int, behind: float) -> None:
    """Fill `table.edges` with heights, for sector `part` of a quadrant.

    `behind` is the fraction of slice 0 that is behind the player.
    """
    left = 2 * part / SECTORS_PER_QUADRANT - 1
    right = 2 * (part + 1) / SECTORS_PER_QUADRANT - 1
    major, minor = (math.floor(w.x), w.z) if along_x else (math.floor(w.z), w.x)
    for i in range(SLICES):
        near = max(i - behind, 0.0)
        far = i + 1 - behind
        first = math.floor(minor + min(left * near, left * far))
        last = math.floor(minor + max(right * near, right * far))
        ahead = major + sign * i
        occupied = 0
        for offset in range(_MAX_SLICE_COLUMNS):
            across = min(first + offset, last)
            occupied |= w.columns[column_index(ahead, across) if along_x else column_index(across, ahead)]
        table.edges[GROUND_TOP, i] = trailing_zeros(~occupied)
        table.edges[CANOPY_BOTTOM, i] = trailing_zeros(occupied & (occupied + 1))
        table.edges[CANOPY_TOP, i] = 64 - leading_zeros(occupied)


@inline
def _heights_to_slope_bins(table: EmptySpace, eye_height: float, behind: float) -> None:
    """Replace the heights in `table.edges` with slope bins, rounded conservatively so that no block is skipped."""
    for i in range(SLICES):
        far = f32(i32(i + 1)) - behind
        near_scale = f32(_BINS_PER_SLOPE) / max(far - f32(1), f32(_EPSILON))
        far_scale = f32(_BINS_PER_SLOPE) / max(far, f32(_EPSILON))
        ground = f32(table.edges[GROUND_TOP, i]) - eye_height
        bottom = f32(table.edges[CANOPY_BOTTOM, i]) - eye_height
        top = f32(table.edges[CANOPY_TOP, i]) - eye_height
        ground_bin = _slope_bin(max(ground * near_scale, ground * far_scale) + f32(1))
        bottom_bin = max(_slope_bin(min(bottom * near_scale, bottom * far_scale)), ground_bin)
        top_bin = max(_slope_bin(max(top * near_scale, top * far_scale) + f32(1)), bottom_bin)
        table.edges[GROUND_TOP, i] = ground_bin
        table.edges[CANOPY_BOTTOM, i] = bottom_bin
        table.edges[CANOPY_TOP, i] = top_bin


@inline
def _slope_bin(scaled_slope: float) -> int:
    return i32(min(max(scaled_slope - f32(MIN_SLOPE * _BINS_PER_SLOPE), f32(0)), f32(SLOPE_BINS)))
