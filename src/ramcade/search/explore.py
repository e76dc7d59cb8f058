"""Go-Explore's loop, on a batch: go back to a cell, play on at random, and keep each state that is new or quicker."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ramcade.envs.vector import VectorEnv
from ramcade.search.archive import Archive, Entry, Trail
from ramcade.search.cells import Place, Surveyor
from ramcade.search.snapshots import freeze, thaw

SHORTEST, LONGEST = 6, 40
"""The steps in a rollout. It is longer from a cell that has often been tried."""
GRACE = 4
"""A rollout that finds a new cell or sets a record goes on for at least this many steps."""
LONGEST_WAIT = 3600
"""For how many frames a rollout waits for a state that it can keep, such as the end of a cut scene."""
REPEATS = (0.3, 0.6, 0.8)
"""A rollout takes one of these as its chance of repeating an action."""
FADING = 0.98
"""What is left of the habits each time they learn from one more action."""
TRUST, FLOOR = 3, 0.3
"""A rollout draws its own mix of actions from a Dirichlet distribution. These weigh the habits and an even mix in it,
for a cell's first try; with each further try, the habits count for less."""


@dataclass(slots=True)
class Rollout:
    path: bytearray
    place: Place
    """The last that was usable."""
    trail: Trail
    left: int
    """Steps."""
    weights: list[float]
    """Of the actions, cumulative."""
    repeat: float
    credited: int
    """How much of the path the habits have already learnt from."""
    cursor: int = 0
    """Where it is along a path that is being followed."""
    stray: int = 0
    """For how many more steps it ignores that path."""


class Guide:
    """Chooses the actions of rollouts: at random, leaning towards those that have lately made progress."""

    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        self.rng, self.random = rng, random.Random(int(rng.integers(2**63)))
        self.actions = range(actions)
        self.habits: NDArray[np.floating] = np.ones(actions)

    def begin(self, entry: Entry, tries: int) -> Rollout:
        trust = TRUST / (1 + tries / 2)
        shares = trust * self.habits / self.habits.sum() + FLOOR / len(self.actions) * (1 + min(tries, 8))
        weights = np.cumsum(self.rng.gamma(shares) + 1e-9).tolist()
        length = round(SHORTEST * min(2 + tries, LONGEST / SHORTEST) ** self.random.random() ** 2)
        repeat = self.random.choice(REPEATS)
        return Rollout(bytearray(entry.path), entry.place, entry.trail, length, weights, repeat, len(entry.path))

    def act(self, rollout: Rollout) -> int:
        if rollout.path and self.random.random() < rollout.repeat:
            return rollout.path[-1]
        return self.random.choices(self.actions, cum_weights=rollout.weights)[0]

    def locate(self, rollout: Rollout, place: Place) -> Place:
        return place

    def credit(self, rollout: Rollout) -> None:
        for action in rollout.path[rollout.credited :][-LONGEST:]:
            self.habits *= FADING
            self.habits[action] += 1
        rollout.credited = len(rollout.path)


@dataclass(frozen=True)
class Arrival:
    entry: Entry
    won: bool
    """The episode has ended in success. Otherwise this is the next milestone."""


def explore(
    env: VectorEnv, surveyor: Surveyor, archive: Archive, guide: Guide, limit: float
) -> Iterator[Arrival | None]:
    """Yields after each step of the batch: an Arrival, if there was one in fewer than `limit` steps."""
    longest_wait = LONGEST_WAIT // (env.task.frame_skip or 1)
    layout = env.snapshot(np.zeros(1, np.int64)).dtype
    rollouts: dict[int, Rollout] = {}
    spent = list(range(env.num_envs))
    while True:
        if spent:
            picks = archive.pick(len(spent), guide.rng)
            thaw(env, [entry.snapshot for entry, _ in picks], spent, layout)
            rollouts |= {lane: guide.begin(*pick) for lane, pick in zip(spent, picks, strict=True)}
        for rollout in rollouts.values():
            rollout.path.append(guide.act(rollout))
        _, _, terminated, truncated, info = env.step(np.array([rollout.path[-1] for rollout in rollouts.values()]))
        env.finished.clear()
        over = (terminated | truncated).tolist()
        places = surveyor.read(info, [len(rollout.path) for rollout in rollouts.values()])
        spent, kept, arrived = [], [], []
        for (lane, rollout), place in zip(rollouts.items(), places, strict=True):
            rollout.left -= 1
            won = over[lane] and bool(info["success"][lane])
            if won or (not over[lane] and place.usable and place.milestone > archive.root.place.milestone):
                arrived.append((len(rollout.path), lane, won))
                over[lane] = True
            elif len(rollout.path) >= limit - 1:
                over[lane] = True
            elif place.usable and not over[lane]:
                rollout.place = place = guide.locate(rollout, place)
                rollout.trail = place.cell, len(rollout.path), rollout.trail
                archive.visit(place)
                if record := archive.is_record(place):
                    guide.credit(rollout)
                if record or archive.is_new(place):
                    rollout.left = max(rollout.left, GRACE)
                if archive.wants(place, len(rollout.path)):
                    kept.append(lane)
            if over[lane] or rollout.left <= (0 if place.usable else -longest_wait):
                spent.append(lane)
        for lane, snapshot in zip(kept, freeze(env, kept) if kept else (), strict=True):
            rollout = rollouts[lane]
            if archive.wants(rollout.place, len(rollout.path)):  # another lane may just have taken the cell
                archive.add(Entry(rollout.place, bytes(rollout.path), snapshot, rollout.trail))
        if arrived:
            _, lane, won = min(arrived)
            path, trail = bytes(rollouts[lane].path), rollouts[lane].trail
            yield Arrival(Entry(places[lane], path, freeze(env, [lane])[0], trail), won)
        else:
            yield None
