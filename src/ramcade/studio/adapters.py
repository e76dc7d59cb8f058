"""What differs, for the studio, between a console game and the block world."""

import secrets
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from ramcade.blocks import commands
from ramcade.envs.blocks.backend import BlockBackend
from ramcade.envs.console.backend import ConsoleBackend
from ramcade.errors import RamcadeError
from ramcade.games.game import Game
from ramcade.games.rules.compiler import Compiler
from ramcade.tasks.base import Task
from ramcade.types import Bytes, Indices

Json = dict[str, Any]
PageInput = int | dict[str, Any]
"""What the player holds down: the first pad's bits, or an action of the block world."""

RAM_PAGE = 256
MAX_NAMED_BYTES = 32
"""A variable that reads more bytes than this does not give them its name."""


class Adapter(ABC):
    """Translates between the page and the backend of one env."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend

    @staticmethod
    def task_for_play(task: Task) -> Task:
        """Return the task in which a person plays a game that has just been opened."""
        return task

    @staticmethod
    def new_seed() -> int:
        """Return the seed of a new episode."""
        return 0

    @abstractmethod
    def describe(self) -> Json:
        """Return what the page needs to know of the game, such as its title and controls."""

    @abstractmethod
    def inputs(self, held: PageInput, frames: int) -> list[int]:
        """Return the raw input of each of so many frames, or refuse an input of another kind of game."""

    def ram_regions(self) -> list[tuple[int, Bytes]]:
        """Return the first address and the contents of each region of RAM to draw."""
        return []

    def memory(self) -> tuple[Indices, Bytes]:
        """Return the addresses and the contents of all RAM, or refuse a game that has none."""
        raise RamcadeError(f"{self._backend.task.description}, and has no RAM to search.")


class ConsoleAdapter(Adapter):
    _backend: ConsoleBackend

    def describe(self) -> Json:
        task = self._backend.task
        return {
            "title": task.game.file.title,
            "console": task.game.file.console,
            "buttons": task.game.spec.buttons,
            "start": task.starts[0],
            "reward": task.reward,
            "names": _names_by_address(task.game),
        }

    def inputs(self, held: PageInput, frames: int) -> list[int]:
        if not isinstance(held, int) or not 0 <= held < 1 << self._backend.task.game.spec.pad_bits:
            raise _wrong_input(held)
        return [held] * frames

    def ram_regions(self) -> list[tuple[int, Bytes]]:
        spec, console = self._backend.task.game.spec, self._backend.console
        regions = [(spec.ram.start, console.ram[0])]
        cartridge_ram = console.wram[0]
        # Most of cartridge RAM is often blank, so only the pages in use are drawn.
        for page in np.unique(np.flatnonzero(cartridge_ram) // RAM_PAGE).tolist():
            offset = page * RAM_PAGE
            regions.append((spec.wram.start + offset, cartridge_ram[offset : offset + RAM_PAGE]))
        return regions

    def memory(self) -> tuple[Indices, Bytes]:
        return self._searched_addresses, self._backend.console.read(self._searched_addresses)[0]

    @cached_property
    def _searched_addresses(self) -> Indices:
        return np.array(self._backend.task.game.spec.searched_addresses)


class BlockAdapter(Adapter):
    _backend: BlockBackend

    @staticmethod
    def task_for_play(task: Task) -> Task:
        """Use the scripted player's task, whose actions and frame skip an agent can learn from."""
        return task.resolve_scripted(task.config)

    @staticmethod
    def new_seed() -> int:
        """Return a random seed, since the seed generates the world."""
        return secrets.randbits(62)

    def describe(self) -> Json:
        game = self._backend.game
        return {"title": game.title, "choices": game.all_choices}

    def inputs(self, held: PageInput, frames: int) -> list[int]:
        if not isinstance(held, dict):
            raise _wrong_input(held)
        command = commands.encode(held, 1, self._backend.game.all_choices)
        inputs: list[int] = commands.spread(command, frames)[0].tolist()
        return inputs


ADAPTERS: dict[str, type[Adapter]] = {"console": ConsoleAdapter, "blocks": BlockAdapter, "minerl": BlockAdapter}
"""By `Task.backend`."""


def adapter_type(task: Task) -> type[Adapter]:
    """Return the adapter for a task, or refuse a task that the studio cannot play."""
    if task.backend not in ADAPTERS:
        raise RamcadeError(f"{task.description}, which the studio cannot play. `ramcade watch` makes a video of it.")
    return ADAPTERS[task.backend]


def _names_by_address(game: Game) -> dict[int, str]:
    """Return the name of each byte that has one: of the variable that reads the fewest bytes, or else of its label."""
    read_by = Compiler(game, next(iter(game.file.starts))).variable_addresses()
    names: dict[int, str] = {}
    for name, addresses in sorted(read_by.items(), key=lambda entry: len(entry[1])):
        if len(addresses) <= MAX_NAMED_BYTES:
            names = dict.fromkeys(addresses, name) | names
    return {address: name for name, addresses in game.labels.items() for address in addresses} | names


def _wrong_input(held: PageInput) -> RamcadeError:
    return RamcadeError(f"{held!r:.60} is not an input of this game.")
