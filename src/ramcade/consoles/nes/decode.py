"""Decoding a cartridge's program once, ahead of time, for `sprint`.

Code cannot be told from data, so every byte is decoded as if an instruction began there.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ramcade.consoles.nes import bus, unofficial
from ramcade.consoles.nes.idioms import IDIOMS
from ramcade.consoles.nes.opcodes import OPCODES, Access, Opcode
from ramcade.consoles.nes.records import BANK, Array


class Region(IntEnum):
    """What is known beforehand of the memory that an instruction uses."""

    ANY = 0
    RAM = 1
    PORT = 2
    """A register of the PPU, the APU, a pad or the mapper."""


class Instruction(NamedTuple):
    opcode: Opcode
    region: Region


def _regions(opcode: Opcode) -> list[Region]:
    if opcode.operation.__module__ == unofficial.__name__ or opcode.name == "nop":
        common = opcode.mode == "imm" or opcode == ("nop", "imp", 2)
        return [Region.ANY] if common else []
    if opcode.name in ("brk", "rti", "cli", "sei", "plp") or opcode.access == Access.WRITE_HIGH:
        return []
    if opcode.access < Access.READ or opcode.mode in ("izx", "izy"):
        return [Region.ANY]
    if opcode.length == 2:
        return [Region.RAM]
    return list(Region) if opcode.name[:2] in ("ld", "st") or opcode.name == "bit" else [Region.ANY, Region.RAM]


def _parse(text: str) -> Instruction:
    """An instruction of an idiom, such as "lda abx" or "inx"."""
    name, *mode = text.split()
    opcode = next(opcode for opcode in OPCODES if opcode.name == name and mode in ([], [opcode.mode]))
    return Instruction(opcode, Region.RAM if Region.RAM in _regions(opcode) else Region.ANY)


INSTRUCTIONS = list(dict.fromkeys(Instruction(opcode, region) for opcode in OPCODES for region in _regions(opcode)))
STOP, LIVE = 0, 1
"""The handlers that leave an instruction to `step`, and that decode one from RAM."""
HANDLERS: list[tuple[Instruction, ...]] = [
    (),
    (),
    *((instruction,) for instruction in INSTRUCTIONS),
    *sorted((tuple(map(_parse, idiom.split(","))) for idiom in IDIOMS), key=len),
]
"""What each handler runs."""
OVERRUN = max(sum(instruction.opcode.cycles + 2 for instruction in handler) for handler in HANDLERS)

_NUMBERS = {handler: number for number, handler in enumerate(HANDLERS)}
_SINGLES = np.array([[_NUMBERS.get((Instruction(opcode, region),), STOP) for region in Region] for opcode in OPCODES])
GENERAL = np.where(_SINGLES[:, Region.ANY], _SINGLES[:, Region.ANY], _SINGLES[:, Region.RAM]).astype(np.uint16)
"""For each opcode, a handler that suits any operand."""


def decode(prg: Array) -> tuple[Array, Array]:
    """The handler and the operand for each byte of `prg`."""
    lengths = np.array([opcode.length for opcode in OPCODES])[prg]
    modes = np.array([opcode.mode for opcode in OPCODES])
    low, high = np.roll(prg, -1).astype(np.int32), np.roll(prg, -2).astype(np.int32)
    operands = np.where(lengths == 3, low | high << 8, low)

    in_ram = operands + np.isin(modes, ("abx", "aby"))[prg] * 0xFF < bus.PPU
    writes = np.array([opcode.access == Access.WRITE for opcode in OPCODES])[prg]
    is_port = (operands >= bus.PPU) & (operands < bus.WRAM) | (operands >= bus.PRG) & writes
    handlers = _SINGLES[prg, np.select([in_ram, is_port], [Region.RAM, Region.PORT], Region.ANY)]
    handlers = np.where(handlers, handlers, GENERAL[prg])

    # Which bank comes next is not known yet, so nothing may run or branch out of its own.
    following = np.arange(len(prg)) % BANK + lengths
    target = following + np.where((modes == "rel")[prg], (low ^ 0x80) - 0x80, 0)
    handlers[(following >= BANK) | (target < 0) | (target >= BANK)] = STOP
    return _fuse(handlers), operands


def _fuse(singles: Array) -> Array:
    """Give each byte the handler of the longest idiom that starts there."""
    handlers = singles.copy()
    starts: dict[tuple[Instruction, ...], Array] = {(): np.arange(len(singles))}

    def find(idiom: tuple[Instruction, ...]) -> Array:
        if idiom not in starts:
            before = find(idiom[:-1])
            offset = sum(opcode.length for opcode, _ in idiom[:-1])
            starts[idiom] = before[(singles[before + offset] if offset else singles) == _NUMBERS[idiom[-1:]]]
        return starts[idiom]

    for number, idiom in enumerate(HANDLERS):
        if len(idiom) > 1:
            handlers[find(idiom)] = number
    return handlers
