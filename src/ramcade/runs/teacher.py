"""Search as a teacher: where training makes no headway on a start, Go-Explore finds routes for the curriculum.

The search takes a few steps after each iteration, so the run can stop at any time. It is deterministic and its budget
is counted in frames, so a checkpoint holds only how far it has come, and resuming repeats that much.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

import numpy as np

from ramcade.demos.trajectories import replay_demonstrations
from ramcade.envs.curriculum import Curriculum
from ramcade.envs.playback import record
from ramcade.envs.timestep import Episode
from ramcade.search.solve import Settings, Solver
from ramcade.tasks.console import ConsoleTask
from ramcade.types import Arrays, Indices

PATIENCE_STEPS = 20_000
"""A start makes no headway once its episodes have taken this many steps with neither a success nor a record return."""
FAILURE_DISCOUNT = 10
"""Steps of an episode that ends in failure count for so many times less. Such a start is hard, and the agent is not
lost. Practice alone learns it better than following a route does."""
RECORD_MARGIN = 0.02
"""A return must beat the best by this fraction to count as a record."""
MAX_ROUTES = 4
"""For each start."""
STEPS_PER_ITERATION = 500
"""Of the search's batch of envs."""
TRAINING_SHARE = 0.02
"""A search begins only while all those before it took fewer frames than one may, plus this share of training's."""

_NONE = -1


class Teacher:
    """Watches a run's episodes, and adds a route to its curriculum for each start that is stuck.

    Args:
        max_frames: the budget of one search.
        cleanup: ends a search that is under way.
    """

    def __init__(
        self, task: ConsoleTask, curriculum: Curriculum, seed: int, max_frames: int, cleanup: ExitStack
    ) -> None:
        self._task = task
        self._curriculum = curriculum
        self._seed = seed
        self._max_frames = max_frames
        self._start_indices = {name: index for index, name in enumerate(task.starts)}
        # For each start:
        self._best_returns = np.full(len(task.starts), -math.inf)
        self._steps_without_headway = np.zeros(len(task.starts), np.int64)
        self._searches = np.zeros(len(task.starts), np.int64)

        self._routes: list[tuple[int, Indices]] = []  # The start of each, and its inputs.
        self.searched_frames = 0
        """By the searches that have ended."""
        self._start = _NONE  # Of the search that is under way.
        self._solver: Solver | None = None
        self._solver_steps = 0
        self._steps: Iterator[object] = iter(())
        self._search_cleanup = cleanup.enter_context(ExitStack())

    @property
    def num_routes(self) -> int:
        return len(self._routes)

    def update(self, episodes: list[Episode], training_steps: int) -> None:
        """Take note of an iteration's episodes, and search a little if a start needs it."""
        for episode in episodes:
            self._note(episode)
        if self._solver is None:
            allowance = self._max_frames + TRAINING_SHARE * training_steps * self._task.frame_skip
            # Each further search of a start has to wait longer.
            waits = self._steps_without_headway / (1 + self._searches) / PATIENCE_STEPS
            waits[np.bincount([start for start, _ in self._routes], minlength=len(waits)) >= MAX_ROUTES] = 0
            if waits.max() < 1 or self.searched_frames >= allowance:
                return
            self._begin_search(int(waits.argmax()))
        self._search(STEPS_PER_ITERATION)

    def _note(self, episode: Episode) -> None:
        start, outcome = self._start_indices[episode.start], episode.outcome
        is_record = outcome.total_reward - RECORD_MARGIN * abs(outcome.total_reward) > self._best_returns[start]
        if is_record:
            self._best_returns[start] = outcome.total_reward
        if is_record or outcome.success:
            self._steps_without_headway[start] = 0
        elif outcome.ending == "failure":
            self._steps_without_headway[start] += math.ceil(outcome.steps / FAILURE_DISCOUNT)
        else:
            self._steps_without_headway[start] += outcome.steps

    # Searching

    def _begin_search(self, start: int) -> None:
        seed = np.random.default_rng([self._seed, start, self._searches[start]]).integers(2**32)
        task = self._task.for_replay([]).replace(start=[self._task.starts[start]])
        self._start = start
        self._solver = Solver(task, Settings(seed=int(seed), threads=1))
        self._solver_steps = 0
        self._steps = self._search_cleanup.enter_context(self._solver.steps())

    def _search(self, steps: int) -> None:
        solver = self._solver
        assert solver
        taken = sum(1 for _ in islice(self._steps, steps))
        self._solver_steps += taken
        if taken == steps and solver.searched_frames < self._max_frames:
            return
        self._search_cleanup.close()
        if solver.solved:
            self._add_route(self._start, solver.inputs())
        self.searched_frames += solver.searched_frames
        self._searches[self._start] += 1
        self._steps_without_headway[self._start] = 0
        self._start, self._solver, self._solver_steps = _NONE, None, 0

    def _add_route(self, start: int, inputs: Indices) -> None:
        self._routes.append((start, inputs))
        recording = record(self._task.replace(start=[self._task.starts[start]]), inputs, "solver")
        demos = replay_demonstrations([recording], self._task)
        demos.close()
        self._curriculum.add_route(demos.routes[0])

    # Checkpoints

    def state_dict(self) -> Arrays:
        """Return the arrays for a checkpoint. The keys are part of the stored format."""
        state = self._arrays() | {f"route.{index}": inputs for index, (_, inputs) in enumerate(self._routes)}
        state["route_starts"] = np.array([start for start, _ in self._routes], np.int64)
        return state | {"search": np.array([self.searched_frames, self._start, self._solver_steps], np.int64)}

    def load_state_dict(self, state: Arrays) -> None:
        for key, array in self._arrays().items():
            array[:] = state[key]
        for index, start in enumerate(state["route_starts"].tolist()):
            self._add_route(start, state[f"route.{index}"])
        self.searched_frames, start, solver_steps = state["search"].tolist()
        if start != _NONE:
            self._begin_search(start)
            self._search(solver_steps)

    def _arrays(self) -> Arrays:
        return {
            "best_returns": self._best_returns,
            "steps_without_headway": self._steps_without_headway,
            "searches": self._searches,
        }
