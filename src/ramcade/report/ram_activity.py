"""The heat map of how often each byte of a console's RAM changed in training."""

from collections import Counter

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator

from ramcade.errors import RamcadeError
from ramcade.report.figures import Plot, format_tick, make_panels, to_plot
from ramcade.report.model import Section
from ramcade.report.tables import Row, Table

TABLE_NAME = "activity"
MAX_FRAMED = 2048
"""A large RAM may have tens of thousands of unobserved bytes, whose frames would take minutes to draw."""


def plot_ram_activity(section: Section) -> Plot | None:
    """Return the changes of each byte, summed over a section's runs, or None if they logged none."""
    runs = [run for _, _, run in section.runs]
    logged: Counter[int] = Counter()
    for run in runs:
        try:
            logged.update(run.activity())
        except RamcadeError as error:
            section.problems.append(f"The RAM activity leaves a run out. {error}")
    if not logged:
        return None
    spec = runs[0].task.require_console("has no RAM activity. Delete the run's activity.json").game.spec
    in_range = {address for address in logged if address in spec.ram or address in spec.wram}
    counts = Counter({address: logged[address] for address in in_range if 0 < logged[address] < 2**63})
    if not counts:
        return None
    observed = {address for run in runs for address in run.config.task.active or ()}
    unobserved = counts.keys() - observed if observed else set()

    regions = {name: span for name, span in (("RAM", spec.ram), (spec.wram_title, spec.wram)) if counts.keys() & span}
    figure, panels = make_panels(len(regions), 4.0, max_columns=1, share_y=False)
    norm = LogNorm(1, max(10, *counts.values()))
    for axes, (name, addresses) in zip(panels, regions.items(), strict=True):
        image = _draw_region(axes, name, addresses, counts, unobserved, norm)
    colour_bar = figure.colorbar(image, ax=panels, label="changes", shrink=0.8 / len(regions))
    colour_bar.ax.yaxis.set_major_formatter(format_tick)
    colour_bar.ax.yaxis.set_minor_locator(NullLocator())

    note = "A square is a byte, shaded by how often it changed in training"
    note += ", over all the runs." if len(runs) > 1 else "."
    if unobserved:
        note += f" The {len(unobserved):,} in red frames are not among the {len(observed):,} of the active observation."
    return to_plot(figure, "RAM activity", note, _table(counts, observed))


def _draw_region(
    axes: Axes, name: str, addresses: range, counts: Counter[int], framed: set[int], norm: LogNorm
) -> AxesImage:
    """Draw one memory region as a grid of bytes, with a red frame round those in `framed`. Return the image."""
    width = 128
    if len(addresses) <= 256:
        width = 16
    elif len(addresses) <= 2048:
        width = 64
    elif len(addresses) > 16384:
        width = 512
    grid = np.array([counts[address] for address in addresses]).reshape(-1, width)
    colour_map = colormaps["viridis_r"].with_extremes(bad="#f3f3f3")
    image = axes.imshow(np.ma.masked_array(grid, grid == 0), colour_map, norm, interpolation="none")
    for address in sorted(framed.intersection(addresses))[:MAX_FRAMED]:
        row, column = divmod(address - addresses.start, width)
        axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color="#e00000", linewidth=0.8))
    row_ticks = range(0, len(grid), max(1, len(grid) // 8))
    axes.set_yticks(row_ticks, [f"{addresses.start + row * width:04X}" for row in row_ticks])
    column_ticks = range(0, width, width // 8)
    axes.set_xticks(column_ticks, [f"+{column:02X}" for column in column_ticks])
    axes.set_title(f"{name}: {np.count_nonzero(grid):,} of {len(addresses):,} bytes changed")
    axes.spines[:].set_visible(False)
    return image


def _table(counts: Counter[int], observed: set[int]) -> Table:
    rows = []
    for address, count in sorted(counts.items()):
        row: Row = {"Address": f"0x{address:04X}", "Changes": count}
        if observed:
            row["In the active observation"] = "yes" if address in observed else "no"
        rows.append(row)
    return Table.from_rows(TABLE_NAME, "Each byte that changed", "", rows, ["Address"])
