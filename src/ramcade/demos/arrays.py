"""Replays recordings in a training task: into arrays to learn from, and snapshots to begin from."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ramcade.envs.base import Env, Step
from ramcade.envs.blocks import BlockEnv
from ramcade.envs.console import ConsoleEnv
from ramcade.envs.curriculum import Route
from ramcade.envs.guided import Cells
from ramcade.envs.lessons import Lessons
from ramcade.envs.making import open_env
from ramcade.envs.retracing import fitted, retraced
from ramcade.errors import RamcadeError
from ramcade.games.task import Task
from ramcade.recordings import Recording

MAX_SNAPSHOTS, MAX_DEAR_SNAPSHOTS = 4096, 256
"""The second is for a console whose snapshots are not cheap."""

Steps = Iterator[tuple[Any, Step]]
"""Each step's inputs, and what the env answered."""


@dataclass
class Demonstrations:
    lessons: Lessons = field(default_factory=Lessons)
    routes: list[Route] = field(default_factory=list)
    """One for each, on a console."""
    inexact: int = 0
    """How many steps had inputs that are no action of the task's, and were given the nearest."""

    def close(self) -> None:
        self.lessons.close()


def replay_all(recordings: list[Recording], task: Task, guide: float = 0) -> Demonstrations:
    """`task` is a settled one. Its rewards and observations apply, whatever the recordings were made with. Each step
    is also paid `guide`, where an agent that followed it would be."""
    result = Demonstrations()
    if not recordings:
        return result
    with ExitStack() as cleanup:
        opened: dict[str | None, Env] = {}  # one for each pattern of power-on RAM, since movies differ in that
        total_steps = sum(recording.length for recording in recordings) // (task.frame_skip or 1)
        for number, recording in enumerate(recordings, 1):
            pattern = recording.task.power_on_ram if task.on_console and recording.emulation else None
            if pattern not in opened:
                opening = fitted(task, recordings).but(power_on_ram=pattern)
                opened[pattern] = cleanup.enter_context(closing(open_env(opening, 1)))
            envs = opened[pattern]
            envs.autoreset = False
            cells = Cells(envs) if isinstance(envs, ConsoleEnv) else None
            most = MAX_DEAR_SNAPSHOTS if cells and not cells.envs.console.cheap else MAX_SNAPSHOTS
            every = 1 + total_steps // most
            steps = retraced(envs, recording, name := f"Demonstration {number}")
            if cells:
                steps = _noting_route(cells, steps, every, result.routes)
            _add(result, envs, steps, name, guide * cells.known if cells else 0)
    return result


def _add(result: Demonstrations, envs: Env, steps: Steps, name: str, bonus: float) -> None:
    lessons = result.lessons
    lessons.begin(envs.observation_of(0))
    for inputs, (_, reward, terminated, _, _) in steps:
        action, exact = envs.nearest_action(inputs) if isinstance(envs, ConsoleEnv | BlockEnv) else (inputs, True)
        result.inexact += not exact
        lessons.step(action, reward[0] + bonus, envs.observation_of(0), terminated[0])
    if len(lessons) == lessons.firsts[-1] + 1:
        raise RamcadeError(f"{name} has no steps. Leave it out.")


def _noting_route(cells: Cells, steps: Steps, every: int, routes: list[Route]) -> Steps:
    """Passes the steps on, and adds their route to `routes` after the last."""
    envs, only = cells.envs, np.zeros(1, np.int64)
    snapshots, visited, success = [envs.snapshot(only)], [], False
    for pads, step in steps:
        visited.append(cells()[0])
        if len(visited) % every == 0:
            snapshots.append(envs.snapshot(only))
        success = "success" in step[-1] and bool(step[-1]["success"][0])
        yield pads, step
    start = envs.task.start.index(envs.start_of(0))
    routes.append(Route(start, np.concatenate(snapshots), every, np.array(visited), success))
