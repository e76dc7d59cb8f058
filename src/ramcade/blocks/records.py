"""The records that hold everything: a `World` with its player, and the `Rules` that all worlds share.

As for the NES, the classes exist for the type checker, and at run time a record is an element of a NumPy array.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.blocks.catalogue import BLOCK, BLOCKS, CATALOGUE, ITEM, ITEMS, MAX_TICKS
from ramcade.blocks.commands import CHOICE_BITS, CHOICES
from ramcade.blocks.textures import TEXELS, textures
from ramcade.jit import record_dtype

HEIGHT = 96
CHUNK = 16 * 16 * HEIGHT
"""The blocks of 16 x 16 columns."""
KEPT = 8
"""The world has no edge. So many chunks a side are kept round the player, and the others are made again when needed."""
LOWEST_BIT = HEIGHT - 64
"""The height that bit 0 of a column stands for, with all below it."""


class Layout(NamedTuple):
    dtype: str
    shape: tuple[int, ...] = ()


Array = NDArray[Any]
Whole = Annotated[int, Layout("<i8")]
Real = Annotated[float, Layout("<f8")]
PerItem = Annotated[Array, Layout("<i8", (len(ITEMS),))]


class World:
    seed: Whole
    ticks: Whole
    done: Whole
    """The task's goal has been reached, and time stands still."""

    x: Real
    y: Real
    """Of the feet. It grows upwards."""
    z: Real
    vx: Real
    vy: Real
    vz: Real
    yaw: Whole
    """0 faces +z, and a right turn from there +x."""
    pitch: Whole
    """Down is positive."""
    grounded: Whole

    inventory: PerItem
    gathered: PerItem
    """How many of each item have ever been mined or made."""
    damage: PerItem
    held: Whole
    heat: Whole
    breaking: Whole
    """The `place_number` of the block that is being broken."""
    progress: Whole
    rest: Whole
    """Ticks until another block can be attacked."""

    goal: Annotated[Array, Layout("<i8", (3,))]
    beacon: Annotated[Array, Layout("<f8", (3,))]
    """What the compass points at."""
    needle: Real
    needle_speed: Real

    edit_count: Whole
    edits: Annotated[Array, Layout("<i8", (MAX_TICKS,))]
    """Each block that the player has changed, in order: its `place_number` times 256, plus its kind."""

    # All that follows can be worked out from the above.
    centre: Whole
    """The chunk round which the others were last made."""
    ceiling: Whole
    """All is air from this height up."""
    stations: Whole
    """Whether a block that recipes need has been placed."""
    slots: Annotated[Array, Layout("<i8", (KEPT * KEPT,))]
    """Which chunk each part of `blocks` holds."""
    columns: Annotated[Array, Layout("<i8", (16 * KEPT * 16 * KEPT,))]
    """A bit for each height at which there is a block, or once was."""
    blocks: Annotated[Array, Layout("u1", (KEPT * KEPT * CHUNK,))]


class Rules:
    all_forest: Whole
    goal_distance: Whole
    """From the start to the block that must be touched. 0 is for none."""
    wanted: Whole
    wanted_count: Whole
    """Holding so many of that item ends the task. 0 is for never."""
    first_tool: Whole
    limit: Whole
    """In ticks."""

    solid: Annotated[Array, Layout("u1", (len(BLOCKS),))]
    break_ticks: Annotated[Array, Layout("<i8", (len(BLOCKS), len(ITEMS)))]
    """By the item in hand. 0 is for never."""
    drops: Annotated[Array, Layout("<i8", (len(BLOCKS), len(ITEMS)))]
    durability: PerItem
    placed_as: PerItem
    uses: Annotated[Array, Layout("<i8", (len(ITEMS), len(ITEMS)))]
    makes: PerItem
    near: PerItem
    heat_needed: PerItem
    is_station: Annotated[Array, Layout("u1", (len(BLOCKS),))]
    fuels: Annotated[Array, Layout("<i8", (len(CATALOGUE.fuels), 2))]
    ores: Annotated[Array, Layout("<i8", (len(CATALOGUE.ores), 4))]
    choices: Annotated[Array, Layout("<i8", (len(CHOICES), 1 << CHOICE_BITS))]
    """The item that each value of a command's choices names."""
    textures: Annotated[Array, Layout("<f4", (len(BLOCKS), 3, TEXELS * TEXELS + 1, 3))]


WORLD, RULES = record_dtype(World), record_dtype(Rules)
STORED = WORLD.names[: WORLD.names.index("edits")] if WORLD.names else ()
"""With the edits, the fields that a checkpoint holds."""


def make_rules(**task: int) -> Any:
    """The catalogue as tables. `task` gives the first fields of `Rules`."""
    rules = np.zeros(1, RULES)[0]
    for name, value in task.items():
        rules[name] = value
    for kind, block in enumerate(CATALOGUE.blocks.values()):
        rules.solid[kind] = block.solid
        for held, item in enumerate(ITEMS) if block.hardness is not None else ():
            tool = CATALOGUE.tools.get(item)
            tier, speed = (tool.tier, tool.speed) if tool and tool.kind == block.tool else (0, 1)
            ticks = (30 if tier >= block.tier else 100) * (block.hardness or 0) / speed
            rules.break_ticks[kind, held] = max(math.ceil(round(ticks, 6)), 1)
            rules.drops[kind, held] = ITEM[block.drop] if block.drop and tier >= block.tier else 0
    for name, tool in CATALOGUE.tools.items():
        rules.durability[ITEM[name]] = tool.durability
    for name, recipe in CATALOGUE.recipes.items():
        made = ITEM[name]
        rules.uses[made, [ITEM[used] for used in recipe.uses]] = list(recipe.uses.values())
        rules.makes[made], rules.heat_needed[made] = recipe.makes, recipe.heat
        if recipe.near:
            rules.near[made], rules.is_station[BLOCK[recipe.near]] = BLOCK[recipe.near], True
    rules.placed_as[:] = [BLOCK.get(item, 0) for item in ITEMS]
    rules.fuels[:] = [(ITEM[name], heat) for name, heat in CATALOGUE.fuels.items()]
    rules.ores[:] = [(BLOCK[name], ore.below, ore.veins, ore.size) for name, ore in CATALOGUE.ores.items()]
    for row, values in zip(rules.choices, CHOICES.values(), strict=True):
        row[1 : len(values)] = [ITEM[value] for value in values[1:]]
    rules.textures[:] = textures()
    return rules
