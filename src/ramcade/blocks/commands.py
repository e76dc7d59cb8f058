"""Commands: one tick's input packed into an int64, as a console's buttons are packed into a byte.

From the lowest bit: the eight keys, the changes of pitch and yaw (16 bits each), and MineRL's five enum actions, called
choices here (3 bits each). 0 is the no-op.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.errors import RamcadeError, unknown
from ramcade.types import Arrays, Floats

KEYS = ("attack", "back", "forward", "jump", "left", "right", "sneak", "sprint")
ATTACK, BACK, FORWARD, JUMP, LEFT, RIGHT, SNEAK, SPRINT = (1 << bit for bit in range(len(KEYS)))
KEY_MASK = 0xFF
DEGREE = 128
"""Angles are integers, with this many units to a degree."""
PITCH_SHIFT = 8
YAW_SHIFT = 24
CHOICES_SHIFT = 40
CHOICE_BITS = 3
CHOICE_MASK = (1 << CHOICE_BITS) - 1

_TOOLS = ("iron_axe", "iron_pickaxe", "stone_axe", "stone_pickaxe", "wooden_axe", "wooden_pickaxe")
CHOICES = {
    "craft": ("none", "crafting_table", "planks", "stick", "torch"),
    "nearbyCraft": ("none", "furnace", *_TOOLS),
    "nearbySmelt": ("none", "coal", "iron_ingot"),
    "place": ("none", "cobblestone", "crafting_table", "dirt", "furnace", "stone", "torch"),
    "equip": ("none", "air", *_TOOLS),
}
"""Each choice's values. Recordings store these indices, whereas MineRL numbers the names in alphabetical order."""
PLACE = list(CHOICES).index("place")
EQUIP = list(CHOICES).index("equip")
_SHIFTS = {name: CHOICES_SHIFT + CHOICE_BITS * index for index, name in enumerate(CHOICES)}

# The weights of the distance between commands, relative to one key.
_CHOICE_WEIGHT = 100
_TURN_WEIGHT = 4

Commands = NDArray[np.int64]
Choices = Mapping[str, Sequence[str]]
"""The choices that a game allows, and their values."""


def encode(actions: Mapping[str, Any], count: int, choices: Choices = CHOICES) -> Commands:
    """Return the commands, shape (count,), for a MineRL action dictionary of `count` rows. Missing parts are no-ops."""
    commands = np.zeros(count, np.int64)
    parts = (*KEYS, "camera", *choices)
    for name, value in actions.items():
        if name not in parts:
            raise RamcadeError(unknown("part of an action", name, parts))
        try:
            if name == "camera":
                expected = "two angles from -180 to 180"
                commands |= _encode_camera(np.asarray(value).reshape(count, 2))
            elif name in KEYS:
                expected = "0 or 1"
                commands |= _encode_key(name, np.asarray(value).reshape(count))
            else:
                expected = "one name"
                commands |= _encode_choice(name, np.asarray(value).reshape(count), choices[name])
        except (TypeError, ValueError):
            raise RamcadeError(f"The action's {name!r} takes {expected} for each step, not {value!r:.60}.") from None
    return commands


def decode(commands: Commands, choices: Choices = CHOICES) -> Arrays:
    """Return the MineRL action dictionary of some commands. It is the inverse of `encode`."""
    actions: Arrays = {name: commands >> bit & 1 for bit, name in enumerate(KEYS)}
    actions["camera"] = turns(commands).astype(np.float32)
    return actions | {name: np.array(CHOICES[name])[_choice_indices(commands, name)] for name in choices}


def turns(commands: Commands) -> Floats:
    """Return the changes of pitch and yaw in degrees, shape (*commands.shape, 2)."""
    return np.stack([commands >> PITCH_SHIFT, commands >> YAW_SHIFT], axis=-1).astype(np.int16) / DEGREE


def are_valid(commands: Commands) -> bool:
    """Return whether every choice is in range, and no bit above the choices is set."""
    in_range = all((_choice_indices(commands, name) < len(values)).all() for name, values in CHOICES.items())
    unused_bits = commands >> (CHOICES_SHIFT + CHOICE_BITS * len(CHOICES))
    return in_range and not unused_bits.any()


