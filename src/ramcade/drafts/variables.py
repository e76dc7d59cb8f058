"""The Variable: a number that is stored in some bytes of RAM, with the evidence for what it means."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ramcade.types import Bytes, Indices

Encoding = Literal["binary", "digit", "bcd"]
Confidence = Literal["high", "medium", "low"]

BASES = {"binary": 256, "digit": 10, "bcd": 100}


class Part(NamedTuple):
    """One byte of a variable."""

    offset: int
    weight: int = 1
    encoding: Encoding = "binary"


@dataclass(frozen=True)
class Variable:
    """The weighted sum of its parts, divided by `divisor`, plus `addend`."""

    parts: tuple[Part, ...]
    """The most significant first."""
    divisor: int = 1
    addend: int = 0
    evidence: tuple[str, ...] = ()
    confidence: Confidence = "low"

    @property
    def offsets(self) -> list[int]:
        return [part.offset for part in self.parts]

    def read(self, memory: Bytes) -> Indices:
        """Return its value, given all of RAM along the last axis."""
        return self.decode(memory[..., self.offsets])

    def decode(self, values: Bytes) -> Indices:
        """Return its value, given the bytes of its parts along the last axis."""
        total = np.zeros(values.shape[:-1], np.int64)
        for part, byte in zip(self.parts, np.moveaxis(values.astype(np.int64), -1, 0), strict=True):
            units = byte % 16 % 10
            tens = byte // 16 % 10
            total += part.weight * {"binary": byte, "digit": units, "bcd": 10 * tens + units}[part.encoding]
        return total // self.divisor + self.addend

    def with_evidence(self, evidence: str, confidence: Confidence | None = None) -> "Variable":
        return replace(self, evidence=(*self.evidence, evidence), confidence=confidence or self.confidence)

    def expression(self, addresses: Indices) -> str:
        """Return the shortest expression that reads it in a game file, given the address of each offset."""
        terms = self._terms(addresses[self.offsets].tolist())
        text = " + ".join(terms)
        if self.divisor != 1:
            text = f"{text} // {self.divisor}" if len(terms) == 1 else f"({text}) // {self.divisor}"
        return f"{text} {'+' if self.addend > 0 else '-'} {abs(self.addend)}" if self.addend else text

    def _terms(self, addresses: list[int]) -> list[str]:
        """Return one term if the parts are consecutive digits at consecutive addresses, or else one for each part."""
        first, last = self.parts[0], self.parts[-1]
        count = len(self.parts)
        weights = [last.weight * BASES[first.encoding] ** power for power in reversed(range(count))]
        # Consecutive offsets are not enough, since cartridge RAM does not adjoin the console's.
        if np.ptp(addresses) == count - 1:
            for stride in (1, -1):
                consecutive = [Part(first.offset + stride * i, weights[i], first.encoding) for i in range(count)]
                if tuple(consecutive) == self.parts:
                    return [_term(last.weight, first.encoding, min(addresses), count, little_endian=stride < 0)]
        return [_term(part.weight, part.encoding, address) for part, address in zip(self.parts, addresses, strict=True)]


def offsets_of(variables: Iterable[Variable | None]) -> set[int]:
    return {offset for variable in variables if variable for offset in variable.offsets}


def _term(weight: int, encoding: Encoding, address: int, count: int = 1, little_endian: bool = False) -> str:
    """Return an expression such as `u16le(0x20)` or `10 * digits(0x7DE, 5)`."""
    if encoding != "binary":
        function = "bcd" if encoding == "bcd" else "digits"
        suffix = "_le" if little_endian else ""
        call = f"{function}{suffix}(0x{address:X}, {count})"
    elif count == 1:
        call = f"u8(0x{address:X})"
    else:
        order = "le" if little_endian else "be"
        call = f"u{8 * count}{order}(0x{address:X})"
    return call if weight == 1 else f"{weight} * {call}"
