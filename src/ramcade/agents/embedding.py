"""An embedding table with its optimiser: the part of a first layer that takes sparse observations.

Forward and backward passes cost only as much as the entries that are not 0. The optimiser is row-wise RMSprop, which
keeps one mean square for each row, and changes only the rows that a minibatch used. Adam would move three times as
much memory.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.envs import sparse
from ramcade.envs.sparse import aligned_zeros, find_rows, sum_rows
from ramcade.jit import f32, kernel_including, reordered, u64
from ramcade.policies.spec import EMBEDDING_STD, PolicySpec
from ramcade.types import Floats32, Indices, Mask

DECAY = 0.99
"""Of a row's running mean square. It decays only when the row is used, so its memory is shorter than Adam's."""
EPSILON = 3e-4
"""Far larger than usual. Otherwise a row that one observation used would take as large a step as a row that hundreds
did, and the sum of many such rows is mostly noise."""
RATE_OF_WIDE_PART, RATE_OF_NARROW_PART = 16.0, 160.0
"""These multiply the learning rate. At the table's rate, most ReLUs of the dense layers would die. A narrow part, such
as `location`, has few rows with which to move the outputs."""
MAX_NARROW_ENTRIES = 32


def row_rates(spec: PolicySpec) -> Floats32:
    """Return what multiplies the learning rate of each row of a network's table."""
    parts = [part for part in spec.inputs.values() if part.kind == "sparse"]
    is_narrow = [math.prod(part.shape) <= MAX_NARROW_ENTRIES for part in parts]
    rates = np.where(is_narrow, RATE_OF_NARROW_PART, RATE_OF_WIDE_PART)
    return rates.repeat(np.array([part.width for part in parts], np.int64)).astype(np.float32)


class ActiveRows(NamedTuple):
    """The rows of the table that each observation of a batch uses."""

    rows: Indices
    """Shape (batch, entries). Only the first `counts[i]` of row `i` are filled in."""
    counts: Indices


class RowFinder:
    """Finds the active rows of one batch after another, in the same memory.

    Args:
        first_rows: for each sparse part of the observation, the row of each entry's value 1.
    """

    def __init__(self, first_rows: list[Indices]) -> None:
        self._first_rows = first_rows
        self._rows = np.empty((0, sum(map(len, first_rows))), np.int64)

    def __call__(self, parts: list[NDArray[Any]]) -> ActiveRows:
        size = len(parts[0])
        if size > len(self._rows):
            self._rows = np.empty((size, self._rows.shape[1]), np.int64)
        active = ActiveRows(self._rows[:size], np.zeros(size, np.int64))
        for part, first_rows in zip(parts, self._first_rows, strict=True):
            _add_active_rows(np.ascontiguousarray(part).reshape(size, -1), first_rows, active)
        return active


class Embedding:
    """A table with `width` outputs, and a row for each of `rates`, which `row_rates` gives."""

    def __init__(self, rates: Floats32, width: int, rng: np.random.Generator) -> None:
        self._rates = rates
        num_rows = len(rates)
        self.table, self._published = aligned_zeros(num_rows, width), aligned_zeros(num_rows, width)
        self.mean_squares = np.zeros(num_rows, np.float32)
        rng.standard_normal(dtype=np.float32, out=self.table)
        self.table *= EMBEDDING_STD
        self.changed = np.ones(num_rows, bool)
        """The rows that differ from those of `published`."""

    def add_to(self, outputs: Floats32, active: ActiveRows) -> None:
        """Add each observation's rows to its outputs, shape (batch, width)."""
        _forward(outputs, self.table, active)

    def step(self, active: ActiveRows, output_gradients: Floats32, learning_rate: float) -> None:
        """Take a step of RMSprop on the rows that a batch used, given the gradients of its outputs."""
        ends, samples = np.zeros(len(self.table), np.int64), np.empty(active.counts.sum(), np.int64)
        _group_by_row(active, ends, samples)
        gradient, output_gradients = aligned_zeros(self.table.shape[1]), _aligned_copy(output_gradients)
        state = self.table, self.mean_squares, self.changed
        _rmsprop(*state, output_gradients, ends, samples, gradient, self._rates, learning_rate)

    def published(self) -> Floats32:
        """Return a copy of the table, which stays as it is until this is called again. Only changed rows are copied."""
        _copy_changed_rows(self._published, self.table, self.changed)
        return self._published


def _aligned_copy(array: Floats32) -> Floats32:
    copy = aligned_zeros(*array.shape)
    copy[:] = array
    return copy


@kernel_including(sparse)
def _add_active_rows(entries: NDArray[Any], first_rows: Indices, active: ActiveRows) -> None:
    for i in range(len(entries)):
        active.counts[i] += find_rows(entries[i], first_rows, active.rows[i, active.counts[i] :])


@kernel_including(sparse)
def _forward(outputs: Floats32, table: Floats32, active: ActiveRows) -> None:
    for i in range(len(outputs)):
        sum_rows(outputs[i], table, active.rows[i, : active.counts[i]], None)


@kernel_including()
def _group_by_row(active: ActiveRows, ends: Indices, samples: Indices) -> None:
    """List in `samples` which observations use each row, by a counting sort. A row's list stops at `ends[row]`."""
    for i in range(len(active.counts)):
        for row in active.rows[i, : active.counts[i]]:
            ends[u64(row)] += 1
    total = 0
    for row in range(len(ends)):
        ends[row], total = total, total + ends[row]
    for i in range(len(active.counts)):
        for row in active.rows[i, : active.counts[i]]:
            samples[u64(ends[u64(row)])] = i
            ends[u64(row)] += 1


@kernel_including(sparse)
def _rmsprop(
    table: Floats32,
    mean_squares: Floats32,
    changed: Mask,
    output_gradients: Floats32,
    ends: Indices,
    samples: Indices,
    gradient: Floats32,
    rates: Floats32,
    learning_rate: float,
) -> None:
    begin = 0
    for row in range(len(table)):
        if ends[row] == begin:
            continue
        gradient[:] = 0
        sum_rows(gradient, output_gradients, samples[begin : ends[row]], None)
        begin = ends[row]
        changed[row] = True
        mean_squares[row] = DECAY * mean_squares[row] + (1 - DECAY) * _mean_square(gradient)
        step_size = f32(learning_rate * rates[row] / (math.sqrt(mean_squares[row]) + EPSILON))
        weights = table[row]
        for j in range(len(gradient)):
            weights[j] -= step_size * gradient[j]


@reordered
def _mean_square(vector: Floats32) -> float:
    total = f32(0)
    for j in range(len(vector)):
        total += vector[j] * vector[j]
    return total / len(vector)


@kernel_including()
def _copy_changed_rows(target: Floats32, table: Floats32, changed: Mask) -> None:
    for row in range(len(table)):
        if changed[row]:
            changed[row] = False
            for j in range(table.shape[1]):
                target[row, j] = table[row, j]
