"""What every plot shares: its style, its panels, and its way into a page."""

import base64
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

WIDTH = 9.6
"""In inches. A page shows 100 pixels to the inch."""
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#5d3a9b", "#8c6d31", "#9aa300", "#222222")
"""Okabe and Ito's first, which colour-blind readers can tell apart."""
GREY = "#777777"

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
    "text.parse_math": False,  # a name with dollar signs is still a name
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "ramcade",
}


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    uri: str


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def panels(count: int, height: float, columns: int = 3, share: bool = True) -> tuple[Figure, list[Axes]]:
    """`height` is that of one row."""
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, height * rows + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, math.ceil(count / rows), squeeze=False, sharey=share).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def finished(figure: Figure, title: str, note: str = "") -> Plot:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Plot(title, note, f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")


def fitted(text: str, width: int = 44) -> str:
    """A user's words in two lines at most, without the characters that SVG cannot hold."""
    return textwrap.fill("".join(c if c.isprintable() else " " for c in text), width, max_lines=2, placeholder="…")


def short(value: float, _: object = None) -> str:
    """A tick such as 150k."""
    return f"{value / 1e6:g}M" if abs(value) >= 1e6 else f"{value / 1e3:g}k" if abs(value) >= 1e3 else f"{value:g}"
