"""One tick's input as one number, which is to this world what a pad's byte is to a console.

From the lowest bit: the eight keys, the changes of pitch and of yaw, and the five choices. 0 does nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.errors import RamcadeError, unknown

KEYS = ("attack", "back", "forward", "jump", "left", "right", "sneak", "sprint")
ATTACK, BACK, FORWARD, JUMP, LEFT, RIGHT, SNEAK, SPRINT = (1 << bit for bit in range(len(KEYS)))
HELD = 0xFF
DEGREE = 128
"""Angles are whole numbers of this fraction of a degree."""
PITCH_AT, YAW_AT, CHOICES_AT, CHOICE_BITS = 8, 24, 40, 3

_TOOLS = ("iron_axe", "iron_pickaxe", "stone_axe", "stone_pickaxe", "wooden_axe", "wooden_pickaxe")
CHOICES = {
    "craft": ("none", "crafting_table", "planks", "stick", "torch"),
    "nearbyCraft": ("none", "furnace", *_TOOLS),
    "nearbySmelt": ("none", "coal", "iron_ingot"),
    "place": ("none", "cobblestone", "crafting_table", "dirt", "furnace", "stone", "torch"),
    "equip": ("none", "air", *_TOOLS),
}
"""Recordings hold these positions. MineRL numbers the same names in alphabetical order."""
PLACE, EQUIP = list(CHOICES).index("place"), list(CHOICES).index("equip")
SHIFTS = {name: CHOICES_AT + CHOICE_BITS * number for number, name in enumerate(CHOICES)}

Commands = NDArray[np.int64]
Offered = Mapping[str, Sequence[str]]
"""The choices that a game has, and their values."""


def encode(actions: Mapping[str, Any], count: int, offered: Offered = CHOICES) -> Commands:
    """From a MineRL action dictionary whose values have `count` rows. A part that is left out does nothing."""
    commands = np.zeros(count, np.int64)
    for name, given in actions.items():
        if name not in (*KEYS, "camera", *offered):
            raise RamcadeError(unknown("part of an action", name, (*KEYS, "camera", *offered)))
        try:
            values = np.asarray(given).reshape((count, 2) if name == "camera" else count)
            if name in offered:
                commands |= _choice(name, values, offered[name])
            else:
                commands |= _camera(values) if name == "camera" else _key(name, values)
        except (TypeError, ValueError):
            wanted = "two angles from -180 to 180" if name == "camera" else "0 or 1" if name in KEYS else "one name"
            raise RamcadeError(f"The action's {name!r} takes {wanted} for each step, not {given!r:.60}.") from None
    return commands


def decode(commands: Commands, offered: Offered = CHOICES) -> dict[str, NDArray[Any]]:
    """Undoes `encode`."""
    actions: dict[str, NDArray[Any]] = {name: commands >> bit & 1 for bit, name in enumerate(KEYS)}
    actions["camera"] = turns(commands).astype(np.float32)
    return actions | {name: np.array(CHOICES[name])[chosen(commands, name)] for name in offered}


def turns(commands: Commands) -> NDArray[np.float64]:
    """The changes of pitch and yaw in degrees, along a new last axis."""
    return np.stack([commands >> PITCH_AT, commands >> YAW_AT], axis=-1).astype(np.int16) / DEGREE


def chosen(commands: Commands, name: str) -> Commands:
    return commands >> SHIFTS[name] & (1 << CHOICE_BITS) - 1


def are_valid(commands: Commands) -> bool:
    known = all((chosen(commands, name) < len(values)).all() for name, values in CHOICES.items())
    return known and not (commands >> CHOICES_AT + CHOICE_BITS * len(CHOICES)).any()


def parse(action: str, offered: Offered = CHOICES) -> int:
    """From a name such as `noop`, `forward+jump`, `attack+yaw:-15` or `craft:planks`."""
    spellings = {part.lower(): part for part in (*KEYS, "yaw", "pitch", *offered)}
    given: dict[str, Any] = {"camera": [0.0, 0.0]}
    for word in [] if action.strip().lower() == "noop" else action.split("+"):
        name, colon, value = (text.strip().lower() for text in word.partition(":"))
        if name not in spellings:
            raise RamcadeError(unknown("part of an action", name, spellings.values()))
        if bool(colon) == (name in KEYS):
            raise RamcadeError(f"Cannot read the action {action!r}. Write it as in forward+yaw:15, or craft:planks.")
        if name in ("pitch", "yaw"):
            given["camera"][name == "yaw"] = value
        else:
            given[spellings[name]] = value if colon else 1
    return int(encode(given, 1, offered)[0])


def spread(commands: Commands, ticks: int) -> Commands:
    """Steps as ticks, (count, ticks). Keys are held throughout, and all else happens on the first tick."""
    kept: Commands = np.array([-1] + [HELD] * (ticks - 1))
    return commands[:, None] & kept


def nearest(ticks: Commands, actions: Commands) -> tuple[int, bool]:
    """Which of some actions is most like a step's ticks, and whether it is the very same. A choice counts for most,
    then a turn, by how near it is in the set's own smallest turns, then the keys."""
    if (same := np.flatnonzero((spread(actions, len(ticks)) == ticks).all(axis=1))).size:
        return int(same[0]), True
    bits, offered = np.arange(len(KEYS)), turns(actions)
    keys = np.abs((actions[:, None] >> bits & 1) - (ticks[:, None] >> bits & 1).mean(axis=0)).sum(axis=1)
    smallest = np.abs(offered[offered != 0]).min(initial=180)
    turn = np.linalg.norm(offered - turns(ticks).sum(axis=0), axis=1) / smallest
    choices = sum(chosen(actions, name) != chosen(ticks, name).max() for name in CHOICES)
    return int((100 * choices + 4 * turn + keys).argmin()), False


def _key(name: str, values: NDArray[Any]) -> Commands:
    if not ((values == 0) | (values == 1)).all():
        raise ValueError
    return values.astype(np.int64) << KEYS.index(name)


def _camera(values: NDArray[Any]) -> Commands:
    if not (np.abs(degrees := values.astype(np.float64)) <= 180).all():
        raise ValueError
    pitch, yaw = (np.rint(degrees * DEGREE).astype(np.int64) & 0xFFFF).T
    commands: Commands = pitch << PITCH_AT | yaw << YAW_AT
    return commands


def _choice(name: str, values: NDArray[Any], offered: Sequence[str]) -> Commands:
    ours = {value: CHOICES[name].index(value) for value in offered}
    known: dict[Any, int] = {**ours, **{index: ours[value] for index, value in enumerate(sorted(ours))}}
    for stranger in set(values.tolist()) - known.keys():
        raise RamcadeError(unknown(f"value of {name}", stranger, sorted(ours)))
    return np.array([known[value] for value in values.tolist()], np.int64) << SHIFTS[name]
