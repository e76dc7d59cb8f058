"""A hash table of visit counts for each env, in arrays, so that compiled code can use it as well as Python."""

from typing import NamedTuple

import numpy as np

from ramcade.jit import inline
from ramcade.types import Floats, Indices

# A novelty term's values in the rules, in order: whether it applies, its weight, a count of its restarts, and its cell.
APPLIES, WEIGHT, RESTARTS, CELL = range(4)
FIRST_VISIT = -1

_HASH_PRIME, _HASH_FACTOR = 2**31 - 1, 1_000_003


class CellTable(NamedTuple):
    entries: Floats
    """Each cell that was visited, followed by its count, in the order of first visits: (envs, capacity, size + 1)."""
    sizes: Indices
    """How many entries each env has."""
    slots: Indices
    """For open addressing: one more than the index of an entry, or 0. Shape (envs, 2 * capacity)."""
    keys: Floats
    """The cell to look up, shape (envs, size)."""
    after: int
    """A visit is rewarded if at least this many came before it or, with FIRST_VISIT, if none did."""

    @classmethod
    def empty(cls, num_envs: int, cell_size: int, capacity: int, after: int) -> "CellTable":
        entries = np.zeros((num_envs, capacity, cell_size + 1))
        slots = np.zeros((num_envs, 2 * capacity), np.int64)
        return cls(entries, np.zeros(num_envs, np.int64), slots, np.zeros((num_envs, cell_size)), after)


@inline
def clear(table: CellTable, env: int) -> None:
    if table.sizes[env]:
        table.sizes[env] = 0
        table.slots[env, :] = 0


@inline
def find(table: CellTable, env: int) -> int:
    """Return the index of the entry for `keys[env]`. If there is none, add one with a count of 0."""
    key = table.keys[env]
    slot = 0
    for value in key:
        slot = (slot + int(value * 16 % _HASH_PRIME)) * _HASH_FACTOR % _HASH_PRIME
    while True:
        slot %= table.slots.shape[1]
        index = int(table.slots[env, slot]) - 1
        if index < 0:
            index = int(table.sizes[env])
            table.sizes[env] = table.slots[env, slot] = index + 1
            table.entries[env, index, -1] = 0
            for i in range(len(key)):
                table.entries[env, index, i] = key[i]
        matches = True
        for i in range(len(key)):
            matches &= table.entries[env, index, i] == key[i]
        if matches:
            return index
        slot += 1


@inline
def fill(table: CellTable, env: int, entries: Floats) -> None:
    """Add rows of a cell and its count to one env's table. There must be room for them."""
    for entry in entries:
        for i in range(len(entry) - 1):
            table.keys[env, i] = entry[i]
        table.entries[env, find(table, env), -1] = entry[-1]


@inline
def visit(table: CellTable, env: int) -> bool:
    """Count a visit to the cell `keys[env]`, and return whether it earns the reward. There must be room for it."""
    index = find(table, env)
    earlier_visits: float = table.entries[env, index, -1]
    table.entries[env, index, -1] = earlier_visits + 1
    return earlier_visits == 0 if table.after == FIRST_VISIT else earlier_visits >= table.after
