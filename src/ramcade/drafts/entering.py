"""Gets from power-on to play, by tapping buttons until the directions move something."""

import numpy as np
from numpy.typing import NDArray

from ramcade.drafts.bench import DOWN, LEFT, RIGHT, START, UP, A, B, Bench
from ramcade.types import Bytes, Snapshots

BEAT, PRESS = 48, 4
"""A button is tapped every so many frames, for so many."""
MAX_BEATS, SETTLING = 100, 2
RHYTHMS = ([START], [A], [START, A], [0, START], [START, 0, 0, A], [0, 0, START, A, A, A, A, A])
"""Tried side by side, with two that are random."""


def enter(bench: Bench, rng: np.random.Generator) -> tuple[list[int], Snapshots] | None:
    """The button of each beat, and the state after the last."""
    fixed = [np.resize(rhythm, MAX_BEATS) for rhythm in RHYTHMS]
    taps = np.vstack([*fixed, rng.choice([START, START, A, A, A, B, DOWN, 0], (2, MAX_BEATS))])
    taps[:, 0], states = 0, bench.power_on
    for beat in range(MAX_BEATS):
        states = bench.run(states, _pads(taps[:, beat : beat + 1])).states
        if (playing := _playing(bench, states)).any():
            return _fewest(bench, taps[playing.argmax(), : beat + 1])
    return None


def _playing(bench: Bench, states: Snapshots) -> NDArray[np.bool_]:
    """Now, and later. Each direction is tapped in between, since one may cut a logo short or set off an animation."""
    playing = bench.in_control(states)
    if playing.any():
        taps = np.repeat([UP, DOWN, RIGHT, LEFT], PRESS)
        playing &= bench.in_control(bench.run(states, np.hstack([taps, np.zeros(2 * BEAT), taps])).states)
    return playing


def _fewest(bench: Bench, taps: Bytes) -> tuple[list[int], Snapshots]:
    """Leave out the last taps where waiting does as well, since one too many may pause the game or use something up."""
    counts = np.arange(max(len(taps) - 7, 0), len(taps) + 1)
    shorter = taps * (np.arange(len(taps)) < counts[:, None])
    states = bench.run(bench.power_on, _pads(shorter)).states
    best = int(_playing(bench, states).argmax())
    beats, state = shorter[best].tolist(), states[best : best + 1]
    for _ in range(SETTLING):  # play may begin only during the test
        if np.ptp(bench.hold(state, [LEFT, RIGHT, UP, DOWN], 10).layout) and np.ptp(bench.screen(state)):
            break
        beats, state = [*beats, 0], bench.hold(state, 0, BEAT).states
    return beats, state


def _pads(taps: Bytes) -> Bytes:
    pads: Bytes = (taps[..., None] * (np.arange(BEAT) < PRESS)).reshape(len(taps), -1)
    return pads
