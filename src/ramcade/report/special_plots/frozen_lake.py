"""FrozenLake's map, with an agent's state values and greedy policy."""

from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from gymnasium.envs.toy_text import FrozenLakeEnv
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from ramcade.envs.gym.make import make_instance
from ramcade.errors import RamcadeError
from ramcade.report.figures import COLOURS, Plot, make_panels, to_plot, wrap_label
from ramcade.report.model import Section, Trial
from ramcade.tasks.gym import GymTask

MAX_LAKES = 9
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""The (column, row) offset of each action: left, down, right, up."""
Q_VALUE_HEADS = ("table", "values", "dueling")
_TERMINAL_COLOURS = {"H": "#333333", "G": COLOURS[2]}


class Lake(NamedTuple):
    tiles: NDArray[np.str_]
    """The map's letters, shape (rows, columns)."""
    q_values: NDArray[np.float32]
    """Shape (rows, columns, actions)."""


def plot(section: Section) -> Plot | None:
    """Return a lake for each of the best variants that have Q-values, or None if the game is not FrozenLake."""
    trained = [variant for variant in section.evaluated if variant.kind == "trained"]
    found = {variant: lake for variant in trained if (lake := read_lake(variant.best_trial))}
    variants = sorted(found, key=lambda variant: -variant.iqm_return)[:MAX_LAKES]
    if not variants:
        return None
    lakes = [found[variant] for variant in variants]
    columns = 3 if max(lake.tiles.shape[1] for lake in lakes) <= 5 else 2
    row_height = 4.2 if len(lakes) < 3 or columns == 2 else 2.9
    figure, panels = make_panels(len(lakes), row_height, columns, share_y=False)
    state_values = np.concatenate([lake.q_values.max(axis=2).ravel() for lake in lakes])
    norm = Normalize(min(0, state_values.min()), max(1e-9, state_values.max()))
    for axes, variant, lake in zip(panels, variants, lakes, strict=True):
        _draw_lake(axes, lake, norm)
        axes.set_title(wrap_label(section.label(variant), 36))

    note = (
        "Each cell has its greatest Q-value, and an arrow for the greedy action, or for each of several that tie. "
        "S is the start, G the goal and H a hole."
    )
    if any(len(variant.trials) > 1 for variant in variants):
        note += " Of several seeds, the best is shown."
    if any(variant.task.config.env.get("is_slippery", True) for variant in variants):
        note += " On slippery ice a move may go to either side, so a good arrow often points away from a hole."
    return to_plot(figure, "State values and greedy policy", note)


def read_lake(trial: Trial) -> Lake | None:
    """Return a trial's map and Q-values, or None unless it has Q-values for FrozenLake's own, unstacked states."""
    if trial.config.stack > 1:
        return None
    # Any other kind of game fails to resolve as a Gymnasium env.
    with suppress(RamcadeError), closing(make_instance(GymTask.resolve(trial.config))) as env:
        lake = env.unwrapped
        if isinstance(lake, FrozenLakeEnv) and env.observation_space is lake.observation_space:
            policy = trial.trained_policy()
            if policy.spec.head in Q_VALUE_HEADS:
                tiles = np.asarray(lake.desc).astype(str)
                q_values, _ = policy.scores(np.arange(tiles.size), policy.initial_state(tiles.size))
                return Lake(tiles, q_values.reshape(*tiles.shape, -1))
    return None


def _draw_lake(axes: Axes, lake: Lake, norm: Normalize) -> None:
    num_rows, num_columns = lake.tiles.shape
    colour_map = ListedColormap(colormaps["Blues"](np.linspace(0.02, 0.55)))
    font_size = min(10, 64 / max(num_rows, num_columns))
    for row, column in np.ndindex(lake.tiles.shape):
        tile = str(lake.tiles[row, column])
        value = float(lake.q_values[row, column].max())
        colour = _TERMINAL_COLOURS.get(tile) or colour_map(norm(value))
        axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
        if tile in _TERMINAL_COLOURS:
            axes.text(column, row, tile, color="white", ha="center", va="center", size=1.3 * font_size)
            continue
        if tile == "S":
            axes.text(column - 0.43, row - 0.43, tile, va="top", size=font_size, weight="bold")
        axes.text(column, row + 0.46, f"{value:z.2f}", ha="center", va="bottom", size=font_size)
        greedy_actions = np.flatnonzero(np.isclose(lake.q_values[row, column], value, rtol=1e-5, atol=0)).tolist()
        if len(greedy_actions) < len(MOVES):
            _draw_arrows(axes, column, row - 0.12, greedy_actions)
    axes.set(xlim=(-0.5, num_columns - 0.5), ylim=(num_rows - 0.5, -0.5), aspect="equal")
    axes.set_axis_off()


def _draw_arrows(axes: Axes, x: float, y: float, actions: list[int]) -> None:
    """Draw one action's arrow through a point, or shorter arrows out of it for several actions."""
    tail, length = (-0.2, 0.4) if len(actions) == 1 else (0, 0.28)
    for action in actions:
        dx, dy = MOVES[action]
        start = (x + tail * dx, y + tail * dy)
        axes.arrow(*start, length * dx, length * dy, head_width=0.13, length_includes_head=True, color="black")
