"""Finds the numbers that are shown on the screen, and the bytes behind them.

A byte is behind a digit if adding 1 and then 2 to it advances a tile's number by 1 and then 2 strides.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ramcade.drafts.branch_runner import (
    NAMETABLE_SIZE,
    NAMETABLES_SIZE,
    TILE_COLUMNS,
    BranchRunner,
    MachineView,
)
from ramcade.drafts.random_play import PlayLog
from ramcade.drafts.variables import Encoding, Part, Variable
from ramcade.types import Bytes, Indices, Snapshots

SCREEN_DELAY = 8
"""The frames that the screen takes to follow a write."""
MAX_BYTE_DISTANCE = 7
"""Between the bytes of one number."""
MAX_CHANGE_RATE = 0.6
"""A byte that changes on more of the steps than this is not looked for on the screen."""
MAX_DIGITS = 10
"""A longer row of tiles that follow bytes is a map or a line of text, and not a number."""
MAX_TILES_CHANGED = 4
"""A byte that changes more of the screen is not a digit."""
TILE_STRIDES = (1, 2)
TILES_PER_BYTE = {"digit": 1, "bcd": 2, "binary": 2}


@dataclass(frozen=True)
class Digit:
    """The least significant digit that a byte shows."""

    offset: int
    position: int
    """Its index in `MachineView.tiles`."""
    stride: int
    """The difference between the tile numbers of consecutive digits."""
    encoding: Encoding
    high_offset: int | None
    """The high byte, if this is the low byte of a 16-bit number."""


@dataclass(frozen=True)
class _Situation:
    """A state, and the inputs to play from it after a write."""

    runner: BranchRunner
    state: Snapshots
    pads: Bytes

    def perturb(self, offsets: ArrayLike, deltas: ArrayLike) -> MachineView:
        return self.runner.run(self.state, self.pads, offsets, deltas)


def find_numbers(runner: BranchRunner, log: PlayLog, start: Snapshots) -> list[Variable]:
    """Return the numbers on the screen, in the order in which they stand there."""
    start = runner.hold(start, 0, SCREEN_DELAY).states  # Tiles that are queued for the screen would pass for digits.
    eligible = (log.change_counts < MAX_CHANGE_RATE * log.steps) & log.may_be_variable
    changed = log.change_counts > 0
    in_console_ram = np.arange(len(eligible)) < runner.hardware.console_ram_size
    at_start = _Situation(runner, start, np.zeros(SCREEN_DELAY, np.uint8))
    digits = _find_digits(at_start, np.flatnonzero(eligible & (in_console_ram | changed)))

    # Many games redraw a number only when it changes, so each byte is also tried in steps where it did.
    for offset in np.flatnonzero(eligible & changed).tolist():
        for change in log.sampled_changes[offset]:
            situation = _Situation(runner, change.state_before, np.pad(change.pads, (0, SCREEN_DELAY)))
            if offset not in digits and _find_digits(situation, np.array([offset])):
                nearby = np.arange(
                    max(offset - MAX_BYTE_DISTANCE, 0), min(offset + MAX_BYTE_DISTANCE + 1, len(eligible))
                )
                digits = _find_digits(situation, nearby[eligible[nearby]]) | digits

    view = runner.hold(start, 0, SCREEN_DELAY)
    return [_number_of(group, view) for group in _group_digits(list(digits.values()))]


def _find_digits(situation: _Situation, offsets: Indices) -> dict[int, Digit]:
    """Return those of these bytes that are behind a digit, by offset."""
    baseline = situation.perturb([0], 0)
    tiles, memory = baseline.tiles[0], baseline.memory[0]
    # Adding to an 8 or a 9 would carry, so such bytes are tried with subtraction as well.
    may_carry = (memory[offsets] % 16 > 7) | (memory[offsets] % 10 > 7)
    digits = {}
    for sign, tried in ((1, offsets), (-1, offsets[may_carry])):
        if not len(tried):
            continue
        perturbed = situation.perturb(tried, sign)
        tile_deltas = sign * (perturbed.tiles - tiles)
        # A byte that the game overwrites is only a copy.
        write_survived = perturbed.memory[np.arange(len(tried)), tried] != memory[tried]
        is_local = np.count_nonzero(tile_deltas, axis=1) <= MAX_TILES_CHANGED
        advanced_a_tile = np.isin(tile_deltas, TILE_STRIDES).any(axis=1)
        for row in np.flatnonzero(write_survived & is_local & advanced_a_tile).tolist():
            if digit := _confirm_digit(situation, baseline, int(tried[row]), sign, tile_deltas[row]):
                digits[digit.offset] = digit
    return digits


def _confirm_digit(
    situation: _Situation, baseline: MachineView, offset: int, sign: int, after_one: Indices
) -> Digit | None:
    """Return a byte's digit and encoding, or None. `after_one` is how far a change of 1 advanced each tile."""
    neighbours = [(offset + side) % baseline.memory.shape[1] for side in (1, -1)]
    perturbed = situation.perturb([offset, offset, *neighbours], [2 * sign, 16, 1, 1])
    after_two, after_sixteen, *after_neighbours = perturbed.tiles - baseline.tiles[0]
    positions = np.flatnonzero(np.isin(after_one, TILE_STRIDES) & (sign * after_two == 2 * after_one))
    if not len(positions):
        return None
    position = int(positions[0])
    stride = int(after_one[position])
    # Adding 16, or 256, to a binary number adds 6 to its last digit, or takes 4 off it with a carry.
    plus_six = (6 * stride, -4 * stride)
    tens_changed = after_sixteen[position - 1] != 0
    if tens_changed and after_sixteen[position] in plus_six:
        high_bytes = [
            each for each, after in zip(neighbours, after_neighbours, strict=True) if after[position] in plus_six
        ]
        return Digit(offset, position, stride, "binary", high_bytes[0] if high_bytes else None)
    is_bcd = tens_changed and after_sixteen[position] == 0
    return Digit(offset, position, stride, "bcd" if is_bcd else "digit", None)


