"""Plays recordings again step by step, in an env whose observations and rewards may differ from theirs."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ramcade.consoles.base import Bytes
from ramcade.envs.base import Env, Step
from ramcade.envs.blocks import Ticks
from ramcade.envs.console import ConsoleEnv
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.arguments import same_arguments
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.portable import start_key
from ramcade.games.task import Task
from ramcade.recordings import Recording, checksum

OnDrift = Callable[[str], None] | None
"""Is called once, with a message, if a replay differs from its recording."""

TERMINAL_ENDINGS = ("success", "failure", "terminated")


class ReplayDrift(RamcadeWarning):
    """A replay differs from its recording, so the recording's outcome may not be the replay's."""


def fitted(task: Task, recordings: Sequence[Recording]) -> Task:
    """A task with room for the recordings' idle frames, and no noise or impatience of its own."""
    idle = max((recording.emulation.idle for recording in recordings if recording.emulation), default=0)
    return task.but(idle=idle, sticky=0, patience=None)


def report_drift(message: str, on_drift: OnDrift) -> None:
    if on_drift:
        on_drift(message)
    warnings.warn(message, ReplayDrift, stacklevel=3)


def check_outcome(
    name: str, recording: Recording, earned: float, inputs_left: int, ending: str | None, on_drift: OnDrift
) -> None:
    """Report a replay that ended otherwise than its recording. Off the consoles, this is how drift is noticed.

    `ending` is the replay's: empty if its episode goes on, and None if the caller cannot name how it ended."""
    if (outcome := recording.outcome) is None:
        return
    if abs(earned - outcome.total_reward) > 1e-6 * max(1, abs(earned)):
        report_drift(f"{name} earns {earned:g}, where the recording earned {outcome.total_reward:g}.", on_drift)
    elif inputs_left > 0 and recording.task.in_gymnasium:  # In the block world, people play on after the end.
        report_drift(f"{name} ends {inputs_left:,} steps before the recording does.", on_drift)
    elif ending is not None and ending != outcome.ending and {ending, outcome.ending} & {*TERMINAL_ENDINGS}:
        message = (
            f"{name} {f'ends in {ending}' if ending else 'goes on'}, where the recording ended in {outcome.ending}."
        )
        report_drift(message, on_drift)


def retraced(envs: Env, recording: Recording, name: str, on_drift: OnDrift = None) -> Iterator[tuple[Any, Step]]:
    """As `retrace`, for any env of one with no `autoreset`. A step's inputs are pads, ticks or an action's number."""
    if isinstance(envs, ConsoleEnv):
        return retrace(envs, recording, name, on_drift)
    theirs, ours = recording.task, envs.task
    alike = theirs.in_blocks and ours.in_blocks and BLOCK_GAMES[theirs.game.lower()].land == BLOCK_GAMES[ours.game].land
    if not alike and not (theirs.game == ours.game and same_arguments(theirs.env, ours.env)):
        raise RamcadeError(f"{name} is of {theirs.game} {theirs.env or ''}".rstrip() + ", not of this env.")
    envs.reset(seed=recording.seed)

    def steps() -> Iterator[tuple[Any, Step]]:
        actions, skip = recording.actions, envs.task.frame_skip or 1
        left, ending = len(actions), ""
        for first in range(0, len(actions), skip):
            inputs = actions[first : first + skip] if ours.in_blocks else int(actions[first]) - envs.first_action
            step = envs.step(Ticks(np.array([inputs])) if ours.in_blocks else [inputs])
            yield inputs, step
            left -= skip
            if step[2][0] or step[3][0]:
                ending = str(step[4]["ending"][0])
                break
        if (theirs.game, theirs.max_frames) == (ours.game, ours.max_frames):
            check_outcome(name, recording, float(envs.paid.sum()), left, ending, on_drift)

    return steps()


def retrace(
    envs: ConsoleEnv, recording: Recording, name: str, on_drift: OnDrift = None
) -> Iterator[tuple[Bytes, Step]]:
    """Put an env of one machine at a recording's start. The result then yields each step's pads and what the env
    answered, until the recording or the episode ends."""
    emulation, skip = recording.emulation, envs.frame_skip
    if emulation is None or emulation.sha1 != envs.console.sha1:
        raise RamcadeError(
            f"{name} was made on another ROM than that of {envs.task.game}. Leave it out, or pass --rom."
        )
    if emulation.timing != envs.console.timing:
        raise RamcadeError(
            f"{name} was made at {emulation.timing} timing, and this plays at {envs.console.timing}. Leave it out, or "
            f"use --timing {emulation.timing}."
        )
    start = _same_start(recording.task.settled(), envs.task, name)
    envs.reset(seed=0, options={"start": start, "idle": emulation.idle})

    def steps() -> Iterator[tuple[Bytes, Step]]:
        checksums = dict(emulation.checksums)
        for number, pads in enumerate(recording.steps(skip), 1):
            step = envs.step_pads(pads[None])
            expected = checksums.get(emulation.idle + number * skip)
            if expected is not None and expected != checksum(envs.console.ram_of(0)):
                report_drift(f"{name} replays differently from step {number} on.", on_drift)
                checksums.clear()
            yield pads, step
            if step[2][0] or step[3][0]:
                return

    return steps()


def _same_start(theirs: Task, ours: Task, name: str) -> str:
    """Return our name for a recording's start. One that comes from a file is known by its contents too."""
    start = theirs.start[0]
    if start in ours.start:
        return start
    if start in theirs.states or start in theirs.moments:
        for candidate in ours.unlisted_starts:
            if candidate in ours.start and start_key(ours, candidate) == start_key(theirs, start):
                return candidate
    raise RamcadeError(f"{name} begins at {start!r}, which is not a start of this run. Add it to --start.")
