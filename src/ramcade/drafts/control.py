"""Tests of whether the player has control: in play, inputs change what happens next, and in many different ways.

A menu responds too, but its cursor has only a few places to go.
"""

from typing import NamedTuple

import numpy as np

from ramcade.drafts.branch_runner import (
    DOWN,
    LEFT,
    NEW_SCREEN_TILES,
    RIGHT,
    START,
    UP,
    A,
    B,
    BranchRunner,
    count_differing_tiles,
)
from ramcade.types import Bytes, Indices, Mask, Snapshots

PLAY_TEST_FRAMES = 48
SETTLING_FRAMES = 16
"""A menu's cursor has come to rest after so many."""
NUM_BRANCHES, NUM_QUICK_BRANCHES = 24, 8
COMPARISON_FRAMES = 12
"""Two branches are compared once in so many."""
MENU_FRAMES = 120
"""A menu has given way to the next screen so long after a button is pressed."""
RELEASE_FRAMES = 2
"""Most games notice a press only if the button was up before it."""
TAP_FRAMES = 4

_DPAD_PAIRS = [(LEFT, RIGHT), (UP, DOWN), (LEFT | A, RIGHT | A)]  # A player between two walls has to jump.
_BUTTON_PAIRS = [(0, A), (0, B)]


def _random_inputs(buttons: list[int]) -> Bytes:
    """Return inputs for each branch that are the same at every call, and press and release these button sets."""
    rng = np.random.default_rng(0)
    preferences = rng.dirichlet(np.full(len(buttons), 0.5), NUM_BRANCHES)
    pressed = np.array([rng.choice(buttons, PLAY_TEST_FRAMES // TAP_FRAMES, p=row) for row in preferences])
    pads = np.repeat(pressed, TAP_FRAMES, axis=1).astype(np.uint8)
    pads[::2, ::TAP_FRAMES] = 0  # Half of the branches tap where the others hold.
    return np.array([np.roll(row, branch % 3) for branch, row in enumerate(pads)])


class _Inputs(NamedTuple):
    pads: Bytes
    """Shape (NUM_BRANCHES, PLAY_TEST_FRAMES)."""
    min_futures: int
    """In play they lead to at least so many different pictures."""
    min_quick_futures: int
    """The same for the first NUM_QUICK_BRANCHES."""


_DPAD = _Inputs(_random_inputs([0, 0, LEFT, RIGHT, UP, DOWN]), 7, 4)
_JUMPS = np.where(np.arange(PLAY_TEST_FRAMES) % 24 >= TAP_FRAMES, A, 0).astype(np.uint8)
_JUMPING = _DPAD._replace(pads=_DPAD.pads | _JUMPS)
_BUTTONS = _Inputs(_random_inputs([0, 0, 0, A, B, A | B]), 5, 3)


class Control:
    """Tells whether the player still has control, in a game that is known to have been in play at `start`.

    Where the d-pad does something, it alone counts, since A often leads on from a screen that is not play.
    """

    def __init__(self, runner: BranchRunner, start: Snapshots) -> None:
        self._runner = runner
        self._uses_dpad = bool(_any_pair_differs(runner, start, _DPAD_PAIRS, PLAY_TEST_FRAMES)[0])

    def probe(self, states: Snapshots, had_control: Mask) -> Mask:
        """Return which states have control. One that had lost it must show more than a menu's cursor to regain it."""
        first, *others = _DPAD_PAIRS if self._uses_dpad else _BUTTON_PAIRS
        has_control = _any_pair_differs(self._runner, states, [first], COMPARISON_FRAMES)
        if not has_control.all():
            unsure = ~has_control
            pairs = [first, *others]
            has_control[unsure] = _any_pair_differs(self._runner, states[unsure], pairs, 2 * COMPARISON_FRAMES)
        regained = has_control & ~had_control
        if regained.any():
            inputs = _JUMPING if self._uses_dpad else _BUTTONS
            for index in np.flatnonzero(regained):
                futures = _count_futures(self._runner, states[[index]], inputs.pads[:NUM_QUICK_BRANCHES])
                has_control[index] = futures >= inputs.min_quick_futures
        return has_control


def responds(runner: BranchRunner, states: Snapshots, frames: int) -> Mask:
    """Return, for each state, whether any button but Start and Select changes the picture within so many frames."""
    return _any_pair_differs(runner, states, [(LEFT | A, RIGHT | B), (UP | B, DOWN), (0, A)], frames)


def responds_at_once(runner: BranchRunner, state: Snapshots) -> bool:
    """Return whether a press on the very next frames changes the picture, on a screen that is not about to give way."""
    pads = np.zeros((5, SETTLING_FRAMES), np.uint8)
    pads[1:, : TAP_FRAMES - 1] = [[LEFT | A], [RIGHT | B], [UP], [DOWN]]
    view = runner.run(state, pads)
    stays = count_differing_tiles(view.nametables[0], runner.view(state).nametables[0]) < NEW_SCREEN_TILES
    return bool(stays and len(set(view.picture_hash.tolist())) > 1)


def is_play(runner: BranchRunner, state: Snapshots) -> bool:
    """Return whether inputs lead to many different futures from a state, and go on doing so."""
    for inputs, min_futures, min_quick_futures in (_DPAD, _JUMPING, _BUTTONS):
        if _count_futures(runner, state, inputs[:NUM_QUICK_BRANCHES]) < min_quick_futures:
            continue
        if _count_futures(runner, state, inputs) < min_futures:
            continue
        # A button may only have cut a logo short or set off an animation, each time at another moment.
        later = runner.run(state, np.tile(inputs[:NUM_QUICK_BRANCHES], 2)).states
        if np.count_nonzero(responds(runner, later, PLAY_TEST_FRAMES // 2)) >= 2:
            return True
    return False


def is_menu(runner: BranchRunner, state: Snapshots) -> bool:
    """Return whether Start or A leads to another screen, and a second press does not lead back as from a pause."""
    pads = np.zeros((3, MENU_FRAMES), np.uint8)
    pads[1:, RELEASE_FRAMES : RELEASE_FRAMES + TAP_FRAMES] = [[START], [A]]
    once = runner.run(state, pads)
    twice = runner.run(once.states, pads)
    unchanged = [runner.view(state).nametables[0], once.nametables[0], twice.nametables[0]]
    differences = [count_differing_tiles(view.nametables[1:], each) for view in (once, twice) for each in unchanged]
    return bool((np.min(differences, axis=0) >= NEW_SCREEN_TILES).any())


def _count_futures(runner: BranchRunner, state: Snapshots, inputs: Bytes) -> int:
    """Return how many different pictures these inputs lead to on the screen that waiting leads to.

    So a game that A begins does not count for the menu that it is pressed in.
    """
    varies_buttons = np.ptp(inputs & (A | B), axis=0).any()
    settling = 0 if varies_buttons else SETTLING_FRAMES
    view = runner.run(state, np.pad(inputs, ((1, 0), (0, settling))))  # The first branch waits.
    stayed = count_differing_tiles(view.nametables, view.nametables[0]) < NEW_SCREEN_TILES
    # A and B hurry text along, so where they vary only the sprites count.
    pictures = view.layout_hash if varies_buttons else view.picture_hash
    return len(set(pictures[stayed].tolist()))


def _any_pair_differs(runner: BranchRunner, states: Snapshots, pairs: list[tuple[int, int]], frames: int) -> Mask:
    """Return, for each state, whether the two button sets of any pair lead to different pictures at some time."""
    buttons: Indices = np.tile(np.ravel(pairs), len(states))
    pads = np.where(np.arange(frames) >= RELEASE_FRAMES, buttons[:, None], 0)
    branches = np.repeat(states, 2 * len(pairs))
    differs = np.zeros(len(states), bool)
    for first in range(0, frames, COMPARISON_FRAMES):
        view = runner.run(branches, pads[:, first : first + COMPARISON_FRAMES])
        branches = view.states
        pictures = view.picture_hash.reshape(len(states), -1, 2)
        differs |= (pictures[..., 0] != pictures[..., 1]).any(axis=1)
    return differs