def _group_digits(digits: list[Digit]) -> Iterator[list[Digit]]:
    """Yield the digits of each number: those that stand side by side, and whose bytes are close together."""
    by_position = {digit.position: digit for digit in digits}
    groups: list[list[Digit]] = []
    for position, digit in sorted(by_position.items()):
        previous = groups[-1][-1] if groups else None
        if (
            previous
            and position - previous.position <= TILES_PER_BYTE[digit.encoding]
            and abs(digit.offset - previous.offset) <= MAX_BYTE_DISTANCE
        ):
            groups[-1].append(digit)
        else:
            groups.append([digit])
    return (group for group in groups if group[-1].position - group[0].position < MAX_DIGITS)


def _number_of(digits: list[Digit], view: MachineView) -> Variable:
    """Return the variable that a row of digits shows, scaled by any fixed zeros that follow it on the screen."""
    last = digits[-1]
    # A game that carries from digit to digit makes each of them look like a binary number.
    one_digit_per_byte = len(digits) > 1 and last.position - digits[0].position == len(digits) - 1
    offsets = {digit.offset for digit in digits}
    parts = []
    for digit in digits:
        weight = 10 ** (last.position - digit.position)
        if digit.high_offset is not None and not one_digit_per_byte and digit.high_offset not in offsets:
            parts.append(Part(digit.high_offset, 256 * weight))
        parts.append(Part(digit.offset, weight, "digit" if one_digit_per_byte else digit.encoding))

    tiles = view.tiles[0]
    if tiles[last.position] >= 0:
        value = int(Variable(tuple(parts)).read(view.memory[0]))
        zero_tile = tiles[last.position] - last.stride * (value % 10)
        trailing_zeros = int(np.cumprod(tiles[last.position + 1 : last.position + 4] == zero_tile).sum())
        parts = [part._replace(weight=part.weight * 10**trailing_zeros) for part in parts]

    row, column = divmod(last.position % NAMETABLE_SIZE, TILE_COLUMNS)
    layer = "among the sprites " if last.position >= NAMETABLES_SIZE else ""
    evidence = f"Writing to it changed the digits {layer}in row {row}, up to column {column}."
    return Variable(tuple(parts)).with_evidence(evidence, "medium")
