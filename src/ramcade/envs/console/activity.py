"""Counting which bytes of RAM change as a game is played."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Console
from ramcade.jit import inline, kernel, noinline
from ramcade.types import Bytes, Indices

SLOW_RAM_PERIOD = 64
"""On a console whose RAM is slow to read, it is compared once in this many steps."""


class RamActivity:
    """Counts how often each byte of console and cartridge RAM changes from one step to the next."""

    def __init__(self, console: Console, addresses: list[int], every_step: bool) -> None:
        self._console = console
        self._addresses = np.array(addresses, np.int64)
        self.counts = np.zeros(len(addresses), np.int64)
        self.previous = [console.ram.copy(), console.wram.copy()]
        self._period = 1 if every_step or console.fast_state else SLOW_RAM_PERIOD
        self._steps = 0
        self._overwritten = np.zeros(console.count, bool)

    @property
    def changes(self) -> dict[int, int]:
        """The number of changes at each address that has had any."""
        changed = self.counts > 0
        return dict(zip(self._addresses[changed].tolist(), self.counts[changed].tolist(), strict=True))

    def ignore_overwrite(self, env_ids: Indices) -> None:
        """Leave out the changes that a reset or a restore has just made to these envs."""
        if self._period > 1:
            self._overwritten[env_ids] = True
        else:
            self.previous[0][env_ids] = self._console.ram[env_ids]
            self.previous[1][env_ids] = self._console.wram[env_ids]

    def update(self) -> None:
        """Count the changes of the step that has just been played."""
        self._steps += 1
        if self._steps % self._period:
            return
        memories = [self._console.ram, self._console.wram]
        counts = np.split(self.counts, [memories[0].shape[1]])
        for memory, previous, its_counts in zip(memories, self.previous, counts, strict=True):
            if self._period > 1:
                previous[self._overwritten] = memory[self._overwritten]
            _count_changes(memory, previous, its_counts)
        self._overwritten[:] = False


@inline
def differs(now: Bytes, before: Bytes) -> bool:
    """Return whether the first `len(before)` bytes have changed."""
    differences = np.uint8(0)
    for i in range(len(before)):
        differences = np.uint8(differences | (now[i] ^ before[i]))
    return bool(differences)


@noinline
def count_changes(now: Bytes, before: Bytes, counts: NDArray[Any]) -> None:
    """Add 1 to the count of each byte that has changed, and bring `before` up to date."""
    if differs(now, before):  # Cartridge RAM is large, and seldom changes.
        for i in range(len(before)):
            counts[i] += now[i] != before[i]
            before[i] = now[i]


@kernel
def _count_changes(memory: Bytes, previous: Bytes, counts: Indices) -> None:
    for env_id in range(len(memory)):
        count_changes(np.ascontiguousarray(memory[env_id]), previous[env_id], counts)
