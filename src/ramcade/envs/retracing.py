"""Plays recordings again step by step, in an env whose observations and rewards may differ from theirs."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ramcade.consoles.base import Bytes
from ramcade.envs.base import Env, Step
from ramcade.envs.blocks import Ticks
from ramcade.envs.console import ConsoleEnv
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.task import Task
from ramcade.recordings import Recording, checksum


def fitted(task: Task, recordings: Sequence[Recording]) -> Task:
    """A task with room for the recordings' idle frames, and no noise or impatience of its own."""
    idle = max((recording.emulation.idle for recording in recordings if recording.emulation), default=0)
    return task.but(idle=idle, sticky=0, patience=None)


def check_return(name: str, earned: float, recorded: float) -> None:
    """Off the consoles, this is how a replay that differs is noticed."""
    if abs(earned - recorded) > 1e-6 * max(1, abs(earned)):
        warnings.warn(
            f"{name} earns {earned:g}, where the recording earned {recorded:g}.", RamcadeWarning, stacklevel=3
        )


def retraced(envs: Env, recording: Recording, name: str) -> Iterator[tuple[Any, Step]]:
    """As `retrace`, for any env of one with no `autoreset`. A step's inputs are pads, ticks or an action's number."""
    if isinstance(envs, ConsoleEnv):
        return retrace(envs, recording, name)
    theirs, ours = recording.task, envs.task
    alike = theirs.in_blocks and ours.in_blocks and BLOCK_GAMES[theirs.game.lower()].land == BLOCK_GAMES[ours.game].land
    if not alike and (theirs.game, theirs.env) != (ours.game, ours.env):
        raise RamcadeError(f"{name} is of {theirs.game} {theirs.env or ''}".rstrip() + ", not of this env.")
    envs.reset(seed=recording.seed)

    def steps() -> Iterator[tuple[Any, Step]]:
        actions, skip = recording.actions, envs.task.frame_skip or 1
        for first in range(0, len(actions), skip):
            inputs = actions[first : first + skip] if ours.in_blocks else int(actions[first]) - envs.first_action
            step = envs.step(Ticks(np.array([inputs])) if ours.in_blocks else [inputs])
            yield inputs, step
            if step[2][0] or step[3][0]:
                break
        if recording.outcome and (theirs.game, theirs.max_frames) == (ours.game, ours.max_frames):
            check_return(name, float(envs.paid.sum()), recording.outcome.total_reward)

    return steps()


def retrace(envs: ConsoleEnv, recording: Recording, name: str) -> Iterator[tuple[Bytes, Step]]:
    """Put an env of one machine at a recording's start. The result then yields each step's pads and what the env
    answered, until the recording or the episode ends."""
    emulation, skip = recording.emulation, envs.frame_skip
    if emulation is None or emulation.sha1 != envs.console.sha1:
        raise RamcadeError(
            f"{name} was made on another ROM than that of {envs.task.game}. Leave it out, or pass --rom."
        )
    if (start := recording.task.settled().start[0]) not in envs.task.start:
        raise RamcadeError(f"{name} begins at {start!r}, which is not a start of this run. Add it to --start.")
    envs.reset(seed=0, options={"start": start, "idle": emulation.idle})

    def steps() -> Iterator[tuple[Bytes, Step]]:
        checksums = dict(emulation.checksums)
        for number, pads in enumerate(recording.steps(skip), 1):
            step = envs.step_pads(pads[None])
            expected = checksums.get(emulation.idle + number * skip)
            if expected is not None and expected != checksum(envs.console.ram_of(0)):
                warnings.warn(f"{name} replays differently from step {number} on.", RamcadeWarning, stacklevel=2)
                checksums.clear()
            yield pads, step
            if step[2][0] or step[3][0]:
                return

    return steps()
