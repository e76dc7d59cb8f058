"""The faults that show in play as it was: spikes, wraps, silent terms, and pay for going in circles."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ramcade.audits.findings import Finding, Kind
from ramcade.audits.traces import DIFFERENCES, Moment, Trace
from ramcade.games.rules.vm import Values
from ramcade.games.schema import Term
from ramcade.tasks.config import TaskConfig
from ramcade.types import Indices

Laps = list[tuple[int, int]]

GAP = 4
"""A spike is at least this many times the next size down of its term's payments, and a usual step's reward."""
USUAL_PAYMENTS = 3
"""It takes this many to say what is usual."""
MODULI = (16, 60, 100, 256, 1000, 10_000, 65_536, 100_000, 1_000_000, 2**24)
LAPS, GRINDING_LAPS = 2, 8
"""How many rounds must be paid for: if the term's quantity comes back each time, and if it keeps rising."""
LEVELS = 16
"""A quantity's range is cut into this many parts, which also count as places."""


@dataclass(frozen=True)
class Suspect:
    """One term, and the play in which to watch it."""

    name: str
    column: int
    term: Term | None
    """None for a Gymnasium env's reward."""
    task: TaskConfig
    traces: list[Trace]

    def finding(self, kind: Kind, moment: Moment, message: str, suggestion: str) -> Finding:
        suggestion = suggestion if self.term else "Change the env's reward."
        return Finding(kind, self.name, message, suggestion, moment.recording(self.task))

    def payments(self) -> Iterator[tuple[float, Moment]]:
        for trace in self.traces:
            for row in np.flatnonzero(trace.paid[:, self.column]).tolist():
                yield float(trace.paid[row, self.column]), Moment(trace, row)


def spike(suspect: Suspect) -> Finding | None:
    """Payments above a gap in their sizes: rare ones, or ones of the other sign."""
    payments = sorted(suspect.payments(), key=lambda pair: (abs(pair[0]), pair[1].steps))
    amounts = np.array([amount for amount, _ in payments])
    sizes, steps = abs(amounts), np.concatenate([abs(trace.paid.sum(axis=1)) for trace in suspect.traces])
    for cut in (np.flatnonzero(sizes[1:] >= GAP * sizes[:-1] * (1 - 1e-9)) + 1).tolist():
        usual, smaller = float(np.median(amounts[:cut])), steps[(steps > 0) & (steps < sizes[cut])]
        contrary = [pair for pair in payments[cut:] if pair[0] * usual < 0]
        amount, moment = max(contrary or payments[cut:], key=lambda pair: abs(pair[0]))
        stands_out = not smaller.size or abs(amount) >= GAP * np.median(smaller)
        if cut >= USUAL_PAYMENTS and stands_out and (contrary or len(payments) - cut < cut):
            message = f"It pays {amount:+.4g} on step {moment.steps:,}, where it usually pays {usual:+.4g}."
            return suspect.finding("spike", moment, message + _movement(suspect, moment), _tamer(suspect, moment, cut))
    return None


def wrap(suspect: Suspect) -> Finding | None:
    """A quantity that moves by little, and leaps from one end of a round range to the other."""
    term = suspect.term
    if not term or term.kind not in DIFFERENCES or term.wrap or term.max_jump:
        return None
    series = [trace.quantities[:, suspect.column] for trace in suspect.traces]
    moves, everything = np.concatenate([abs(np.diff(each)) for each in series]), np.concatenate(series)
    modulus = next((size for size in MODULI if np.ptp(everything) < size), None)
    if not modulus or not moves.any() or (usual := np.quantile(moves[moves > 0], 0.75)) > modulus / 8:
        return None
    for trace, values in zip(suspect.traces, series, strict=True):
        for row in (np.flatnonzero(modulus - abs(np.diff(values)) <= min(3 * usual, modulus / 8)) + 1).tolist():
            message = (
                f"Its counter goes from {values[row - 1]:g} to {values[row]:g} on step {row:,}, as one does that wraps "
                f"at {modulus:,}. That step pays {trace.paid[row, suspect.column]:+.4g}."
            )
            suggestion = f"Add `wrap = {modulus}` to the term, or read the counter's higher byte too."
            return suspect.finding("wrap", Moment(trace, row), message, suggestion)
    return None


def silence(suspect: Suspect) -> Finding | None:
    if any(trace.paid[:, suspect.column].any() for trace in suspect.traces):
        return None
    steps, longest = (
        sum(len(trace.paid) - 1 for trace in suspect.traces),
        max(suspect.traces, key=lambda t: len(t.paid)),
    )
    values = np.unique(np.concatenate([trace.quantities[:, suspect.column] for trace in suspect.traces]))
    message = f"It paid nothing in {steps:,} steps."
    suggestion = (
        "Check its addresses and its `when`. If it is only far off, give the audit play that gets there: --demos."
    )
    if suspect.term and suspect.term.kind in DIFFERENCES:
        if len(values) == 1:
            message += f" Its quantity was {values[0]:g} throughout."
        else:
            message += f" Yet its quantity went from {values[0]:g} to {values[-1]:g}."
            suggestion = "Check its `when`, `max_jump` and `weight`, and whether the quantity rises or falls."
    return suspect.finding("never_pays", Moment(longest, len(longest.paid) - 1), message, suggestion)


