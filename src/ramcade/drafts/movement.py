"""Finds which bytes hold the player's position."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ramcade.drafts.branch_runner import DOWN, LEFT, RIGHT, UP, A, B, BranchRunner, MachineView
from ramcade.drafts.random_play import PlayLog, RamTrace
from ramcade.drafts.variables import Part, Variable
from ramcade.types import Floats, Indices, Mask, Snapshots

X, Y = 0, 1
DELTAS = (6, -6, 1)
"""What is added to a byte, to see whether a sprite moves. 8 would put one half of a figure where the other was. Both
signs are needed because a floor pushes back, and 1 is for a byte that counts whole tiles."""
SPRITE_DELAY = 3
"""The frames that sprites take to follow a write."""
STATES_WITH_ALL_BYTES = 3
"""In later states, only the bytes that have already moved a sprite are tried."""
MAX_PLAYER_SPRITES = 24
MIN_SCORE, CONVINCING_SCORE = 0.1, 0.4
HALF_A_SPRITE = 4
MIN_JUMP = 16
"""In pixels. A player who moves so much further in one step than in those beside it has been put somewhere else."""

Sprite = tuple[int, int, int]
"""Its x, y and tile."""


class Coordinate(NamedTuple):
    """An axis of the position, without the byte that it may carry into."""

    variable: Variable
    scale: int
    """The pixels for each unit of its first byte."""


class SpriteShift(NamedTuple):
    """How a write to a byte moved some sprites."""

    xy: tuple[int, int]
    sprites: set[Sprite]


@dataclass(eq=False)
class PositionCandidate:
    """A byte that moves some sprites along one axis when it is written to."""

    offset: int
    axis: int
    scales: list[float] = field(default_factory=list)
    """The pixels moved for each unit, in each state where the write worked."""
    moved_sprites: set[tuple[int, Sprite]] = field(default_factory=set)
    """Each with the index of its state."""
    score: float = 0
    """How sure it is to be the player's, from 0 to 1."""

    @property
    def scale(self) -> int:
        """The pixels for each unit, rounded to a power of two."""
        return max(int(2 ** round(np.log2(np.median(self.scales)))), 1)


def find_position(runner: BranchRunner, log: PlayLog, states: Snapshots) -> dict[str, Coordinate]:
    """Return the player's `x` and `y`, if they are found. One follows the buttons, and both move the same sprites."""
    changed = log.change_counts > 0
    ordinary = np.flatnonzero(changed & log.may_be_variable)
    # Where the camera follows the player, the sprites move only in the world's coordinates. The smallest games keep
    # the position nowhere but in the sprites.
    attempts = [(ordinary, False), (ordinary, True), (np.flatnonzero(changed & log.in_sprite_page), False)]
    found: dict[str, Coordinate] = {}
    best_score = 0.0
    for offsets, add_scroll in attempts:
        candidates = _find_candidates(runner, states, offsets, add_scroll)
        x = _best_candidate(runner, states, candidates, X, None)
        y = _best_candidate(runner, states, candidates, Y, x)
        if y and not x and not add_scroll:
            x = _best_candidate(runner, states, candidates, X, y)
        best = {name: candidate for name, candidate in (("x", x), ("y", y)) if candidate}
        score = sum(candidate.score for candidate in best.values())
        if score > best_score:
            best_score = score
            found = {
                name: Coordinate(_with_subpixel_byte(runner, states, candidate, add_scroll), candidate.scale)
                for name, candidate in best.items()
            }
        if x and x.score >= CONVINCING_SCORE:
            break
    return found


def jumps(trace: RamTrace, position: list[Variable]) -> Mask:
    """Return the steps on which the player was put somewhere else, shape (machines, steps)."""
    jumped = np.zeros(trace.tiles_redrawn.shape, bool)
    for axis in position:
        moves = np.abs(np.diff(trace.read(axis)))
        neighbouring = np.maximum(np.roll(moves, 1, axis=1), np.roll(moves, -1, axis=1))
        jumped |= moves > MIN_JUMP + neighbouring
    return jumped


