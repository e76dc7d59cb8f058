"""The 6502's unofficial instructions, most of which combine two official ones. They are called as in `instructions`."""

from ramcade.consoles.nes.core.instructions import adc, and_, asl, compare, eor, lsr, ora, rol, ror, sbc
from ramcade.consoles.nes.core.state import Machine
from ramcade.jit import inline


@inline
def slo(nes: Machine, value: int) -> int:
    """Shift memory left, then OR it with A."""
    return ora(nes, asl(nes, value))


@inline
def rla(nes: Machine, value: int) -> int:
    """Rotate memory left, then AND it with A."""
    return and_(nes, rol(nes, value))


@inline
def sre(nes: Machine, value: int) -> int:
    """Shift memory right, then exclusive OR it with A."""
    return eor(nes, lsr(nes, value))


@inline
def rra(nes: Machine, value: int) -> int:
    """Rotate memory right, then add it to A."""
    return adc(nes, ror(nes, value))


@inline
def dcp(nes: Machine, value: int) -> int:
    """Decrement memory, then compare it with A."""
    return compare(nes, nes.a, (value - 1) & 0xFF)


@inline
def isc(nes: Machine, value: int) -> int:
    """Increment memory, then subtract it from A."""
    return sbc(nes, (value + 1) & 0xFF) ^ 0xFF


@inline
def lax(nes: Machine, value: int) -> int:
    """Load A and X."""
    nes.a = nes.x = nes.nz = value
    return value


@inline
def sax(nes: Machine, value: int) -> int:
    """Store A AND X."""
    return nes.a & nes.x


@inline
def anc(nes: Machine, value: int) -> int:
    """AND with A, then copy N to the carry."""
    nes.a = nes.nz = nes.a & value
    nes.carry = nes.a >> 7
    return value


@inline
def alr(nes: Machine, value: int) -> int:
    """AND with A, then shift A right."""
    nes.a = lsr(nes, nes.a & value)
    return value


@inline
def arr(nes: Machine, value: int) -> int:
    """AND with A, then rotate A right. C is bit 6 of the result, and V is bit 6 XOR bit 5."""
    nes.a = ror(nes, nes.a & value)
    nes.carry = (nes.a >> 6) & 1
    nes.overflow = nes.carry ^ ((nes.a >> 5) & 1)
    return value


@inline
def axs(nes: Machine, value: int) -> int:
    """Set X to (A AND X) minus the operand, with the flags of a comparison."""
    compare(nes, nes.a & nes.x, value)
    nes.x = nes.nz
    return value


@inline
def xaa(nes: Machine, value: int) -> int:
    """Set A to X AND the operand. On hardware the result is unstable."""
    nes.a = nes.nz = nes.x & value
    return value


@inline
def las(nes: Machine, value: int) -> int:
    """Set A, X and the stack pointer to the stack pointer AND memory."""
    nes.a = nes.x = nes.nz = nes.sp = nes.sp & value
    return value


@inline
def tas(nes: Machine, value: int) -> int:
    """Set the stack pointer to A AND X, and store it as SHA does."""
    nes.sp = nes.a & nes.x
    return nes.sp


@inline
def jam(nes: Machine, value: int) -> int:
    """Halt the CPU until it is reset."""
    nes.jammed = 1
    nes.pc = (nes.pc - 1) & 0xFFFF
    return value
