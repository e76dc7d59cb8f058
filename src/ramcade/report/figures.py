"""What every plot shares: the Matplotlib style, the grid of panels, and the embedding in a page."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ramcade.report.tables import Table
from ramcade.report.video import data_uri

FIGURE_WIDTH = 9.6
"""In inches. A page shows 100 pixels to the inch."""
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#5d3a9b", "#8c6d31", "#9aa300", "#222222")
"""The first six are Okabe and Ito's, which colour-blind readers can tell apart."""
GREY = "#777777"
LABEL_WIDTH = 44
"""In characters."""

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "text.parse_math": False,  # A name with dollar signs is still a name.
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "ramcade",
}


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    uri: str
    table: Table | None = None
    """Its data, if no other table has them."""


@contextmanager
def report_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def make_panels(count: int, row_height: float, max_columns: int = 3, share_y: bool = True) -> tuple[Figure, list[Axes]]:
    """Return a figure as wide as the page, and its `count` panels. `row_height` is in inches."""
    rows = math.ceil(count / max_columns)
    figure = Figure((FIGURE_WIDTH, row_height * rows + 0.5), layout="constrained")
    panels = list(figure.subplots(rows, math.ceil(count / rows), squeeze=False, sharey=share_y).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def to_plot(figure: Figure, title: str, note: str = "", table: Table | None = None) -> Plot:
    """Return a figure as SVG. It has no metadata, so the same data give the same bytes."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Plot(title, note, data_uri("image/svg+xml", svg.getvalue()), table)


def wrap_label(text: str, width: int = LABEL_WIDTH) -> str:
    """Return a user's text in at most two lines, without the characters that SVG cannot hold."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(printable, width, max_lines=2, placeholder="…")


def format_tick(value: float, _position: object = None) -> str:
    """Return a tick's label, such as 150k."""
    if abs(value) >= 1e6:
        return f"{value / 1e6:g}M"
    if abs(value) >= 1e3:
        return f"{value / 1e3:g}k"
    return f"{value:g}"
