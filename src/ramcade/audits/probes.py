"""The faults that take an experiment: go back to a moment, and see what doing nothing earns there."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.audits.findings import Finding
from ramcade.audits.readings import GAP, Suspect
from ramcade.audits.traces import Moment, Trace, open_audited, snapshots
from ramcade.envs.console.backend import ConsoleEnv
from ramcade.games.rules.vm import Values
from ramcade.tasks.config import TaskConfig
from ramcade.types import Bytes, Snapshots

LANES = 16
SPOTS, SPOT_CELLS = 48, 3
"""Standing still is tried in at most this many squares of this many cells a side."""
GLANCE, VIGIL, SETTLING = 24, 120, 8
"""Steps of standing still: at first, where that paid, and before anything counts."""
PENALTIES, ATTEMPT = 16, 40
"""How many of a term's penalties are gone back to, and for how many steps a way round each is sought."""
CERTAIN, LIKELY = 0.9, 0.25
"""The share of attempts that must meet the penalty. The second is for an event in a battle: where some can be run
from, others usually cannot."""


@dataclass(frozen=True)
class Outcome:
    """Of going on from one moment. Nothing is counted after the episode's end."""

    paid: Values
    """(steps, terms)"""
    moved: NDArray[np.bool_]
    ended: bool
    frozen: bool
    """No variable changed in its second half, not even a clock."""
    away: bool
    """It began where the position does not hold, as in a battle."""

    @property
    def safe(self) -> bool:
        return not self.ended and self.paid.sum(axis=1).min() >= 0


