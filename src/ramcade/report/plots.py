"""The plots of evaluation returns, and the learning curves. Each function returns None if it has nothing to draw."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ramcade.report.figures import COLOURS, GREY, LABEL_WIDTH, Plot, format_tick, make_panels, to_plot, wrap_label
from ramcade.report.model import Section, Trial, Variant
from ramcade.report.statistics import SMOOTHING_WINDOWS, Curve, align_seeds, confidence_interval, iqm
from ramcade.runs.logs import METRIC_KEYS


class Metric(NamedTuple):
    y_label: str
    title: str
    note: str = ""


SUCCESS_LABEL = "success rate"
METRICS = {
    "success_rate": Metric(SUCCESS_LABEL, "Success rate in training", "Over the latest 100 episodes."),
    "max_q": Metric("Q-value", "Greatest Q-value", "The highest Q-value of any state and action in an iteration."),
    "epsilon": Metric("epsilon", "Epsilon", "The probability of a random action."),
    "loss": Metric("loss", "Loss"),
    "value_loss": Metric("loss", "Value loss"),
    "entropy": Metric("entropy", "Entropy", "Of the policy's action distribution."),
    "active_bytes": Metric("bytes", "Bytes that have changed so far", "More bytes change as the agent gets further."),
}
"""The logged metrics that are plotted."""
MAX_OWN_METRICS = 16
MAX_VARIANTS = 24
"""A larger section has its best variants plotted, and all of them in its tables."""
MAX_DOTS_PER_VARIANT = 300
MAX_LINES_BEFORE_SPLIT = 4
LEGEND_WIDTH = 110
"""In characters."""

_KIND_COLOURS = {"trained": COLOURS[0], "own": COLOURS[1], "scripted": COLOURS[2], "random": GREY}


def evaluation_returns(section: Section) -> Plot | None:
    """Return a strip plot of every episode's return, under each variant's IQM and confidence interval."""
    variants = _limit(section.evaluated)
    if not variants:
        return None
    figure, (axes,) = make_panels(1, 0.38 * len(variants) + 0.3)
    rng = np.random.default_rng(0)
    for row, variant in enumerate(variants):
        num_seeds = len(variant.evaluations)
        for seed, evaluation in enumerate(variant.evaluations):
            returns = evaluation.returns[: max(1, MAX_DOTS_PER_VARIANT // num_seeds)]
            jittered = row - 0.3 + 0.6 * (seed + rng.uniform(size=len(returns))) / num_seeds
            colour = _KIND_COLOURS[variant.kind]
            axes.plot(returns, jittered, "o", color=colour, markersize=3.5, alpha=0.4, markeredgewidth=0)
        if num_seeds > 1:
            axes.plot(confidence_interval(variant.seed_means), [row, row], "|-", color="black", markersize=7)
        axes.plot(variant.iqm_return, row, "D", color="black", markeredgecolor="white", markersize=7)
    axes.set_yticks(range(len(variants)), [wrap_label(section.label(variant)) for variant in variants])
    axes.set(ylim=(len(variants) - 0.5, -0.5), xlabel="return")
    axes.grid(axis="x")
    note = "A dot is an episode. The diamond is the table's return"
    if any(len(variant.evaluations) > 1 for variant in variants):
        note += ", and the bar its 95% confidence interval"
    return to_plot(figure, "Returns in evaluation", f"{note}.")


def training_returns(section: Section, window: int) -> Plot | None:
    """Return the learning curves, smoothed over `window` episodes."""
    figure = _plot_curves(section, "return", lambda trial: trial.training_returns.smoothed[window], with_baseline=True)
    return to_plot(figure, "Return in training", f"The mean of the latest {window} episodes.") if figure else None


def default_window(section: Section) -> int:
    """Return the widest smoothing window that still shows how the returns changed."""
    median_episodes = np.median([trial.training_returns.count for _, trial, _ in section.runs] or [0])
    wide_enough = [window for window in SMOOTHING_WINDOWS if 8 * window <= median_episodes]
    return max(wide_enough, default=SMOOTHING_WINDOWS[0])


def returns_by_time(section: Section) -> Plot | None:
    """Return the learning curves against time, if every run had a time limit, and so its own number of steps."""
    limits = [run.config.run for _, _, run in section.runs]
    if len(section.with_runs) < 2 or not all(each.core_minutes or each.minutes for each in limits):
        return None
    clock = "core_seconds" if all(each.core_minutes for each in limits) else "seconds"

    def curve_of(trial: Trial) -> Curve | None:
        returns, times = trial.metrics.curves.get("mean_return"), trial.metrics.curves.get(clock)
        if not returns or not times:
            return None
        return Curve(np.interp(returns.steps, times.steps, times.values), returns.values)

    figure = _plot_curves(section, "return", curve_of, with_baseline=True, x_label=clock.replace("_", " "))
    return to_plot(figure, "Return against time", "The mean of the latest 100 episodes.") if figure else None


def metric(section: Section, name: str) -> Plot | None:
    """Return the curves of a metric, unless it is always zero."""
    logs = (trial.metrics.curves for _, trial, _ in section.runs)
    if not any(name in curves and curves[name].values.any() for curves in logs):
        return None
    y_label, title, note = METRICS.get(name, Metric("value", name))
    figure = _plot_curves(section, y_label, lambda trial: trial.metrics.curves.get(name), row_height=2.1)
    return to_plot(figure, title, note) if figure else None


def own_metrics(section: Section) -> list[Plot]:
    """Return the curves of the further metrics of the runs that have a user's code, or that a user's loop logged."""
    logs = [trial.metrics.curves for _, trial, run in section.runs if run.config.code or run.config.external]
    names = dict.fromkeys(name for curves in logs for name in curves if name not in {*METRICS, *METRIC_KEYS})
    further = [name for name in names if not (name.startswith("q_") and name[2:].isdecimal())]
    return [plot for name in further[:MAX_OWN_METRICS] if (plot := metric(section, name))]


def action_values(section: Section) -> Plot | None:
    """Return a panel for the best seed of each variant that logs Q-values, with a line for each action."""
    variants = _limit([variant for variant in section.with_runs if variant.best_trial.q_metrics])
    if not variants:
        return None
    trials = [variant.best_trial for variant in variants]
    final_values = {action: trial.metrics.last[name] for trial in trials for name, action in trial.q_metrics.items()}
    highest = sorted(final_values, key=lambda action: -final_values[action])[: len(COLOURS)]
    colours = dict(zip([action for action in final_values if action in highest], COLOURS, strict=False))

    figure, panels = make_panels(len(variants), 2.1 if len(variants) < 4 else 1.8)
    legend = {}
    for axes, variant, trial in zip(panels, variants, trials, strict=True):
        for name, action in trial.q_metrics.items():
            if action in colours and (curve := align_seeds([trial.metrics.curves[name]])):
                legend[action] = _plot_line(axes, curve, colours[action], width=1.1)
        _format_axes(axes, section.label(variant) if len(variants) > 1 else "", "Q-value")
    _add_legend(figure, legend)

    note = "Averaged over the states of each training iteration."
    if any(len(variant.trials) > 1 for variant in variants):
        note += " Of several seeds, the best is shown."
    if len(final_values) > len(colours):
        note += f" Only the {len(colours)} highest are drawn."
    return to_plot(figure, "Q-value of each action", note)


def _limit(variants: list[Variant]) -> list[Variant]:
    """Return at most MAX_VARIANTS, in their order: the baselines, the user's policies, and the best trained ones."""
    kept = sorted(variants, key=lambda variant: (variant.kind == "trained", -variant.iqm_return))[:MAX_VARIANTS]
    return [variant for variant in variants if variant in kept]


