"""Gets from power-on past the title screen and menus, by tapping buttons until the directions move something."""

import numpy as np

from ramcade.drafts.branch_runner import DOWN, LEFT, RIGHT, START, UP, A, B, BranchRunner
from ramcade.types import Bytes, Mask, Snapshots

TAP_INTERVAL = 48
"""The frames from one tap to the next. A tap of 0 presses nothing."""
TAP_FRAMES = 4
MAX_TAPS = 100
MAX_TAPS_DROPPED = 7
MAX_EXTRA_WAITS = 2
TAP_PATTERNS = ([START], [A], [START, A], [0, START], [START, 0, 0, A], [0, 0, START, A, A, A, A, A])
"""Each is repeated on a machine of its own."""
NUM_RANDOM_PATTERNS = 2
RANDOM_TAPS = (START, START, A, A, A, B, DOWN, 0)


def skip_title_screen(runner: BranchRunner, rng: np.random.Generator) -> tuple[list[int], Snapshots] | None:
    """Return the taps that lead from power-on to gameplay, and the state after them, or None if none do."""
    repeated = [np.resize(pattern, MAX_TAPS) for pattern in TAP_PATTERNS]
    taps = np.vstack([*repeated, rng.choice(RANDOM_TAPS, (NUM_RANDOM_PATTERNS, MAX_TAPS))])
    taps[:, 0] = 0
    states = runner.power_on
    for index in range(MAX_TAPS):
        states = runner.run(states, pads_of_taps(taps[:, index : index + 1])).states
        in_gameplay = _in_gameplay(runner, states)
        if in_gameplay.any():
            return _fewest_taps(runner, taps[in_gameplay.argmax(), : index + 1])
    return None


def pads_of_taps(taps: Bytes) -> Bytes:
    """Return the input on each frame, shape (machines, taps * TAP_INTERVAL), given shape (machines, taps)."""
    is_pressed = np.arange(TAP_INTERVAL) < TAP_FRAMES
    pads: Bytes = np.where(is_pressed, taps[..., None], 0).reshape(len(taps), -1)
    return pads


def _in_gameplay(runner: BranchRunner, states: Snapshots) -> Mask:
    """Return whether the player has control in each state, and still has it a little later."""
    in_gameplay = runner.has_control(states)
    if in_gameplay.any():
        # A direction may only have cut a logo short or set off an animation, so each is tapped before the second test.
        directions = np.repeat([UP, DOWN, RIGHT, LEFT], TAP_FRAMES)
        later = runner.run(states, np.hstack([directions, np.zeros(2 * TAP_INTERVAL), directions]))
        in_gameplay &= runner.has_control(later.states)
    return in_gameplay


def _fewest_taps(runner: BranchRunner, taps: Bytes) -> tuple[list[int], Snapshots]:
    """Return the taps, with the last ones replaced by waiting where that does as well, and the state after them.

    One tap too many may pause the game or use up an item.
    """
    counts = np.arange(max(len(taps) - MAX_TAPS_DROPPED, 0), len(taps) + 1)
    shortened = np.where(np.arange(len(taps)) < counts[:, None], taps, 0)
    states = runner.run(runner.power_on, pads_of_taps(shortened)).states
    best = int(_in_gameplay(runner, states).argmax())
    best_taps = shortened[best].tolist()
    state = states[best : best + 1]
    for _ in range(MAX_EXTRA_WAITS):  # Gameplay may have begun only during the test.
        responds = np.ptp(runner.hold(state, [LEFT, RIGHT, UP, DOWN], 10).layout_hash) > 0
        if responds and np.ptp(runner.screen(state)) > 0:
            break
        best_taps.append(0)
        state = runner.hold(state, 0, TAP_INTERVAL).states
    return best_taps, state
