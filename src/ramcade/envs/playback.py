"""Replaying recordings, noticing when a replay drifts, and recording inputs that come from elsewhere."""

import math
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from ramcade.envs.backend import Inputs
from ramcade.envs.make import make_env
from ramcade.envs.timestep import TimeStep
from ramcade.envs.vector import VectorEnv
from ramcade.errors import RamcadeWarning
from ramcade.files import PathLike
from ramcade.tasks.base import Task
from ramcade.tasks.recording import UNFINISHED, Maker, Outcome, Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.types import Bytes, Samples

OnDrift = Callable[[str], None] | None
"""Is called once, with a message, if a replay differs from its recording."""
OnOutcome = Callable[[Outcome], None] | None
"""Is called with the replay's own outcome, once it is over."""

TERMINATIONS = {"success", "failure", "terminated"}
SOUND_CHUNK_FRAMES = 60


class ReplayDrift(RamcadeWarning):
    """A replay differs from its recording, so the recording's outcome may not be the replay's."""


def replay(
    recording: Recording,
    envs: VectorEnv,
    *,
    name: str = "The replay",
    frame_by_frame: bool = False,
    on_drift: OnDrift = None,
    on_outcome: OnOutcome = None,
) -> Iterator[TimeStep]:
    """Reset an env to a recording's start, and return an iterator over that reset and each step that follows.

    `envs` is one env with autoreset disabled, whose task is `for_replay`. Its observations, rewards and frame skip may
    differ from the recording's. It stops with the episode or with the inputs. If it drifts, it warns and goes on.

    With `frame_by_frame`, each step is one input, the no-op start is played too, and a console plays on after the
    episode has ended. `name` is for messages.
    """
    first = start_replay(recording, envs, name, skip_noops=not frame_by_frame)
    drift = DriftDetector(recording, envs, name, on_drift)
    position = 0 if frame_by_frame else recording.noops
    step_size = 1 if frame_by_frame else envs.task.frame_skip
    plays_on = frame_by_frame and envs.backend.plays_after_episode

    def steps(position: int) -> Iterator[TimeStep]:
        drift.check_frame(position)
        yield first
        inputs, outcome = recording.actions, None
        while position < len(inputs) and (outcome is None or plays_on):
            step = envs.step_inputs(inputs[None, position : position + step_size])
            position += step.inputs.shape[1]
            drift.check_frame(position)
            if step.episodes:
                outcome = step.episodes[0].outcome
            yield step
        outcome = outcome or envs.outcome(0)
        drift.check_outcome(outcome)
        if on_outcome:
            on_outcome(outcome)

    return steps(position)


def check_replay(recording: Recording, task: Task) -> None:
    """Replay a recording in its own task, only to warn if it drifts."""
    with make_env(task.without_observations(), threads=1) as envs:
        for _ in replay(recording, envs, frame_by_frame=True):
            pass


def start_replay(recording: Recording, envs: VectorEnv, name: str, skip_noops: bool) -> TimeStep:
    """Reset an env to a recording's start, or refuse a recording of another game. Return the reset as a TimeStep."""
    observations, info = envs.reset(seed=recording.seed, options=envs.task.reset_options(recording, name, skip_noops))
    return TimeStep(
        observations,
        rewards=np.zeros(1),
        terminated=np.zeros(1, bool),
        truncated=np.zeros(1, bool),
        info=info,
        inputs=np.zeros((1, 0), np.int64),
        reward_terms=np.zeros_like(envs.episode_terms),
        episodes={},
    )


