"""The plots of returns and of metrics."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ramcade.report.drawing import COLOURS, GREY, Plot, finished, fitted, panels, short
from ramcade.report.history import WINDOWS as WINDOWS
from ramcade.report.statistics import Series, aligned, interval, iqm
from ramcade.report.subjects import Arm, Section, Subject
from ramcade.report.tables import q_metrics

MAX_ARMS = 24
"""A larger section has its best arms drawn, and all of them in its tables."""
MAX_DOTS = 300
METRICS = {
    "success_rate": ("success", "Success in training", "The share of the latest 100 episodes."),
    "max_q": ("value", "Greatest Q value", "The highest value that the agent gave any action in a round."),
    "epsilon": ("epsilon", "Epsilon", "The chance of a random action."),
    "loss": ("loss", "Loss", ""),
    "value_loss": ("loss", "The critic's loss", ""),
    "entropy": ("entropy", "Entropy", "How open the policy keeps its options."),
    "active_bytes": ("bytes", "Bytes that have changed so far", "New bytes wake as the agent gets further."),
}
"""Each one's unit, title and note."""


def evaluation(section: Section) -> Plot | None:
    """Every episode as a dot, under its arm's IQM and interval."""
    arms = drawn(section.evaluated)
    if not arms:
        return None
    figure, (axes,) = panels(1, 0.38 * len(arms) + 0.3)
    rng = np.random.default_rng(0)
    for place, arm in enumerate(arms):
        colour = {"trained": COLOURS[0], "own": COLOURS[1], "random": GREY, "scripted": COLOURS[2]}[arm.kind]
        for seed, result in enumerate(arm.results):
            returns = result.returns[: max(1, MAX_DOTS // len(arm.results))]
            heights = place - 0.3 + 0.6 * (seed + rng.uniform(size=len(returns))) / len(arm.results)
            axes.plot(returns, heights, "o", color=colour, markersize=3.5, alpha=0.4, markeredgewidth=0)
        if len(arm.means) > 1:
            axes.plot(interval(arm.means), [place, place], "|-", color="black", markersize=7)
        axes.plot(arm.merit, place, "D", color="black", markeredgecolor="white", markersize=7)
    axes.set_yticks(range(len(arms)), [fitted(section.label(arm)) for arm in arms])
    axes.set(ylim=(len(arms) - 0.5, -0.5), xlabel="return")
    axes.grid(axis="x")
    bar = ", and the bar its 95% interval" if any(len(arm.means) > 1 for arm in arms) else ""
    return finished(figure, "Returns in evaluation", f"A dot is an episode. The diamond is the table's return{bar}.")


def returns(section: Section, window: int) -> Plot | None:
    figure = _curves(section, "return", lambda subject: subject.returns.smoothed[window], baselines=True)
    return finished(figure, "Return in training", f"The mean of the latest {window} episodes.") if figure else None


def returns_by_time(section: Section) -> Plot | None:
    """For runs that were given equal time, in which they took different numbers of steps."""
    limits = [subject.run.config.run for arm in section.trained for subject in arm.subjects if subject.run]
    if len(section.trained) < 2 or not all(run.core_minutes or run.minutes for run in limits):
        return None
    clock = "core_seconds" if all(run.core_minutes for run in limits) else "seconds"

    def timed(subject: Subject) -> Series | None:
        curve, times = subject.metrics.curves.get("mean_return"), subject.metrics.curves.get(clock)
        return Series(np.interp(curve.steps, *times), curve.values) if curve and times else None

    figure = _curves(section, "return", timed, baselines=True, across=clock.replace("_", " "))
    return finished(figure, "Return against time", "The mean of the latest 100 episodes.") if figure else None


def usual_window(section: Section) -> int:
    """The widest that still shows how the returns changed."""
    usual = np.median(
        [subject.returns.count for arm in section.trained for subject in arm.subjects if subject.run] or [0]
    )
    return max(window for window in WINDOWS if window == WINDOWS[0] or 8 * window <= usual)


def metric(section: Section, key: str) -> Plot | None:
    logged = (subject.metrics.curves for arm in section.trained for subject in arm.subjects)
    if not any(key in curves and curves[key].values.any() for curves in logged):
        return None
    unit, title, note = METRICS[key]
    figure = _curves(section, unit, lambda subject: subject.metrics.curves.get(key), height=2.1)
    return finished(figure, title, note) if figure else None


def action_values(section: Section) -> Plot | None:
    arms = drawn([arm for arm in section.trained if q_metrics(arm.champion)])
    if not arms:
        return None
    figure, all_axes = panels(len(arms), 2.1 if len(arms) < 4 else 1.8)
    finals = {name: arm.champion.metrics.last[key] for arm in arms for key, name in q_metrics(arm.champion).items()}
    highest = sorted(finals, key=lambda name: -finals[name])[: len(COLOURS)]
    colours = dict(zip([name for name in finals if name in highest], COLOURS, strict=False))
    legend: dict[str, Any] = {}
    for axes, arm in zip(all_axes, arms, strict=True):
        for key, name in q_metrics(arm.champion).items():
            if name in colours and (curve := aligned([arm.champion.metrics.curves[key]])):
                legend[name] = _line(axes, curve, colours[name], width=1.1)
        _dress(axes, section.label(arm) if len(arms) > 1 else "", "value")
    _legend(figure, legend)
    note = "The network's last layer, averaged over the states of a round"
    note += ", for the best seed." if any(len(arm.subjects) > 1 for arm in arms) else "."
    note += f" Only the {len(colours)} highest are drawn." if len(finals) > len(colours) else ""
    return finished(figure, "The value of each action", note)


def drawn(arms: list[Arm]) -> list[Arm]:
    best = sorted(arms, key=lambda arm: (arm.kind == "trained", -arm.merit))[:MAX_ARMS]
    return [arm for arm in arms if arm in best]


def _curves(
    section: Section,
    unit: str,
    of: Callable[[Subject], Series | None],
    height: float = 2.9,
    baselines: bool = False,
    across: str = "steps",
) -> Figure | None:
    """A line for each arm. With several axes, and more arms than a glance takes in, the first axis makes panels."""
    curves = {arm: aligned([s for s in map(of, arm.subjects) if s]) for arm in drawn(section.trained)}
    split = section.axes[:1] if len(section.axes) > 1 and len(curves) > 4 else []
    rest = section.axes[len(split) :]
    labels = list(dict.fromkeys(section.label(arm, rest) for arm in curves))
    groups: dict[tuple[str, int], list[tuple[Arm, Series]]] = defaultdict(list)
    for arm, curve in curves.items():
        if curve:
            page = labels.index(section.label(arm, rest)) // len(COLOURS)
            groups[section.label(arm, split) if split else "", page].append((arm, curve))
    if not groups:
        return None
    figure, all_axes = panels(len(groups), height if len(groups) < 4 else 2.1)
    legend: dict[str, Any] = {}
    for axes, ((title, _), group) in zip(all_axes, groups.items(), strict=True):
        lines = {}
        for arm, curve in group:
            label = section.label(arm, rest)
            lines[label] = _line(axes, curve, COLOURS[labels.index(label) % len(COLOURS)])
        if baselines and (random := section.baseline([arm for arm, _ in group])):
            lines["random play"] = axes.axhline(random.merit, color=GREY, linestyle="--", linewidth=1)
        if len(labels) > len(COLOURS):  # colours repeat, so each panel needs its own key
            axes.legend(list(lines.values()), [fitted(label) for label in lines], fontsize=7)
        else:
            legend |= lines
        _dress(axes, title, unit, across)
    _legend(figure, legend if len(curves) > 1 or baselines else {})
    return figure


def _line(axes: Axes, curve: Series, colour: str, width: float = 1.5) -> Any:
    marker = "o" if len(curve.steps) == 1 else ""
    if len(curve.values) > 1:
        low, high = interval(curve.values)
        axes.fill_between(curve.steps, low, high, color=colour, alpha=0.15, linewidth=0)
    return axes.plot(curve.steps, iqm(curve.values), color=colour, linewidth=width, marker=marker)[0]


def _dress(axes: Axes, title: str, unit: str, across: str = "steps") -> None:
    place = axes.get_subplotspec()
    assert place
    axes.set(title=fitted(title, 36), xlabel=across if place.is_last_row() else "", xlim=(0, None))
    axes.set_ylabel(unit if place.is_first_col() else "")
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(short)
    if unit == "success":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")


def _legend(figure: Figure, lines: dict[str, Any]) -> None:
    if lines:
        fitting = 110 // (min(max(map(len, lines)), 44) + 7)
        columns = math.ceil(len(lines) / math.ceil(len(lines) / fitting))
        figure.legend(list(lines.values()), list(map(fitted, lines)), loc="outside upper center", ncols=columns)
