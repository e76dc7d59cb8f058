"""Replays recordings in a training task: into arrays to learn from, and snapshots to begin from."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from ramcade.consoles.base import Bytes, Snapshots
from ramcade.envs.base import Env, Step
from ramcade.envs.console import ConsoleEnv
from ramcade.envs.making import open_env
from ramcade.envs.single import first_of
from ramcade.envs.trajectory import Trajectory
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.task import Task
from ramcade.recordings import Recording, checksum

MAX_SNAPSHOTS = 4096


@dataclass
class Demonstrations:
    trajectories: list[Trajectory] = field(default_factory=list)
    paths: list[Snapshots] = field(default_factory=list)
    """Snapshots along each, on a console."""
    successes: list[bool] = field(default_factory=list)
    inexact: int = 0
    """How many steps pressed buttons that are no action of the task's, and were given the nearest."""

    @property
    def steps(self) -> int:
        return sum(len(trajectory.actions) for trajectory in self.trajectories)


def replay_all(recordings: list[Recording], task: Task) -> Demonstrations:
    """`task` is a settled one. Its rewards and observations apply, whatever the recordings were made with."""
    result = Demonstrations()
    if task.on_console:
        idle = max(recording.emulation.idle if recording.emulation else 0 for recording in recordings)
        task = task.but(idle=idle, sticky=0, patience=None)
    every = 1 + sum(recording.length for recording in recordings) // ((task.frame_skip or 1) * MAX_SNAPSHOTS)
    with closing(open_env(task, 1)) as envs:
        envs.autoreset = False
        for number, recording in enumerate(recordings, 1):
            _replay(envs, recording, f"Demonstration {number}", every, result)
    return result


def nearest_action(pads: Bytes, actions: Bytes) -> tuple[int, bool]:
    """The action that differs by the fewest buttons from a step's frames, (frames, 2), and whether all were actions.

    Sticky frames delay a change, so the last frame counts for a little more."""
    differences = np.bitwise_count(pads[:, :1] ^ actions).astype(np.float64)
    exact = bool((differences.min(axis=1) == 0).all()) and not pads[:, 1].any()
    return int((differences.sum(axis=0) + differences[-1] / 16).argmin()), exact


def _replay(envs: Env, recording: Recording, name: str, every: int, result: Demonstrations) -> None:
    on_console = isinstance(envs, ConsoleEnv)
    steps = (
        _console_steps(envs, recording, name, result) if isinstance(envs, ConsoleEnv) else _steps(envs, recording, name)
    )
    seen, actions, rewards, path = [first_of(envs.observation)], [], [], []
    terminated, info = np.zeros(1, bool), dict[str, Any]()
    if on_console:
        path.append(envs.snapshot(np.zeros(1, np.int64)))
    for action, (observation, reward, terminated, truncated, info) in steps:  # noqa: B007 (the last info is used)
        seen.append(first_of(observation))
        actions.append(action)
        rewards.append(reward[0])
        if terminated[0] or truncated[0]:
            break
        if on_console and len(actions) % every == 0:
            path.append(envs.snapshot(np.zeros(1, np.int64)))
    if not actions:
        raise RamcadeError(f"{name} has no steps. Leave it out.")
    space = envs.single_observation_space
    empty: Any = create_empty_array(space, len(seen))
    observations = concatenate(space, seen, empty)
    result.trajectories.append(Trajectory(observations, np.array(actions), np.array(rewards), bool(terminated[0])))
    result.successes.append("success" in info and bool(info["success"][0]))
    if path:
        result.paths.append(np.concatenate(path))


def _steps(envs: Env, recording: Recording, name: str) -> Iterator[tuple[int, Step]]:
    if (recording.task.game, recording.task.env) != (envs.task.game, envs.task.env):
        raise RamcadeError(f"{name} is of {recording.task.game} {recording.task.env or ''}, not of this env.")
    envs.reset(seed=recording.seed)
    first = int(envs.action_names[0])
    return ((action - first, envs.step([action - first])) for action in recording.actions.tolist())


def _console_steps(
    envs: ConsoleEnv, recording: Recording, name: str, result: Demonstrations
) -> Iterator[tuple[int, Step]]:
    emulation, skip = recording.emulation, envs.frame_skip
    if emulation is None or emulation.sha1 != envs.console.sha1:
        raise RamcadeError(
            f"{name} was made on another ROM than that of {envs.task.game}. Leave it out, or pass --rom."
        )
    if (start := recording.task.settled().start[0]) not in envs.task.start:
        raise RamcadeError(f"{name} begins at {start!r}, which is not a start of this run. Add it to --start.")
    envs.reset(seed=0, options={"start": start, "idle": emulation.idle})
    played, actions = recording.pads[emulation.idle :], np.array(envs.game.pads(envs.task.actions), np.uint8)
    whole_steps = np.pad(played, [(0, -len(played) % skip), (0, 0)], mode="edge").reshape(-1, skip, 2)

    def steps() -> Iterator[tuple[int, Step]]:
        checksums = dict(emulation.checksums)
        for number, pads in enumerate(whole_steps, 1):
            action, exact = nearest_action(pads, actions)
            result.inexact += not exact
            step = envs.step_pads(pads[None])
            if checksums.get(emulation.idle + number * skip) not in (None, checksum(envs.console.ram[0])):
                warnings.warn(f"{name} replays differently from step {number} on.", RamcadeWarning, stacklevel=2)
                checksums.clear()
            yield action, step

    return steps()
