"""A run's logs, summarised in one pass so that memory does not grow with their length."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

import numpy as np

from ramcade.report.statistics import Floats, Series, moving_mean
from ramcade.runs.logs import Row

T = TypeVar("T")

WINDOWS = (10, 50, 150)
"""The numbers of episodes over which returns are smoothed."""
BATCH_ROWS = 512
MAX_POINTS = 1024
MAX_VALUE = float(np.finfo(np.float32).max)
"""Only damage puts a larger number in a log, and it would overflow the sums and the plots' axes."""


class Curve:
    """A series in which the points that are close in steps are averaged, once there are more than MAX_POINTS."""

    def __init__(self) -> None:
        self._points = np.zeros((3, 0))  # the sums of their steps and of their values, and their counts

    def extend(self, steps: Floats, values: Floats) -> None:
        self._points = np.hstack([self._points, [steps, values, np.ones(len(steps))]])
        if self._points.shape[1] > MAX_POINTS:
            steps = self._points[0] / self._points[2]
            # A power of two, so that each earlier bin lies within one new bin.
            width = 2.0 ** math.ceil(math.log2(max(np.abs(steps).max(), 1) / (MAX_POINTS // 2)))
            _, bins = np.unique(steps // width, return_inverse=True)
            self._points = np.array([np.bincount(bins, row) for row in self._points])

    @property
    def series(self) -> Series:
        steps, values = self._points[:2] / self._points[2]
        order = np.argsort(steps, kind="stable")
        return Series(steps[order], values[order])


@dataclass
class Returns:
    """The returns of a run's training episodes."""

    count: int = 0
    total: float = 0.0
    best: float = -math.inf
    smoothed: dict[int, Series] = field(default_factory=dict)
    """The moving mean, for each of the WINDOWS."""

    @property
    def mean(self) -> float:
        return self.total / self.count


@dataclass
class Metrics:
    curves: dict[str, Series] = field(default_factory=dict)
    last: dict[str, float] = field(default_factory=dict)
    """Each metric's latest value."""
    peak: Row | None = None
    """The row with the greatest Q value, if the agent logs one."""


def summarise_returns(rows: Iterable[Row]) -> Returns:
    returns, earlier = Returns(), np.zeros((2, 0))
    curves = {window: Curve() for window in WINDOWS}
    pairs = ((row["steps"], row["return"]) for row in rows if _is_usable(row["steps"]) and _is_usable(row["return"]))
    for batch in _batches(pairs):
        steps, values = np.array(batch, np.float64).T
        returns.count += len(values)
        returns.total += float(values.sum())
        returns.best = max(returns.best, float(values.max()))
        recent = np.hstack([earlier, [steps, values]])
        for window, curve in curves.items():
            curve.extend(steps, moving_mean(Series(*recent), window).values[-len(values) :])
        earlier = recent[:, -max(WINDOWS) :]
    returns.smoothed = {window: curve.series for window, curve in curves.items()}
    return returns


def summarise_metrics(rows: Iterable[Row]) -> Metrics:
    metrics, curves = Metrics(), defaultdict[str, Curve](Curve)
    usable = ({key: value for key, value in row.items() if _is_usable(value)} for row in rows)
    for batch in _batches(row for row in usable if "steps" in row):
        points: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for row in batch:
            metrics.last |= row
            if "max_q" in row and (metrics.peak is None or row["max_q"] > metrics.peak["max_q"]):
                metrics.peak = row
            for key, value in row.items():
                points[key].append((row["steps"], value))
        for key, pairs in points.items():
            curves[key].extend(*np.array(pairs, np.float64).T)
    metrics.curves = {key: curve.series for key, curve in curves.items()}
    return metrics


def _is_usable(value: float | None) -> bool:
    return value is not None and abs(value) <= MAX_VALUE


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(items, BATCH_ROWS)):
        yield batch
