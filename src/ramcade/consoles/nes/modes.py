"""The 6502's addressing modes: each turns an operand into an address. See `cpu` for `c` and `s`."""

from ramcade.consoles.nes.records import Machine
from ramcade.jit import inline, wide


@inline
def pointer(s: Machine, address: int) -> int:
    return wide(s.ram[address & 0xFF]) | wide(s.ram[address + 1 & 0xFF]) << 8


@inline
def indexed(c: Machine, base: int, index: int) -> int:
    c.crossed = (base & 0xFF) + index >> 8
    return base + index & 0xFFFF


@inline
def direct(c: Machine, s: Machine, operand: int) -> int:
    return operand


@inline
def zero_page_x(c: Machine, s: Machine, operand: int) -> int:
    return operand + c.x & 0xFF


@inline
def zero_page_y(c: Machine, s: Machine, operand: int) -> int:
    return operand + c.y & 0xFF


@inline
def absolute_x(c: Machine, s: Machine, operand: int) -> int:
    return indexed(c, operand, c.x)


@inline
def absolute_y(c: Machine, s: Machine, operand: int) -> int:
    return indexed(c, operand, c.y)


@inline
def indirect_x(c: Machine, s: Machine, operand: int) -> int:
    return pointer(s, operand + c.x)


@inline
def indirect_y(c: Machine, s: Machine, operand: int) -> int:
    return indexed(c, pointer(s, operand), c.y)
