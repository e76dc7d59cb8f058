"""The SM83's opcode matrix. An instruction reads a source, applies an operation, and writes a destination.

Each byte that it fetches, reads or writes takes one cycle, and some instructions wait a little before they write.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ramcade.consoles.gameboy.core import instructions as op
from ramcade.consoles.gameboy.core import operands as cpu
from ramcade.consoles.gameboy.core.operands import unchanged
from ramcade.consoles.gameboy.core.state import Machine

Operation = Callable[[Machine, int], int]

STOP, HALT, PREFIX, RETI, DI, EI = 0x10, 0x76, 0xCB, 0xD9, 0xF3, 0xFB
PREFIXED = 0x100
"""The index of the first opcode that follows the byte PREFIX."""


class Access(IntEnum):
    REGISTER = 0
    """Or an immediate value, or nothing."""
    BYTE = 1
    WORD = 2
    STACK = 3


class Operand(NamedTuple):
    get: Operation = unchanged
    """Returns its value or, if it is in memory, its address."""
    set: Operation = unchanged
    access: Access = Access.REGISTER
    length: int = 0
    """The bytes that it adds to an instruction."""

    @property
    def cycles(self) -> int:
        return min(int(self.access), 2)


NOTHING = Operand()
A = Operand(cpu.get_a, cpu.set_a)
B, C = Operand(cpu.get_b, cpu.set_b), Operand(cpu.get_c, cpu.set_c)
D, E = Operand(cpu.get_d, cpu.set_d), Operand(cpu.get_e, cpu.set_e)
H, L = Operand(cpu.get_h, cpu.set_h), Operand(cpu.get_l, cpu.set_l)
AF, BC = Operand(cpu.get_af, cpu.set_af), Operand(cpu.get_bc, cpu.set_bc)
DE, HL = Operand(cpu.get_de, cpu.set_de), Operand(cpu.get_hl, cpu.set_hl)
SP, PC = Operand(cpu.get_sp, cpu.set_sp), Operand(set=cpu.set_pc)
N8, N16 = Operand(cpu.immediate, length=1), Operand(cpu.immediate, length=2)
RELATIVE = Operand(cpu.relative, length=1)
STACK = Operand(access=Access.STACK)


def at(address: Operation, length: int = 0) -> Operand:
    """Return the operand that is the byte of memory at an address."""
    return Operand(address, access=Access.BYTE, length=length)


class Opcode(NamedTuple):
    name: str
    destination: Operand = NOTHING
    source: Operand = NOTHING
    operation: Operation = unchanged
    delay: int = 0
    """The cycles between its read and its write, in which it does not use the bus."""
    condition: Operation | None = None

    @property
    def operand_length(self) -> int:
        return self.destination.length + self.source.length

    @property
    def waits_for_condition(self) -> bool:
        """Whether testing its condition takes a cycle, as for RET."""
        return self.condition is not None and self.source == STACK

    @property
    def is_control(self) -> bool:
        """Whether it changes the CPU's own state: whether it runs, or takes interrupts."""
        return self.name in ("stop", "halt", "reti", "di", "ei", "illegal")


# The groups in which the opcodes' bits name things.
REGISTERS = (B, C, D, E, H, L, at(cpu.get_hl), A)
PAIRS = (BC, DE, HL, SP)
POINTERS = (at(cpu.get_bc), at(cpu.get_de), at(cpu.hl_increment), at(cpu.hl_decrement))
CONDITIONS = (cpu.not_zero, cpu.is_zero, cpu.no_carry, cpu.has_carry)
ARITHMETIC = {"add": op.add, "adc": op.adc, "sub": op.sub, "sbc": op.sbc}
ARITHMETIC |= {"and": op.and_, "xor": op.xor, "or": op.or_, "cp": op.sub}
SHIFTS = (op.rlc, op.rrc, op.rl, op.rr, op.sla, op.sra, op.swap, op.srl)


