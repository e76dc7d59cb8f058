"""Finds how the game's world is laid out: which way it scrolls, its rooms, and the end of a level."""

import numpy as np

from ramcade.drafts.branch_runner import LEFT, NEW_SCREEN_TILES, RIGHT
from ramcade.drafts.movement import jumps
from ramcade.drafts.progress import MAX_IDLE_SHARE, Episodes
from ramcade.drafts.random_play import PlayLog, RamTrace, widened
from ramcade.drafts.variables import Part, Variable, offsets_of
from ramcade.types import Indices, Mask

SCREEN_SPAN = 300
"""A position that spans more pixels than this is in a world larger than the screen."""
MIN_SCROLL_POSITIONS = 64
"""A screen that takes fewer scroll positions than this only shakes, or flips from room to room."""
MIN_SIDE_SCROLLER_DISTANCE = 768
MIN_LEVEL_JUMP = 512
"""x jumps by more pixels than this when a new level begins."""
ROOM_CHANGE_STEPS = 8
"""A room's number changes within so many steps of its being drawn."""
MAX_ROOM_STEP = 32
MAX_REDRAW_RATE = 0.15
"""A background that is redrawn on more of the steps than this is animated, and tells nothing of rooms."""
MAX_SCROLL_LAG = 4
"""In pixels. A game's own copy of the scroll may be a frame ahead of the PPU's."""


def span(episodes: Episodes, axis: Variable | None) -> int:
    """Return over how many pixels a coordinate ranged, leaving out rare extremes and negative numbers."""
    if axis is None:
        return 0
    values = episodes.values(axis)
    largest = axis.decode(np.full(len(axis.parts), 0xFF, np.uint8))
    if largest > SCREEN_SPAN and values[0] < largest / 2 and episodes.deltas(axis).max() > 0.75 * largest:
        values = values[values < largest / 2]
    return int(np.ptp(np.percentile(values, [1, 99])))


def find_direction(episodes: Episodes, x: Variable | None, y: Variable | None) -> int:
    """Return LEFT or RIGHT if the world scrolls, is long and low, and is entered at one end. Otherwise return 0."""
    scrolls = episodes.flatten(lambda trace: trace.scroll[:, 1:] % 256)
    if x is None or len(np.unique(scrolls)) < MIN_SCROLL_POSITIONS:
        return 0
    along = episodes.values(x) - episodes.log.traces[0].read(x)[0, 0]
    ahead, behind = sorted([along.max(), -along.min()], reverse=True)
    if ahead < max(MIN_SIDE_SCROLLER_DISTANCE, 4 * behind, 2 * span(episodes, y)):
        return 0
    return RIGHT if ahead == along.max() else LEFT


def find_level(
    log: PlayLog, from_frontier: RamTrace, alive: Mask, x: Variable, on_screen: list[Variable]
) -> Variable | None:
    """Return the byte that rises by 1 when x jumps and no life is lost, in play from the furthest states reached."""
    started_over = (np.abs(np.diff(from_frontier.read(x))) > MIN_LEVEL_JUMP) & alive
    finished = started_over.any(axis=1)
    if not finished.any():
        return None

    deltas = np.diff(from_frontier.changed_values.astype(np.int16), axis=1)[finished] * alive[finished, :, None]
    rose_once = ((deltas == 1).sum(axis=1) == 1) & ((deltas != 0).sum(axis=1) == 1)
    from_start = log.traces[0]
    initial = from_start.initial[0]
    offsets = [
        offset
        for offset in from_frontier.changed_offsets[rose_once.all(axis=0)].tolist()
        if offset not in from_start.changed_offsets
        and (from_frontier.initial[finished, offset] == initial[offset]).all()
    ]
    if not offsets:
        return None
    displayed = offsets_of(on_screen)
    best = min(offsets, key=lambda each: (each not in displayed, log.change_counts[each], initial[each], each))
    evidence = (
        f"It was constant up to the furthest position reached, and rose by 1 there as x started over ({len(offsets)} "
        "did so)."
    )
    return Variable((Part(best),)).with_evidence(evidence, "high" if best in displayed else "medium")


