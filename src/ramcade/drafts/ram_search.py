"""RAM search, as in an emulator's cheat finder: narrows down which bytes hold a number, in any common encoding."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ramcade.consoles.base import Console
from ramcade.consoles.specs import CONSOLES
from ramcade.demos.recordings import read_recording
from ramcade.envs.make import make_env
from ramcade.envs.playback import DriftDetector, start_replay
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.tasks.starts import NOTHING_WATCHED
from ramcade.types import Bytes, Indices

Comparison = Literal["changed", "same", "rose", "fell", "equals"]
MAX_RESULTS = 30

_OPERATORS = {"changed": np.not_equal, "same": np.equal, "rose": np.greater, "fell": np.less}


class Encoding(NamedTuple):
    function: str
    """The function that reads it in a game file's expressions."""
    length: int
    """In bytes."""

    def decode(self, memory: Bytes) -> Indices:
        """Return the number that begins at each byte, or -1 where the bytes are not valid in this encoding."""
        windows = sliding_window_view(np.pad(memory, (0, self.length - 1)).astype(np.int64), self.length)
        if self.function.endswith("le"):
            windows = windows[:, ::-1]
        high_nibbles, low_nibbles = np.divmod(windows, 16)
        if self.function.startswith("bcd"):
            valid = ((low_nibbles < 10) & (high_nibbles < 10)).all(axis=1)
            return np.where(valid, _positional(10 * high_nibbles + low_nibbles, 100), -1)
        if self.function.startswith("digits"):
            # Digits may be stored as tiles or characters, such as 0x30 to 0x39, which share their high nibble.
            valid = ((low_nibbles < 10) & (high_nibbles == high_nibbles[:, :1])).all(axis=1)
            return np.where(valid, _positional(low_nibbles, 10), -1)
        return _positional(windows, 256)

    def expression(self, address: int) -> str:
        if self.function.startswith("u"):  # Its name gives its length.
            return f"{self.function}(0x{address:X})"
        return f"{self.function}(0x{address:X}, {self.length})"


class DisplayTransform(NamedTuple):
    """How a stored number becomes the one on screen, which is often one higher, or has zeros that are not stored."""

    template: str
    scale: int = 1
    offset: int = 0

    def apply(self, values: Indices) -> Indices:
        return values * self.scale + self.offset


# Both are in the order in which results are listed, the simplest first.
ENCODINGS = (
    Encoding("u8", 1),
    Encoding("bcd", 1),
    Encoding("u16le", 2),
    Encoding("u16be", 2),
    *(Encoding(name, length) for length in (2, 3, 4, 5, 6) for name in ("digits", "digits_le")),
    *(Encoding(name, length) for length in (2, 3, 4) for name in ("bcd", "bcd_le")),
    Encoding("u24le", 3),
    Encoding("u24be", 3),
)
DISPLAY_TRANSFORMS = (
    DisplayTransform("{}"),
    DisplayTransform("{} + 1", offset=1),
    DisplayTransform("10 * {}", scale=10),
    DisplayTransform("100 * {}", scale=100),
)


class Candidates:
    """Every number that RAM may hold, at any address and in any encoding, that has not been ruled out."""

    def __init__(self, addresses: Indices, memory: Bytes) -> None:
        self._addresses = addresses
        self._previous = _decode_all(memory)
        # A number cannot span two regions of RAM.
        contiguous = [np.roll(addresses, 1 - each.length) - addresses == each.length - 1 for each in ENCODINGS]
        valid = np.array(contiguous) & (self._previous >= 0)
        self._candidates = np.repeat(valid[None], len(DISPLAY_TRANSFORMS), axis=0)
        """Shape (transforms, encodings, bytes)."""
        self._has_compared_with_screen = False

    def narrow(self, comparison: Comparison, memory: Bytes, number: int = 0, or_since: Bytes | None = None) -> None:
        """Keep the candidates that equal `number`, or that compare so with their values at the last call.

        Those that compare so with their values in `or_since`, an earlier moment's RAM, are kept too.
        """
        values = _decode_all(memory)
        if comparison == "equals":
            self._candidates &= np.array([transform.apply(values) == number for transform in DISPLAY_TRANSFORMS])
            self._has_compared_with_screen = True
        else:
            fits = _OPERATORS[comparison](values, self._previous)
            if or_since is not None and not np.array_equal(or_since, memory):
                fits |= _OPERATORS[comparison](values, _decode_all(or_since))
            self._candidates &= fits
        self._candidates &= values >= 0
        self._previous = values

    @property
    def addresses(self) -> list[int]:
        """The first address of each remaining candidate."""
        addresses: list[int] = self._addresses[self._candidates.any(axis=(0, 1))].tolist()
        return addresses

    def remaining(self) -> list[tuple[DisplayTransform, Encoding, int]]:
        """Return the transform, the encoding and the index of the first byte of each candidate, the simplest first."""
        return [
            (DISPLAY_TRANSFORMS[i], ENCODINGS[j], offset) for i, j, offset in np.argwhere(self._candidates).tolist()
        ]

    def results(self, memory: Bytes) -> tuple[int, list[tuple[str, int]]]:
        """Return how many candidates remain, and the expressions and current values of the simplest few."""
        # Only a number from the screen can tell the transforms apart.
        candidates = self._candidates if self._has_compared_with_screen else self._candidates[:1]
        values = _decode_all(memory)
        rows = []
        for transform_index, encoding_index, offset in np.argwhere(candidates)[:MAX_RESULTS]:
            transform = DISPLAY_TRANSFORMS[transform_index]
            expression = ENCODINGS[encoding_index].expression(self._addresses[offset])
            rows.append((transform.template.format(expression), int(transform.apply(values[encoding_index, offset]))))
        return int(candidates.sum()), rows


