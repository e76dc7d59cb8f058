"""RAM search, as in an emulator's cheat finder: narrows down which bytes hold a number, in any common encoding."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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


class RamSearch:
    def __init__(self, addresses: Indices, memory: Bytes) -> None:
        self._addresses = addresses
        self._previous = _decode_all(memory)
        # A number cannot span two regions of RAM.
        contiguous = [np.roll(addresses, 1 - each.length) - addresses == each.length - 1 for each in ENCODINGS]
        valid = np.array(contiguous) & (self._previous >= 0)
        self._candidates = np.repeat(valid[None], len(DISPLAY_TRANSFORMS), axis=0)
        """Shape (transforms, encodings, bytes)."""
        self._has_compared_with_screen = False
        self.history: list[str] = []

    def narrow(self, comparison: Comparison, memory: Bytes, number: int = 0) -> None:
        """Keep the candidates that equal `number`, or that compare so with their values at the last call."""
        values = _decode_all(memory)
        if comparison == "equals":
            self._candidates &= np.array([transform.apply(values) == number for transform in DISPLAY_TRANSFORMS])
            self._has_compared_with_screen = True
            self.history.append(f"= {number}")
        else:
            self._candidates &= _OPERATORS[comparison](values, self._previous)
            self.history.append(comparison)
        self._candidates &= values >= 0
        self._previous = values

    @property
    def addresses(self) -> list[int]:
        """The first address of each remaining candidate."""
        addresses: list[int] = self._addresses[self._candidates.any(axis=(0, 1))].tolist()
        return addresses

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


def _decode_all(memory: Bytes) -> Indices:
    """Return the number at each byte in each encoding, shape (encodings, bytes)."""
    return np.array([encoding.decode(memory) for encoding in ENCODINGS])


def _positional(digits: Indices, base: int) -> Indices:
    """Return the number in each row of digits, the most significant first."""
    numbers: Indices = digits @ base ** np.arange(digits.shape[1])[::-1]
    return numbers
