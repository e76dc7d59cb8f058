"""Statistics over seeds, and learning curves.

Seeds are aggregated by the interquartile mean with a bootstrap confidence interval (Agarwal and others, 2021). A run's
logs are summarised in one pass, so that memory does not grow with their length.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramcade.runs.logs import Row

BOOTSTRAP_RESAMPLES = 2000
SMOOTHING_WINDOWS = (10, 50, 150)
"""The numbers of episodes over which returns are averaged."""
PLOTTED_POINTS = 160
MAX_KEPT_POINTS = 1024
BATCH_ROWS = 512
MAX_VALUE = float(np.finfo(np.float32).max)
"""Only damage puts a larger number in a log, and it would overflow the sums and the plots' axes."""

Floats64 = NDArray[np.float64]
T = TypeVar("T")


# Statistics over seeds


def iqm(values: ArrayLike) -> Any:
    """Return the interquartile mean along the first axis. The quarter that is dropped at each end is rounded down."""
    ordered = np.sort(np.asarray(values, np.float64), axis=0)
    quarter = len(ordered) // 4
    return ordered[quarter : len(ordered) - quarter].mean(axis=0)


def confidence_interval(values: ArrayLike) -> Any:
    """Return the 95% percentile bootstrap interval of the IQM of values of shape (seeds, ...), with shape (2, ...).

    The resampling is seeded, so the same values always give the same interval.
    """
    ordered = np.sort(np.asarray(values, np.float64), axis=0)
    resamples = np.random.default_rng(0).integers(len(ordered), size=(len(ordered), BOOTSTRAP_RESAMPLES))
    # One point of a curve at a time: all of them at once would take megabytes for each seed.
    return np.apply_along_axis(lambda seeds: np.percentile(iqm(seeds[resamples]), [2.5, 97.5]), 0, ordered)


# Curves


class Curve(NamedTuple):
    steps: Floats64
    values: Floats64


def moving_average(curve: Curve, window: int) -> Curve:
    """Return the mean of the latest `window` values at each point, or of as many as there have been."""
    sums = np.concatenate([[0], np.cumsum(curve.values)])
    ends = np.arange(1, len(curve.values) + 1)
    starts = np.maximum(ends - window, 0)
    return Curve(curve.steps, (sums[ends] - sums[starts]) / (ends - starts))


def align_seeds(curves: list[Curve]) -> Curve | None:
    """Return the seeds' curves resampled over the steps that they all cover, with values of shape (seeds, points).

    Empty curves are left out. If all are empty, return None.
    """
    curves = [_downsample(curve) for curve in curves if len(curve.steps)]
    if not curves:
        return None
    first = max(curve.steps[0] for curve in curves)
    last = min(curve.steps[-1] for curve in curves)
    steps = np.linspace(first, last, PLOTTED_POINTS) if first < last else np.array([last])
    return Curve(steps, np.array([np.interp(steps, curve.steps, curve.values) for curve in curves]))


def _downsample(curve: Curve) -> Curve:
    """Return the mean point in each of PLOTTED_POINTS equal ranges of steps."""
    ranges = (curve.steps / max(curve.steps[-1], 1) * PLOTTED_POINTS).astype(np.int64)
    _, bins, counts = np.unique(ranges, return_inverse=True, return_counts=True)
    return Curve(np.bincount(bins, curve.steps) / counts, np.bincount(bins, curve.values) / counts)


class _StreamingCurve:
    """A curve that averages the points that are close in steps, whenever it has more than MAX_KEPT_POINTS."""

    def __init__(self) -> None:
        self._bins = np.zeros((3, 0))  # For each bin: the sum of its steps, the sum of its values, and its count.

    def extend(self, steps: Floats64, values: Floats64) -> None:
        self._bins = np.hstack([self._bins, [steps, values, np.ones(len(steps))]])
        if self._bins.shape[1] > MAX_KEPT_POINTS:
            mean_steps = self._bins[0] / self._bins[2]
            # A power of two, so that each earlier bin lies within one new bin.
            width = 2.0 ** math.ceil(math.log2(max(np.abs(mean_steps).max(), 1) / (MAX_KEPT_POINTS // 2)))
            _, new_bins = np.unique(mean_steps // width, return_inverse=True)
            self._bins = np.array([np.bincount(new_bins, row) for row in self._bins])

    def curve(self) -> Curve:
        steps, values = self._bins[:2] / self._bins[2]
        order = np.argsort(steps, kind="stable")
        return Curve(steps[order], values[order])


# A run's logs


@dataclass
class ReturnsSummary:
    """The returns of a run's training episodes."""

    count: int = 0
    total: float = 0.0
    best: float = -math.inf
    smoothed: dict[int, Curve] = field(default_factory=dict)
    """The moving average, for each of SMOOTHING_WINDOWS."""

    @property
    def mean(self) -> float:
        return self.total / self.count


@dataclass
class MetricsSummary:
    """The metrics of a run's training iterations."""

    curves: dict[str, Curve] = field(default_factory=dict)
    last: dict[str, float] = field(default_factory=dict)
    """Each metric's latest value."""
    max_q_row: Row | None = None
    """The row with the greatest Q-value, if the agent logs one."""


def summarise_returns(rows: Iterable[Row]) -> ReturnsSummary:
    """Return the summary of a log of episodes, leaving out the damaged rows."""
    summary = ReturnsSummary()
    curves = {window: _StreamingCurve() for window in SMOOTHING_WINDOWS}
    earlier = np.zeros((2, 0))  # The steps and returns that the next batch's moving averages still need.
    pairs = ((row["steps"], row["return"]) for row in rows if _is_usable(row["steps"]) and _is_usable(row["return"]))
    for batch in _batches(pairs):
        steps, returns = np.array(batch, np.float64).T
        summary.count += len(returns)
        summary.total += float(returns.sum())
        summary.best = max(summary.best, float(returns.max()))
        recent = np.hstack([earlier, [steps, returns]])
        for window, curve in curves.items():
            curve.extend(steps, moving_average(Curve(*recent), window).values[-len(returns) :])
        earlier = recent[:, -max(SMOOTHING_WINDOWS) :]
    summary.smoothed = {window: each.curve() for window, each in curves.items()}
    return summary


def summarise_metrics(rows: Iterable[Row]) -> MetricsSummary:
    """Return the summary of a log of metrics, leaving out the damaged values."""
    summary = MetricsSummary()
    curves: dict[str, _StreamingCurve] = defaultdict(_StreamingCurve)
    usable = ({name: value for name, value in row.items() if _is_usable(value)} for row in rows)
    for batch in _batches(row for row in usable if "steps" in row):
        points: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for row in batch:
            summary.last |= row
            if "max_q" in row and (summary.max_q_row is None or row["max_q"] > summary.max_q_row["max_q"]):
                summary.max_q_row = row
            for name, value in row.items():
                points[name].append((row["steps"], value))
        for name, pairs in points.items():
            curves[name].extend(*np.array(pairs, np.float64).T)
    summary.curves = {name: each.curve() for name, each in curves.items()}
    return summary


def _is_usable(value: float | None) -> bool:
    return value is not None and abs(value) <= MAX_VALUE


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(items, BATCH_ROWS)):
        yield batch
