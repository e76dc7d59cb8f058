"""Learns which byte shows that the player has lost: one that takes a value at every loss, and never in play.

A lives counter may fall seconds after the hit, and many games have none. An episode that ends at once is easier to
learn from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.drafts.random_play import STEP_FRAMES, PlayLog
from ramcade.types import Bytes, Indices, Mask, Snapshots

MAX_FLAGS = 3
"""A game may have several ways to lose."""
MAX_LOSSES = 48
MAX_TRIED = 64
MAX_VALUES_IN_PLAY = 16
"""A byte that takes more values in play is no flag. A value that it has not taken yet may be one of play."""
DELAY_TOLERANCES = (24, 64)
"""Flags that appear within so many frames of the earliest are as good: any flag, and one that causes the loss."""

_NEVER = np.iinfo(np.int16).max


class Flag(NamedTuple):
    offset: int
    value: int

    def expression(self, addresses: Indices) -> str:
        return f"u8(0x{addresses[self.offset]:X}) == {self.value}"


CausesLoss = Callable[[list[Flag]], Mask]
"""Returns which flags lose the game when they are written to RAM."""


@dataclass(frozen=True)
class LabelledPlay:
    """Inputs from some states, and what is known of the frames that they lead to."""

    states: Snapshots
    pads: Bytes
    is_safe: Mask
    """On which frames the game is certainly not lost, shape (machines, frames)."""
    losses: list[tuple[int, slice]]
    """The machine of each loss, and the frames in which it shows."""


def find_flags(
    log: PlayLog, plays: list[LabelledPlay], min_losses: int, causes_loss: CausesLoss | None = None
) -> list[Flag]:
    """Return flags that between them show the losses. Each shows at least `min_losses` that those before it do not."""
    offsets = np.flatnonzero(log.change_counts)
    columns = np.arange(len(offsets))
    seen_in_play = np.zeros((len(offsets), 256), bool)
    windows = []
    for play in plays:
        by_index: dict[int, Bytes] = {}
        for machine, is_safe in enumerate(play.is_safe):
            history = log.runner.history(play.states[machine : machine + 1], play.pads[machine], offsets)
            safe_frames = history[is_safe]
            rows, changed = np.nonzero(safe_frames[1:] != safe_frames[:-1])
            seen_in_play[changed, safe_frames[rows + 1, changed]] = True
            seen_in_play[columns, safe_frames[:1]] = True
            by_index |= {i: history[frames].copy() for i, (loser, frames) in enumerate(play.losses) if loser == machine}
        windows += [by_index[index] for index in sorted(by_index)]
    if not windows:
        return []

    values_in_play = seen_in_play.sum(axis=1)
    sampled = windows[:: len(windows) // MAX_LOSSES + 1]
    first_frames = np.array([_first_frames(window) for window in sampled])
    candidates = ~seen_in_play & (first_frames < _NEVER).any(axis=0)
    candidate_columns, values = np.nonzero(candidates)
    candidate_offsets = offsets[candidate_columns]
    delays = first_frames[:, candidates]
    is_flag_like = values_in_play[candidate_columns] <= MAX_VALUES_IN_PLAY
    # Of flags that are as good, the plainest is chosen: outside the stack and the sprites, and nearly constant in play.
    preferences = (
        log.change_counts[candidate_offsets],
        values_in_play[candidate_columns],
        ~log.may_be_variable[candidate_offsets],
    )
    flags: list[Flag] = []
    while len(flags) < MAX_FLAGS and delays.size:
        shown = np.count_nonzero(delays < _NEVER, axis=0)
        # A coordinate or a timer may serve where nothing else does, but only if it shows nearly every loss.
        if flags or shown[is_flag_like].max(initial=0) >= len(delays) / 2 or shown.max() < 0.9 * len(delays):
            shown[~is_flag_like] = 0
        if shown.max() < min_losses:
            break
        typical_delays = np.where(shown >= 0.9 * shown.max(), np.median(delays, axis=0), np.inf)
        is_late, is_much_later = (typical_delays > typical_delays.min() + each for each in DELAY_TOLERANCES)
        ranking = np.lexsort((*preferences, -shown, is_late))
        ranking = ranking[~is_much_later[ranking]][:MAX_TRIED]
        finalists = [Flag(int(candidate_offsets[index]), int(values[index])) for index in ranking]
        # A byte that causes the loss is surer than one that only goes with it, such as the number of a sound.
        best = int(causes_loss(finalists).argmax()) if causes_loss else 0
        flags.append(finalists[best])
        delays = delays[delays[:, ranking[best]] == _NEVER]
    return flags


def _first_frames(window: Bytes) -> NDArray[np.int16]:
    """Return the first frame from which each byte holds each value for a whole step, shape (bytes, 256)."""
    first = np.full((window.shape[1], 256), _NEVER, np.int16)
    columns = np.arange(window.shape[1])
    for frame in reversed(range(len(window) - STEP_FRAMES + 1)):
        lasts = (window[frame : frame + STEP_FRAMES] == window[frame]).all(axis=0)
        first[columns[lasts], window[frame, lasts]] = frame
    return first
