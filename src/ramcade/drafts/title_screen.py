"""Finds where play begins: from power-on, by tapping buttons through the title screen and menus, or in a recording."""

import numpy as np

from ramcade.drafts.branch_runner import DOWN, START, A, B, BranchRunner
from ramcade.drafts.control import PLAY_TEST_FRAMES, TAP_FRAMES, is_menu, is_play, responds, responds_at_once
from ramcade.types import Bytes, Snapshots

TAP_INTERVAL = PLAY_TEST_FRAMES
"""The frames from one tap to the next. A tap of 0 presses nothing."""
MAX_TAPS = 100
MAX_TAPS_AFTER_MENU = 30
MAX_TAPS_DROPPED = 7
TAP_PATTERNS = ([START], [A], [START, A], [0, START], [START, 0, 0, A], [0, 0, START, A, A, A, A, A])
"""Each is repeated on a machine of its own."""
NUM_RANDOM_PATTERNS = 2
RANDOM_TAPS = (START, START, A, A, A, B, DOWN, 0)
WAIT_FRAMES, MAX_WAITS = 4, 24
RECORDING_STRIDE = 16


def skip_title_screen(runner: BranchRunner, rng: np.random.Generator) -> Bytes | None:
    """Return the input on each frame from power-on until play begins, or None if no taps lead there."""
    repeated = [np.resize(pattern, MAX_TAPS) for pattern in TAP_PATTERNS]
    taps = np.vstack([*repeated, rng.choice(RANDOM_TAPS, (NUM_RANDOM_PATTERNS, MAX_TAPS))])
    taps[:, 0] = 0
    states = runner.power_on
    doubtful = None  # The first taps that led to play which may be a menu. They serve if no others do.
    for count in range(1, MAX_TAPS + 1):
        states = runner.run(states, pads_of_taps(taps[:, count - 1 : count])).states
        for machine in np.flatnonzero(responds(runner, states, TAP_INTERVAL)).tolist():
            state = states[machine : machine + 1]
            if is_play(runner, state):
                if not is_menu(runner, state):
                    return _until_control(runner, _under_way(runner, _fewest_taps(runner, taps[machine, :count])))
                if doubtful is None:
                    doubtful = taps[machine, :count]
        if doubtful is not None and count > len(doubtful) + MAX_TAPS_AFTER_MENU:
            break
    return None if doubtful is None else _until_control(runner, doubtful)


def find_play_in_recording(runner: BranchRunner, state: Snapshots, pads: Bytes) -> int:
    """Return the first frame of a recording that is seen to be play, or else the one after its last press of Start."""
    for frame in range(0, len(pads), RECORDING_STRIDE):
        if responds_at_once(runner, state) and is_play(runner, state) and not is_menu(runner, state):
            return frame
        state = runner.run(state, pads[frame : frame + RECORDING_STRIDE]).states
    return int(np.flatnonzero(pads & START).max(initial=-1)) + 1


def pads_of_taps(taps: Bytes) -> Bytes:
    """Return the input on each frame, shape (machines, taps * TAP_INTERVAL), given shape (machines, taps).

    A tap comes late in its interval, since some games are lost within moments of it.
    """
    frames_left = np.arange(TAP_INTERVAL)[::-1]
    is_pressed = (frames_left >= TAP_FRAMES) & (frames_left < 2 * TAP_FRAMES)
    return np.where(is_pressed, taps[..., None], 0).reshape(len(taps), -1).astype(np.uint8)


def _fewest_taps(runner: BranchRunner, taps: Bytes) -> Bytes:
    """Return the taps, with the last ones replaced by waiting where that does as well.

    One tap too many may pause the game or use up an item.
    """
    counts = np.arange(max(len(taps) - MAX_TAPS_DROPPED, 0), len(taps))
    shortened = np.where(np.arange(len(taps)) < counts[:, None], taps, 0)
    states = runner.run(runner.power_on, pads_of_taps(shortened)).states
    for machine in np.flatnonzero(responds(runner, states, TAP_INTERVAL)).tolist():
        state = states[machine : machine + 1]
        if is_play(runner, state) and not is_menu(runner, state):
            fewest: Bytes = shortened[machine]
            return fewest
    return taps


def _under_way(runner: BranchRunner, taps: Bytes) -> Bytes:
    """Return the taps, with one more if the game only seemed to be in play because any button begins it."""
    options = np.array([[*taps, button] for button in (0, START, A)])
    view = runner.run(runner.power_on, pads_of_taps(options))
    waited, with_start, with_a = runner.hold(view.states, 0, 2 * TAP_FRAMES).layout_hash
    if with_start == with_a != waited and is_play(runner, view.states[1:2]):
        extended: Bytes = options[1]
        return extended
    return taps


def _until_control(runner: BranchRunner, taps: Bytes) -> Bytes:
    """Return the taps' inputs, and then a wait until the screen shows something and the game responds at once."""
    pads: Bytes = pads_of_taps(taps[None])[0]
    state = runner.run(runner.power_on, pads).states
    for waits in range(MAX_WAITS):
        if responds_at_once(runner, state) and np.ptp(runner.screen(state), axis=(0, 1)).any():
            return np.pad(pads, (0, waits * WAIT_FRAMES))
        state = runner.hold(state, 0, WAIT_FRAMES).states
    return pads
