"""RAM search for a flag, such as game over: a byte that has one value, or one bit set, only while the flag is on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ramcade.drafts.ram_search import MAX_RESULTS
from ramcade.types import Bytes, Indices

_BITS = 1 << np.arange(8)
_VALUES_WITH_BIT = (np.arange(256)[:, None] & _BITS) > 0


class _Flag(NamedTuple):
    offset: int
    mask: int
    value: int


class FlagCandidates:
    """Every flag that RAM may hold, given some frames where it is on and some where it is off."""

    def __init__(self, addresses: Indices) -> None:
        self._addresses = addresses
        self._seen_off = np.zeros((len(addresses), 256), bool)
        self._on = np.zeros((0, len(addresses)), np.uint8)

    def add_on(self, memory: Bytes) -> None:
        self._on = np.vstack([self._on, memory])

    def add_off(self, memories: Iterable[Bytes]) -> None:
        offsets = np.arange(len(self._addresses))
        for memory in memories:
            self._seen_off[offsets, memory] = True

    @property
    def addresses(self) -> list[int]:
        return sorted({int(self._addresses[flag.offset]) for flag in self._flags()})

    def results(self, memory: Bytes) -> tuple[int | None, list[tuple[str, int]]]:
        """Return how many candidates remain, and the expressions and current values of the likeliest few.

        The count is None until there are frames of both kinds.
        """
        if not (len(self._on) and self._seen_off.any()):
            return None, []
        flags = self._flags()
        rows = []
        for offset, mask, value in flags[:MAX_RESULTS]:
            test = f"== {value}" if mask == 0xFF else f"& {mask:#04x} != 0"
            rows.append((f"u8(0x{self._addresses[offset]:X}) {test}", int(memory[offset] & mask == value)))
        return len(flags), rows

    def _flags(self) -> list[_Flag]:
        """Return the candidates. Bytes that take the fewest values while it is off come first, as a flag's would."""
        if not (len(self._on) and self._seen_off.any()):
            return []
        first = self._on[0]
        has_one_value = (self._on == first).all(axis=0) & ~self._seen_off[np.arange(len(first)), first]
        flags = [_Flag(offset, 0xFF, int(first[offset])) for offset in np.flatnonzero(has_one_value).tolist()]
        has_bit = ((np.bitwise_and.reduce(self._on)[:, None] & _BITS) > 0) & ~(self._seen_off @ _VALUES_WITH_BIT)
        has_bit[has_one_value] = False
        flags += [_Flag(offset, 1 << bit, 1 << bit) for offset, bit in np.argwhere(has_bit).tolist()]
        num_values = self._seen_off.sum(axis=1)
        return sorted(flags, key=lambda flag: (num_values[flag.offset], flag.mask != 0xFF, flag.offset))
