"""Narrows down which bytes hold a number, in whichever encoding."""

from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ramcade.types import Bytes, Indices

Test = Literal["changed", "same", "rose", "fell", "equals"]
MOST_SHOWN = 30


class Form(NamedTuple):
    function: str
    length: int

    def values(self, memory: Bytes) -> Indices:
        """At each address; -1 where the bytes are not of this form."""
        rows = sliding_window_view(np.pad(memory, (0, self.length - 1)).astype(np.int64), self.length)
        rows, units, tens = (
            each[:, ::-1] if self.function.endswith("le") else each for each in (rows, rows % 16, rows // 16)
        )
        if self.function.startswith("bcd"):
            base, places, valid = 100, 10 * tens + units, ((units < 10) & (tens < 10)).all(axis=1)
        elif self.function.startswith("digits"):  # which may be tiles or letters, such as 0x30 to 0x39
            base, places, valid = 10, units, ((units < 10) & (tens == tens[:, :1])).all(axis=1)
        else:
            base, places, valid = 256, rows, np.ones(len(rows), bool)
        return np.where(valid, places @ base ** np.arange(self.length)[::-1], -1)

    def expression(self, address: int) -> str:
        return f"{self.function}(0x{address:X}{'' if self.function[0] == 'u' else f', {self.length}'})"


FORMS = (
    *(Form("u8", 1), Form("bcd", 1), Form("u16le", 2), Form("u16be", 2)),
    *(Form(name, length) for length in (2, 3, 4, 5, 6) for name in ("digits", "digits_le")),
    *(Form(name, length) for length in (2, 3, 4) for name in ("bcd", "bcd_le")),
    *(Form("u24le", 3), Form("u24be", 3)),
)
DRESSINGS = (("{}", 1, 0), ("{} + 1", 1, 1), ("10 * {}", 10, 0), ("100 * {}", 100, 0))
"""A screen often shows one more than is stored, or zeros that are not stored at all."""


class Finder:
    def __init__(self, addresses: Indices, memory: Bytes) -> None:
        self._addresses, self._before = addresses, _values(memory)
        unbroken = [np.roll(addresses, 1 - form.length) - addresses == form.length - 1 for form in FORMS]
        self._left = np.array([np.array(unbroken) & (self._before >= 0)] * len(DRESSINGS))
        self._compared = False
        self.history: list[str] = []

    def narrow(self, test: Test, memory: Bytes, number: int = 0) -> None:
        """`changed`, `same`, `rose` and `fell` compare with the memory of the last test."""
        now, before = _values(memory), self._before
        if test == "equals":
            self._left &= np.array([now * scale + offset == number for _, scale, offset in DRESSINGS])
        else:
            self._left &= {"changed": now != before, "same": now == before, "rose": now > before, "fell": now < before}[
                test
            ]
        self._left &= now >= 0
        self._before, self._compared = now, self._compared or test == "equals"
        self.history.append(f"= {number}" if test == "equals" else test)

    @property
    def addresses(self) -> list[int]:
        """Where the numbers that are left begin."""
        found: list[int] = self._addresses[self._left.any(axis=(0, 1))].tolist()
        return found

    def results(self, memory: Bytes) -> tuple[int, list[tuple[str, int]]]:
        """How many are left; and the simplest few, with their values."""
        left, now = self._left if self._compared else self._left[:1], _values(memory)
        rows = []
        for dressing, form, cell in islice(np.argwhere(left), MOST_SHOWN):
            text, scale, offset = DRESSINGS[dressing]
            rows.append(
                (text.format(FORMS[form].expression(self._addresses[cell])), int(now[form, cell] * scale + offset))
            )
        return int(left.sum()), rows


def _values(memory: Bytes) -> Indices:
    return np.array([form.values(memory) for form in FORMS])
