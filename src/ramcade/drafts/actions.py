"""Chooses a small action set, and how long each action lasts, by trying button sets in several states."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ramcade.drafts.branch_runner import DOWN, LEFT, RIGHT, UP, A, B, BranchRunner, MachineView
from ramcade.drafts.control import RELEASE_FRAMES
from ramcade.drafts.random_play import STEP_FRAMES
from ramcade.drafts.variables import Variable
from ramcade.types import Indices, Mask, Snapshots

MAX_ACTIONS = 14
TEST_FRAMES = 12
"""A button set is held for twice so many, and the picture is compared after each half."""
PRESS_FRAMES = 2
FRAME_SKIPS = (4, 6)
"""The least and the greatest."""
TILE, BLOCK = 8, 16
"""In pixels."""

_SINGLES = (LEFT, RIGHT, UP, DOWN, A, B)
_BUTTON_SETS = [sum(each) for each in product((0, LEFT, RIGHT), (0, UP, DOWN), (0, A), (0, B))]


@dataclass(frozen=True)
class Actions:
    buttons: list[int]
    """Those that do something."""
    button_sets: list[int]
    only_presses_count: bool
    """Whether holding a button never does more than pressing it."""


def find_actions(runner: BranchRunner, states: Snapshots) -> Actions:
    """Return the button sets that have different effects, the simplest first, up to MAX_ACTIONS."""
    pictures, end = _try(runner, states, _BUTTON_SETS, 2 * TEST_FRAMES)
    effects = dict(zip(_BUTTON_SETS, map(tuple, pictures.tolist()), strict=True))
    buttons = [button for button in _SINGLES if _is_useful(button, effects)]
    across, along, fire = ([each for each in pair if each in buttons] for pair in ((LEFT, RIGHT), (UP, DOWN), (A, B)))
    layouts = dict(zip(_BUTTON_SETS, end.layout_hash.reshape(len(_BUTTON_SETS), -1), strict=True))
    moves_vertically = all(np.mean(layouts[button] != layouts[0]) > 0.5 for button in (UP, DOWN))
    # Each group holds every choice of one button from each of its lists, and is taken whole or not at all.
    groups = [[[0, *buttons]], [across, fire]]
    if moves_vertically:
        groups = [[[0, *buttons]], [across, along], [across + along, fire]]
    elif len(fire) == 2:
        groups.append([across, [A | B]])

    by_effect: dict[tuple[int, ...], int] = {}
    for group in groups:
        extended = dict(by_effect)
        for combination in product(*group):
            extended.setdefault(effects[sum(combination)], sum(combination))
        if len(extended) <= MAX_ACTIONS:
            by_effect = extended

    tapped, _ = _try(runner, states, [0, *buttons], PRESS_FRAMES)
    only_presses_count = bool(np.mean(tapped[1:] == [effects[each] for each in buttons]) > 0.9) if buttons else False
    return Actions(buttons, list(by_effect.values()), only_presses_count)


def bytes_following_buttons(runner: BranchRunner, states: Snapshots) -> Mask:
    """Return which bytes a button changes nearly every time, such as the ammunition. They are no achievement."""
    _, end = _try(runner, states, [0, *_SINGLES], 2 * TEST_FRAMES)
    memories = end.memory.reshape(1 + len(_SINGLES), len(states), -1)
    return np.asarray(((memories != memories[0]).mean(axis=1) >= 0.5).any(axis=0))


def find_run_button(runner: BranchRunner, start: Snapshots, x: Variable, y: Variable, direction: int) -> int:
    """Return A or B if it makes the player clearly faster without jumping, or else 0."""
    pads = [0, direction, direction | A, direction | B]
    heights = y.read(runner.hold(start, pads, 12).memory)
    positions = x.read(runner.hold(start, pads, 48).memory)
    jumped = np.abs(heights - heights[1]) >= 2
    _, walking, with_a, with_b = np.where(jumped, 0, np.abs(positions - positions[0]))
    if max(with_a, with_b) <= 1.15 * walking + 2:
        return 0
    return A if with_a >= with_b else B


def choose_frame_skip(moves: Indices, larger_than_screen: bool) -> int:
    """Return the frames in which the player covers a tile, or in a large world a block. `moves` are of single steps."""
    distances = np.abs(moves[moves != 0])
    if not len(distances):
        return FRAME_SKIPS[0]
    speed = np.percentile(distances, 75) / STEP_FRAMES
    return int(np.clip(round((BLOCK if larger_than_screen else TILE) / speed), *FRAME_SKIPS))


def _is_useful(button: int, effects: dict[int, tuple[int, ...]]) -> bool:
    """Return whether a button does something, alone or with another. A direction that only does what A does is not."""
    if button in (A, B):
        return effects[button] != effects[0] or effects[RIGHT | button] != effects[RIGHT]
    if effects[button] != effects[0]:
        return effects[button] not in (effects[A], effects[B])
    return effects[A | button] != effects[A]


def _try(runner: BranchRunner, states: Snapshots, button_sets: list[int], frames: int) -> tuple[Indices, MachineView]:
    """Hold each button set for so many frames in each state. Return a row of picture hashes for each, and the ends."""
    times = np.arange(-RELEASE_FRAMES, 2 * TEST_FRAMES)
    pads = np.where((times >= 0) & (times < frames), np.repeat(button_sets, len(states))[:, None], 0)
    middle = runner.run(np.tile(states, len(button_sets)), pads[:, :-TEST_FRAMES])
    end = runner.run(middle.states, pads[:, -TEST_FRAMES:])
    return np.hstack([view.picture_hash.reshape(len(button_sets), -1) for view in (middle, end)]), end
