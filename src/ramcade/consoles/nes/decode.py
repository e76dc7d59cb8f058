"""Decoding a cartridge's program once, ahead of time, for `sprint`.

Code cannot be told from data, so every byte is decoded as if an instruction began there.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ramcade.consoles.nes import bus, unofficial
from ramcade.consoles.nes.opcodes import OPCODES, Access, Opcode
from ramcade.consoles.nes.records import BANK, Array


class Region(IntEnum):
    """What is known beforehand of the memory that an instruction uses."""

    ANY = 0
    RAM = 1


class Instruction(NamedTuple):
    opcode: Opcode
    region: Region


def _regions(opcode: Opcode) -> list[Region]:
    rare = opcode.operation.__module__ == unofficial.__name__ or opcode.access == Access.WRITE_HIGH
    if rare or opcode.name in ("brk", "rti", "cli", "sei", "plp") or (opcode.name == "nop" and opcode.mode != "imp"):
        return []
    if opcode.access < Access.READ or opcode.mode in ("izx", "izy"):
        return [Region.ANY]
    return [Region.RAM] if opcode.length == 2 else [Region.ANY, Region.RAM]


INSTRUCTIONS = list(dict.fromkeys(Instruction(opcode, region) for opcode in OPCODES for region in _regions(opcode)))
HANDLERS: list[tuple[Instruction, ...]] = [(), *((instruction,) for instruction in INSTRUCTIONS)]
"""What each handler runs. Handler 0 runs nothing, and leaves the instruction to `step`."""
OVERRUN = max(sum(instruction.opcode.cycles + 2 for instruction in handler) for handler in HANDLERS)


def decode(prg: Array) -> tuple[Array, Array]:
    """The handler and the operand for each byte of `prg`."""
    numbers = {handler: number for number, handler in enumerate(HANDLERS)}
    table = np.array([[numbers.get((Instruction(opcode, region),), 0) for region in Region] for opcode in OPCODES])
    lengths = np.array([opcode.length for opcode in OPCODES])[prg]
    modes = np.array([opcode.mode for opcode in OPCODES])
    low, high = np.roll(prg, -1).astype(np.int32), np.roll(prg, -2).astype(np.int32)
    operands = np.where(lengths == 3, low | high << 8, low)

    reach = np.isin(modes, ("abx", "aby"))[prg] * 0xFF
    in_ram = (operands + reach < bus.PPU) & (table[prg, Region.RAM] > 0)
    handlers = table[prg, np.where(in_ram, Region.RAM, Region.ANY)]

    # Which bank comes next is not known yet, so nothing may run or branch out of its own.
    following = np.arange(len(prg)) % BANK + lengths
    target = following + np.where((modes == "rel")[prg], (low ^ 0x80) - 0x80, 0)
    handlers[(following >= BANK) | (target < 0) | (target >= BANK)] = 0
    return handlers, operands
