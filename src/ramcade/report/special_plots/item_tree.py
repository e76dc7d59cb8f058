"""The crafting tree of the block world's Obtain games, with the fraction of episodes that reach each item."""

from collections import defaultdict
from functools import cache
from statistics import fmean

from matplotlib import colormaps
from matplotlib.axes import Axes

from ramcade.blocks.catalogue import needs
from ramcade.errors import RamcadeError
from ramcade.report.figures import GREY, Plot, make_panels, to_plot, wrap_label
from ramcade.report.model import Section, Variant
from ramcade.report.tables import Rate, Row, Table

TABLE_NAME = "items"
MAX_TREES = 6


def plot(section: Section) -> Plot | None:
    """Return a tree for each of the best variants, with a table of all of them, or None if the game has no items."""
    rates = {variant: found for variant in section.evaluated if (found := _item_rates(variant))}
    if not rates:
        return None
    best = sorted(rates, key=lambda variant: -variant.iqm_return)[:MAX_TREES]
    figure, panels = make_panels(len(best), 1.7, max_columns=1)
    for variant, axes in zip(best, panels, strict=True):
        _draw_tree(axes, rates[variant])
        axes.set_title(wrap_label(section.label(variant), 90), loc="left", fontweight="bold")

    rows: list[Row] = [
        {"Agent": section.label(variant), **{item.replace("_", " "): Rate(rate) for item, rate in items.items()}}
        for variant, items in rates.items()
    ]
    table = Table.from_rows(TABLE_NAME, "Items reached", "The fraction of evaluation episodes.", rows, ["Agent"])
    note = "The fraction of episodes that reach each item. An item needs those on its left."
    return to_plot(figure, "The item tree", note, table)


def _item_rates(variant: Variant) -> dict[str, float]:
    """Return, for each item that the game rewards once, the fraction of episodes that reached it."""
    try:
        items = variant.task.require_blocks("has no items").game.once
    except RamcadeError:
        return {}
    return {item: fmean(episode.terms.get(item, 0) > 0 for episode in variant.episodes) for item in items}


def _draw_tree(axes: Axes, rates: dict[str, float]) -> None:
    positions = _lay_out(list(rates))
    for item, rate in rates.items():
        for prerequisite in _direct_prerequisites(item):
            axes.plot(*zip(positions[prerequisite], positions[item], strict=True), color=GREY, linewidth=1)
        box = {"boxstyle": "round", "facecolor": colormaps["Blues"](0.85 * rate), "edgecolor": GREY}
        label = "\n".join([*item.split("_"), f"{rate:.0%}"])
        colour = "white" if rate > 0.6 else "black"
        axes.text(*positions[item], label, ha="center", va="center", bbox=box, color=colour, fontsize=8.5)
    axes.set(xlim=(-0.5, max(x for x, _ in positions.values()) + 0.5), ylim=(-1.1, 1.1))
    axes.axis("off")


def _lay_out(items: list[str]) -> dict[str, tuple[float, float]]:
    """Return each item's (x, y), one column to the right of its last prerequisite. Prerequisites come first."""
    depths: dict[str, int] = {}
    columns: dict[int, list[str]] = defaultdict(list)
    for item in items:
        depths[item] = max((depths[prerequisite] + 1 for prerequisite in needs(item)), default=0)
        columns[depths[item]].append(item)
    return {
        item: (x, 1.1 * ((len(column) - 1) / 2 - row))
        for x, column in columns.items()
        for row, item in enumerate(column)
    }


def _direct_prerequisites(item: str) -> list[str]:
    """Return an item's prerequisites, without those that another of them implies."""
    return [each for each in needs(item) if not any(each in _all_prerequisites(other) for other in needs(item))]


@cache
def _all_prerequisites(item: str) -> frozenset[str]:
    return frozenset(needs(item)).union(*map(_all_prerequisites, needs(item)))
