"""The Env of a console game: a batch of machines under the rules of a game file."""

import warnings
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.consoles.base import Bytes, Indices, Snapshots
from ramcade.envs import chance
from ramcade.envs.activity import Activity
from ramcade.envs.base import Arrays, Ending, Env, Positions, Step
from ramcade.envs.memories import Memory
from ramcade.envs.novelty import Novelty
from ramcade.envs.observations import PICTURES, locate, observer
from ramcade.envs.recollections import Recollection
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
        self._novelty = Novelty(game.terms(reward), self.rules, self.console)
        self._observers, parts = {}, {}
        for kind in task.obs:
            parts[kind], self._observers[kind] = observer(kind, task, game, self.console, self.rules)
        self._recollections = {kind: part for kind, part in self._observers.items() if isinstance(part, Recollection)}
        self._memories: dict[str, Memory] = {f"obs.{kind}": part for kind, part in self._recollections.items()}
        self._memories |= {f"term.{column}": memory for column, memory in self._novelty.memories.items()}
        self.console.drawing = bool(render_mode or self._novelty.looks or PICTURES & set(task.obs))
        super().__init__(task, count, dict(parts), task.actions, self.rules.terms, render_mode)
        self.metadata["render_fps"] = self.frame_rate / self.frame_skip
        self.activity: Activity | None = None
        """Set by `track_activity`."""
        self._pads = np.array(game.pads(task.actions), np.uint8)
        self._press_frames = game.file.press_frames or self.frame_skip
        self._max_frames, self._patience = task.max_frames or game.endings(task.start[0]).max_frames, task.patience
        self._starts, self._start_checksums = self._make_starts()
        self._progress = np.zeros(count, _PROGRESS)
        self._last_ram = self.console.ram.copy() if self.console.cheap else None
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
            return self.step([self.nearest_action(each)[0] for each in pads])
        finally:
            self._dictated = None

    def pads_of(self, actions: Indices) -> Bytes:
        """What each of these actions presses on each frame of its step, (actions, frames, 2)."""
        pads = np.zeros((len(actions), self.frame_skip, 2), np.uint8)
        pads[:, : self._press_frames, 0] = self._pads[actions, None]
        return pads

    def nearest_action(self, pads: Bytes) -> tuple[int, bool]:
        """The action that differs by the fewest buttons from a step's frames, (frames, 2), and whether all were
        actions. Sticky frames delay a change, so the last frame counts for a little more."""
        if self._press_frames < self.frame_skip:
            pads = np.bitwise_or.reduce(pads, keepdims=True)
        differences = np.bitwise_count(pads[:, :1] ^ self._pads).astype(np.float64)
        exact = bool((differences.min(axis=1) == 0).all()) and not pads[:, 1].any()
        return int((differences.sum(axis=0) + differences[-1] / 16).argmin()), exact

    def observe_afresh(self) -> Arrays:
        """The observation's parts from RAM as it stands, after a write to it. The rules begin again from there."""
        self.rules.begin(self._lanes, self.console.read(self.rules.frame_program.addresses))
        return self._observe(self._lanes)

    def positions(self) -> Positions:
        return locate(self.game, self.rules)

    def screen(self, lane: int = 0) -> Bytes:
        return self.console.screen(lane)

    def start_of(self, lane: int) -> str:
        return self.task.start[int(self._progress["start"][lane])]

    def state(self) -> Arrays:
        state = super().state() | {name: self._progress[name].copy() for name in _PROGRESS.names or ()}
        state |= {f"machine.{lane}": np.frombuffer(self.console.save(lane), np.uint8) for lane in range(self.num_envs)}
        state |= {"kept": self.rules.kept, "core": np.frombuffer(self.console.core.encode(), np.uint8)}
        for name, memory in self._memories.items():
            state |= {f"memory.{name}.{lane}": memory.pack(lane) for lane in range(self.num_envs)}
        return state | ({"activity": self.activity.counts} if self.activity else {})

    def load_state(self, state: Arrays) -> None:
        super().load_state(state)
        if self.activity:
            self.activity.counts[:] = state.get("activity", 0)
        if (core := state["core"].tobytes().decode()) != self.console.core:
            portable = self.console.portable_states
            effect = "it may go on differently" if portable else "the episodes under way restart. The weights are kept"
            message = f"This was saved with the emulator {core}, not {self.console.core}, so {effect}."
            warnings.warn(message, RamcadeWarning, stacklevel=2)
            if not portable:
                self._restart(self._lanes)
                self._progress["frames"] = self._max_frames  # The next step ends them, as every agent can be told.
                return
        for name in _PROGRESS.names or ():
            self._progress[name] = state[name]
        for lane in range(self.num_envs):
            self.console.load(state[f"machine.{lane}"].tobytes(), lane)
        self.rules.kept = state["kept"]
        for name, memory in self._memories.items():
            for lane in range(self.num_envs):
                memory.unpack(lane, state[f"memory.{name}.{lane}"])
        self._overwritten(self._lanes)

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
                checksums.append(checksum(console.ram_of(0)))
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
        self._novelty.begin(lanes)
        for part in self._recollections.values():
            part.begin(lanes)
        self._progress[lanes] = 0
        self._progress["start"][lanes], self._progress["idle"][lanes] = start, idle
        self._overwritten(lanes)
        for i, lane in enumerate(lanes.tolist() if self.recorded_by else ()):
            self._pressed[lane] = [np.zeros((idle[i], 2), np.uint8)]
            self._checksums[lane] = [(0, self._start_checksums[start[i]])]

    def _capture(self, lanes: Indices) -> Arrays:
        machines, values = self.console.snapshot(lanes), self.rules.snapshot(lanes)
        parts = {"machine": machines, "rules": values, "progress": self._progress[lanes]}
        for name, memory in self._memories.items():
            parts[name] = np.fromiter(map(memory.pack, lanes.tolist()), object)
        return parts

    def _put_back(self, snapshots: Snapshots, lanes: Indices) -> None:
        self.console.restore(snapshots["machine"], lanes)
        self.rules.restore(snapshots["rules"], lanes)
        self._progress[lanes] = snapshots["progress"]
        for name, memory in self._memories.items():
            for lane, packed in zip(lanes.tolist(), np.broadcast_to(snapshots[name], len(lanes)), strict=True):
                memory.unpack(lane, packed)
        self._overwritten(lanes)

    def _overwritten(self, lanes: Indices) -> None:
        if self._last_ram is not None:
            self._last_ram[lanes] = self.console.ram[lanes]
        if self.activity:
            self.activity.rebase(lanes)

    def _advance(self, actions: Indices) -> tuple[NDArray[np.float64], Indices]:
        pads = self._press(actions) if self._dictated is None else self._dictated
        paid, endings = self._novelty.judge(self.console.run(pads, self.rules.frame_program.addresses))
        for part in self._recollections.values():
            part.advance(actions, paid)
        self._progress["frames"] += self.frame_skip
        if self.activity:
            self.activity.update()
        for lane in range(self.num_envs) if self.recorded_by else ():
            self._pressed[lane].append(pads[lane].copy())
            if self._steps[lane] % CHECKSUM_STEPS == 0:
                self._checksums[lane].append(self._checksum(lane))
        return paid, np.where(endings, endings, self._cut_short(paid.sum(axis=1)))

    def _press(self, actions: Indices) -> Bytes:
        """The pads of each frame. A sticky frame keeps the buttons of the one before, which delays a change."""
        pads = self.pads_of(actions)
        if self.task.sticky:
            frames = np.arange(self.frame_skip)
            positions = chance.FIRST_FRAME + self._progress["frames"][:, None] + frames
            sticks = chance.uniform(self._seeds[:, None], positions) < self.task.sticky
            heeded = np.maximum.accumulate(np.where(sticks, -1, frames), axis=1)
            wanted = pads[:, :1, 0] * (heeded < self._press_frames)
            pads[:, :, 0] = np.where(heeded < 0, self._progress["held"][:, None], wanted)
        self._progress["held"] = pads[:, -1, 0]
        return pads

    def _cut_short(self, rewards: NDArray[np.float64]) -> Indices:
        progress, frames = self._progress, self._progress["frames"]
        np.copyto(progress["rewarded_at"], frames, where=rewards > 0)
        endings = np.zeros(self.num_envs, np.int64)
        endings[frames >= self._max_frames] = Ending.TIME_LIMIT
        if self._patience:
            endings[frames - progress["rewarded_at"] >= self._patience] = Ending.STALLED
        if self._last_ram is not None:
            np.copyto(progress["changed_at"], frames, where=(self.console.ram != self._last_ram).any(axis=1))
            self._last_ram[:] = self.console.ram
            endings[frames - progress["changed_at"] >= FROZEN_FRAMES] = Ending.FROZEN
        endings[self.console.jammed] = Ending.CRASHED
        return endings

    def _observe(self, lanes: Indices) -> Arrays:
        return {kind: gather(lanes) for kind, gather in self._observers.items()}

    def _variables(self) -> Arrays:
        return self.rules.variables()

    def _checksum(self, lane: int) -> tuple[int, int]:
        return int(self._progress["idle"][lane] + self._progress["frames"][lane]), checksum(self.console.ram_of(lane))

    def _inputs(self, lane: int) -> tuple[list[tuple[int, int]], Emulation]:
        checksums = list(dict([*self._checksums[lane], self._checksum(lane)]).items())
        emulation = Emulation.on(self.console, idle=int(self._progress["idle"][lane]), checksums=checksums)
        return pack_pads(np.concatenate(self._pressed[lane])), emulation
