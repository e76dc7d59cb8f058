"""Subtasks: the part of a demonstration between first gaining one item and first gaining another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ramcade.errors import RamcadeError, unknown


class Subtask(NamedTuple):
    """With no `after` it begins with the episode, and with no `until` it ends with it."""

    after: str | None = None
    until: str | None = None

    @property
    def items(self) -> list[str]:
        return [item for item in self if item is not None]

    def check(self, rewarded_items: Sequence[str], game: str) -> None:
        for item in self.items:
            if not rewarded_items:
                raise RamcadeError(f"{game} rewards no items, so it has no subtasks. Remove after_item and until_item.")
            if item not in rewarded_items:
                raise RamcadeError(unknown(f"item of {game}", item, rewarded_items))

    def steps(self, first_gains: dict[str, int], ticks: int, frame_skip: int) -> range:
        """Return its steps in an episode of so many ticks, given how many it took to gain each item. The step that
        gains `until` is the last. There are none if either item was never gained."""
        if not first_gains.keys() >= set(self.items):
            return range(0)
        first = 0 if self.after is None else first_gains[self.after]
        last = ticks if self.until is None else first_gains[self.until]
        return range(math.ceil(first / frame_skip), math.ceil(last / frame_skip))


WHOLE_EPISODE = Subtask()