def parse(action: str, choices: Choices = CHOICES) -> int:
    """Return the command for an action's name, such as `noop`, `forward+jump`, `attack+yaw:-15` or `craft:planks`."""
    if action.strip().lower() == "noop":
        return 0
    spellings = {part.lower(): part for part in (*KEYS, "yaw", "pitch", *choices)}
    parts: dict[str, Any] = {"camera": [0.0, 0.0]}
    for word in action.split("+"):
        name, colon, value = (text.strip().lower() for text in word.partition(":"))
        if name not in spellings:
            raise RamcadeError(unknown("part of an action", name, spellings.values()))
        takes_value = name not in KEYS
        if takes_value != bool(colon):
            raise RamcadeError(f"Cannot read the action {action!r}. Write it as in forward+yaw:15, or craft:planks.")
        if name == "pitch":
            parts["camera"][0] = value
        elif name == "yaw":
            parts["camera"][1] = value
        else:
            parts[spellings[name]] = value if takes_value else 1
    return int(encode(parts, 1, choices)[0])


def spread(commands: Commands, ticks: int) -> Commands:
    """Return one command per step as one per tick, shape (count, ticks).

    Keys are held on every tick. Turns and choices happen on the first only.
    """
    masks = np.full(ticks, KEY_MASK, np.int64)
    masks[0] = -1  # every bit
    return commands[:, None] & masks


def nearest(ticks: Commands, actions: Commands) -> tuple[int, bool]:
    """Return the index of the action that is closest to one step's ticks, and whether it is an exact match.

    A different choice weighs most, then the turn's error in units of the action set's smallest turn, then the keys.
    """
    exact = np.flatnonzero((spread(actions, len(ticks)) == ticks).all(axis=1))
    if exact.size:
        return int(exact[0]), True
    bits = np.arange(len(KEYS))
    key_error = np.abs((actions[:, None] >> bits & 1) - (ticks[:, None] >> bits & 1).mean(axis=0)).sum(axis=1)
    action_turns = turns(actions)
    smallest_turn = np.abs(action_turns[action_turns != 0]).min(initial=180)
    turn_error = np.linalg.norm(action_turns - turns(ticks).sum(axis=0), axis=1) / smallest_turn
    choice_error = sum(_choice_indices(actions, name) != _choice_indices(ticks, name).max() for name in CHOICES)
    distance = _CHOICE_WEIGHT * choice_error + _TURN_WEIGHT * turn_error + key_error
    return int(distance.argmin()), False


def _choice_indices(commands: Commands, name: str) -> Commands:
    return commands >> _SHIFTS[name] & CHOICE_MASK


def _encode_key(name: str, values: NDArray[Any]) -> Commands:
    if not ((values == 0) | (values == 1)).all():
        raise ValueError
    return values.astype(np.int64) << KEYS.index(name)


def _encode_camera(values: NDArray[Any]) -> Commands:
    degrees = values.astype(np.float64)
    if not (np.abs(degrees) <= 180).all():
        raise ValueError
    pitch, yaw = (np.rint(degrees * DEGREE).astype(np.int64) & 0xFFFF).T
    commands: Commands = pitch << PITCH_SHIFT | yaw << YAW_SHIFT
    return commands


def _encode_choice(name: str, values: NDArray[Any], allowed: Sequence[str]) -> Commands:
    """Return the bits of a choice whose values are names, or MineRL's alphabetical indices of them."""
    indices: dict[Any, int] = {}
    for minerl_index, value in enumerate(sorted(allowed)):
        indices[value] = indices[minerl_index] = CHOICES[name].index(value)
    if invalid := set(values.tolist()) - indices.keys():
        raise RamcadeError(unknown(f"value of {name}", invalid.pop(), sorted(allowed)))
    return np.array([indices[value] for value in values.tolist()], np.int64) << _SHIFTS[name]
