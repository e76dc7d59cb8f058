"""The item tree of the Obtain games, with the share of episodes that reach each item."""

from functools import cache
from statistics import fmean

from matplotlib import colormaps

from ramcade.blocks.catalogue import needs
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.report.drawing import GREY, Plot, finished, fitted, panels
from ramcade.report.sheets import Cell, Share, Table
from ramcade.report.subjects import Arm, Section

MAX_TREES = 6


def table(section: Section) -> Table:
    rows: list[dict[str, Cell]] = [
        {"Agent": section.label(arm), **{item.replace("_", " "): Share(share) for item, share in shares.items()}}
        for arm in section.evaluated
        if (shares := _reached(arm))
    ]
    return Table.of("items", "Items reached", "The share of evaluation episodes.", rows, ["Agent"])


def tree(section: Section) -> Plot | None:
    arms = [arm for arm in sorted(section.evaluated, key=lambda arm: -arm.merit) if _reached(arm)][:MAX_TREES]
    if not arms:
        return None
    figure, panes = panels(len(arms), 1.7, columns=1)
    for arm, axes in zip(arms, panes, strict=True):
        shares = _reached(arm)
        places = _places(list(shares))
        for item, share in shares.items():
            for source in _nearest_needs(item):
                axes.plot(*zip(places[source], places[item], strict=True), color=GREY, linewidth=1)
            box = {"boxstyle": "round", "facecolor": colormaps["Blues"](0.85 * share), "edgecolor": GREY}
            label, ink = f"{item.replace('_', chr(10))}\n{share:.0%}", "white" if share > 0.6 else "black"
            axes.text(*places[item], label, ha="center", va="center", bbox=box, color=ink, fontsize=8.5)
        axes.set(xlim=(-0.5, max(x for x, _ in places.values()) + 0.5), ylim=(-1.1, 1.1))
        axes.set_title(fitted(section.label(arm), 90), loc="left", fontweight="bold")
        axes.axis("off")
    return finished(figure, "The item tree", "The share of episodes that reach each item. It needs those on its left.")


def _reached(arm: Arm) -> dict[str, float]:
    items = BLOCK_GAMES[arm.task.game].once if arm.task.in_blocks else {}
    return {item: fmean(episode.terms.get(item, 0) > 0 for episode in arm.played) for item in items}


@cache
def _all_needs(item: str) -> frozenset[str]:
    return frozenset(needs(item)).union(*map(_all_needs, needs(item)))


def _nearest_needs(item: str) -> list[str]:
    """Without those that another of them needs anyway."""
    return [each for each in needs(item) if not any(each in _all_needs(other) for other in needs(item))]


def _places(items: list[str]) -> dict[str, tuple[float, float]]:
    """Each item stands one column to the right of the last that it needs."""
    depths: dict[str, int] = {}
    for item in items:
        depths[item] = max((depths[each] + 1 for each in needs(item)), default=0)
    columns = {depth: [item for item in items if depths[item] == depth] for depth in depths.values()}
    return {
        item: (x, 1.1 * ((len(column) - 1) / 2 - row))
        for x, column in columns.items()
        for row, item in enumerate(column)
    }
