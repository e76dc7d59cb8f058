"""Loading a MineRL dataset into a DemoDataset, one frame at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ramcade.blocks.commands import nearest
from ramcade.demos.minerl.reader import DamagedTrajectoryError, Trajectory, skip_if_damaged, trajectory_folders
from ramcade.demos.subtask import Subtask
from ramcade.demos.trajectories import Demonstrations
from ramcade.envs.blocks.spaces import POV
from ramcade.errors import RamcadeError
from ramcade.tasks.base import Task
from ramcade.tasks.blocks import BlockTask
from ramcade.types import Arrays

Filter = Callable[[bool, int], bool]
"""Given whether a demonstration succeeded and how many ticks it has, returns whether to use it."""


def add_dataset(demos: Demonstrations, folder: Path, task: Task, is_wanted: Filter, subtask: Subtask) -> None:
    """Add a dataset's trajectories to `demos`, with the task's actions and frame skip and the dataset's own rewards."""
    task = task.require_blocks(f"{folder} is a MineRL dataset. Name a game such as treechop")
    if task.observations != ["pixels"]:
        raise RamcadeError(f"The dataset {folder} holds images, and no other view of the world. Use --obs pixels.")
    for path in trajectory_folders(folder, task.game):
        with skip_if_damaged(path):
            trajectory = Trajectory.read(path)
            steps = subtask.steps(trajectory.first_gains, len(trajectory.rewards), task.frame_skip)
            if steps and is_wanted(trajectory.success, len(trajectory.rewards)):
                _add_trajectory(demos, trajectory, steps, task)


def _add_trajectory(demos: Demonstrations, trajectory: Trajectory, steps: range, task: BlockTask) -> None:
    """Add some steps of one trajectory or, if its video turns out to be damaged, none of them."""
    played_commands = trajectory.commands()
    action_commands = task.game.commands(task.actions)
    success = trajectory.success
    observations = islice(_observations(trajectory, task), steps.start, None)
    inexact_steps = 0
    demos.dataset.start_episode(next(observations))
    try:
        for step, observation in enumerate(
            observations, steps.start
        ):  # To the end, which shows whether frames are lost.
            if step not in steps:
                continue
            ticks = slice(step * task.frame_skip, (step + 1) * task.frame_skip)
            action, exact = nearest(played_commands[ticks], action_commands)
            if not exact:
                inexact_steps += 1
            terminated = success and ticks.stop >= len(played_commands)
            demos.dataset.add_step(action, trajectory.rewards[ticks].sum(), observation, terminated)
    except DamagedTrajectoryError:
        demos.dataset.drop_last_episode()
        raise
    demos.inexact_steps += inexact_steps


def _observations(trajectory: Trajectory, task: BlockTask) -> Iterator[Arrays]:
    """Yield the observation before each step and after the last, with frame stacking."""
    status = trajectory.status(task.game)
    stack: deque[Arrays] = deque(maxlen=task.stack)
    for step, frame in enumerate(trajectory.frames(task.frame_skip)):
        tick = min(step * task.frame_skip, len(trajectory.rewards))
        parts = {POV: frame} | {name: rows[tick] for name, rows in status.items()}
        stack.append(parts)
        while len(stack) < task.stack:  # The first observation fills the stack.
            stack.append(parts)
        if task.stack == 1:
            yield parts
        else:
            yield {name: np.stack([each[name] for each in stack]) for name in parts}
