"""The Timeline: one episode, stepped a frame at a time, that can be rewound and played on from any frame."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ramcade.envs.make import make_env
from ramcade.envs.playback import DriftDetector, start_replay
from ramcade.envs.recorder import Recorder
from ramcade.errors import RamcadeError
from ramcade.studio.adapters import adapter_type
from ramcade.tasks.base import Task
from ramcade.tasks.recording import Maker, Outcome, Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.types import Arrays, Bytes, Floats, Samples

KEYFRAME_INTERVAL = 120
MAX_KEYFRAMES = 512
MAX_FRAMES = 432_000
"""Two hours, at 60 frames a second."""

_NAME_IN_MESSAGES = "The replay"


class EpisodeEnd(NamedTuple):
    frame: int
    outcome: Outcome
    term_totals: Floats


class Keyframe(NamedTuple):
    """A saved state from which seeking replays the inputs."""

    env_state: Arrays
    end: EpisodeEnd | None


class Timeline:
    """An env and its recorded inputs. A console plays on after the episode ends, to show what the game does next."""

    def __init__(self, task: Task, seed: int = 0, made_by: Maker = "person") -> None:
        make_adapter = adapter_type(task)
        self.task = task.for_replay([])
        self.envs = make_env(self.task.without_observations(), threads=1, render_mode="rgb_array")
        self.adapter = make_adapter(self.envs.backend)
        self.envs.reset(seed=seed)
        self.frame = 0
        self.end: EpisodeEnd | None = None
        """The first ending up to the current frame."""
        self._seed = seed
        self._recorder = Recorder(self.envs.backend, 0, seed, made_by)
        self._replayed: Recording | None = None
        self._drift: DriftDetector | None = None
        self._keyframes: dict[int, Keyframe] = {}
        self._add_keyframe()

    @classmethod
    def from_recording(cls, recording: Recording) -> "Timeline":
        """Return a recording's timeline, at its first frame."""
        if recording.length > MAX_FRAMES:
            raise RamcadeError(
                f"The studio shows recordings of up to {MAX_FRAMES:,} frames. `ramcade watch` draws this one."
            )
        timeline = cls(resolve_recording(recording), recording.seed, recording.made_by)
        start_replay(recording, timeline.envs, _NAME_IN_MESSAGES, skip_noops=False)
        timeline._load(recording)
        return timeline

    def with_task(self, task: Task) -> "Timeline":
        """Return a timeline of the same inputs in another task, at the current frame."""
        timeline = Timeline(task, self._seed, self._recorder.made_by)
        if self.length:
            timeline._load(self._replayed or self.recording())
        timeline.seek(self.frame)
        return timeline

    @property
    def length(self) -> int:
        """The number of frames, including those after the current one."""
        return len(self._recorder.inputs)

    @property
    def drifted_at(self) -> int | None:
        """The first frame that was seen to differ from the recording that is being replayed."""
        return self._drift.drifted_at if self._drift else None

    @property
    def term_totals(self) -> Floats:
        """The total of each reward term. Nothing counts after the episode's end."""
        totals: Floats = self.end.term_totals if self.end else self.envs.episode_terms[0]
        return totals

    def inputs_until(self, frame: int) -> list[int]:
        """Return the inputs that lead from the current frame to a later one."""
        return self._recorder.inputs[self.frame : frame]

    def sound(self, inputs: list[int]) -> Samples:
        """Return the sound that these inputs will make from the current frame."""
        return self.envs.backend.sound(0, np.array(inputs, np.int64))

    def memories(self) -> Iterator[Bytes]:
        """Yield RAM at each frame up to the current one."""
        for frame in range(self.frame + 1):
            self.seek(frame)
            yield self.adapter.memory()[1]

    def play(self, inputs: Iterable[int]) -> None:
        """Play one raw input a frame from the current frame on, and discard whatever followed it."""
        self._recorder.truncate(self.frame)
        self._recorder.made_by = "person"
        self._keyframes = {frame: keyframe for frame, keyframe in self._keyframes.items() if frame <= self.frame}
        self._replayed = None
        self._drift = None
        for value in inputs:
            if self.frame >= MAX_FRAMES or (self.end and not self.envs.backend.plays_after_episode):
                raise RamcadeError("This episode is over. Save it, rewind it or restart.")
            self._step(value)

    def seek(self, frame: int) -> None:
        """Go to a frame, which is clamped to the timeline."""
        frame = min(max(frame, 0), self.length)
        # A keyframe holds no picture, so at least one frame is played after loading it.
        nearest = max((earlier for earlier in self._keyframes if earlier < frame), default=0)
        if not nearest <= self.frame <= frame:
            self._load_keyframe(nearest)
            if frame == 0:
                self.envs.reset(seed=self._seed)  # Only a step or a reset updates the game's variables.
        while self.frame < frame:
            self._step(self._recorder.inputs[self.frame])

    def recording(self, length: int | None = None) -> Recording:
        """Return the recording of so many frames, or of all. It has an outcome if that is known by now."""
        if length is None:
            length = self.length
        has_outcome = length == self.frame or (self.end and self.end.frame <= length)
        return self._recorder.recording(self._outcome() if has_outcome else None, length)

    def close(self) -> None:
        self.envs.close()

    def _load(self, recording: Recording) -> None:
        """Take a recording's inputs, and from now on compare the env with it."""
        self._recorder.inputs = recording.actions.tolist()
        self._replayed = recording
        self._drift = DriftDetector(recording, self.envs, _NAME_IN_MESSAGES)
        self._check_drift()

    def _step(self, value: int) -> None:
        step = self.envs.step_inputs(np.array([[value]]))
        self._recorder.add(step.inputs[0])
        self.frame += 1
        if step.episodes and not self.end:
            self.end = EpisodeEnd(self.frame, step.episodes[0].outcome, self.envs.episode_terms[0].copy())
        if self.frame % KEYFRAME_INTERVAL == 0 and self.frame not in self._keyframes:
            self._add_keyframe()
        self._check_drift()

    def _outcome(self) -> Outcome:
        return self.end.outcome if self.end else self.envs.outcome(0)

    def _check_drift(self) -> None:
        if self._drift:
            self._drift.check_frame(self.frame)
            if self.frame == self.length:
                self._drift.check_outcome(self._outcome())

    def _add_keyframe(self) -> None:
        env_state = {name: np.array(part) for name, part in self.envs.state_dict().items()}
        self._keyframes[self.frame] = Keyframe(env_state, self.end)
        if len(self._keyframes) > MAX_KEYFRAMES:
            # Drop every other one, but keep the first and the latest quarter.
            for frame in sorted(self._keyframes)[1 : -MAX_KEYFRAMES // 4 : 2]:
                del self._keyframes[frame]

    def _load_keyframe(self, frame: int) -> None:
        keyframe = self._keyframes[frame]
        self.envs.load_state_dict(keyframe.env_state)
        self.frame = frame
        self.end = keyframe.end