class DriftDetector:
    """Compares a replay with its recording: by checksums of RAM where there are any, and otherwise by the outcome."""

    def __init__(self, recording: Recording, envs: VectorEnv, name: str, on_drift: OnDrift = None) -> None:
        self._recording = recording
        self._envs = envs
        self._name = name
        self._on_drift = on_drift
        self._checksums = dict(recording.emulation.checksums) if recording.emulation else {}
        self.drifted_at: int | None = None
        """The first frame at which the replay was seen to differ."""

    def check_frame(self, frame: int) -> None:
        """Compare RAM, given that the env has played so many of the recording's inputs."""
        backend, recorded = self._envs.backend, self._recording.emulation
        if self.drifted_at is not None or frame not in self._checksums or self._checksums[frame] == backend.checksum(0):
            return
        ours = backend.emulation(0)
        assert recorded and ours
        if recorded.core == ours.core:
            cause = "Its inputs or its start have been changed."
        else:
            cause = f"It was made with the emulator {recorded.core}, and this is {ours.core}."
        self._report(frame, f"{self._name} differs from the recording by frame {frame}. {cause}")

    def check_outcome(self, replayed: Outcome) -> None:
        """Compare the outcome, once the replay is over. It is comparable only under the recording's own rules."""
        recording, name = self._recording, self._name
        recorded, theirs, ours = recording.outcome, recording.task, self._envs.task.config
        if recording.emulation or recorded is None or (theirs.game, theirs.max_frames) != (ours.game, ours.max_frames):
            return
        frames = int(self._envs.backend.frames[0])
        steps_short = recorded.steps - math.ceil(frames / (theirs.frame_skip or 1))
        if not math.isclose(replayed.total_reward, recorded.total_reward, rel_tol=1e-6, abs_tol=1e-6):
            earned = f"earns {replayed.total_reward:g}, where the recording earned {recorded.total_reward:g}"
            self._report(frames, f"{name} {earned}.")
        elif steps_short > 0 and frames < recording.length:
            self._report(frames, f"{name} ends {steps_short:,} steps before the recording does.")
        elif replayed.ending != recorded.ending and {replayed.ending, recorded.ending} & TERMINATIONS:
            ending = "goes on" if replayed.ending == UNFINISHED else f"ends in {replayed.ending}"
            self._report(frames, f"{name} {ending}, where the recording ended in {recorded.ending}.")

    def _report(self, frame: int, message: str) -> None:
        if self.drifted_at is None:
            self.drifted_at = frame
            if self._on_drift:
                self._on_drift(message)
            warnings.warn(message, ReplayDrift, stacklevel=3)


def render_frames(
    recording: Recording,
    rom: PathLike | None = None,
    first: int = 0,
    every: int = 1,
    on_drift: OnDrift = None,
    on_outcome: OnOutcome = None,
) -> tuple[Iterator[Bytes], float]:
    """Return one in `every` of a recording's frames from the `first` on, each drawn as it is asked for, and their rate
    a second. If the replay drifts, `on_drift` is called before the frames run out."""
    envs = make_env(resolve_recording(recording, rom).without_observations(), render_mode="rgb_array", threads=1)
    try:
        steps = replay(recording, envs, frame_by_frame=True, on_drift=on_drift, on_outcome=on_outcome)
    except BaseException:
        envs.close()
        raise
    wanted = range(first, recording.length + 1, every)

    def frames() -> Iterator[Bytes]:
        with envs:
            if recording.emulation:  # An emulator has drawn nothing until it has played a frame.
                next(steps)
            envs.backend.set_drawing(0 in wanted)
            for frame, _ in enumerate(steps):
                if frame in wanted:
                    yield envs.backend.render(0)
                envs.backend.set_drawing(frame + 1 in wanted)

    return frames(), envs.backend.frame_rate / every


def render_sound(recording: Recording, rom: PathLike | None = None, first: int = 0) -> Iterator[Samples]:
    """Yield the sound of a recording's frames from the `first` on, or nothing if its game has none."""
    if recording.emulation is None:
        return
    with make_env(resolve_recording(recording, rom).without_observations(), threads=1) as envs:
        if not envs.backend.has_sound:
            return
        start_replay(recording, envs, "The replay", skip_noops=False)
        inputs = recording.actions
        boundaries = sorted({*range(0, len(inputs), SOUND_CHUNK_FRAMES), min(first, len(inputs)), len(inputs)})
        for begin, end in pairwise(boundaries):
            if begin >= first:
                yield envs.backend.sound(0, inputs[begin:end])
            envs.step_inputs(inputs[None, begin:end])


def record(task: Task, inputs: Inputs, made_by: Maker, seed: int = 0) -> Recording:
    """Play raw inputs, shape (frames,), from a task's start, and return their recording.

    There is no no-op start and no time limit. On a console all the inputs are kept, and the outcome is that of the
    first ending.
    """
    task = task.for_replay([]).without_observations().without_time_limit()
    outcome = None
    with make_env(task, record=made_by, threads=1) as envs:
        envs.reset(seed=seed)
        for position in range(0, len(inputs), task.frame_skip):
            step = envs.step_inputs(inputs[None, position : position + task.frame_skip])
            if step.episodes:
                outcome = step.episodes[0].outcome
                if not envs.backend.plays_after_episode:
                    break
        return envs.recording(0, outcome)
