"""What the search makes of a state: its cell, zone and progress, from the game file's [search] table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ramcade.envs.vector import VectorEnv
from ramcade.games.game import Game
from ramcade.games.schema import Search
from ramcade.tasks.config import TaskConfig
from ramcade.types import Info

SAMPLE_STEPS = 60
"""How long random play is watched, to choose cells for a game file that gives none."""
RESTLESS = 0.1
"""A variable that changes on more than this share of steps is cut into ranges."""
CLOCK_STEPS = 8
"""Where nothing like a position is known, a cell lasts for this many steps."""

Key = tuple[float, ...]


class Place(NamedTuple):
    cell: Key
    zone: Key
    progress: float
    usable: bool
    """The search may come back to this state."""
    milestone: float


class SearchTask(TaskConfig):
    """A task whose env also reports what the [search] table asks for, and fails at what it says to avoid."""

    def load_game(self) -> Game:
        game = super().load_game()
        file, search = game.file, self.table(game.file.search)
        starts = {name: start for name, start in file.starts.items() if name in self.start} or dict(file.starts)
        for name in self.start if search.avoid is not None else ():
            failure = game.endings(name).failure or 0
            starts[name] = starts[name].model_copy(update={"failure": f"any(_search_avoid, ({failure}\n))"})
        variables = file.variables | _expressions(search)
        # What the search does not use is left out, since compiling it can take longer than a short search.
        changes: dict[str, Any] = {"variables": variables, "starts": starts, "features": {}, "search": Search()}
        # Novelty is the archive's work, and its memory would swell every snapshot.
        changes["rewards"] = {
            reward: {name: term for name, term in terms.items() if term.kind != "novelty"}
            for reward, terms in file.rewards.items()
        }
        return replace(game, file=file.model_copy(update=changes))

    def table(self, search: Search) -> Search:
        """The game file's, which a subclass may change in all but its cell and zone."""
        return search


def _expressions(search: Search) -> dict[str, Any]:
    named = {f"{key}_{i}": source for key in ("cell", "zone") for i, source in enumerate(getattr(search, key))}
    named |= search.model_dump(include={"progress", "when", "avoid", "milestone"}, exclude_none=True)
    return {f"_search_{key}": source for key, source in named.items()}


class Surveyor:
    """Reads the Place of each lane from the `info` of a SearchTask's env."""

    def __init__(self, env: VectorEnv, seed: int) -> None:
        self._env = env
        file = TaskConfig(**dict(env.task)).load_game().file
        self._zone = [f"_search_zone_{i}" for i in range(len(file.search.zone))]
        self._widths = {f"_search_cell_{i}": 1.0 for i in range(len(file.search.cell))}
        self._clocked = False
        if not self._widths:
            self._choose_cells(
                [name for name in [*file.variables, *file.memory] if not name.startswith("_search_")], seed
            )

    def read(self, info: Info, steps: list[int]) -> list[Place]:
        count = self._env.num_envs
        zones = [info[name].tolist() for name in self._zone]
        cells = [(info[name] // width).tolist() for name, width in self._widths.items()]
        if self._clocked:
            cells.append([step // CLOCK_STEPS for step in steps])
        return list(
            map(
                Place,
                zip(*zones, *cells, strict=True),
                zip(*zones, strict=True) if zones else [()] * count,
                (info["_search_progress"] if "_search_progress" in info else self._env.paid.sum(axis=1)).tolist(),
                (info["_search_when"] != 0).tolist() if "_search_when" in info else [True] * count,
                info["_search_milestone"].tolist() if "_search_milestone" in info else [0] * count,
            )
        )

    def _choose_cells(self, names: list[str], seed: int) -> None:
        """Use every variable but the clocks, each cut so that a step or two of play crosses one range."""
        env, rng = self._env, np.random.default_rng(seed)
        infos, alive = [env.reset(seed=0)[1]], [np.ones(env.num_envs, bool)]
        actions = np.zeros(env.num_envs, np.int64)
        for step in range(SAMPLE_STEPS):
            actions = actions if step % 4 else rng.integers(len(env.action_names), size=env.num_envs)
            _, _, terminated, truncated, info = env.step(actions)
            infos.append(info)
            alive.append(alive[-1] & ~terminated & ~truncated)
        playing, self._clocked = np.array(alive), True
        for name in names:
            values: Any = np.ma.array([info[name] for info in infos], float, mask=~playing)
            changes = abs(np.diff(values, axis=0)).compressed()
            if changes.any() and not values.ptp(axis=1).any():
                continue  # it changes, and the same way whatever is pressed
            restless = np.count_nonzero(changes) > RESTLESS * changes.size
            self._widths[name] = 2 * float(np.quantile(changes[changes > 0], 0.75)) if restless else 1
            self._clocked &= not restless
