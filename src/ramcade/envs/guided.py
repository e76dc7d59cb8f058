"""The console env that an agent trains in when it has demonstrations."""

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Indices
from ramcade.envs.base import Arrays, Episode, Info, Step
from ramcade.envs.console import ConsoleEnv
from ramcade.envs.curriculum import Curriculum
from ramcade.games.compiler import Compiler
from ramcade.games.functions import single
from ramcade.games.rules import Program
from ramcade.games.task import Task

STRAY_FRAMES = 600
"""An episode that neither the game nor the guide has paid for this long is cut, unless the task has a `patience`."""

_PRIME, _FACTOR = 2**31 - 1, 1_000_003


class Cells:
    """Where each console is, as one number: a hash of the zone and the cell in the game file's [search] table.

    They are worked out from RAM as it stands, so what they take from [memory] or `prev` has its first value."""

    def __init__(self, envs: ConsoleEnv) -> None:
        search, compiler = envs.game.file.search, Compiler(envs.game, envs.task.start[0])
        self.envs, self.known = envs, bool(search.cell)
        node = compiler.graph.number(0)
        for source in (*search.zone, *search.cell):
            node = (node * _FACTOR + single(compiler.translate(source)) // 1) % _PRIME
        self._program = Program(compiler.graph, compiler.graph.needed([node]))
        self._values, self._row = compiler.graph.table(envs.num_envs), node.row
        self._values[compiler.graph.first.row] = 1

    def __call__(self) -> Indices:
        self._program.run(self._values, np.arange(self.envs.num_envs), self.envs.console.read(self._program.addresses))
        cells: Indices = self._values[self._row].astype(np.int64)
        return cells


class GuidedEnv(ConsoleEnv):
    """`step` adds the curriculum's pay to the rewards. `finished` leaves it out, and holds only episodes from a true
    start, since the others say little of how the agent does."""

    def __init__(self, task: Task, count: int, threads: int | None, curriculum: Curriculum) -> None:
        super().__init__(task, count, threads)
        self.curriculum, self._cells, self._bonus = curriculum, Cells(self), np.zeros(count)
        if self._cells.known and curriculum.guide:
            self._patience = self._patience or STRAY_FRAMES

    def step(self, actions: Indices) -> Step:
        observation, rewards, terminated, truncated, info = super().step(actions)
        return observation, rewards + self._bonus, terminated, truncated, info

    def state(self) -> Arrays:
        return super().state() | self.curriculum.state()

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        self.curriculum.load_state(state)

    def _begin(self, lanes: Indices, options: Info | None = None) -> None:
        super()._begin(lanes, options)
        starts, seeds = self._progress["start"], self._seeds[:, None]
        placed = {lane: self.curriculum.place(lane, starts[lane], seeds[lane]) for lane in lanes.tolist()}
        if moved := {lane: snapshot for lane, snapshot in placed.items() if snapshot is not None}:
            self._resume(np.concatenate(list(moved.values())), np.array(list(moved)))
            self._progress["rewarded_at"][list(moved)] = self._progress["frames"][list(moved)]

    def _cut_short(self, rewards: NDArray[np.float64]) -> Indices:
        if self._cells.known:
            self._bonus = self.curriculum.follow(self._cells())
        return super()._cut_short(rewards + self._bonus)

    def _report(self, lane: int, episode: Episode) -> None:
        if not self.curriculum.judge(lane, episode.outcome.success):
            super()._report(lane, episode)
