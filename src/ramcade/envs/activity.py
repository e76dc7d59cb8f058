"""Which bytes of RAM change as a game is played."""

import numpy as np

from ramcade.consoles.base import Bytes, Console, Indices
from ramcade.games.game import Game
from ramcade.jit import entry

DEAR_STEPS = 64
"""Where reading all of RAM is not cheap, it is compared once in this many steps."""


class Activity:
    """Counts how often each byte of RAM changes from one step to the next."""

    def __init__(self, game: Game, console: Console) -> None:
        self._console = console
        self.addresses = np.array(game.kind.addresses, np.int64)
        self.counts = np.zeros(len(self.addresses), np.int64)
        self._last = [console.ram.copy(), console.wram.copy()]
        self.period = 1 if console.cheap else DEAR_STEPS
        self._steps, self._overwritten = 0, np.zeros(console.count, np.bool_)

    @property
    def changes(self) -> dict[int, int]:
        """The addresses that have changed, and how often."""
        changed = self.counts > 0
        return dict(zip(self.addresses[changed].tolist(), self.counts[changed].tolist(), strict=True))

    @property
    def changed(self) -> list[int]:
        return list(self.changes)

    def rebase(self, lanes: Indices) -> None:
        """These machines were overwritten, which is no change of the game's."""
        if self.period > 1:
            self._overwritten[lanes] = True
        else:
            self._last[0][lanes], self._last[1][lanes] = self._console.ram[lanes], self._console.wram[lanes]

    def update(self) -> None:
        self._steps += 1
        if self._steps % self.period:
            return
        memories, split = [self._console.ram, self._console.wram], self._last[0].shape[1]
        for memory, last, counts in zip(memories, self._last, (self.counts[:split], self.counts[split:]), strict=True):
            if self.period > 1:
                last[self._overwritten] = memory[self._overwritten]
            _count_changes(memory, last, counts)
        self._overwritten[:] = False


@entry
def _count_changes(memory: Bytes, last: Bytes, counts: Indices) -> None:
    for lane in range(len(memory)):
        now, before = np.ascontiguousarray(memory[lane]), last[lane]
        differs = np.uint8(0)
        for i in range(len(now)):
            differs |= now[i] ^ before[i]
        if differs:  # cartridge RAM is large, and seldom changes
            for i in range(len(now)):
                counts[i] += now[i] != before[i]
                before[i] = now[i]
