"""The faces of blocks, each painted from a pattern and two colours."""

import numpy as np
from numpy.typing import NDArray

from ramcade.blocks.catalogue import CATALOGUE, Face

TEXELS = 8
SIDE, TOP, BOTTOM = range(3)

_ROW, _COLUMN = np.indices((TEXELS, TEXELS))
_NOISE = (_ROW * 37 + _COLUMN * 59 + _ROW * _COLUMN * 23 + _ROW**2 * 7) % 17 / 16
_INSET = np.minimum(np.minimum(_ROW, TEXELS - 1 - _ROW), np.minimum(_COLUMN, TEXELS - 1 - _COLUMN))
_NUGGETS = ((1, 1), (2, 5), (5, 2), (5, 5), (4, 2))

PATTERNS = {
    "grain": _NOISE,
    "blotches": _NOISE > 0.55,
    "bark": 0.7 * (_COLUMN % 3 == 0) + 0.3 * _NOISE,
    "rings": _INSET % 2 == 0,
    "nuggets": sum(np.isin(_ROW - row, (0, 1)) & np.isin(_COLUMN - column, (0, 1)) for row, column in _NUGGETS) > 0,
    "bricks": (_ROW % 4 == 0) | ((_COLUMN + _ROW // 4 * 2) % 4 == 0),
    "window": _INSET >= 2,
    "turf": _ROW + _NOISE * 2 < 2.5,
}
"""How much of the second colour each texel takes."""


def textures() -> NDArray[np.float64]:
    """For each block's side, top and bottom: its texels by rows, and then their mean, which is seen from afar."""
    blocks = CATALOGUE.blocks.values()
    return np.array([[_paint(face) for face in (b.face, b.top or b.face, b.bottom or b.top or b.face)] for b in blocks])


def _paint(face: Face) -> NDArray[np.float64]:
    pattern, *colours = face
    first, second = (np.array(list(bytes.fromhex(colour[1:])), np.float64) for colour in colours)
    texels = first + np.reshape(PATTERNS[pattern], (-1, 1)) * (second - first)
    texels *= np.where((_ROW == 0) | (_COLUMN == 0), 0.9, 1).reshape(-1, 1)  # so that neighbours can be told apart
    return np.vstack([texels, texels.mean(axis=0)])