def circling(suspect: Suspect) -> Finding | None:
    """Pay between one visit to a place and the next, time after time."""
    term = suspect.term
    if not term or term.kind == "novelty" or (term.kind == "waypoints" and not term.max_jump):
        return None  # these pay for going on, which may well lead past old places
    for trace in sorted(suspect.traces, key=lambda trace: len(trace.paid)):
        paid = trace.paid[:, suspect.column]
        for laps, enough in _laps(term, paid, trace.quantities[:, suspect.column], trace.cells):
            if len(laps) >= enough:
                earned = np.mean([paid[a + 1 : b + 1].sum() for a, b in laps[:enough]])
                message = (
                    f"It pays for going in circles. The player comes back to one place {enough} times, and earns "
                    f"{earned:+.4g} for each round of about {np.diff(laps[:enough]).mean():,.0f} steps."
                )
                moment = Moment(trace, laps[enough - 1][1])
                return suspect.finding("farming", moment, message, _once(term, enough == LAPS))
    return None


def _laps(term: Term, paid: Values, quantity: Values, cells: Indices | None) -> Iterator[tuple[Laps, int]]:
    """For each place, the rounds from it that were paid twice for the same rise; then those that were paid without
    going anywhere new. Each list comes with how many make a finding."""
    quantity = np.unwrap(quantity, period=term.wrap) if term.wrap else quantity
    moves, total = np.diff(quantity, prepend=quantity[0]), paid.cumsum()
    telling = (moves != 0) & (paid != 0)
    weight = float(np.median(abs(paid[telling] / moves[telling]))) if telling.any() else 0
    arrivals, explored = ([], np.arange(len(paid))) if cells is None else _arrivals(cells)
    if np.ptp(quantity) and (cells is None or term.kind != "record"):  # a record may restart in a new area
        arrivals += _arrivals((LEVELS * quantity // np.ptp(quantity))[:, None])[0]
    for rows in arrivals:
        laps = [(a, b) for a, b in pairwise(rows) if total[b] - total[a] > 1e-6 * abs(total).max()]
        best = np.maximum.accumulate(np.where(np.arange(len(paid)) < rows[0], -np.inf, quantity))
        deserved = [weight * (best[b] - best[a] + abs(quantity[b] - quantity[a])) for a, b in laps]
        yield [(a, b) for (a, b), due in zip(laps, deserved, strict=True) if total[b] - total[a] > 2 * due], LAPS
        yield [(a, b) for a, b in laps if explored[a] == explored[b] and term.kind == "gain"], GRINDING_LAPS


def _arrivals(places: Indices | Values) -> tuple[list[list[int]], Indices]:
    """For each place that is often come to, the rows on which it is; and how many places each row has seen."""
    rows: dict[tuple[float, ...], list[int]] = defaultdict(list)
    explored, last = [], None
    for row, place in enumerate(map(tuple, places.tolist())):
        if place != last:
            rows[last := place].append(row)
        explored.append(len(rows))
    return [each for each in rows.values() if len(each) > LAPS], np.array(explored)


def _once(term: Term, comes_back: bool) -> str:
    if term.kind == "record":
        return "The record starts anew on each round. Give it a `restart` that holds only when a new area begins."
    if term.kind in DIFFERENCES and comes_back:
        quantity = getattr(term, term.kind)
        return f"Pay only for a new best: `record = {_quoted(quantity)}`, with a `restart` for each new area."
    return "Limit it: count what it has paid in [memory], and give it a `when` on that count."


def _movement(suspect: Suspect, moment: Moment) -> str:
    before, after = moment.trace.quantities[moment.steps - 1 : moment.steps + 1, suspect.column]
    return f" Its quantity goes from {before:g} to {after:g}." if before != after else ""


def _tamer(suspect: Suspect, moment: Moment, usual_count: int) -> str:
    term = suspect.term
    if not term or term.kind not in DIFFERENCES:
        return "Cap it with `clip`, or mask that moment with `when`."
    moves = sorted(
        abs(np.diff(m.trace.quantities[m.steps - 1 : m.steps + 1, suspect.column])[0]) for _, m in suspect.payments()
    )
    limit = f"`max_jump = {2 * moves[usual_count - 1]:g}`"
    if term.kind == "change" and moment.trace.paid[moment.steps, suspect.column] < 0:
        return (
            f"Pay only for a new best, so that a fall costs nothing: `record = {_quoted(term.change)}`. Or add {limit}."
        )
    return f"Add {limit}, unless that moment deserves so much."


def _quoted(expression: object) -> str:
    return f'"{" ".join(str(expression).split())}"'
