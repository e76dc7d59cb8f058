"""One play of a game, a frame at a time, that can be wound to any moment."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ramcade.envs.blocks.backend import BlockEnv, Ticks
from ramcade.envs.console.backend import ConsoleEnv
from ramcade.envs.make import make_env
from ramcade.envs.retracing import fitted
from ramcade.errors import RamcadeError
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import UNFINISHED, Emulation, Maker, Outcome, Recording, checksum, pack
from ramcade.types import Arrays

MARK_EVERY, MAX_MARKS = 120, 512
MAX_FRAMES = 432_000
"""Two hours."""


class Mark(NamedTuple):
    state: Arrays
    outcome: Outcome | None


class Timeline:
    """Play goes on past the episode's end, so that one can see what the game does next."""

    def __init__(self, task: TaskConfig, seed: int = 0, made_by: Maker = "person") -> None:
        if task.in_gymnasium:
            raise RamcadeError(f"{task.nature}, which the studio cannot play. `ramcade watch` makes a video of it.")
        envs = make_env(fitted(task.settled(), []).unwatched().replace(frame_skip=1), 1, 1, "rgb_array")
        assert isinstance(envs, ConsoleEnv | BlockEnv)
        self.envs, self.seed, self.made_by = envs, seed, made_by
        self.task = task.settled().replace(
            **envs.task.model_dump(
                include={"states", "moments", "idle", "sticky", "patience", "rom_identity", "power_on_ram"}
            )
        )
        envs.autoreset = False
        self.info = envs.reset(seed=seed)[1]
        self.inputs: list[int] = []
        self.frame = 0
        self.outcome: Outcome | None = None
        """Of the first ending so far, with frames for its steps."""
        self.drifted_at: int | None = None
        """The first frame that was seen to differ from the recording that is being replayed."""
        self._recorded_checksums: dict[int, int] = {}
        self._recorded_return: float | None = None
        """The block world has no RAM, so its replays are checked by their return."""
        self._marks: dict[int, Mark] = {}
        self._checksums: dict[int, int] = {}
        self._mark()

    @classmethod
    def of(cls, recording: Recording) -> "Timeline":
        """Return a recording's timeline, at its first frame."""
        if recording.length > MAX_FRAMES:
            raise RamcadeError(
                f"The studio shows plays of up to {MAX_FRAMES:,} frames. `ramcade watch` draws this one."
            )
        timeline = cls(recording.replay_config, recording.seed, recording.made_by)
        timeline.inputs = recording.actions.tolist()
        if recording.emulation:
            timeline._recorded_checksums = dict(recording.emulation.checksums)
        elif recording.outcome:
            timeline._recorded_return = recording.outcome.total_reward
        timeline._check_drift()
        return timeline

    def with_task(self, task: TaskConfig) -> "Timeline":
        """Return the same inputs played on another task, at the present frame."""
        timeline = Timeline(task, self.seed, self.made_by)
        timeline.inputs = list(self.inputs)
        if self.inputs:
            timeline._recorded_checksums = self._checksums | self._recorded_checksums
            timeline._check_drift()
        timeline.seek(self.frame)
        return timeline

    def play(self, inputs: Iterable[int]) -> None:
        """From the present frame, in place of whatever followed it."""
        del self.inputs[self.frame :]
        self._marks = {frame: mark for frame, mark in self._marks.items() if frame <= self.frame}
        self._checksums = {frame: value for frame, value in self._checksums.items() if frame <= self.frame}
        self._recorded_checksums, self._recorded_return, self.drifted_at = {}, None, None
        self.made_by = "person"
        for value in inputs:
            if self.frame >= MAX_FRAMES or (self.outcome and self.task.in_blocks):
                raise RamcadeError("This play is over. Save it, rewind it or restart.")
            self.inputs.append(value)
            self._advance()

    def seek(self, frame: int) -> None:
        frame = min(max(frame, 0), len(self.inputs))
        nearest = max(marked for marked in self._marks if marked < frame or not marked)
        if not nearest <= self.frame <= frame:  # a frame is run after loading, so that there is a picture
            self.frame, (state, self.outcome) = nearest, self._marks[nearest]
            self.envs.load_state(state)
            if not frame:
                self.info = self.envs.reset(seed=self.seed)[1]
        while self.frame < frame:
            self._advance()

    def recording(self, frames: int | None = None) -> Recording:
        """Up to a frame; by default, all of it. It has an outcome only if it ends at the present frame."""
        frames, emulation, outcome = len(self.inputs) if frames is None else frames, None, None
        if isinstance(self.envs, ConsoleEnv):
            checksums = [pair for pair in sorted(self._checksums.items()) if pair[0] <= frames]
            emulation = Emulation.on(self.envs.console, checksums=checksums)
        if frames == self.frame:
            outcome = self.outcome or Outcome(ending=UNFINISHED, steps=frames, total_reward=float(self.envs.paid.sum()))
            outcome = outcome.replace(steps=math.ceil(outcome.steps / (self.task.frame_skip or 1)))
        parts: dict[str, Any] = {"inputs": pack(self.inputs[:frames]), "emulation": emulation, "outcome": outcome}
        return Recording(made_by=self.made_by, task=self.task, seed=self.seed, **parts)

    def close(self) -> None:
        self.envs.close()

    def _advance(self) -> None:
        envs, value = self.envs, self.inputs[self.frame]
        if isinstance(envs, ConsoleEnv):
            self.info = envs.step_pads(np.array([[[value & 0xFF, value >> 8 & 0xFF]]], np.uint8))[-1]
        else:
            self.info = envs.step(Ticks(np.array([[value]])))[-1]
        self.frame += 1
        if envs.finished:
            self.outcome = self.outcome or envs.finished[0].outcome
            envs.finished.clear()
        if self.frame % MARK_EVERY == 0 and self.frame not in self._marks:
            self._mark()
        self._check_drift()

    def _check_drift(self) -> None:
        differs = False
        if isinstance(self.envs, ConsoleEnv) and self.frame in self._recorded_checksums:
            differs = self._recorded_checksums[self.frame] != checksum(self.envs.console.ram_of(0))
        elif self._recorded_return is not None and self.frame == len(self.inputs):
            earned = self.outcome.total_reward if self.outcome else float(self.envs.paid.sum())
            differs = not math.isclose(earned, self._recorded_return, rel_tol=1e-6, abs_tol=1e-6)
        if differs and self.drifted_at is None:
            self.drifted_at = self.frame

    def _mark(self) -> None:
        self._marks[self.frame] = Mark({name: np.array(part) for name, part in self.envs.state().items()}, self.outcome)
        if isinstance(self.envs, ConsoleEnv):
            self._checksums[self.frame] = checksum(self.envs.console.ram_of(0))
        if len(self._marks) > MAX_MARKS:
            for frame in sorted(self._marks)[1 : -MAX_MARKS // 4 : 2]:
                del self._marks[frame]