class RamSearch:
    """Finds the bytes that hold a number, by comparing RAM at several moments.

    Each method keeps the candidates that fit, and returns the search. A comparison is with the moment of the call
    before, or else with that at which the search was made.

    Args:
        source: an `NES` or a `GameBoy`, whose first machine is read as it is at each call. Or a recording or its
            file, in which each call names a `frame`.
        rom: the recording's ROM, if it is not registered.
    """

    def __init__(self, source: Console | Recording | PathLike, rom: PathLike | None = None) -> None:
        if not isinstance(source, Console | Recording | str | os.PathLike):
            raise RamcadeError(
                f"RamSearch takes an NES, a GameBoy, a recording or a recording's file, not {source!r:.60}."
            )
        self._source = source if isinstance(source, Console | Recording) else read_recording(source, rom=rom)
        self._rom = rom
        if isinstance(self._source, Console):
            spec = CONSOLES[self._source.name]
        else:
            spec = resolve_recording(self._source, rom).require_console("it has no RAM to search").game.spec
        self._addresses = np.array(spec.searched_addresses)
        self._memory = self._read(None if isinstance(self._source, Console) else 0)
        self._candidates = Candidates(self._addresses, self._memory)

    def equals(self, number: int, frame: int | None = None) -> Self:
        """Keep the candidates that are this number, as the screen shows it."""
        if not isinstance(number, int | np.integer) or not 0 <= number < 2**53:
            raise RamcadeError(f"The number to look for is a whole number from 0 up, not {number!r:.60}.")
        return self._narrow("equals", frame, int(number))

    def rose(self, frame: int | None = None) -> Self:
        return self._narrow("rose", frame)

    def fell(self, frame: int | None = None) -> Self:
        return self._narrow("fell", frame)

    def changed(self, frame: int | None = None) -> Self:
        return self._narrow("changed", frame)

    def same(self, frame: int | None = None) -> Self:
        return self._narrow("same", frame)

    @property
    def expressions(self) -> list[str]:
        """The simplest 30 candidates, as a game file writes them."""
        _, rows = self._candidates.results(self._memory)
        return [expression for expression, _ in rows]

    def __len__(self) -> int:
        count, _ = self._candidates.results(self._memory)
        return count

    def __repr__(self) -> str:
        return f"RamSearch({len(self):,} candidates: {', '.join(self.expressions[:8])})"

    def _narrow(self, comparison: Comparison, frame: int | None, number: int = 0) -> Self:
        self._memory = self._read(frame)
        self._candidates.narrow(comparison, self._memory, number)
        return self

    def _read(self, frame: int | None) -> Bytes:
        source = self._source
        if isinstance(source, Console):
            if frame is not None:
                raise RamcadeError("A console is read as it is now. Step it to the moment, and leave out `frame`.")
            return source.read(self._addresses)[:1].ravel()
        if not isinstance(frame, int | np.integer) or not 0 <= frame <= source.length:
            raise RamcadeError(f"Give a `frame` of the recording, from 0 to {source.length:,}, not {frame!r:.60}.")
        with console_at_start(source, self._rom, "The recording") as console:
            console.run(source.pads[None, :frame], NOTHING_WATCHED)
            return console.read(self._addresses).ravel()


@contextmanager
def console_at_start(recording: Recording, rom: PathLike | None, name: str) -> Iterator[Console]:
    """Yield a console with one machine, before a recording's first frame. `name` is for messages."""
    task = resolve_recording(recording, rom).require_console("it has no RAM to search")
    with make_env(task.without_observations(), threads=1) as envs:
        start_replay(recording, envs, name, skip_noops=False)
        DriftDetector(recording, envs, f"{name}'s replay").check_frame(0)
        yield envs.backend.console


def _decode_all(memory: Bytes) -> Indices:
    """Return the number at each byte in each encoding, shape (encodings, bytes)."""
    return np.array([encoding.decode(memory) for encoding in ENCODINGS])


def _positional(digits: Indices, base: int) -> Indices:
    """Return the number in each row of digits, the most significant first."""
    numbers: Indices = digits @ base ** np.arange(digits.shape[1])[::-1]
    return numbers
