"""What each term paid on each step of some play, and where the player was."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ramcade.envs.console.backend import ConsoleEnv
from ramcade.envs.make import make_env
from ramcade.envs.retracing import retraced
from ramcade.envs.vector import Step, VectorEnv
from ramcade.games.game import Game
from ramcade.games.rules.vm import Values
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Recording, pack, pack_pads
from ramcade.types import Bytes, Indices, Snapshots

DIFFERENCES = ("change", "gain", "record")
"""The kinds of term that pay for the movement of a quantity."""


class AuditTask(TaskConfig):
    """A task whose env also reports the quantity behind each term."""

    def load_game(self) -> Game:
        game = super().load_game()
        terms = enumerate(game.terms(self.reward).values() if self.reward else ())
        quantities = {f"_audit_{i}": getattr(term, term.kind) for i, term in terms if term.kind in DIFFERENCES}
        return replace(game, file=game.file.model_copy(update={"variables": game.file.variables | quantities}))


@dataclass(frozen=True, eq=False)
class Trace:
    """Row 0 of each array is the start, and row n follows the nth step."""

    recording: Recording
    paid: Values
    """(rows, terms)"""
    quantities: Values
    """(rows, terms), and 0 for a term that has none."""
    cells: Indices | None
    """(rows, 3), if the game has a position. Where it does not hold, this is the last one that did."""
    ending: str
    drifted: bool = False
    """Whether the replay differed from the recording."""


@dataclass(frozen=True)
class Moment:
    trace: Trace
    steps: int
    then: Bytes | None = None
    """Pads that the audit went on with, (steps, frames, 2)."""

    def recording(self, task: TaskConfig) -> Recording:
        """Under this task's rules, with no checksums."""
        source, emulation = self.trace.recording, self.trace.recording.emulation
        if emulation is None:
            return source.replace(
                inputs=pack(source.actions[: self.steps * (task.frame_skip or 1)].tolist()), outcome=None
            )
        played = source.steps(task.frame_skip or 1)[: self.steps]
        pads = np.concatenate([played, *([] if self.then is None else [self.then])]).reshape(-1, 2)
        inputs = pack_pads(np.concatenate([source.pads[: emulation.idle], pads]))
        task = task.replace(start=source.task.settled().start)
        return source.replace(task=task, inputs=inputs, emulation=emulation.replace(checksums=[]), outcome=None)


def open_audited(task: TaskConfig, count: int) -> VectorEnv:
    envs = (
        ConsoleEnv(AuditTask(**dict(task.unwatched())), count) if task.on_console else make_env(task.unwatched(), count)
    )
    envs.autoreset = False
    return envs


def trace_all(task: TaskConfig, recordings: Sequence[Recording]) -> list[Trace]:
    with closing(open_audited(task, 1)) as envs:
        return [_trace(envs, recording, f"Recording {number}") for number, recording in enumerate(recordings, 1)]


def snapshots(task: TaskConfig, moments: Sequence[Moment]) -> Snapshots:
    found: dict[tuple[Trace, int], Snapshots] = {}
    with closing(open_audited(task, 1)) as envs:
        for trace in dict.fromkeys(moment.trace for moment in moments):
            wanted = {moment.steps for moment in moments if moment.trace is trace}
            for row, _ in enumerate(islice(_rows(envs, trace.recording, "A recording"), max(wanted) + 1)):
                if row in wanted:
                    found[trace, row] = envs.snapshot(np.zeros(1, np.int64))
    return np.concatenate([found[moment.trace, moment.steps] for moment in moments])


def _rows(
    envs: VectorEnv, recording: Recording, name: str, on_drift: Callable[[str], None] | None = None
) -> Iterator[Step | None]:
    """Yields None at the start, and then each step."""
    steps = retraced(envs, recording, name, on_drift=on_drift)
    yield None
    yield from (step for _, step in steps)


def _trace(envs: VectorEnv, recording: Recording, name: str) -> Trace:
    console = envs if isinstance(envs, ConsoleEnv) else None
    terms, paid, quantities, cells = range(len(envs.term_names)), [], [], list[NDArray[np.int64]]()
    envs.finished.clear()
    drifts: list[str] = []
    for step in _rows(envs, recording, name, drifts.append):
        variables = console.rules.variables() if console else {}
        paid.append(envs.payments[0] * (step is not None))
        quantities.append([variables.get(f"_audit_{term}", [0])[0] for term in terms])
        if console and console.game.position:
            place = envs.positions()
            cells.append(place.cells[0] if place.known[0] or not cells else cells[-1])
    ending = envs.finished[0].outcome.ending if envs.finished else ""
    path = np.array(cells) if cells else None
    return Trace(recording, np.array(paid), np.array(quantities, float), path, ending, bool(drifts))
