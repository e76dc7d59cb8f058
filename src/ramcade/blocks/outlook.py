"""Where rays may meet a block, so that they can leap over the air between.

The compass is cut into sectors, and each sector into slices one block thick, across the axis that it runs most along.
The player stands in slice 0. For each sector and slope, an `Outlook` has a bit for each slice that is not surely empty.
"""

import math
from typing import Annotated

from ramcade.blocks.rays import EYES, SIGHT
from ramcade.blocks.records import LOWEST_BIT, Array, Layout, World
from ramcade.blocks.terrain import column
from ramcade.jit import inline, leading_zeros, narrow, outline, single, trailing_zeros, unsigned

FAN = 16
"""The sectors of a quarter of the compass."""
SECTORS = 4 * FAN
SLICES = int(SIGHT)
"""Those further off are never leapt over."""
EVERY_SLICE = -1
LOWEST, STEEPEST, SLOPES = -2.0, 3.0, 320
"""A ray that rises or falls by more than this in a slice soon ends, and is not looked up."""
UNLISTED = SLOPES
"""The slope of such a ray."""
GROUND, EAVES, ROOF = range(3)

_PER_SLOPE = SLOPES / (STEEPEST - LOWEST)
_HAIR = 1e-4
_WIDEST = 2 + math.ceil(2 * SLICES / FAN)
"""The most columns in a slice."""


class Outlook:
    surveyed: Annotated[Array, Layout("u1", (SECTORS,))]
    slices: Annotated[Array, Layout("<i8", (SECTORS, SLOPES + 1))]
    edges: Annotated[Array, Layout("<u4", (3, SLICES))]
    """Of the sector that is being surveyed. Each slice is empty from GROUND up to EAVES, and from ROOF up."""


@inline
def bearing(dx: float, dy: float, dz: float) -> tuple[int, int]:
    """A ray's sector and slope."""
    along_x = abs(dx) >= abs(dz)
    major, minor = dx if along_x else dz, dz if along_x else dx
    per_slice = single(1) / max(abs(major), single(_HAIR))
    part = min((minor * per_slice + single(1)) * single(FAN / 2), single(FAN - 1))
    slope = (dy * per_slice - single(LOWEST)) * single(_PER_SLOPE)
    listed = (slope >= single(0)) & (slope < single(SLOPES))
    return (2 * along_x + (major < single(0))) * FAN + narrow(part), narrow(slope if listed else single(UNLISTED))


@inline
def slices_in_the_way(w: World, outlook: Outlook, sector: int, slope: int) -> int:
    if slope == UNLISTED:
        return EVERY_SLICE
    if not outlook.surveyed[sector]:
        _survey(w, outlook, sector)
    slices: int = outlook.slices[sector, slope]
    return slices


@outline
def _survey(w: World, outlook: Outlook, sector: int) -> None:
    along_x, way = sector >= 2 * FAN, -1 if sector & FAN else 1
    major = w.x if along_x else w.z
    behind = major % 1 if way > 0 else 1 - major % 1
    _gather_columns(w, outlook, sector & FAN - 1, along_x, way, behind)
    _turn_into_slopes(outlook, single(w.y + EYES - LOWEST_BIT), single(behind))

    # Mark the slopes at which each slice's bit changes, and then carry the changes upwards.
    for slope in range(SLOPES):
        outlook.slices[unsigned(sector), slope] = 0
    for number in range(SLICES):
        for edge in range(3):
            outlook.slices[unsigned(sector), outlook.edges[edge, number]] ^= 1 << number
    slices = EVERY_SLICE
    for slope in range(SLOPES):
        outlook.slices[unsigned(sector), slope] = slices = slices ^ outlook.slices[unsigned(sector), slope]
    outlook.surveyed[sector] = True


@inline
def _gather_columns(w: World, outlook: Outlook, part: int, along_x: bool, way: int, behind: float) -> None:
    """Fill `edges` with heights. `behind` is how much of slice 0 is behind the player."""
    left, right = 2 * part / FAN - 1, 2 * (part + 1) / FAN - 1
    major, minor = (math.floor(w.x), w.z) if along_x else (math.floor(w.z), w.x)
    for number in range(SLICES):
        near, far = max(number - behind, 0.0), number + 1 - behind
        first, last = (
            math.floor(minor + min(left * near, left * far)),
            math.floor(minor + max(right * near, right * far)),
        )
        ahead, filled = major + way * number, 0
        for extra in range(_WIDEST):
            aside = min(first + extra, last)
            filled |= w.columns[column(ahead, aside) if along_x else column(aside, ahead)]
        outlook.edges[GROUND, number] = trailing_zeros(~filled)
        outlook.edges[EAVES, number] = trailing_zeros(filled & filled + 1)
        outlook.edges[ROOF, number] = 64 - leading_zeros(filled)


@inline
def _turn_into_slopes(outlook: Outlook, eyes: float, behind: float) -> None:
    """Each errs towards meeting a block."""
    for number in range(SLICES):
        far = single(narrow(number + 1)) - behind
        by_near = single(_PER_SLOPE) / max(far - single(1), single(_HAIR))
        by_far = single(_PER_SLOPE) / max(far, single(_HAIR))
        ground, eaves, roof = outlook.edges[GROUND, number], outlook.edges[EAVES, number], outlook.edges[ROOF, number]
        ground, eaves, roof = single(ground) - eyes, single(eaves) - eyes, single(roof) - eyes
        outlook.edges[GROUND, number] = clear = _listed(max(ground * by_near, ground * by_far) + single(1))
        outlook.edges[EAVES, number] = under = max(_listed(min(eaves * by_near, eaves * by_far)), clear)
        outlook.edges[ROOF, number] = max(_listed(max(roof * by_near, roof * by_far) + single(1)), under)


@inline
def _listed(slope: float) -> int:
    return narrow(min(max(slope - single(LOWEST * _PER_SLOPE), single(0)), single(SLOPES)))
