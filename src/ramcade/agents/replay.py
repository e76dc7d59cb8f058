"""Experience replay. Each observation is stored once, in its own type; stacks and n-step returns are rebuilt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from ramcade.agents.priorities import SumTree
from ramcade.consoles.base import Indices
from ramcade.envs.base import Arrays
from ramcade.envs.lessons import NO_ACTION, Lessons
from ramcade.errors import RamcadeError

Parts = list[NDArray[Any]]
Flags = NDArray[np.bool_]

_SLOT = {"action": np.int32, "reward": np.float32, "stepped": np.bool_, "terminal": np.bool_, "age": np.uint8}
_SLOT_BYTES = 20
"""Those fields, and a priority."""
DEFAULT_STEPS, DEFAULT_BYTES = 300_000, 500_000_000
COPIES = 2
"""Saving a checkpoint copies the replay."""


@dataclass(frozen=True)
class Batch:
    slots: Indices
    observations: Parts
    actions: Indices
    returns: NDArray[np.float32]
    """The discounted rewards of up to n steps."""
    next_observations: Parts
    discounts: NDArray[np.float32]
    """What the value of the next observation counts for: 0 if the episode terminated."""


class Replay:
    """Each env writes its own ring of slots. A slot holds an observation and, once `stepped`, what was done there.

    An env's newest slot is not stepped, and nor is the last of an episode that was cut short. A return stops at such a
    slot and takes its value, so none reaches into another episode, or past the newest step into the oldest.
    """

    def __init__(self, size: int | None, first: Parts, stack: int = 1, prioritised: bool = False) -> None:
        """`first` holds the observation that each env begins with."""
        self.lanes, self.stack = len(first[0]), stack
        newest = self._newest(first)
        slot_bytes = sum(part[0].nbytes for part in newest) + _SLOT_BYTES
        size = size or min(DEFAULT_STEPS, DEFAULT_BYTES // slot_bytes)
        self._slots = max(-(-size // self.lanes), stack + 2) * self.lanes
        _check_fits(self._slots, slot_bytes)
        self._parts = [np.zeros((self._slots, *part.shape[1:]), part.dtype) for part in newest]
        self._fields: Arrays = {name: np.zeros(self._slots, kind) for name, kind in _SLOT.items()}
        self._tree = SumTree(self._slots) if prioritised else None
        self._top_priority = 1.0
        self._cursors = np.arange(self.lanes) - self.lanes  # slot i of an env is i * lanes + its number
        self._used = 0
        self._append(np.arange(self.lanes), first, 0)

    def add(
        self, actions: Indices, rewards: NDArray[Any], terminated: Flags, truncated: Flags, seen: Parts, finals: Parts
    ) -> None:
        """Store a step of every env. `seen` is what followed, and `finals` the last sight of each truncated episode."""
        at, fields = self._cursors.copy(), self._fields
        fields["action"][at], fields["reward"][at] = actions, rewards
        fields["stepped"][at], fields["terminal"][at] = True, terminated
        if self._tree:
            self._tree.set(at, self._top_priority)
        ages = np.minimum(fields["age"][at] + 1, self.stack)
        if truncated.any():
            self._append(np.flatnonzero(truncated), finals, ages[truncated])
        self._append(np.arange(self.lanes), seen, ages * ~(terminated | truncated))

    def draw(self, count: int, rng: np.random.Generator) -> Indices:
        if self._tree:
            return self._tree.draw(count, rng)
        slots = rng.integers(self._used, size=count)
        while (unfit := ~self._fields["stepped"][slots]).any():
            slots[unfit] = rng.integers(self._used, size=np.count_nonzero(unfit))
        return slots

    def batch(self, slots: Indices, n_step: int, discount: float) -> Batch:
        fields, ahead = self._fields, slots
        returns, discounts = np.zeros(len(slots), np.float32), np.ones(len(slots), np.float32)
        for _ in range(n_step):
            going = fields["stepped"][ahead] & (discounts > 0)
            returns += going * discounts * fields["reward"][ahead]
            discounts = np.where(going, discounts * np.float32(discount) * ~fields["terminal"][ahead], discounts)
            ahead = (ahead + going * self.lanes) % self._slots
        actions = fields["action"][slots].astype(np.int64)
        return Batch(slots, self._observations(slots), actions, returns, self._observations(ahead), discounts)

    def importance(self, slots: Indices, beta: float) -> NDArray[np.float32]:
        """Weights that undo, to the power `beta`, the favour that priorities showed these slots."""
        if not self._tree:
            return np.ones(len(slots), np.float32)
        priorities = self._tree.priorities[slots]
        weights: NDArray[np.float64] = (priorities.min() / priorities) ** beta
        return weights.astype(np.float32)

    def prioritise(self, slots: Indices, priorities: NDArray[np.float64]) -> None:
        if self._tree:
            self._tree.set(slots, priorities)
            self._top_priority = max(self._top_priority, float(priorities.max()))

    def state(self) -> Arrays:
        columns = self._fields | {f"part{i}": part for i, part in enumerate(self._parts)}
        columns |= {"priority": self._tree.priorities} if self._tree else {}
        state = {name: column[: self._used] for name, column in columns.items()}
        return state | {"cursors": self._cursors, "top_priority": np.array(self._top_priority)}

    def load_state(self, state: Arrays) -> None:
        self._used, self._cursors = len(state["action"]), state["cursors"].copy()
        self._top_priority = state["top_priority"].item()
        for name, column in (self._fields | {f"part{i}": part for i, part in enumerate(self._parts)}).items():
            column[: self._used] = state[name]
        if self._tree:
            self._tree.set(np.arange(self._used), state["priority"])

    def _newest(self, observations: Parts) -> Parts:
        return [part[:, -1] for part in observations] if self.stack > 1 else observations

    def _append(self, lanes: Indices, observations: Parts, ages: NDArray[Any] | int) -> None:
        at = self._cursors[lanes] = (self._cursors[lanes] + self.lanes) % self._slots
        self._used = max(self._used, int(at.max()) + 1)
        for stored, part in zip(self._parts, self._newest(observations), strict=True):
            stored[at] = part
        self._fields["age"][at] = ages
        # This slot's old step is gone, and so is the first frame of the stack that ends a few slots on.
        lost = np.concatenate([at, (at + (self.stack - 1) * self.lanes) % self._slots])
        self._fields["stepped"][lost] = False
        if self._tree:
            self._tree.set(lost, 0)

    def _observations(self, slots: Indices) -> Parts:
        if self.stack > 1:
            back = np.minimum(np.arange(self.stack)[::-1], self._fields["age"][slots, None])
            slots = (slots[:, None] - back * self.lanes) % self._slots
        return [part.take(slots, axis=0) for part in self._parts]


class LessonReplay(Replay):
    """A full replay of demonstrations. It reads their observations from the lessons, so its state holds none."""

    def __init__(self, lessons: Lessons, gather: Callable[[Any], Parts], scale: float, prioritised: bool) -> None:
        """`scale` multiplies the rewards."""
        super().__init__(len(lessons), [np.zeros((1, 0))], prioritised=prioritised)
        self._lessons, self._gather, self._used = lessons, gather, len(lessons)
        fields, rows, actions = self._fields, slice(len(lessons)), lessons.actions
        fields["action"][rows], fields["reward"][rows] = actions, scale * lessons.rewards
        fields["stepped"][rows], fields["terminal"][lessons.terminals] = actions != NO_ACTION, True
        self.prioritise(np.flatnonzero(fields["stepped"]), np.ones(lessons.steps))

    def _observations(self, slots: Indices) -> Parts:
        return self._gather(self._lessons.observations(slots))


def _check_fits(slots: int, slot_bytes: int) -> None:
    free = psutil.virtual_memory().available
    if (needed := COPIES * slots * slot_bytes) > free:
        fitting = int(float(f"{0.8 * free / (COPIES * slot_bytes):.1e}"))
        raise RamcadeError(
            f"A replay of {slots:,} steps needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"Use --set replay_size={fitting} or less, or a smaller observation."
        )
