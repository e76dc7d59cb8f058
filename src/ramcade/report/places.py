"""Plots that are pictures of a place: a console's RAM, and FrozenLake."""

from collections import Counter
from contextlib import closing, suppress

import numpy as np
from gymnasium.envs.toy_text import FrozenLakeEnv
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from ramcade.envs.gym.instance import make_instance
from ramcade.errors import RamcadeError
from ramcade.report.drawing import COLOURS, Plot, finished, fitted, panels, short
from ramcade.report.sheets import Cell, Table
from ramcade.report.subjects import Section, Subject
from ramcade.runs.sources import load

MAX_LAKES = 9
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""FrozenLake's actions as columns and rows: left, down, right, up."""


def activity(section: Section) -> tuple[Plot, Table] | None:
    """How often each byte changed, over all the section's runs."""
    runs = [subject.run for arm in section.trained for subject in arm.subjects if subject.run]
    if not runs or not runs[0].config.task.on_console:
        return None
    counts: Counter[int] = Counter()
    for run in runs:
        try:
            counts.update(run.activity())
        except RamcadeError as error:
            section.problems.append(f"The RAM activity leaves a run out. {error}")
    kind = runs[0].config.task.load_game().spec
    counts = Counter({a: n for a, n in counts.items() if 0 < n < 2**63 and (a in kind.ram or a in kind.wram)})
    if not counts:
        return None
    seen = {address for run in runs for address in run.config.task.active or ()}
    woken = counts.keys() - seen if seen else set()
    memories = {name: span for name, span in (("RAM", kind.ram), ("Cartridge RAM", kind.wram)) if counts.keys() & span}
    figure, all_axes = panels(len(memories), 4.0, columns=1, share=False)
    norm = LogNorm(1, max(10, *counts.values()))
    for axes, (name, span) in zip(all_axes, memories.items(), strict=True):
        width = 16 if len(span) <= 256 else 64 if len(span) <= 2048 else 128
        grid = np.array([counts[address] for address in span]).reshape(-1, width)
        shades = colormaps["viridis_r"].with_extremes(bad="#f3f3f3")
        image = axes.imshow(np.ma.masked_array(grid, grid == 0), shades, norm, interpolation="none")
        for row, column in (divmod(address - span.start, width) for address in sorted(woken) if address in span):
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color="#e00000", linewidth=0.8))
        rows, columns = range(0, len(grid), max(1, len(grid) // 8)), range(0, width, width // 8)
        axes.set_yticks(rows, [f"{span.start + row * width:04X}" for row in rows])
        axes.set_xticks(columns, [f"+{column:02X}" for column in columns])
        axes.set_title(f"{name}: {np.count_nonzero(grid):,} of {len(span):,} bytes changed")
        axes.spines[:].set_visible(False)
    bar = figure.colorbar(image, ax=all_axes, label="changes", shrink=0.8 / len(memories))
    bar.ax.yaxis.set_major_formatter(short)
    bar.ax.yaxis.set_minor_locator(NullLocator())
    note = f"A square is a byte, shaded by how often it changed in training{', over all the runs' * (len(runs) > 1)}."
    if woken:
        note += f" The {len(woken):,} in red frames are not among the {len(seen):,} of the active observation."
    listed: list[dict[str, Cell]] = [
        {"Address": f"0x{a:04X}", "Changes": n, "In the active observation": ("no", "yes")[a in seen] if seen else None}
        for a, n in sorted(counts.items())
    ]
    return finished(figure, "RAM activity", note), Table.of(
        "activity", "Each byte that changed", "", listed, ["Address"]
    )


def lakes(section: Section) -> Plot | None:
    """The values and the choices of each agent that has values, on FrozenLake's map."""
    found = [(arm, lake) for arm in section.evaluated if arm.kind == "trained" and (lake := lake_values(arm.champion))]
    if not (found := sorted(found, key=lambda pair: -pair[0].merit)[:MAX_LAKES]):
        return None
    columns = 3 if max(tiles.shape[1] for _, (tiles, _) in found) <= 5 else 2
    figure, all_axes = panels(len(found), 4.2 if len(found) < 3 or columns == 2 else 2.9, columns, share=False)
    bests = np.concatenate([values.max(axis=2).ravel() for _, (_, values) in found])
    norm = Normalize(min(0, bests.min()), max(1e-9, bests.max()))
    for axes, (arm, (tiles, values)) in zip(all_axes, found, strict=True):
        _draw_lake(axes, tiles, values, norm)
        axes.set_title(fitted(section.label(arm), 36))
    note = "In each cell, the value of its best action, and an arrow for that action, or for each of equal value."
    note += " S is the start, G the goal and H a hole."
    if any(len(arm.subjects) > 1 for arm, _ in found):
        note += " Of several seeds, the best is shown."
    if any(arm.task.env.get("is_slippery", True) for arm, _ in found):
        note += " On slippery ice a move may go to either side, so a good arrow often points away from a hole."
    return finished(figure, "Values and choices on the lake", note)


def lake_values(subject: Subject) -> tuple[NDArray[np.str_], NDArray[np.float32]] | None:
    """FrozenLake's letters, (rows, columns), and each action's value in each cell."""
    if subject.task.on_console or subject.task.stack > 1:
        return None
    with suppress(RamcadeError), closing(make_instance(subject.task)) as env:
        lake = env.unwrapped
        if isinstance(lake, FrozenLakeEnv) and env.observation_space is lake.observation_space:
            policy = load(subject.run) if subject.run else subject.policy
            if policy.spec.head in ("table", "values", "dueling"):
                tiles = np.asarray(lake.desc).astype(str)
                return tiles, policy.scores([np.arange(tiles.size)]).reshape(*tiles.shape, -1)
    return None


def _draw_lake(axes: Axes, tiles: NDArray[np.str_], values: NDArray[np.float32], norm: Normalize) -> None:
    shades, size = ListedColormap(colormaps["Blues"](np.linspace(0.02, 0.55))), min(10, 64 / max(tiles.shape))
    for row, column in np.ndindex(tiles.shape):
        tile, best = str(tiles[row, column]), float(values[row, column].max())
        colour = {"H": "#333333", "G": COLOURS[2]}.get(tile) or shades(norm(best))
        axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
        if tile in "HG":
            axes.text(column, row, tile, color="white", ha="center", va="center", size=1.3 * size)
            continue
        axes.text(column - 0.43, row - 0.43, "S" * (tile == "S"), va="top", size=size, weight="bold")
        axes.text(column, row + 0.46, f"{best:z.2f}", ha="center", va="bottom", size=size)
        ties = np.flatnonzero(np.isclose(values[row, column], best, rtol=1e-5, atol=0))
        for across, down in (MOVES[action] for action in ties if len(ties) < len(MOVES)):
            back = 0.2 if len(ties) == 1 else 0
            tail, length = (column - back * across, row - 0.12 - back * down), 0.4 if back else 0.28
            axes.arrow(*tail, length * across, length * down, head_width=0.13, length_includes_head=True, color="black")
    axes.set(xlim=(-0.5, tiles.shape[1] - 0.5), ylim=(len(tiles) - 0.5, -0.5), aspect="equal")
    axes.set_axis_off()
