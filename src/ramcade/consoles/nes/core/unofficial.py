"""The 6502's unofficial instructions, most of which combine two official ones. They are called as in `instructions`."""

from ramcade.consoles.nes.core.instructions import adc, and_, asl, compare, eor, lsr, ora, rol, ror, sbc
from ramcade.consoles.nes.core.state import Machine
from ramcade.jit import inline


@inline
def slo(regs: Machine, nes: Machine, value: int) -> int:
    """Shift memory left, then OR it with A."""
    return ora(regs, nes, asl(regs, nes, value))


@inline
def rla(regs: Machine, nes: Machine, value: int) -> int:
    """Rotate memory left, then AND it with A."""
    return and_(regs, nes, rol(regs, nes, value))


@inline
def sre(regs: Machine, nes: Machine, value: int) -> int:
    """Shift memory right, then exclusive OR it with A."""
    return eor(regs, nes, lsr(regs, nes, value))


@inline
def rra(regs: Machine, nes: Machine, value: int) -> int:
    """Rotate memory right, then add it to A."""
    return adc(regs, nes, ror(regs, nes, value))


@inline
def dcp(regs: Machine, nes: Machine, value: int) -> int:
    """Decrement memory, then compare it with A."""
    return compare(regs, regs.a, (value - 1) & 0xFF)


@inline
def isc(regs: Machine, nes: Machine, value: int) -> int:
    """Increment memory, then subtract it from A."""
    return sbc(regs, nes, (value + 1) & 0xFF) ^ 0xFF


@inline
def lax(regs: Machine, nes: Machine, value: int) -> int:
    """Load A and X."""
    regs.a = regs.x = regs.nz = value
    return value


@inline
def sax(regs: Machine, nes: Machine, value: int) -> int:
    """Store A AND X."""
    return regs.a & regs.x


@inline
def anc(regs: Machine, nes: Machine, value: int) -> int:
    """AND with A, then copy N to the carry."""
    regs.a = regs.nz = regs.a & value
    regs.carry = regs.a >> 7
    return value


@inline
def alr(regs: Machine, nes: Machine, value: int) -> int:
    """AND with A, then shift A right."""
    regs.a = lsr(regs, nes, regs.a & value)
    return value


@inline
def arr(regs: Machine, nes: Machine, value: int) -> int:
    """AND with A, then rotate A right. C is bit 6 of the result, and V is bit 6 XOR bit 5."""
    regs.a = ror(regs, nes, regs.a & value)
    regs.carry = (regs.a >> 6) & 1
    nes.overflow = regs.carry ^ ((regs.a >> 5) & 1)
    return value


@inline
def axs(regs: Machine, nes: Machine, value: int) -> int:
    """Set X to (A AND X) minus the operand, with the flags of a comparison."""
    compare(regs, regs.a & regs.x, value)
    regs.x = regs.nz
    return value


@inline
def xaa(regs: Machine, nes: Machine, value: int) -> int:
    """Set A to X AND the operand. On hardware the result is unstable."""
    regs.a = regs.nz = regs.x & value
    return value


@inline
def las(regs: Machine, nes: Machine, value: int) -> int:
    """Set A, X and the stack pointer to the stack pointer AND memory."""
    regs.a = regs.x = regs.nz = nes.sp = nes.sp & value
    return value


@inline
def tas(regs: Machine, nes: Machine, value: int) -> int:
    """Set the stack pointer to A AND X, and store it as SHA does."""
    nes.sp = regs.a & regs.x
    return nes.sp


@inline
def jam(regs: Machine, nes: Machine, value: int) -> int:
    """Halt the CPU until it is reset."""
    nes.jammed = 1
    regs.pc = (regs.pc - 1) & 0xFFFF
    return value
