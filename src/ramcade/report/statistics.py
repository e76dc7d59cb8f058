"""Interquartile means with bootstrap intervals (Agarwal and others, 2021), and the smoothing of curves."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000
POINTS = 160
"""In a drawn curve."""

Floats = NDArray[np.float64]


class Series(NamedTuple):
    steps: Floats
    values: Floats


def iqm(values: ArrayLike) -> Any:
    """The mean along the first axis, without its lowest and its highest quarter, each rounded down."""
    ordered = np.sort(np.asarray(values, np.float64), axis=0)
    cut = len(ordered) // 4
    return ordered[cut : len(ordered) - cut].mean(axis=0)


def interval(values: ArrayLike) -> Any:
    """The ends of the IQM's 95% percentile bootstrap interval. The same values always give the same interval."""
    ordered = np.sort(np.asarray(values, np.float64), axis=0)
    drawn = np.random.default_rng(0).integers(len(ordered), size=(len(ordered), RESAMPLES))
    # One point of a curve at a time: all of them at once would take megabytes for each seed.
    return np.apply_along_axis(lambda seeds: np.percentile(iqm(seeds[drawn]), [2.5, 97.5]), 0, ordered)


def moving_mean(series: Series, window: int) -> Series:
    """Over the latest `window` values, or as many as there have been."""
    sums, ends = np.concatenate([[0], np.cumsum(series.values)]), np.arange(1, len(series.values) + 1)
    starts = np.maximum(ends - window, 0)
    return Series(series.steps, (sums[ends] - sums[starts]) / (ends - starts))


def aligned(seeds: list[Series]) -> Series | None:
    """The values of each seed that has any, (seeds, points), over the steps that they all cover."""
    seeds = [_thinned(series) for series in seeds if len(series.steps)]
    if not seeds:
        return None
    first, last = max(series.steps[0] for series in seeds), min(series.steps[-1] for series in seeds)
    steps = np.linspace(first, last, POINTS) if first < last else np.array([last])
    return Series(steps, np.array([np.interp(steps, *series) for series in seeds]))


def _thinned(series: Series) -> Series:
    """The mean in each of so many equal spans of steps."""
    spans = (series.steps / max(series.steps[-1], 1) * POINTS).astype(np.int64)
    _, groups, sizes = np.unique(spans, return_inverse=True, return_counts=True)
    return Series(np.bincount(groups, series.steps) / sizes, np.bincount(groups, series.values) / sizes)