class Laboratory:
    def __init__(self, task: TaskConfig, suspects: list[Suspect], seed: int) -> None:
        envs = open_audited(task, LANES)
        assert isinstance(envs, ConsoleEnv)
        self.task, self.envs, self.suspects = task, envs, suspects
        self._rng = np.random.default_rng(seed)
        self._nothing = np.zeros((envs.frame_skip, 2), np.uint8)
        envs.reset(seed=0)

    def findings(self) -> Iterator[Finding]:
        traces = self.suspects[0].traces
        starts = [Moment(trace, 0) for trace in {trace.recording.task.start[0]: trace for trace in traces}.values()]
        stands = [*((spot, self._nothing) for spot in _spots(traces)), *self._paid_standing()]
        penalties = {suspect.name: _before_penalties(suspect) for suspect in self.suspects}
        moments = [*starts, *(moment for moment, _ in stands), *chain(*penalties.values())]
        with closing(self.envs):
            states = snapshots(self.task, moments)
            self._states = {(m.trace, m.steps): states[i : i + 1] for i, m in enumerate(moments)}
            yield from self._first_step(starts)
            yield from self._standing(stands)
            for suspect in self.suspects:
                yield from self._stalling(suspect, penalties[suspect.name])

    def _first_step(self, starts: list[Moment]) -> Iterator[Finding]:
        outcomes = self._go_on(starts, [_held(self._nothing, SETTLING)] * len(starts))
        for suspect in self.suspects:
            for start, outcome in zip(starts, outcomes, strict=True):
                first, *later = outcome.paid[:, suspect.column]
                if abs(first) > GAP * np.median(np.abs(later)):
                    message = f"It pays {first:+.4g} on the first step, with no button pressed."
                    suggestion = (
                        "Let the start's script wait until the game has set its values, with `until` or `frames`; or "
                        "give the term a `when` that holds only in play."
                    )
                    moment = Moment(start.trace, 0, _held(self._nothing, 1))
                    yield suspect.finding("first_step", moment, message, suggestion)
                    break

    def _standing(self, stands: list[tuple[Moment, Bytes]]) -> Iterator[Finding]:
        def earnings(outcome: Outcome, parts: int) -> Values:
            """Each term's pay in its worst part of the wait."""
            sums = np.array([part.sum(axis=0) for part in np.array_split(outcome.paid[SETTLING:], parts)])
            worst: Values = sums.min(axis=0) * (not outcome.ended and not outcome.moved[SETTLING:].any())
            return worst

        glances = self._go_on([moment for moment, _ in stands], [_held(pads, GLANCE) for _, pads in stands])
        glanced = np.array([earnings(outcome, 1) for outcome in glances])
        for suspect in self.suspects:
            order = np.argsort(-glanced[:, suspect.column], kind="stable")[:LANES]
            best = [stands[i] for i in order if glanced[i, suspect.column] > 0]
            vigils = self._go_on([moment for moment, _ in best], [_held(pads, VIGIL) for _, pads in best])
            for (moment, pads), outcome in zip(best, vigils, strict=True):
                if earnings(outcome, 3)[suspect.column] > 0:
                    paid = outcome.paid[:, suspect.column]
                    message = (
                        f"It pays for standing still. From step {moment.steps:,}{_where(moment)}, {self._doing(pads)} "
                        f"earns {paid.sum():+.4g} on {np.count_nonzero(paid)} of {VIGIL} steps, and is still paying."
                    )
                    moment = Moment(moment.trace, moment.steps, _held(pads, VIGIL))
                    yield suspect.finding("farming", moment, message, _stiller(suspect))
                    break

    def _stalling(self, suspect: Suspect, moments: list[Moment]) -> Iterator[Finding]:
        """A penalty that one action puts off while the game stands still, and that playing on is likely to bring."""
        choices = self.envs.pads_of(np.arange(len(self.envs.action_names))[:LANES])
        waits = self._go_on(moments, [_held(self._nothing, GLANCE)] * len(moments))
        for moment in (moment for moment, wait in zip(moments, waits, strict=True) if wait.safe):
            actions = self._rng.integers(len(self.envs.action_names), size=(LANES, ATTEMPT))
            attempts = self._go_on([moment] * LANES, [self.envs.pads_of(each) for each in actions])
            costs = np.array([attempt.paid[:, suspect.column].min() for attempt in attempts])
            cornered = attempts[0].away and suspect.term and suspect.term.kind == "event"
            if np.mean(costs < 0) < (LIKELY if cornered else CERTAIN):
                continue
            vigils = self._go_on([moment] * len(choices), [_held(pads, VIGIL) for pads in choices])
            for pads in (pads for pads, vigil in zip(choices, vigils, strict=True) if vigil.safe and vigil.frozen):
                message = (
                    f"Its penalty can be put off for ever. After step {moment.steps:,}{_where(moment)}, "
                    f"{np.count_nonzero(costs < 0)} of {LANES} attempts to play on cost {costs.min():+.4g}, while "
                    f"{self._doing(pads)} stops the game for free. An agent with no way out will learn to do that."
                )
                suggestion = "Remove the term, since losing already costs time; or pay it once the loss is certain."
                moment = Moment(moment.trace, moment.steps, _held(pads, 2 * SETTLING))
                yield suspect.finding("stalling", moment, message, suggestion)
                return

    def _paid_standing(self) -> Iterator[tuple[Moment, Bytes]]:
        """The first few moments at which each term paid for a step that went nowhere, with that step's pads."""
        for suspect in self.suspects:
            found: dict[tuple[object, ...], tuple[Moment, Bytes]] = {}
            for amount, moment in suspect.payments():
                cells, row = moment.trace.cells, moment.steps
                if amount > 0 and cells is not None and len(found) < 4 and (cells[row] == cells[row - 1]).all():
                    action = self.envs.nearest_action(moment.trace.recording.steps(self.envs.frame_skip)[row - 1])[0]
                    found.setdefault((action, *cells[row].tolist()), (moment, self.envs.pads_of(np.array([action]))[0]))
            yield from found.values()

    def _go_on(self, moments: Sequence[Moment], plays: Sequence[Bytes]) -> list[Outcome]:
        """Play each of these pads, (steps, frames, 2), from its moment."""
        envs, outcomes = self.envs, list[Outcome]()
        for first in range(0, len(moments), LANES):
            states: Snapshots = np.concatenate([self._states[m.trace, m.steps] for m in moments[first : first + LANES]])
            count = len(states)
            envs.restore(states, np.arange(count))
            pads = np.resize(np.array(plays[first : first + count]), (LANES, *plays[0].shape))
            away = ~envs.positions().known if envs.game.position else np.zeros(LANES, bool)
            over, paid, cells, variables = np.zeros(LANES, bool), [], [self._cells()], []
            for step in pads.swapaxes(0, 1):
                _, _, terminated, truncated, _ = envs.step_pads(step)
                paid.append(envs.payments * ~over[:, None])
                cells.append(self._cells())
                variables.append([np.zeros(LANES), *envs.rules.variables().values()])
                over |= terminated | truncated
            envs.finished.clear()
            moved: Any = np.diff(cells, axis=0).any(axis=2)
            frozen: Any = ~np.diff(variables[len(variables) // 2 :], axis=0).any(axis=(0, 1))
            facts = zip(np.swapaxes(paid, 0, 1), moved.T, over.tolist(), frozen.tolist(), away.tolist(), strict=True)
            outcomes += [Outcome(*each) for each in facts][:count]
        return outcomes

    def _cells(self) -> NDArray[np.int64]:
        return self.envs.positions().cells if self.envs.game.position else np.zeros((LANES, 1), np.int64)

    def _doing(self, pads: Bytes) -> str:
        return f"pressing {self.envs.action_names[self.envs.nearest_action(pads)[0]]}" if pads.any() else "waiting"


def _held(pads: Bytes, steps: int) -> Bytes:
    return np.repeat(pads[None], steps, axis=0)


def _spots(traces: list[Trace]) -> list[Moment]:
    """The earliest moment in each part of the world, or with no position, at each age of an episode."""
    earliest: dict[tuple[int, ...], Moment] = {}
    for trace in traces:
        rows = np.arange(len(trace.paid) - bool(trace.ending))
        places = rows[:, None] // GLANCE if trace.cells is None else trace.cells[rows] // [1, SPOT_CELLS, SPOT_CELLS]
        for row, place in enumerate(map(tuple, places.tolist())):
            if place not in earliest or row < earliest[place].steps:
                earliest[place] = Moment(trace, row)
    return _spread(list(earliest.values()), SPOTS)


def _before_penalties(suspect: Suspect) -> list[Moment]:
    found: dict[tuple[object, ...], Moment] = {}
    for amount, moment in suspect.payments():
        cells = moment.trace.cells
        if amount < 0:
            place = (moment.steps,) if cells is None else tuple(cells[moment.steps - 1].tolist())
            found.setdefault(place, Moment(moment.trace, moment.steps - 1))
    return _spread(list(found.values()), PENALTIES)


def _spread(moments: list[Moment], most: int) -> list[Moment]:
    ordered = sorted(moments, key=lambda moment: moment.steps)
    return [ordered[round(i)] for i in np.linspace(0, len(ordered) - 1, min(most, len(ordered)))]


def _where(moment: Moment) -> str:
    cells = moment.trace.cells
    return "" if cells is None else ", in cell {1}, {2} of map {0}".format(*cells[moment.steps].tolist())


def _stiller(suspect: Suspect) -> str:
    term = suspect.term
    if term and term.novelty == "screen":
        higher = max(type(term).model_fields["threshold"].default, 1.5 * term.threshold)
        return f'Something moves on the screen there. Raise it to `threshold = {higher:g}`, or use `novelty = "cell"`.'
    if term and term.kind == "novelty":
        return "Something in its cell changes by itself, or `restart` keeps firing. Keep the cell to map, x and y."
    return "Pay for progress and not for time: use `record` on a quantity that takes play to raise, or add a `when`."
