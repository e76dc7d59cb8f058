"""The observations that are worked out from the player's position: its place on the map, and the sprites round it."""

import numpy as np

from ramcade.consoles.base import Bytes
from ramcade.envs.base import Positions

COLUMNS, ROWS, MAP_BITS = 128, 32, 16
"""Of `place`. A larger map wraps round."""
PLACE_CELLS = 2
"""The side of a place, in the game file's cells."""
SIDE, SQUARE = 13, 16
"""`sprites` has SIDE by SIDE squares, each SQUARE pixels wide."""
HIDDEN = 239
"""A game hides a sprite by giving it this y, or a greater one."""
MIDDLE = (4, 5)
"""From a sprite's x and y to the middle of its first tile, which is drawn a line below its y."""


def place(positions: Positions) -> Bytes:
    """A 1 for the player's column and a 1 for its row, and then the bits of its map's number. From x as a number, a
    small network is slow to learn what to do at one spot alone."""
    column, row = (positions.xy // (PLACE_CELLS * positions.cell)).T[..., None]
    bits = positions.map[:, None] >> np.arange(MAP_BITS) & 1
    marks = np.hstack([column % COLUMNS == np.arange(COLUMNS), row % ROWS == np.arange(ROWS), bits])
    shown: Bytes = (marks * positions.known[:, None]).astype(np.uint8)
    return shown


def sprites(positions: Positions, table: Bytes) -> Bytes:
    """How many of the NES's sprites have their middle in each square round the player. `table` is (count, 64, 4)."""
    assert positions.camera is not None
    corner = positions.xy - positions.camera - SIDE * SQUARE // 2 - MIDDLE
    column, row = (table[..., 3] - corner[:, :1]) // SQUARE, (table[..., 0] - corner[:, 1:]) // SQUARE
    inside = (column >= 0) & (column < SIDE) & (row >= 0) & (row < SIDE)
    counted = inside & (table[..., 0] < HIDDEN) & positions.known[:, None]
    squares = (np.arange(len(table))[:, None] * SIDE + row) * SIDE + column
    return np.bincount(squares[counted], minlength=len(table) * SIDE**2).astype(np.uint8).reshape(-1, SIDE, SIDE)
