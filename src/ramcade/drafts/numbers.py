"""A number that some bytes spell, and what is known of it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ramcade.drafts.bench import ADDRESSES
from ramcade.types import Bytes, Indices

Encoding = Literal["binary", "digit", "bcd"]
Confidence = Literal["high", "medium", "low"]


class Part(NamedTuple):
    cell: int
    weight: int = 1
    encoding: Encoding = "binary"


@dataclass(frozen=True)
class Number:
    parts: tuple[Part, ...]
    """The most significant first."""
    divisor: int = 1
    evidence: tuple[str, ...] = ()
    confidence: Confidence = "low"

    @property
    def cells(self) -> list[int]:
        return [part.cell for part in self.parts]

    @property
    def addresses(self) -> list[int]:
        return [int(ADDRESSES[cell]) for cell in self.cells]

    def of(self, values: Bytes) -> Indices:
        """From the bytes of its cells, along the last axis."""
        total = np.zeros(values.shape[:-1], np.int64)
        for part, byte in zip(self.parts, np.moveaxis(values.astype(np.int64), -1, 0), strict=True):
            units, tens = byte % 16 % 10, byte // 16 % 10
            total += part.weight * {"binary": byte, "digit": units, "bcd": 10 * tens + units}[part.encoding]
        return total // self.divisor

    def given(self, evidence: str, confidence: Confidence | None = None) -> "Number":
        return replace(self, evidence=(*self.evidence, evidence), confidence=confidence or self.confidence)

    @property
    def expression(self) -> str:
        """In the language of game files, as shortly as it allows."""
        first, last, count = self.parts[0], self.parts[-1], len(self.parts)
        base = {"binary": 256, "digit": 10, "bcd": 100}[first.encoding]
        for way in (1, -1):
            run = tuple(
                Part(first.cell + way * i, last.weight * base ** (count - 1 - i), first.encoding) for i in range(count)
            )
            if (
                run == self.parts and np.ptp(self.addresses) == count - 1
            ):  # Cartridge RAM does not adjoin the console's.
                terms = [_scaled(last.weight, _call(first.encoding, min(self.addresses), count, way < 0))]
                break
        else:
            terms = [_scaled(p.weight, _call(p.encoding, int(ADDRESSES[p.cell]), 1, False)) for p in self.parts]
        text = " + ".join(terms)
        return text if self.divisor == 1 else f"{text if len(terms) == 1 else f'({text})'} // {self.divisor}"


def _call(encoding: Encoding, address: int, count: int, low_first: bool) -> str:
    if encoding == "binary":
        return f"u{8 * count}{('le' if low_first else 'be') * (count > 1)}(0x{address:X})"
    return f"{'bcd' if encoding == 'bcd' else 'digits'}{'_le' * low_first}(0x{address:X}, {count})"


def _scaled(weight: int, text: str) -> str:
    return text if weight == 1 else f"{weight} * {text}"