def _find_candidates(
    runner: BranchRunner, states: Snapshots, offsets: Indices, add_scroll: bool
) -> list[PositionCandidate]:
    candidates: dict[tuple[int, int], PositionCandidate] = {}
    for index in range(len(states)):
        state = states[index : index + 1]
        tried = offsets.tolist() if index < STATES_WITH_ALL_BYTES else sorted({offset for offset, _ in candidates})
        if not tried:
            continue
        scales: dict[tuple[int, int], float] = {}
        for delta in DELTAS:
            for offset, shift in zip(tried, _sprite_shifts(runner, state, tried, delta, add_scroll), strict=True):
                axis = Y if abs(shift.xy[Y]) > abs(shift.xy[X]) else X
                along, across = shift.xy[axis], shift.xy[1 - axis]
                if along * np.sign(delta) < 4 or abs(across) > abs(along) / 4:
                    continue
                (later,) = _sprite_shifts(runner, state, [offset], delta, add_scroll, 2 * SPRITE_DELAY)
                if later.xy[axis] / along >= 1.5:  # The sprites keep moving, so the byte is a speed.
                    continue
                scales[offset, axis] = max(scales.get((offset, axis), 0), along / delta)  # A wall may shorten a move.
                candidate = candidates.setdefault((offset, axis), PositionCandidate(offset, axis))
                candidate.moved_sprites |= {(index, sprite) for sprite in shift.sprites}
        for key, scale in scales.items():
            candidates[key].scales.append(scale)
    return list(candidates.values())


def _best_candidate(
    runner: BranchRunner,
    states: Snapshots,
    candidates: list[PositionCandidate],
    axis: int,
    other_axis: PositionCandidate | None,
) -> PositionCandidate | None:
    """Return the candidate that best follows the d-pad on an axis, or moves the same sprites as `other_axis`."""

    def follows(back: int, forward: int) -> Floats:
        """Return how regularly each byte is higher after one input than after the other, from -1 to 1."""
        released = runner.hold(np.repeat(states, 2), 0, 2).states
        memory = runner.hold(released, np.tile([back, forward], len(states)), 16).memory
        agreement: Floats = np.sign((memory[1::2] - memory[::2]).astype(np.int8)).mean(axis=0)
        return agreement

    follows_dpad = follows(LEFT, RIGHT) if axis == X else follows(UP, DOWN)
    if axis == Y and other_axis is None:  # In a game of one button, that button lifts the player.
        follows_dpad = np.max([follows_dpad, follows(A, 0), follows(B, 0)], axis=0)

    def score(candidate: PositionCandidate) -> float:
        shared_sprites = candidate.moved_sprites & other_axis.moved_sprites if other_axis else set()
        shared_states = {index for index, _ in shared_sprites}
        is_player = max(
            follows_dpad[candidate.offset], (other_axis.score if other_axis else 0) * len(shared_states) / len(states)
        )
        return float(is_player * len(candidate.scales) / len(states))

    best = max((candidate for candidate in candidates if candidate.axis == axis), key=score, default=None)
    return replace(best, score=score(best)) if best and score(best) > MIN_SCORE else None


def _sprite_shifts(
    runner: BranchRunner, state: Snapshots, offsets: list[int], delta: int, add_scroll: bool, delay: int = SPRITE_DELAY
) -> Iterator[SpriteShift]:
    """Add `delta` to each byte in turn, and yield the shift that most of the disturbed sprites have in common."""

    def visible_sprites(view: MachineView, machine: int) -> set[Sprite]:
        scroll = int(view.scroll[machine]) if add_scroll else 0
        rows = view.sprites[machine][view.visible[machine]].tolist()
        return {((x + scroll) % 256, y, tile) for y, tile, _, x in rows}

    no_input = np.zeros(delay)
    baseline = visible_sprites(runner.run(state, no_input), 0)
    perturbed = runner.run(state, no_input, offsets, delta)
    for machine in range(len(offsets)):
        sprites = visible_sprites(perturbed, machine)
        vanished, appeared = baseline - sprites, sprites - baseline
        votes = Counter[tuple[int, int]]()
        if len(vanished) <= MAX_PLAYER_SPRITES:
            votes.update((new[X] - old[X], new[Y] - old[Y]) for old in vanished for new in appeared)
        count, xy = max(((count, xy) for xy, count in votes.items()), default=(0, (0, 0)))
        yield SpriteShift(xy, vanished) if count > 0.6 * len(vanished) else SpriteShift((0, 0), set())


