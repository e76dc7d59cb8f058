"""The Env of a console game: a batch of machines under the rules of a game file."""

import warnings
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices, Snapshots
from ramcade.envs import chance
from ramcade.envs.base import Arrays, Ending, Env, Step
from ramcade.envs.observations import Activity, observer
from ramcade.envs.starts import NOTHING_WATCHED, open_console, pinned, run_start
from ramcade.errors import RamcadeError, RamcadeWarning, choose
from ramcade.games.compiler import Compiler
from ramcade.games.rules import Rules
from ramcade.games.task import Task
from ramcade.recordings import Emulation, checksum, pack_pads

FROZEN_FRAMES = 1800
"""An episode is cut once RAM has not changed for this long."""
CHECKSUM_STEPS = 10

_PROGRESS = np.dtype(
    [
        ("start", np.int64),
        ("idle", np.int64),
        ("frames", np.int64),  # since the idle frames ended
        ("rewarded_at", np.int64),
        ("changed_at", np.int64),
        ("held", np.int64),  # the buttons of the last frame
    ]
)


class ConsoleEnv(Env):
    def __init__(self, task: Task, count: int, threads: int | None = None, render_mode: str | None = None) -> None:
        """`task` is a settled one."""
        assert task.reward and task.frame_skip
        self.frame_skip, reward, task = task.frame_skip, task.reward, pinned(task)
        self.game = game = task.load_game()
        Compiler(game, task.start[0]).check()
        self.rules = Rules(game, task.start[0], reward, count, features="features" in task.obs)
        self.console = open_console(task, game, count, threads)
        self.frame_rate = self.console.frame_rate
        self._observers, parts = {}, {}
        for kind in task.obs:
            parts[kind], self._observers[kind] = observer(kind, game, self.console, self.rules, task.active)
        super().__init__(task, count, dict(parts), task.actions, self.rules.terms, render_mode)
        self.metadata["render_fps"] = self.frame_rate / self.frame_skip
        self.activity: Activity | None = None
        """Set by `track_activity`."""
        self._pads = np.array(game.pads(task.actions), np.uint8)
        self._max_frames, self._patience = game.endings(task.start[0]).max_frames, task.patience
        self._starts, self._start_checksums = self._make_starts()
        self._progress = np.zeros(count, _PROGRESS)
        self._last_ram = self.console.ram.copy()
        self._dictated: Bytes | None = None
        self._pressed: list[list[Bytes]] = [[] for _ in range(count)]
        self._checksums: list[list[tuple[int, int]]] = [[] for _ in range(count)]

    def track_activity(self) -> Activity:
        self.activity = Activity(self.game, self.console)
        return self.activity

    def step_pads(self, pads: Bytes) -> Step:
        """Take a step with these pads on each frame, (count, frame_skip, 2), whatever the action set allows."""
        self._dictated, self._progress["held"] = pads, pads[:, -1, 0]
        try:
            return self.step(np.zeros(self.num_envs, np.int64))
        finally:
            self._dictated = None

    def screen(self, lane: int = 0) -> Bytes:
        return self.console.screen(lane)

    def start_of(self, lane: int) -> str:
        return self.task.start[int(self._progress["start"][lane])]

    def state(self) -> Arrays:
        state = super().state() | {name: self._progress[name].copy() for name in _PROGRESS.names or ()}
        state |= {f"machine.{lane}": np.frombuffer(self.console.save(lane), np.uint8) for lane in range(self.num_envs)}
        state |= {"kept": self.rules.kept, "core": np.frombuffer(self.console.core.encode(), np.uint8)}
        return state | ({"activity": self.activity.counts} if self.activity else {})

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        if (core := state["core"].tobytes().decode()) != self.console.core:
            message = f"This was saved with the emulator {core}, not {self.console.core}, so it may go on differently."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
        for name in _PROGRESS.names or ():
            self._progress[name] = state[name]
        for lane in range(self.num_envs):
            self.console.load(state[f"machine.{lane}"].tobytes(), lane)
        self.rules.kept = state["kept"]
        self._overwritten(self._lanes)
        if self.activity:
            self.activity.counts[:] = state.get("activity", 0)

    def close_extras(self, **kwargs: Any) -> None:
        super().close_extras()
        self.console.close()

    def _make_starts(self) -> tuple[Snapshots, list[int]]:
        """A snapshot for each start and each number of idle frames."""
        snapshots, checksums, only = [], [], np.zeros(1, np.int64)
        with closing(open_console(self.task, self.game)) as console:
            power_on = console.snapshot(only)
            for name in self.task.start:
                console.restore(power_on, only)
                run_start(console, self.task, self.game, name)
                checksums.append(checksum(console.ram[0]))
                for _ in range(self.task.idle + 1):
                    snapshots.append(console.snapshot(only))
                    console.run(np.zeros((1, 1, 2), np.uint8), NOTHING_WATCHED)
        return np.concatenate(snapshots, dtype=power_on.dtype).reshape(len(self.task.start), -1), checksums

    def _restart(self, lanes: Indices) -> None:
        draws = chance.uniform(self._seeds[lanes, None], np.array([chance.START, chance.IDLE]))
        start, idle = (draws * self._starts.shape).astype(np.int64).T
        if "start" in self._options:
            start[:] = choose("start", self._options["start"], {name: i for i, name in enumerate(self.task.start)})
        if "idle" in self._options:
            if self._options["idle"] not in range(self.task.idle + 1):
                raise RamcadeError(f"The option idle must be from 0 to this env's idle, {self.task.idle}.")
            idle[:] = self._options["idle"]
        self.console.restore(self._starts[start, idle], lanes)
        self.rules.begin(lanes, self.console.read(self.rules.frame_program.addresses))
        self._progress[lanes] = 0
        self._progress["start"][lanes], self._progress["idle"][lanes] = start, idle
        self._overwritten(lanes)
        for i, lane in enumerate(lanes.tolist() if self.recorded_by else ()):
            self._pressed[lane] = [np.zeros((idle[i], 2), np.uint8)]
            self._checksums[lane] = [(0, self._start_checksums[start[i]])]

    def _capture(self, lanes: Indices) -> Arrays:
        machines, values = self.console.snapshot(lanes), self.rules.snapshot(lanes)
        return {"machine": machines, "rules": values, "progress": self._progress[lanes]}

    def _put_back(self, snapshots: Snapshots, lanes: Indices) -> None:
        self.console.restore(snapshots["machine"], lanes)
        self.rules.restore(snapshots["rules"], lanes)
        self._progress[lanes] = snapshots["progress"]
        self._overwritten(lanes)

    def _overwritten(self, lanes: Indices) -> None:
        self._last_ram[lanes] = self.console.ram[lanes]
        if self.activity:
            self.activity.rebase(lanes)

    def _advance(self, actions: Indices) -> tuple[NDArray[np.float64], Indices]:
        pads = self._press(self._pads[actions]) if self._dictated is None else self._dictated
        paid, endings = self.rules.judge(self.console.run(pads, self.rules.frame_program.addresses))
        self._progress["frames"] += self.frame_skip
        if self.activity:
            self.activity.update()
        for lane in range(self.num_envs) if self.recorded_by else ():
            self._pressed[lane].append(pads[lane].copy())
            if self._steps[lane] % CHECKSUM_STEPS == 0:
                self._checksums[lane].append(self._checksum(lane))
        return paid, np.where(endings, endings, self._cut_short(paid.sum(axis=1)))

    def _press(self, wanted: Bytes) -> Bytes:
        """The pads of each frame. A sticky frame keeps the buttons of the one before, which delays a change."""
        pads = np.zeros((self.num_envs, self.frame_skip, 2), np.uint8)
        pads[:, :, 0] = wanted[:, None]
        if self.task.sticky:
            frames = self._progress["frames"][:, None] + np.arange(self.frame_skip)
            sticks = chance.uniform(self._seeds[:, None], chance.FIRST_FRAME + frames) < self.task.sticky
            delayed = np.logical_and.accumulate(sticks, axis=1)
            pads[:, :, 0] = np.where(delayed, self._progress["held"][:, None], wanted[:, None])
        self._progress["held"] = pads[:, -1, 0]
        return pads

    def _cut_short(self, rewards: NDArray[np.float64]) -> Indices:
        progress, frames = self._progress, self._progress["frames"]
        np.copyto(progress["rewarded_at"], frames, where=rewards > 0)
        np.copyto(progress["changed_at"], frames, where=(self.console.ram != self._last_ram).any(axis=1))
        self._last_ram[:] = self.console.ram
        endings = np.zeros(self.num_envs, np.int64)
        endings[frames >= self._max_frames] = Ending.TIME_LIMIT
        if self._patience:
            endings[frames - progress["rewarded_at"] >= self._patience] = Ending.STALLED
        endings[frames - progress["changed_at"] >= FROZEN_FRAMES] = Ending.FROZEN
        endings[self.console.jammed] = Ending.CRASHED
        return endings

    def _observe(self, lanes: Indices) -> Arrays:
        return {kind: gather(lanes) for kind, gather in self._observers.items()}

    def _variables(self) -> Arrays:
        return self.rules.variables()

    def _checksum(self, lane: int) -> tuple[int, int]:
        return int(self._progress["idle"][lane] + self._progress["frames"][lane]), checksum(self.console.ram[lane])

    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], Emulation]:
        checksums = list(dict([*self._checksums[lane], self._checksum(lane)]).items())
        console, idle = self.console, int(self._progress["idle"][lane])
        facts = {"sha1": console.sha1, "core": console.core, "timing": console.timing}
        emulation = Emulation.model_validate(facts | {"idle": idle, "checksums": checksums})
        return pack_pads(np.concatenate(self._pressed[lane])), emulation
