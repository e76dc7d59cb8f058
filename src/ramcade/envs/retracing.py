"""Plays recordings again step by step, in an env whose observations and rewards may differ from theirs."""

import warnings
from collections.abc import Iterator, Sequence

from ramcade.consoles.base import Bytes
from ramcade.envs.base import Step
from ramcade.envs.console import ConsoleEnv
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.task import Task
from ramcade.recordings import Recording, checksum


def fitted(task: Task, recordings: Sequence[Recording]) -> Task:
    """A console's task with room for the recordings' idle frames, and no noise or impatience of its own."""
    idle = max((recording.emulation.idle for recording in recordings if recording.emulation), default=0)
    return task.but(idle=idle, sticky=0, patience=None)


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