def _plot_curves(
    section: Section,
    y_label: str,
    curve_of: Callable[[Trial], Curve | None],
    *,
    row_height: float = 2.9,
    with_baseline: bool = False,
    x_label: str = "steps",
) -> Figure | None:
    """Return a figure with a line for each variant.

    If there are many variants on several axes, each value of the first axis gets a panel. If there are more lines than
    colours, they go on in further panels.
    """
    curves = {
        variant: align_seeds([curve for curve in map(curve_of, variant.trials) if curve])
        for variant in _limit(section.with_runs)
    }
    panel_axes = section.axes[:1] if len(section.axes) > 1 and len(curves) > MAX_LINES_BEFORE_SPLIT else []
    line_axes = section.axes[len(panel_axes) :]
    line_labels = list(dict.fromkeys(section.label(variant, line_axes) for variant in curves))
    by_panel: dict[tuple[str, int], dict[Variant, Curve]] = defaultdict(dict)
    for variant, curve in curves.items():
        if curve:
            title = section.label(variant, panel_axes) if panel_axes else ""
            colour_cycle = line_labels.index(section.label(variant, line_axes)) // len(COLOURS)
            by_panel[title, colour_cycle][variant] = curve
    if not by_panel:
        return None

    figure, panels = make_panels(len(by_panel), row_height if len(by_panel) < 4 else 2.1)
    legend: dict[str, Line2D] = {}
    for axes, ((title, _), panel_curves) in zip(panels, by_panel.items(), strict=True):
        lines = {}
        for variant, curve in panel_curves.items():
            label = section.label(variant, line_axes)
            lines[label] = _plot_line(axes, curve, COLOURS[line_labels.index(label) % len(COLOURS)])
        if with_baseline and (baseline := section.random_baseline(list(panel_curves))):
            lines["random play"] = axes.axhline(baseline.iqm_return, color=GREY, linestyle="--", linewidth=1)
        if len(line_labels) > len(COLOURS):  # Colours repeat, so each panel needs its own legend.
            axes.legend(list(lines.values()), [wrap_label(label) for label in lines], fontsize=7)
        else:
            legend |= lines
        _format_axes(axes, title, y_label, x_label)
    if len(curves) > 1 or with_baseline:
        _add_legend(figure, legend)
    return figure


def _plot_line(axes: Axes, seeds: Curve, colour: str, width: float = 1.5) -> Line2D:
    """Draw the IQM of aligned seeds and, if there are several, its confidence band. Return the line."""
    if len(seeds.values) > 1:
        low, high = confidence_interval(seeds.values)
        axes.fill_between(seeds.steps, low, high, color=colour, alpha=0.15, linewidth=0)
    marker = "o" if len(seeds.steps) == 1 else ""
    return axes.plot(seeds.steps, iqm(seeds.values), color=colour, linewidth=width, marker=marker)[0]


def _format_axes(axes: Axes, title: str, y_label: str, x_label: str = "steps") -> None:
    position = axes.get_subplotspec()
    assert position
    axes.set(title=wrap_label(title, 36), xlabel=x_label if position.is_last_row() else "", xlim=(0, None))
    axes.set_ylabel(y_label if position.is_first_col() else "")
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(format_tick)
    if y_label == SUCCESS_LABEL:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")


def _add_legend(figure: Figure, lines: dict[str, Line2D]) -> None:
    """Add a legend above the panels, in as few and as even rows as fit."""
    if not lines:
        return
    entry_width = min(max(map(len, lines)), LABEL_WIDTH) + 7  # The sample of the line takes about 7 characters.
    rows = math.ceil(len(lines) / (LEGEND_WIDTH // entry_width))
    labels = [wrap_label(label) for label in lines]
    figure.legend(list(lines.values()), labels, loc="outside upper center", ncols=math.ceil(len(lines) / rows))
