"""What an agent can see of a console."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ramcade.consoles.base import Console, Indices
from ramcade.envs.base import Positions
from ramcade.envs.recollections import RECENT, RecentActions, RecentRewards, RecentScreens, Visited
from ramcade.envs.surroundings import place, sprites
from ramcade.envs.thumbnails import shrink, thumbnail
from ramcade.errors import RamcadeError
from ramcade.games.compiler import Compiler
from ramcade.games.game import Game
from ramcade.games.machine import LARGEST
from ramcade.games.rules import Rules
from ramcade.games.task import Task

if TYPE_CHECKING:
    from ramcade.consoles.nes.console import NES

Observer = Callable[[Indices], NDArray[np.generic]]

PICTURES = {"pixels", "screens", "thumbnails"}
SCREENS_HEIGHT = 72
"""Of the `screens` observation, or a little more."""

_REMEDIES = {
    "features": "Add a [features] table to its game file",
    "named": "Add a [variables] table to its game file",
    "bits": "Add a [bits] table to its game file",
    "rewards": "Add terms under [rewards.default] in its game file",
    "active": "No byte changed under random play; see `ramcade check`",
    "wram": "This console has no cartridge RAM",
}


def observer(kind: str, task: Task, game: Game, console: Console, rules: Rules) -> tuple[Space[Any], Observer]:
    """The space of one kind of observation, and the function that gathers it for some machines."""
    gather = _recollection(kind, game, console, rules) or _gatherer(kind, task, game, console, rules)
    example = gather(np.zeros(1, np.int64))[0]
    if not example.size:
        raise RamcadeError(f"{game.name} has no {kind!r} observation. {_REMEDIES[kind]}, or use --obs ram.")
    if kind == "actions":
        return spaces.MultiDiscrete([len(task.actions) + 1] * RECENT), gather
    if kind == "rewards":
        return spaces.Box(-LARGEST, LARGEST, example.shape, np.float32), gather
    if kind == "features":
        low, high = rules.feature_bounds
        return spaces.Box(low, np.maximum(high, low + 1), dtype=np.float32), gather
    return spaces.Box(0, 1 if kind in ("bits", "visited", "place") else 255, example.shape, np.uint8), gather


def locate(game: Game, rules: Rules) -> Positions:
    """As of the last frame judged."""
    cell = game.needed_position("This").cell
    known, area, *rest = np.floor(rules.values(rules.position)).astype(np.int64)
    return Positions(known > 0, area, np.column_stack(rest[:2]), cell, np.column_stack(rest[2:]) if rest[2:] else None)


def _recollection(kind: str, game: Game, console: Console, rules: Rules) -> Observer | None:
    def halved(lane: int) -> Any:
        screen = console.screen(lane)
        return shrink(screen, max(len(screen) // SCREENS_HEIGHT, 1))

    count = console.count
    match kind:
        case "screens":
            return RecentScreens(count, halved)
        case "thumbnails":
            return RecentScreens(count, lambda lane: thumbnail(console.screen(lane)))
        case "actions":
            return RecentActions(count)
        case "rewards":
            return RecentRewards(count, len(rules.terms))
        case "visited":
            return Visited(
                count, game.needed_position("The `visited` observation").window, partial(locate, game, rules)
            )
    return None


def _surroundings(kind: str, game: Game, console: Console, rules: Rules) -> Observer:
    position = game.needed_position(f"The `{kind}` observation")
    if kind == "place":
        return lambda lanes: place(locate(game, rules))[lanes]
    if game.file.console != "nes":
        raise RamcadeError("The `sprites` observation is for the NES only. Try `thumbnails`.")
    if position.camera is None:
        raise RamcadeError(f"The `sprites` observation needs `camera` in the [position] table of {game.name}.")
    return lambda lanes: sprites(locate(game, rules), cast("NES", console).video()[0])[lanes]


def _gatherer(kind: str, task: Task, game: Game, console: Console, rules: Rules) -> Observer:
    if kind in ("place", "sprites"):
        return _surroundings(kind, game, console, rules)
    addresses = rules.named if kind == "named" else np.array(task.active or [], np.int64)
    if kind == "bits":
        addresses = Compiler(game, task.start[0]).bit_fields()
    if kind == "active" and (stray := set(addresses.tolist()) - {*game.kind.addresses, *game.kind.high_ram}):
        raise RamcadeError(f"There is no RAM at the active address {min(stray):#x}. Remove it from the list.")
    gatherers: dict[str, Observer] = {
        "ram": lambda lanes: console.ram[lanes],
        "wram": lambda lanes: console.wram[lanes],
        "full": lambda lanes: np.concatenate([console.ram[lanes], console.wram[lanes]], axis=1),
        "active": lambda lanes: console.read(addresses)[lanes],
        "named": lambda lanes: console.read(addresses)[lanes],
        "bits": lambda lanes: np.unpackbits(console.read(addresses)[lanes], axis=1, bitorder="little"),
        "features": lambda lanes: rules.features(lanes, console.read(rules.feature_program.addresses)),
        "pixels": lambda lanes: np.stack([console.screen(lane) for lane in lanes.tolist()]),
    }
    return gatherers[kind]
