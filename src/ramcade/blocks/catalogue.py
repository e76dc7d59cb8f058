"""The blocks, items and recipes of rules.toml, by name and by number."""

import tomllib
from pathlib import Path

from pydantic import Field

from ramcade.config import Model

MAX_TICKS = 72_000
"""Of an episode: an hour. A world keeps room to note one changed block for each."""

Face = tuple[str, str, str]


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
"""The items that MineRL lets a player see."""
ITEMS = ("air", *INVENTORY, "diamond")
"""`air` is the empty hand."""
BLOCK = {name: number for number, name in enumerate(BLOCKS)}
ITEM = {name: number for number, name in enumerate(ITEMS)}


def needs(item: str) -> list[str]:
    """The items that this one takes: what it is made from and at, or the weakest tool that mines it."""
    if recipe := CATALOGUE.recipes.get(item):
        return [*recipe.uses, *filter(None, [recipe.near])]
    source = next(block for block in CATALOGUE.blocks.values() if block.drop == item)
    return [name for name, tool in CATALOGUE.tools.items() if (tool.kind, tool.tier) == (source.tool, source.tier)]
