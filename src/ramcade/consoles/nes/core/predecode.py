"""Predecoding of a cartridge's program for the fast interpreter.

Code cannot be told from data, so every byte is decoded as if an instruction began there.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ramcade.consoles.nes.core import bus, unofficial
from ramcade.consoles.nes.core.opcodes import OPCODES, Access, Opcode
from ramcade.consoles.nes.core.state import BANK, Array

# Sequences that the fast interpreter runs with one dispatch. These saved the most dispatches over some thirty games,
# and each adds about 0.1 s to the first compile. A branch comes last, and absolute addresses must be in console RAM.
SUPERINSTRUCTIONS = (
    "adc imm, sta zp",
    "and imm, beq",
    "and imm, bne",
    "and imm, cmp imm",
    "asl acc, asl acc",
    "asl acc, rol zp",
    "clc, adc imm",
    "clc, adc zp",
    "cmp imm, bcc",
    "cmp imm, bcs",
    "cmp imm, beq",
    "cmp imm, bne",
    "cmp zp, beq",
    "cpx imm, bcc",
    "cpx imm, bne",
    "dec zp, bne",
    "dex, bne",
    "dex, bpl",
    "dex, dex",
    "dey, bne",
    "dey, bpl",
    "dey, sta izy",
    "inx, bne",
    "inx, cpx imm, bne",
    "inx, inx",
    "iny, bne",
    "iny, lda izy",
    "lda abs, and imm",
    "lda abs, beq",
    "lda abs, bne",
    "lda abs, cmp imm",
    "lda abx, and imm",
    "lda abx, beq",
    "lda abx, bne",
    "lda abx, sta aby",
    "lda aby, sta abx",
    "lda imm, sta abs",
    "lda imm, sta abx",
    "lda imm, sta zp",
    "lda izy, iny",
    "lda zp, and imm",
    "lda zp, beq",
    "lda zp, bne",
    "lda zp, clc, adc imm",
    "lda zp, cmp imm",
    "lda zp, sta abx",
    "ldy imm, lda izy",
    "ldy zp, lda aby",
    "lsr acc, lsr acc",
    "lsr acc, lsr acc, lsr acc, lsr acc",
    "sbc imm, sta zp",
    "sec, sbc imm",
    "sta abs, lda abs",
    "sta abx, inx",
    "sta abx, iny",
    "sta aby, iny",
    "sta zp, lda imm",
    "sta zp, lda zp",
    "sta zp, stx zp",
)


class Region(IntEnum):
    """What is known before run time of the memory that an instruction accesses."""

    ANY = 0
    RAM = 1
    PORT = 2
    """A register of the PPU, the APU, a controller or the mapper."""


class Instruction(NamedTuple):
    opcode: Opcode
    region: Region


def _regions(opcode: Opcode) -> list[Region]:
    """Return the regions for which an opcode has a handler. With none, the exact interpreter runs it."""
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
    """Parse one instruction of a superinstruction, such as "lda abx" or "inx"."""
    name, *mode = text.split()
    opcode = next(opcode for opcode in OPCODES if opcode.name == name and mode in ([], [opcode.mode]))
    return Instruction(opcode, Region.RAM if Region.RAM in _regions(opcode) else Region.ANY)


INSTRUCTIONS = list(dict.fromkeys(Instruction(opcode, region) for opcode in OPCODES for region in _regions(opcode)))
STOP = 0
"""The handler that leaves an instruction to the exact interpreter."""
DECODE_RAM = 1
"""The handler that decodes an instruction from RAM."""
HANDLERS: list[tuple[Instruction, ...]] = [
    (),
    (),
    *((instruction,) for instruction in INSTRUCTIONS),
    *sorted((tuple(map(_parse, sequence.split(","))) for sequence in SUPERINSTRUCTIONS), key=len),
]
"""The instructions that each handler runs."""
MAX_HANDLER_CYCLES = max(sum(instruction.opcode.cycles + 2 for instruction in handler) for handler in HANDLERS)
"""The most cycles that one handler can take."""

_NUMBERS = {handler: number for number, handler in enumerate(HANDLERS)}
_SINGLES = np.array([[_NUMBERS.get((Instruction(opcode, region),), STOP) for region in Region] for opcode in OPCODES])
GENERIC_HANDLERS = np.where(_SINGLES[:, Region.ANY], _SINGLES[:, Region.ANY], _SINGLES[:, Region.RAM]).astype(np.uint16)
"""For each opcode, a handler that suits any operand."""


def decode(prg: Array) -> tuple[Array, Array]:
    """Return the handler and the operand for each byte of `prg`, each of shape (len(prg),)."""
    lengths = np.array([opcode.length for opcode in OPCODES])[prg]
    modes = np.array([opcode.mode for opcode in OPCODES])
    low = np.roll(prg, -1).astype(np.int32)
    high = np.roll(prg, -2).astype(np.int32)
    operands = np.where(lengths == 3, low | (high << 8), low)

    in_ram = operands + np.where(np.isin(modes, ("abx", "aby"))[prg], 0xFF, 0) < bus.PPU
    writes = np.array([opcode.access == Access.WRITE for opcode in OPCODES])[prg]
    is_port = ((operands >= bus.PPU) & (operands < bus.WRAM)) | ((operands >= bus.PRG) & writes)
    handlers = _SINGLES[prg, np.select([in_ram, is_port], [Region.RAM, Region.PORT], Region.ANY)]
    handlers = np.where(handlers, handlers, GENERIC_HANDLERS[prg])

    # The next bank is not known until run time, so an instruction that runs or branches out of its bank stops.
    following = np.arange(len(prg)) % BANK + lengths
    target = following + np.where((modes == "rel")[prg], (low ^ 0x80) - 0x80, 0)
    handlers[(following >= BANK) | (target < 0) | (target >= BANK)] = STOP
    return _fuse(handlers), operands


def _fuse(singles: Array) -> Array:
    """Return the handlers, with that of the longest superinstruction that starts at each byte."""
    handlers = singles.copy()
    starts: dict[tuple[Instruction, ...], Array] = {(): np.arange(len(singles))}

    def find(sequence: tuple[Instruction, ...]) -> Array:
        if sequence not in starts:
            before = find(sequence[:-1])
            offset = sum(opcode.length for opcode, _ in sequence[:-1])
            starts[sequence] = before[(singles[before + offset] if offset else singles) == _NUMBERS[sequence[-1:]]]
        return starts[sequence]

    for number, sequence in enumerate(HANDLERS):
        if len(sequence) > 1:
            handlers[find(sequence)] = number
    return handlers
