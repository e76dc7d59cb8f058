"""MineRL 0.4.4's observation and action dictionaries, and the numbers that ramcade's agents see of them.

The block world, datasets and real Minecraft all go through here, so a policy sees the same in each.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ramcade.blocks.commands import KEYS
from ramcade.errors import RamcadeError
from ramcade.games.blocks import BlockGame
from ramcade.types import Arrays

SIDE = 64
POV, STATUS, COMPASS = "pov", "status", "compass$angle"
HAND, DAMAGE, MAX_DAMAGE = (f"equipped_items$mainhand${field}" for field in ("type", "damage", "maxDamage"))
"""Nested keys are joined with `$`, as in MineRL's datasets."""
IN_HAND = (
    *("air", "iron_axe", "iron_pickaxe", "none", "other"),
    *("stone_axe", "stone_pickaxe", "wooden_axe", "wooden_pickaxe"),
)
MAX_COUNT, MOST_DAMAGE = 2304, 1562


class Enum(Space[Any]):
    """One of some names. An action may also give a name's place in the list."""

    def __init__(self, values: Sequence[str], shape: tuple[int, ...] = ()) -> None:
        super().__init__(shape, np.array(values).dtype)
        self.values, self.n = tuple(values), len(values)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        drawn = self.np_random.choice(self.values, self.shape or None)
        return drawn if self.shape else str(drawn)

    def contains(self, x: Any) -> bool:
        given = np.asarray(x)
        known = np.arange(self.n) if given.dtype.kind in "iu" else self.values
        return given.shape == self.shape and given.dtype.kind in "iuU" and bool(np.isin(given, known).all())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Enum) and (self.values, self.shape) == (other.values, other.shape)

    def __repr__(self) -> str:
        return f"Enum({', '.join(self.values)})"


@batch_space.register
def _batch_enum(space: Enum, n: int = 1) -> Enum:
    return Enum(space.values, (n, *(space.shape or ())))


def action_space(game: BlockGame) -> spaces.Dict:
    parts: dict[str, Space[Any]] = {key: spaces.Discrete(2) for key in KEYS}
    parts["camera"] = spaces.Box(-180, 180, (2,), np.float32)
    return spaces.Dict(parts | {name: Enum(values) for name, values in game.all_choices.items()})


def observation_spaces(game: BlockGame) -> dict[str, Space[Any]]:
    """Under flattened keys."""
    parts: dict[str, Space[Any]] = {POV: spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)}
    if game.goal_distance:
        parts[COMPASS] = spaces.Box(-180, 180, (), np.float32)
    parts |= {f"inventory${item}": spaces.Box(0, MAX_COUNT, (), np.int32) for item in game.seen_items}
    if game.workshop:
        parts |= {key: spaces.Box(-1, MOST_DAMAGE, (), np.int64) for key in (DAMAGE, MAX_DAMAGE)}
        parts[HAND] = Enum(IN_HAND)
    return parts


def status_space(game: BlockGame) -> dict[str, Space[Any]]:
    """Nothing, for a game whose player has the picture alone."""
    width = 3 * bool(game.goal_distance) + len(game.seen_items) + (len(IN_HAND) + 1) * game.workshop
    return {STATUS: spaces.Box(-1, 8, (width,), np.float32)} if width else {}


def status(game: BlockGame, facts: Mapping[str, NDArray[Any]]) -> Arrays:
    """All of a batch of observations but the picture, as numbers: the compass's angle, sine and cosine, the logarithm
    of one more than each count, which thing is in hand, and how worn it is."""
    try:
        counts = np.array([facts[f"inventory${item}"] for item in game.seen_items], np.float64)
        columns = list(np.log1p(counts.clip(0, MAX_COUNT)))
        if game.goal_distance:
            angle = np.radians((facts[COMPASS].astype(np.float64) + 180) % 360 - 180)
            columns = [angle / np.pi, np.sin(angle), np.cos(angle), *columns]
        if game.workshop:
            hand = facts[HAND] if facts[HAND].dtype.kind == "U" else np.array(IN_HAND)[facts[HAND]]
            wear = (facts[DAMAGE] / np.maximum(facts[MAX_DAMAGE], 1)).clip(0, 1)
            columns += [*(hand == np.array(IN_HAND)[:, None]), wear]
    except KeyError as error:
        raise RamcadeError(f"The observations lack {error}, which {game.title} needs.") from None
    return {STATUS: np.array(columns, np.float32).T.copy()} if columns else {}


def flatten_keys(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A dictionary under flattened keys, whichever version of MineRL spelt them."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + key.replace(".", "$").replace("compassAngle", COMPASS)
        flat |= flatten_keys(value, f"{name}$") if isinstance(value, Mapping) else {name: value}
    return flat


def nest(flat: Mapping[str, Any], kind: Any = dict) -> Any:
    """Undoes `flatten_keys`. Each level is made with `kind`."""
    levels: dict[str, dict[str, Any]] = {}
    for key, value in flat.items():
        head, _, rest = key.partition("$")
        levels.setdefault(head, {})[rest] = value
    return kind({head: inner[""] if "" in inner else nest(inner, kind) for head, inner in levels.items()})
