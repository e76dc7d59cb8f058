"""Replays recordings in a training task: into arrays to learn from, and snapshots to begin from."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from ramcade.consoles.base import Bytes
from ramcade.envs.base import Env, Step
from ramcade.envs.console import ConsoleEnv
from ramcade.envs.curriculum import Route
from ramcade.envs.guided import Cells
from ramcade.envs.making import open_env
from ramcade.envs.retracing import fitted, retrace
from ramcade.envs.single import first_of
from ramcade.envs.trajectory import Trajectory
from ramcade.errors import RamcadeError
from ramcade.games.task import Task
from ramcade.recordings import Recording

MAX_SNAPSHOTS, MAX_DEAR_SNAPSHOTS = 4096, 256
"""The second is for a console whose snapshots are not cheap."""

Steps = Iterator[tuple[int, Step]]
"""Each action, and what the env answered."""


@dataclass
class Demonstrations:
    trajectories: list[Trajectory] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    """One for each, on a console."""
    inexact: int = 0
    """How many steps pressed buttons that are no action of the task's, and were given the nearest."""

    @property
    def steps(self) -> int:
        return sum(len(trajectory.actions) for trajectory in self.trajectories)


def replay_all(recordings: list[Recording], task: Task, guide: float = 0) -> Demonstrations:
    """`task` is a settled one. Its rewards and observations apply, whatever the recordings were made with. Each step
    is also paid `guide`, where an agent that followed it would be."""
    result = Demonstrations()
    if task.on_console:
        task = fitted(task, recordings)
    with closing(open_env(task, 1)) as envs:
        envs.autoreset = False
        cells = Cells(envs) if isinstance(envs, ConsoleEnv) else None
        most = MAX_DEAR_SNAPSHOTS if cells and not cells.envs.console.cheap else MAX_SNAPSHOTS
        every = 1 + sum(recording.length for recording in recordings) // ((task.frame_skip or 1) * most)
        for number, recording in enumerate(recordings, 1):
            name = f"Demonstration {number}"
            if cells is None:
                result.trajectories.append(_trajectory(envs, _steps(envs, recording, name), name, 0))
            else:
                steps = _noting_route(cells, _console_steps(cells.envs, recording, name, result), every, result.routes)
                result.trajectories.append(_trajectory(envs, steps, name, guide * cells.known))
    return result


def _trajectory(envs: Env, steps: Steps, name: str, bonus: float) -> Trajectory:
    seen, actions, rewards, terminated = [first_of(envs.observation)], [], [], False
    for action, (observation, reward, ended, _, _) in steps:
        seen.append(first_of(observation))
        actions.append(action)
        rewards.append(reward[0] + bonus)
        terminated = bool(ended[0])
    if not actions:
        raise RamcadeError(f"{name} has no steps. Leave it out.")
    space = envs.single_observation_space
    empty: Any = create_empty_array(space, len(seen))
    return Trajectory(concatenate(space, seen, empty), np.array(actions), np.array(rewards), terminated)


def _noting_route(cells: Cells, steps: Steps, every: int, routes: list[Route]) -> Steps:
    """Passes the steps on, and adds their route to `routes` after the last."""
    envs, only = cells.envs, np.zeros(1, np.int64)
    snapshots, visited, success = [envs.snapshot(only)], [], False
    for action, step in steps:
        visited.append(cells()[0])
        if len(visited) % every == 0:
            snapshots.append(envs.snapshot(only))
        success = "success" in step[-1] and bool(step[-1]["success"][0])
        yield action, step
    start = envs.task.start.index(envs.start_of(0))
    routes.append(Route(start, np.concatenate(snapshots), every, np.array(visited), success))


def _to_the_end(steps: Steps) -> Steps:
    """Stops with the episode, which the task's rules may end before the recording does."""
    for action, step in steps:
        yield action, step
        if step[2][0] or step[3][0]:
            return


def _steps(envs: Env, recording: Recording, name: str) -> Steps:
    if (recording.task.game, recording.task.env) != (envs.task.game, envs.task.env):
        raise RamcadeError(f"{name} is of {recording.task.game} {recording.task.env or ''}, not of this env.")
    envs.reset(seed=recording.seed)
    first = envs.first_action
    return _to_the_end((action - first, envs.step([action - first])) for action in recording.actions.tolist())


def _console_steps(envs: ConsoleEnv, recording: Recording, name: str, result: Demonstrations) -> Steps:
    def labelled(pads: Bytes) -> int:
        action, exact = envs.nearest_action(pads)
        result.inexact += not exact
        return action

    return ((labelled(pads), step) for pads, step in retrace(envs, recording, name))
