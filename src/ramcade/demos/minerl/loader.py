"""A dataset as lessons for an agent, one frame at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ramcade.blocks.commands import nearest
from ramcade.demos.minerl.reader import Damage, Trajectory, skipping_damage, trajectory_folders
from ramcade.demos.trajectories import Demonstrations
from ramcade.envs.blocks.spaces import POV
from ramcade.errors import RamcadeError
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.tasks.config import TaskConfig
from ramcade.types import Arrays

Filter = Callable[[bool, int], bool]
"""From whether a demonstration succeeded and how many inputs it has, to whether it is wanted."""


def add_dataset(result: Demonstrations, folder: Path, task: TaskConfig, wanted: Filter) -> None:
    """`task` is a settled one. The rewards are the dataset's own."""
    if not task.in_blocks:
        raise RamcadeError(f"{folder} is a MineRL dataset, and {task.nature}. Name a game such as treechop.")
    if task.obs != ["pixels"]:
        raise RamcadeError(f"The dataset {folder} holds pictures, and nothing else of the world. Use --obs pixels.")
    for path in trajectory_folders(folder, BLOCK_GAMES[task.game]):
        with skipping_damage(path):
            trajectory = Trajectory.read(path)
            if wanted(trajectory.success, len(trajectory.rewards)):
                _add(result, trajectory, task)


def _add(result: Demonstrations, trajectory: Trajectory, task: TaskConfig) -> None:
    lessons, skip, inexact = result.lessons, task.frame_skip or 1, 0
    played, offered = trajectory.commands(), BLOCK_GAMES[task.game].commands(task.actions)
    seen, success = _observations(trajectory, task), trajectory.success
    lessons.begin(next(seen))
    try:
        for number, observation in enumerate(seen):
            step = slice(number * skip, (number + 1) * skip)
            action, exact = nearest(played[step], offered)
            inexact += not exact
            lessons.step(action, trajectory.rewards[step].sum(), observation, success and step.stop >= len(played))
    except Damage:
        lessons.forget_episode()
        raise
    result.inexact += inexact


def _observations(trajectory: Trajectory, task: TaskConfig) -> Iterator[Arrays]:
    status, skip = trajectory.status(BLOCK_GAMES[task.game]), task.frame_skip or 1
    latest: deque[Arrays] = deque(maxlen=task.stack)
    for number, frame in enumerate(trajectory.frames(skip)):
        tick = min(number * skip, len(trajectory.rewards))
        parts = {POV: frame} | {name: rows[tick] for name, rows in status.items()}
        latest.extend([parts] * (1 if number else task.stack))
        yield {name: np.stack([each[name] for each in latest]) for name in parts} if task.stack > 1 else parts
