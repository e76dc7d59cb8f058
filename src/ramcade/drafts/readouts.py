"""The numbers on the screen. A byte is behind a digit if adding 1 and 2 to it takes a tile 1 and 2 further."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ramcade.drafts.bench import COLUMNS, NAMETABLES, Bench, Sight
from ramcade.drafts.numbers import Encoding, Number, Part
from ramcade.drafts.roaming import Log
from ramcade.types import Bytes, Indices, Snapshots

WAIT = 8
"""Frames for the screen to follow."""
NEIGHBOURS = 7
BUSY = 0.6
"""A byte that changes on more of the steps than this is not looked for on the screen."""
MAX_PLACES = 10
"""A longer row of tiles that follow bytes is a map or a line of text, and not a number."""
WIDTHS = {"digit": 1, "bcd": 2, "binary": 2}


@dataclass(frozen=True)
class Digit:
    """A byte's last."""

    cell: int
    place: int
    """In `Sight.tiles`."""
    stride: int
    """From the tile of one digit to that of the next."""
    encoding: Encoding
    high: int | None
    """The other cell of a binary number of two bytes."""


@dataclass(frozen=True)
class _Trial:
    bench: Bench
    state: Snapshots
    pads: Bytes

    def add(self, cells: Indices | list[int], amounts: list[int] | int) -> Sight:
        return self.bench.run(self.state, self.pads, cells, amounts)


def readouts(bench: Bench, log: Log, start: Snapshots) -> list[Number]:
    """Many games redraw a number only as it changes, so each byte is tried at the moments when it did."""
    start = bench.hold(start, 0, WAIT).states  # tiles that are queued for the screen would pass for digits
    quiet = (log.changes < BUSY * log.steps) & log.own
    usual = np.flatnonzero(quiet & ((np.arange(len(quiet)) < 0x800) | (log.changes > 0)))
    digits = {digit.cell: digit for digit in _digits(_Trial(bench, start, np.zeros(WAIT, np.uint8)), usual)}
    for cell in np.flatnonzero(quiet & (log.changes > 0)).tolist():
        for moment in log.moments[cell]:
            trial = _Trial(bench, moment.before, np.pad(moment.pads, (0, WAIT)))
            if cell not in digits and list(_digits(trial, np.array([cell]))):
                near = np.arange(max(cell - NEIGHBOURS, 0), min(cell + NEIGHBOURS + 1, len(quiet)))
                digits = {digit.cell: digit for digit in _digits(trial, near[quiet[near]])} | digits
    return list(_numbers(list(digits.values()), bench.hold(start, 0, WAIT)))


def _digits(trial: _Trial, cells: Indices) -> Iterator[Digit]:
    plain = trial.add([0], 0)
    tiles, values = plain.tiles[0], plain.memory[0]
    for way in (1, -1):
        tried = cells if way > 0 else cells[(values[cells] % 16 > 7) | (values[cells] % 10 > 7)]
        if not len(tried):
            continue
        once = trial.add(tried, way)
        steps = way * (once.tiles - tiles)
        # A byte that the game writes over is only a copy. One that changes much of the screen is no digit.
        kept = (once.memory[np.arange(len(tried)), tried] != values[tried]) & (np.count_nonzero(steps, axis=1) <= 4)
        for row in np.flatnonzero(kept & np.isin(steps, (1, 2)).any(axis=1)).tolist():
            cell = int(tried[row])
            neighbours = [(cell + side) % len(values) for side in (1, -1)]
            twice, sixteen, *highs = trial.add([cell, cell, *neighbours], [2 * way, 16, 1, 1]).tiles - tiles
            for place in np.flatnonzero(np.isin(steps[row], (1, 2)) & (way * twice == 2 * steps[row]))[:1].tolist():
                stride = int(steps[row, place])
                encoding: Encoding = "digit"
                if sixteen[place - 1] and sixteen[place] in (0, 6 * stride, -4 * stride):
                    encoding = "binary" if sixteen[place] else "bcd"
                carried = [
                    each
                    for each, moved in zip(neighbours, highs, strict=True)
                    if moved[place] in (6 * stride, -4 * stride)
                ]
                high = carried[0] if carried and encoding == "binary" else None
                yield Digit(cell, place, stride, encoding, high)


def _numbers(digits: list[Digit], start: Sight) -> Iterator[Number]:
    """Digits that stand side by side make one number."""
    rows: list[list[Digit]] = []
    for digit in sorted({digit.place: digit for digit in digits}.values(), key=lambda digit: digit.place):
        last = rows[-1][-1] if rows else None
        if last and digit.place - last.place <= WIDTHS[digit.encoding] and abs(digit.cell - last.cell) <= NEIGHBOURS:
            rows[-1].append(digit)
        else:
            rows.append([digit])
    for row in rows:
        if row[-1].place - row[0].place >= MAX_PLACES:
            continue
        last, parts, tiles = row[-1], [], start.tiles[0]
        # A game that carries from digit to digit makes each look like a binary number.
        singly = len(row) > 1 and row[-1].place - row[0].place == len(row) - 1
        for digit in row:
            weight = 10 ** (last.place - digit.place)
            if digit.high is not None and not singly and all(digit.high != other.cell for other in row):
                parts.append(Part(digit.high, 256 * weight))
            parts.append(Part(digit.cell, weight, "digit" if singly else digit.encoding))
        value = int(Number(tuple(parts)).of(start.memory[0, [part.cell for part in parts]]))
        zeros = np.cumprod(tiles[last.place + 1 : last.place + 4] == tiles[last.place] - last.stride * (value % 10))
        scale = 10 ** int(zeros.sum()) if tiles[last.place] >= 0 else 1
        parts = [part._replace(weight=part.weight * scale) for part in parts]
        line, column = divmod(last.place % 0x400, COLUMNS)
        where = f"{'among the sprites ' * (last.place >= NAMETABLES)}in row {line}, up to column {column}"
        yield Number(tuple(parts), evidence=(f"Writing to it changed the digits {where}.",), confidence="medium")
