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
"""The name of the observation, and of the action set, that use MineRL's dictionaries."""
OBSERVATIONS = (MINERL, "pixels", "compact")
DEFAULT_ACTIONS, DEFAULT_SKIP = "basic", 4
"""The defaults for agents and scripted players. `make` defaults to MineRL's dictionaries and no frame skip."""


class BlockGame(Model):
    """One table of blocks.toml."""

    title: str
    minerl: str
    """The id of the MineRL env that it follows."""
    limit: int
    """The time limit, in ticks."""
    all_forest: bool = False
    first_tool: str = "air"
    wanted: str = "air"
    wanted_count: int = 0
    """Holding this many of the item `wanted` is a success."""
    each: dict[str, float] = Field({})
    """The reward for each item of a kind."""
    once: dict[str, float] = Field({})
    """The reward for the first item of a kind."""
    goal_distance: int = 0
    """The distance to the goal block, or 0 if there is none. A game with a goal has a compass."""
    goal_reward: float = 0
    distance_reward: float = 0
    """The reward for each block of progress towards the compass's target."""
    workshop: bool = False
    """Whether the player observes the whole inventory and the held item, and may craft, smelt, place and equip."""
    inventory: list[str] = Field([])
    choices: dict[str, list[str]] = Field({})
    actions: dict[str, list[str]]

    @property
    def world_settings(self) -> tuple[bool, int, str]:
        """The settings that decide a seed's world. Games that share them can replay each other's recordings."""
        return self.all_forest, self.goal_distance, self.first_tool

    @property
    def rewarded_items(self) -> list[str]:
        return [*self.each, *self.once]

    @property
    def observed_items(self) -> list[str]:
        """The items in the inventory observation."""
        return list(INVENTORY) if self.workshop else self.inventory

    @property
    def all_choices(self) -> dict[str, list[str]]:
        """The game's enum actions, with their values in alphabetical order, as MineRL numbers them."""
        choices = commands.CHOICES if self.workshop else self.choices
        return {name: sorted(values) for name, values in choices.items()}

    def action_names(self, given: list[str]) -> list[str]:
        """Return the actions, given an action set's name or a list of actions. The default is `minerl`."""
        if given in ([], [MINERL]):
            return [MINERL]
        if len(given) == 1 and given[0] in self.actions:
            return self.actions[given[0]]
        try:
            self.commands(given)
        except RamcadeError:
            if len(given) == 1 and "+" not in given[0] and ":" not in given[0]:
                raise RamcadeError(unknown("action set", given[0], [*self.actions, MINERL])) from None
            raise
        return given

    def commands(self, actions: list[str]) -> commands.Commands:
        """Return the command of each action, shape (len(actions),)."""
        return np.array([commands.parse(action, self.all_choices) for action in actions], np.int64)


def _load_games() -> dict[str, BlockGame]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    games = {}
    for name, table in tables.items():
        inherited = tables[table.pop("like")] if "like" in table else {}
        games[name] = BlockGame.parse(inherited | table, name)
    return games


BLOCK_GAMES = _load_games()
