"""The blocks, items and recipes of rules.toml, with their ids and the blocks' textures."""

import tomllib
from pathlib import Path

import numpy as np
from pydantic import Field

from ramcade.config import Model
from ramcade.types import Floats

MAX_TICKS = 72_000
"""The longest episode: an hour. A world has room to log one changed block per tick."""

Face = tuple[str, str, str]
"""A face's texture: the name of one of `PATTERNS`, and its two colours."""


class Block(Model):
    hardness: float | None = None
    tool: str | None = None
    tier: int = 0
    drop: str | None = None
    solid: bool = True
    face: Face = ("grain", "#000000", "#000000")
    top: Face | None = None
    bottom: Face | None = None


class Tool(Model):
    kind: str
    tier: int
    speed: int
    durability: int


class Recipe(Model):
    uses: dict[str, int] = Field(min_length=1)
    makes: int = 1
    near: str | None = None
    heat: int = 0


class Ore(Model):
    below: int
    veins: int
    size: int


class Catalogue(Model):
    """The contents of rules.toml, whose comments explain each key."""

    blocks: dict[str, Block]
    tools: dict[str, Tool]
    recipes: dict[str, Recipe]
    fuels: dict[str, int]
    ores: dict[str, Ore]


CATALOGUE = Catalogue.parse(tomllib.loads(Path(__file__).with_name("rules.toml").read_text("utf-8")), "rules.toml")

BLOCKS = tuple(CATALOGUE.blocks)
INVENTORY = (
    *("coal", "cobblestone", "crafting_table", "dirt", "furnace", "iron_axe", "iron_ingot", "iron_ore", "iron_pickaxe"),
    *("log", "planks", "stick", "stone", "stone_axe", "stone_pickaxe", "torch", "wooden_axe", "wooden_pickaxe"),
)
"""The items in MineRL's inventory observation."""
ITEMS = ("air", *INVENTORY, "diamond")
"""Every item. `air` is the empty hand."""
BLOCK = {name: block_id for block_id, name in enumerate(BLOCKS)}
ITEM = {name: item_id for item_id, name in enumerate(ITEMS)}


def needs(item: str) -> list[str]:
    """Return an item's prerequisites: its ingredients and crafting station, or the weakest tool that mines it."""
    if recipe := CATALOGUE.recipes.get(item):
        return [*recipe.uses, recipe.near] if recipe.near else list(recipe.uses)
    source = next(block for block in CATALOGUE.blocks.values() if block.drop == item)
    return [name for name, tool in CATALOGUE.tools.items() if (tool.kind, tool.tier) == (source.tool, source.tier)]


TEXELS = 8
"""The side of a texture, in texels."""
SIDE, TOP, BOTTOM = range(3)

_ROW, _COLUMN = np.indices((TEXELS, TEXELS))
_NOISE = (_ROW * 37 + _COLUMN * 59 + _ROW * _COLUMN * 23 + _ROW**2 * 7) % 17 / 16
_INSET = np.minimum(np.minimum(_ROW, TEXELS - 1 - _ROW), np.minimum(_COLUMN, TEXELS - 1 - _COLUMN))
_NUGGETS = ((1, 1), (2, 5), (5, 2), (5, 5), (4, 2))

PATTERNS = {
    "grain": _NOISE,
    "blotches": _NOISE > 0.55,
    "bark": np.where(_COLUMN % 3 == 0, 0.7, 0) + 0.3 * _NOISE,
    "rings": _INSET % 2 == 0,
    "nuggets": sum(np.isin(_ROW - row, (0, 1)) & np.isin(_COLUMN - column, (0, 1)) for row, column in _NUGGETS) > 0,
    "bricks": (_ROW % 4 == 0) | ((_COLUMN + _ROW // 4 * 2) % 4 == 0),
    "window": _INSET >= 2,
    "turf": _ROW + _NOISE * 2 < 2.5,
}
"""Each texel's blend from a face's first colour (0) to its second (1)."""


def make_textures() -> Floats:
    """Return the RGB textures of each block's side, top and bottom, shape (blocks, 3, TEXELS * TEXELS + 1, 3).

    Texels are in row-major order. The extra one is their mean, which is drawn for distant faces.
    """
    textures = []
    for block in CATALOGUE.blocks.values():
        top = block.top or block.face
        bottom = block.bottom or top
        textures.append([_make_texture(face) for face in (block.face, top, bottom)])
    return np.array(textures)


def _make_texture(face: Face) -> Floats:
    pattern, *colours = face
    first, second = (np.array(list(bytes.fromhex(colour[1:])), np.float64) for colour in colours)
    texels = first + np.reshape(PATTERNS[pattern], (-1, 1)) * (second - first)
    texels *= np.where((_ROW == 0) | (_COLUMN == 0), 0.9, 1).reshape(-1, 1)  # A darker edge separates adjacent blocks.
    return np.vstack([texels, texels.mean(axis=0)])
