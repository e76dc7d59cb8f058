"""What an agent can see of a console."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Console, Indices
from ramcade.errors import RamcadeError
from ramcade.games.game import Game
from ramcade.games.rules import Rules
from ramcade.jit import entry

Observer = Callable[[Indices], NDArray[np.generic]]

_REMEDIES = {
    "features": "Add a [features] table to its game file",
    "named": "Add a [variables] table to its game file",
    "active": "No byte changed under random play; see `ramcade check`",
    "wram": "This console has no cartridge RAM",
}


def observer(
    kind: str, game: Game, console: Console, rules: Rules, active: list[int] | None
) -> tuple[spaces.Box, Observer]:
    """The space of one kind of observation, and the function that gathers it for some machines."""
    addresses = rules.named if kind == "named" else np.array(active or [], np.int64)
    if kind == "active" and (stray := set(addresses.tolist()) - {*game.kind.ram, *game.kind.wram}):
        raise RamcadeError(f"There is no RAM at the active address {min(stray):#x}. Remove it from the list.")
    gatherers: dict[str, Observer] = {
        "ram": lambda lanes: console.ram[lanes],
        "wram": lambda lanes: console.wram[lanes],
        "full": lambda lanes: np.concatenate([console.ram[lanes], console.wram[lanes]], axis=1),
        "active": lambda lanes: console.read(addresses)[lanes],
        "named": lambda lanes: console.read(addresses)[lanes],
        "features": lambda lanes: rules.features(lanes, console.read(rules.feature_program.addresses)),
        "pixels": lambda lanes: np.stack([console.screen(lane) for lane in lanes.tolist()]),
    }
    example = gatherers[kind](np.zeros(1, np.int64))[0]
    if not example.size:
        raise RamcadeError(f"{game.name} has no {kind!r} observation. {_REMEDIES[kind]}, or use --obs ram.")
    if kind != "features":
        return spaces.Box(0, 255, example.shape, np.uint8), gatherers[kind]
    low, high = rules.feature_bounds
    return spaces.Box(low, np.maximum(high, low + 1), dtype=np.float32), gatherers[kind]


class Activity:
    """Counts how often each byte of RAM changes from one step to the next."""

    def __init__(self, game: Game, console: Console) -> None:
        self._console = console
        self.addresses = np.array([*game.kind.ram, *game.kind.wram], np.int64)
        self.counts = np.zeros(len(self.addresses), np.int64)
        self._last = [console.ram.copy(), console.wram.copy()]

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
        self._last[0][lanes], self._last[1][lanes] = self._console.ram[lanes], self._console.wram[lanes]

    def update(self) -> None:
        split = self._last[0].shape[1]
        _count_changes(self._console.ram, self._last[0], self.counts[:split])
        _count_changes(self._console.wram, self._last[1], self.counts[split:])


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