def find_room(episodes: Episodes, position: list[Variable], excluded: set[int]) -> Variable | None:
    """Return the byte that changes when the player is put on a new screen, and at no other time."""
    log = episodes.log
    if episodes.flatten(lambda trace: trace.tiles_redrawn >= NEW_SCREEN_TILES // 2).mean() > MAX_REDRAW_RATE:
        return None
    with_screen, without_screen = np.zeros((2, len(log.change_counts)), np.int64)
    num_screens = 0
    for trace, alive in episodes.traces:
        deltas = np.diff(trace.changed_values, axis=1).astype(np.int8) * alive[..., None]
        # Drawing a screen upsets the scroll for a moment, so only a lasting change counts as scrolling.
        moved = np.diff(trace.scroll) != 0
        is_scrolling = widened(moved & np.roll(moved, 1, axis=1) & np.roll(moved, -1, axis=1), 2)
        arrivals = (jumps(trace, position) | (trace.tiles_redrawn >= NEW_SCREEN_TILES // 2)) & ~is_scrolling
        near_arrival = np.zeros_like(alive)
        for machine, step in np.argwhere(arrivals & alive).tolist():
            steps = slice(max(step - ROOM_CHANGE_STEPS, 0), step + ROOM_CHANGE_STEPS)
            redrawn = trace.tiles_redrawn[machine, steps].sum()
            if not near_arrival[machine, step] and redrawn >= NEW_SCREEN_TILES // 2 and alive[machine, steps].all():
                net = np.abs(deltas[machine, steps].sum(axis=0))
                num_screens += 1
                with_screen[trace.changed_offsets] += (net > 0) & (net <= MAX_ROOM_STEP)
            near_arrival[machine, steps] = True
        near_arrival |= widened(trace.tiles_redrawn >= NEW_SCREEN_TILES // 2, ROOM_CHANGE_STEPS)
        without_screen[trace.changed_offsets] += np.count_nonzero(deltas[~near_arrival], axis=0)

    eligible = log.may_be_variable & (with_screen >= max(0.5 * num_screens, 2)) & (without_screen <= 0.2 * with_screen)
    eligible[list(excluded)] = False
    if not eligible.any():
        return None
    offsets = np.flatnonzero(eligible & (with_screen >= 0.8 * with_screen[eligible].max()))
    values = episodes.bytes_at(offsets)
    # Rooms are numbered in order. A byte that toggles has too few values, and an address has gaps between them.
    counts = np.array([len(np.unique(column)) for column in values.T])
    offset = int(offsets[(counts - 0.1 * np.ptp(values, axis=0)).argmax()])
    evidence = f"It changed with {with_screen[offset]:,} of {num_screens:,} new screens, and seldom without one."
    return Variable((Part(offset),)).with_evidence(evidence, "medium")


def find_scroll(episodes: Episodes) -> tuple[Variable, int, int] | None:
    """Return a byte that holds the scroll which the player drives, the sign of its usual change, and its modulus."""
    log = episodes.log
    scrolls = episodes.flatten(lambda trace: trace.scroll[:, 1:])
    previous = episodes.flatten(lambda trace: trace.scroll[:, :-1])
    for axis, wrap in enumerate(log.runner.hardware.scroll_wraps):
        values = scrolls // 256**axis % 256
        moves = _wrapped(values - previous // 256**axis % 256, wrap)
        if len(np.unique(values)) < MIN_SCROLL_POSITIONS or episodes.idle_share(np.abs(moves)) > MAX_IDLE_SHARE:
            continue
        offsets = np.flatnonzero(log.may_be_variable & (log.change_counts >= np.count_nonzero(moves) / 2))
        copies = episodes.bytes_at(offsets)[moves != 0]
        agreement = (np.abs(_wrapped(copies - values[moves != 0, None], wrap)) <= MAX_SCROLL_LAG).mean(axis=0)
        if len(offsets) and agreement.max() > 0.9:
            evidence = f"It follows the screen's scroll along {'xy'[axis]}, which an idle player leaves alone."
            variable = Variable((Part(int(offsets[agreement.argmax()])),)).with_evidence(evidence, "medium")
            return variable, 1 if moves.sum() >= 0 else -1, wrap
    return None


def _wrapped(deltas: Indices, wrap: int) -> Indices:
    return (deltas + wrap // 2) % wrap - wrap // 2
