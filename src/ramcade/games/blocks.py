"""The games of the block world, from blocks.toml."""

import tomllib
from pathlib import Path

import numpy as np
from pydantic import Field

from ramcade.blocks import commands
from ramcade.blocks.catalogue import INVENTORY
from ramcade.config import Model
from ramcade.errors import RamcadeError, unknown

MINERL = "minerl"
"""Names MineRL's own dictionaries, as an observation and as an action set."""
OBSERVATIONS = (MINERL, "pixels", "compact")
DEFAULT_ACTIONS, DEFAULT_SKIP = "basic", 4
"""For agents and scripted players. An env that is made with no choices is as MineRL's."""


class BlockGame(Model):
    title: str
    minerl: str
    """The id of the MineRL env that it follows."""
    limit: int
    """In ticks."""
    all_forest: bool = False
    first_tool: str = "air"
    wanted: str = "air"
    wanted_count: int = 0
    """Holding so many is a success."""
    each: dict[str, float] = Field({})
    """What each of an item pays."""
    once: dict[str, float] = Field({})
    """What the first of an item pays."""
    goal_distance: int = 0
    """If there is a block to touch, there is a compass too."""
    goal_reward: float = 0
    distance_reward: float = 0
    """For each block by which the player nears the place that the compass points at."""
    workshop: bool = False
    """The player sees the whole inventory and the hand, and has every choice."""
    inventory: list[str] = Field([])
    choices: dict[str, list[str]] = Field({})
    actions: dict[str, list[str]]

    @property
    def land(self) -> tuple[bool, int, str]:
        """Games that share it have the same worlds, so a recording of one plays in the other."""
        return self.all_forest, self.goal_distance, self.first_tool

    @property
    def seen_items(self) -> list[str]:
        return list(INVENTORY) if self.workshop else self.inventory

    @property
    def all_choices(self) -> dict[str, list[str]]:
        """With their values in alphabetical order, as MineRL numbers them."""
        return {name: sorted(values) for name, values in (commands.CHOICES if self.workshop else self.choices).items()}

    def action_names(self, given: list[str]) -> list[str]:
        """From a set's name or a list of actions. The default is `minerl`."""
        if given in ([], [MINERL]):
            return [MINERL]
        if len(given) == 1 and given[0] in self.actions:
            return self.actions[given[0]]
        try:
            self.commands(given)
        except RamcadeError:
            if len(given) == 1 and not {"+", ":"} & set(given[0]):
                raise RamcadeError(unknown("action set", given[0], [*self.actions, MINERL])) from None
            raise
        return given

    def commands(self, actions: list[str]) -> commands.Commands:
        return np.array([commands.parse(action, self.all_choices) for action in actions], np.int64)


def _read() -> dict[str, BlockGame]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    merged = {name: tables.get(table.pop("like", ""), {}) | table for name, table in tables.items()}
    return {name: BlockGame.parse(table, name) for name, table in merged.items()}


BLOCK_GAMES = _read()