def _matrix() -> list[Opcode]:
    table = {
        0x00: Opcode("nop"),
        0x08: Opcode("ld", Operand(cpu.immediate, access=Access.WORD, length=2), SP),
        STOP: Opcode("stop", source=N8),
        0x18: Opcode("jr", PC, RELATIVE, delay=1),
        0x27: Opcode("daa", A, A, op.daa),
        0x2F: Opcode("cpl", A, A, op.cpl),
        0x37: Opcode("scf", operation=op.scf),
        0x3F: Opcode("ccf", operation=op.ccf),
        HALT: Opcode("halt"),
        0xC3: Opcode("jp", PC, N16, delay=1),
        0xC9: Opcode("ret", PC, STACK, delay=1),
        0xCD: Opcode("call", STACK, N16, op.call, delay=1),
        RETI: Opcode("reti", PC, STACK, delay=1),
        0xE0: Opcode("ldh", at(cpu.high_immediate, 1), A),
        0xE2: Opcode("ldh", at(cpu.high_c), A),
        0xE8: Opcode("add", SP, N8, op.add_sp, delay=2),
        0xE9: Opcode("jp", PC, HL),
        0xEA: Opcode("ld", at(cpu.immediate, 2), A),
        0xF0: Opcode("ldh", A, at(cpu.high_immediate, 1)),
        0xF2: Opcode("ldh", A, at(cpu.high_c)),
        DI: Opcode("di"),
        0xF8: Opcode("ld", HL, N8, op.add_sp, delay=1),
        0xF9: Opcode("ld", SP, HL, delay=1),
        0xFA: Opcode("ld", A, at(cpu.immediate, 2)),
        EI: Opcode("ei"),
    }
    for i, (pair, pointer, stacked) in enumerate(zip(PAIRS, POINTERS, (BC, DE, HL, AF), strict=True)):
        table[0x01 + 16 * i] = Opcode("ld", pair, N16)
        table[0x02 + 16 * i] = Opcode("ld", pointer, A)
        table[0x03 + 16 * i] = Opcode("inc", pair, pair, op.inc16, delay=1)
        table[0x09 + 16 * i] = Opcode("add", HL, pair, op.add_hl, delay=1)
        table[0x0A + 16 * i] = Opcode("ld", A, pointer)
        table[0x0B + 16 * i] = Opcode("dec", pair, pair, op.dec16, delay=1)
        table[0xC1 + 16 * i] = Opcode("pop", stacked, STACK)
        table[0xC5 + 16 * i] = Opcode("push", STACK, stacked, delay=1)
    for i, (condition, shift) in enumerate(zip(CONDITIONS, SHIFTS, strict=False)):
        table[0x07 + 8 * i] = Opcode(f"{shift.__name__}a", Operand(set=op.set_a_clearing_z), A, shift)
        for first, unconditional in ((0x20, 0x18), (0xC0, 0xC9), (0xC2, 0xC3), (0xC4, 0xCD)):
            table[first + 8 * i] = table[unconditional]._replace(condition=condition)
    for i, (register, (name, arithmetic), shift) in enumerate(zip(REGISTERS, ARITHMETIC.items(), SHIFTS, strict=True)):
        result = NOTHING if name == "cp" else A
        table[0x04 + 8 * i] = Opcode("inc", register, register, op.inc)
        table[0x05 + 8 * i] = Opcode("dec", register, register, op.dec)
        table[0x06 + 8 * i] = Opcode("ld", register, N8)
        table[0xC6 + 8 * i] = Opcode(name, result, N8, arithmetic)
        table[0xC7 + 8 * i] = Opcode("rst", STACK, Operand(cpu.restart_vector), op.call, delay=1)
        for j, other in enumerate(REGISTERS):
            table.setdefault(0x40 + 8 * i + j, Opcode("ld", register, other))  # HALT is where `ld [hl], [hl]` would be.
            table[0x80 + 8 * i + j] = Opcode(name, result, other, arithmetic)
            table[PREFIXED + 8 * i + j] = Opcode(shift.__name__, other, other, shift)
            table[PREFIXED + 0x40 + 8 * i + j] = Opcode("bit", NOTHING, other, op.bit)
            table[PREFIXED + 0x80 + 8 * i + j] = Opcode("res", other, other, op.res)
            table[PREFIXED + 0xC0 + 8 * i + j] = Opcode("set", other, other, op.set_)
    return [table.get(index, Opcode("illegal")) for index in range(2 * PREFIXED)]


OPCODES = _matrix()