def _with_subpixel_byte(
    runner: BranchRunner, states: Snapshots, candidate: PositionCandidate, add_scroll: bool
) -> Variable:
    """Return a candidate as a variable in pixels. If its unit is larger, a neighbouring byte may hold the fraction."""
    worked = len(candidate.scales)
    evidence = f"Writing to it moved the player's sprites in {worked} of {len(states)} states."
    variable = Variable((Part(candidate.offset, candidate.scale),))
    variable = variable.with_evidence(evidence, "high" if worked > len(states) / 2 else "medium")
    # Where OAM does not count from the screen's corner, games count from wherever suits them.
    if candidate.scale == 1 and any(runner.hardware.oam_origin) and not add_scroll:
        return replace(variable, addend=-_distance_from_sprites(runner, states, candidate))
    if candidate.scale <= 2:
        return variable
    # Adding 128 to the fraction moves the sprites by half a unit.
    neighbours = [(candidate.offset + side) % len(runner.addresses) for side in (-1, 1)]
    votes = np.zeros(2)
    for index in range(len(states)):
        shifts = _sprite_shifts(runner, states[index : index + 1], neighbours, 128, add_scroll)
        votes += [abs(abs(shift.xy[candidate.axis]) - candidate.scale / 2) <= 1 for shift in shifts]
    if votes.max() < 2:
        return variable
    parts = (Part(candidate.offset, 256), Part(neighbours[votes.argmax()]))
    return replace(variable, parts=parts, divisor=max(256 // candidate.scale, 1))


def _distance_from_sprites(runner: BranchRunner, states: Snapshots, candidate: PositionCandidate) -> int:
    """Return how far a byte's value is from the middle of the sprites that it moves, or 0 if that varies."""
    values = runner.view(states).memory[:, candidate.offset].astype(np.int64)
    places: dict[int, list[int]] = {}
    for index, sprite in candidate.moved_sprites:
        places.setdefault(index, []).append(sprite[:2][candidate.axis] + HALF_A_SPRITE)
    distances = np.array([values[index] - np.median(each) for index, each in places.items()])
    usual = np.median(distances)
    return round(usual) if np.mean(np.abs(distances - usual) <= HALF_A_SPRITE) > 0.7 else 0


def with_high_byte(log: PlayLog, coordinate: Coordinate) -> Variable:
    """Return a position with the byte that it carries into when it wraps round, if there is one."""
    variable, scale = coordinate
    span = 256 if np.mean(log.traces[0].read(variable) < 256) > 0.98 else 256 * scale
    offsets = np.flatnonzero(log.change_counts)
    agreements = np.zeros(len(offsets))
    disagreements = np.zeros(len(offsets))
    for trace in log.traces:
        moves = np.diff(trace.read(variable))[..., None]
        byte_deltas = np.diff(trace.bytes_at(offsets).astype(np.int16), axis=1)
        wrapped = np.abs(moves) > 0.6 * span
        is_ordinary_move = np.abs(moves) < 48
        matches_carry = byte_deltas == np.where(wrapped, -np.sign(moves), 0)
        agreements += (matches_carry & wrapped).sum(axis=(0, 1))
        disagreements += (~matches_carry & (is_ordinary_move | wrapped)).sum(axis=(0, 1))
    best = int((agreements - disagreements).argmax())
    if agreements[best] < max(2, 1.5 * disagreements[best]):
        return variable
    variable = replace(variable, parts=(Part(int(offsets[best]), span * variable.divisor), *variable.parts))
    return variable.with_evidence(f"Its high byte followed {agreements[best]:,.0f} wraparounds of the rest.")
