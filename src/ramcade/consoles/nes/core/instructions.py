"""The 6502's official instructions. `opcodes` pairs them with addressing modes.

Each takes the byte that the instruction reads (or else its operand), and returns the byte to write, which is ignored if
the instruction writes none. Assigning a result to `nes.nz` sets N and Z.
"""

from ramcade.consoles.nes.core.cpu import BREAK, SIGN_BITS, pull, push, set_status, status
from ramcade.consoles.nes.core.state import Machine
from ramcade.jit import inline, to_int


@inline
def compare(nes: Machine, register: int, value: int) -> int:
    """Set N, Z and C from `register - value`."""
    nes.carry = to_int(register >= value)
    nes.nz = (register - value) & 0xFF
    return value


# Loads, stores and transfers


@inline
def lda(nes: Machine, value: int) -> int:
    """Load A."""
    nes.a = nes.nz = value
    return value


@inline
def ldx(nes: Machine, value: int) -> int:
    """Load X."""
    nes.x = nes.nz = value
    return value


@inline
def ldy(nes: Machine, value: int) -> int:
    """Load Y."""
    nes.y = nes.nz = value
    return value


@inline
def sta(nes: Machine, value: int) -> int:
    """Store A."""
    return nes.a


@inline
def stx(nes: Machine, value: int) -> int:
    """Store X."""
    return nes.x


@inline
def sty(nes: Machine, value: int) -> int:
    """Store Y."""
    return nes.y


@inline
def tax(nes: Machine, value: int) -> int:
    """Transfer A to X."""
    nes.x = nes.nz = nes.a
    return value


@inline
def tay(nes: Machine, value: int) -> int:
    """Transfer A to Y."""
    nes.y = nes.nz = nes.a
    return value


@inline
def txa(nes: Machine, value: int) -> int:
    """Transfer X to A."""
    nes.a = nes.nz = nes.x
    return value


@inline
def tya(nes: Machine, value: int) -> int:
    """Transfer Y to A."""
    nes.a = nes.nz = nes.y
    return value


@inline
def tsx(nes: Machine, value: int) -> int:
    """Transfer the stack pointer to X."""
    nes.x = nes.nz = nes.sp
    return value


@inline
def txs(nes: Machine, value: int) -> int:
    """Transfer X to the stack pointer. No flag changes."""
    nes.sp = nes.x
    return value


@inline
def pha(nes: Machine, value: int) -> int:
    """Push A."""
    push(nes, nes.a)
    return value


@inline
def php(nes: Machine, value: int) -> int:
    """Push the status register, with B set."""
    push(nes, status(nes) | BREAK)
    return value


@inline
def pla(nes: Machine, value: int) -> int:
    """Pull A."""
    nes.a = nes.nz = pull(nes)
    return value


@inline
def plp(nes: Machine, value: int) -> int:
    """Pull the status register."""
    set_status(nes, pull(nes))
    return value


# Arithmetic and logic. The NES has no decimal mode.


@inline
def adc(nes: Machine, value: int) -> int:
    """Add with carry. V is set if both operands have one sign and the result has the other."""
    total = nes.a + value + nes.carry
    nes.overflow = (((nes.a ^ total) & (value ^ total)) >> 7) & 1
    nes.carry = total >> 8
    nes.a = nes.nz = total & 0xFF
    return value


@inline
def sbc(nes: Machine, value: int) -> int:
    """Subtract with borrow, which is adding the one's complement."""
    return adc(nes, value ^ 0xFF)


@inline
def and_(nes: Machine, value: int) -> int:
    """AND with A."""
    nes.a = nes.nz = nes.a & value
    return value


@inline
def ora(nes: Machine, value: int) -> int:
    """OR with A."""
    nes.a = nes.nz = nes.a | value
    return value


@inline
def eor(nes: Machine, value: int) -> int:
    """Exclusive OR with A."""
    nes.a = nes.nz = nes.a ^ value
    return value


@inline
def bit(nes: Machine, value: int) -> int:
    """Test bits: Z comes from `A & value`, and N and V are bits 7 and 6 of `value`."""
    nes.overflow = (value >> 6) & 1
    nes.nz = (nes.a & value) | ((value & 0x80) << 8)
    return value


@inline
def cmp(nes: Machine, value: int) -> int:
    """Compare with A."""
    return compare(nes, nes.a, value)


@inline
def cpx(nes: Machine, value: int) -> int:
    """Compare with X."""
    return compare(nes, nes.x, value)


@inline
def cpy(nes: Machine, value: int) -> int:
    """Compare with Y."""
    return compare(nes, nes.y, value)


@inline
def inc(nes: Machine, value: int) -> int:
    """Increment memory."""
    nes.nz = (value + 1) & 0xFF
    return nes.nz


@inline
def dec(nes: Machine, value: int) -> int:
    """Decrement memory."""
    nes.nz = (value - 1) & 0xFF
    return nes.nz


@inline
def inx(nes: Machine, value: int) -> int:
    """Increment X."""
    nes.x = nes.nz = (nes.x + 1) & 0xFF
    return value


@inline
def iny(nes: Machine, value: int) -> int:
    """Increment Y."""
    nes.y = nes.nz = (nes.y + 1) & 0xFF
    return value


@inline
def dex(nes: Machine, value: int) -> int:
    """Decrement X."""
    nes.x = nes.nz = (nes.x - 1) & 0xFF
    return value


@inline
def dey(nes: Machine, value: int) -> int:
    """Decrement Y."""
    nes.y = nes.nz = (nes.y - 1) & 0xFF
    return value


@inline
def asl(nes: Machine, value: int) -> int:
    """Shift left. Bit 7 goes to the carry."""
    nes.nz = (value << 1) & 0xFF
    nes.carry = value >> 7
    return nes.nz


@inline
def lsr(nes: Machine, value: int) -> int:
    """Shift right. Bit 0 goes to the carry."""
    nes.nz = value >> 1
    nes.carry = value & 1
    return nes.nz


@inline
def rol(nes: Machine, value: int) -> int:
    """Rotate left through the carry."""
    nes.nz = ((value << 1) & 0xFF) | nes.carry
    nes.carry = value >> 7
    return nes.nz


@inline
def ror(nes: Machine, value: int) -> int:
    """Rotate right through the carry."""
    nes.nz = (value >> 1) | (nes.carry << 7)
    nes.carry = value & 1
    return nes.nz


# Flags


@inline
def clc(nes: Machine, value: int) -> int:
    """Clear the carry flag."""
    nes.carry = 0
    return value


@inline
def sec(nes: Machine, value: int) -> int:
    """Set the carry flag."""
    nes.carry = 1
    return value


@inline
def cli(nes: Machine, value: int) -> int:
    """Clear the interrupt disable flag."""
    nes.irq_masked = 0
    return value


@inline
def sei(nes: Machine, value: int) -> int:
    """Set the interrupt disable flag."""
    nes.irq_masked = 1
    return value


@inline
def cld(nes: Machine, value: int) -> int:
    """Clear the decimal flag."""
    nes.decimal = 0
    return value


@inline
def sed(nes: Machine, value: int) -> int:
    """Set the decimal flag."""
    nes.decimal = 1
    return value


@inline
def clv(nes: Machine, value: int) -> int:
    """Clear the overflow flag."""
    nes.overflow = 0
    return value


@inline
def nop(nes: Machine, value: int) -> int:
    """Do nothing."""
    return value


# Branches, which return whether they are taken, and jumps. BRK is an interrupt, so `interpreter.step` handles it.


@inline
def bpl(nes: Machine, value: int) -> int:
    """Branch if plus (N clear)."""
    return to_int((nes.nz & SIGN_BITS) == 0)


@inline
def bmi(nes: Machine, value: int) -> int:
    """Branch if minus (N set)."""
    return to_int((nes.nz & SIGN_BITS) != 0)


@inline
def bvc(nes: Machine, value: int) -> int:
    """Branch if V is clear."""
    return to_int(nes.overflow == 0)


@inline
def bvs(nes: Machine, value: int) -> int:
    """Branch if V is set."""
    return to_int(nes.overflow != 0)


@inline
def bcc(nes: Machine, value: int) -> int:
    """Branch if the carry is clear."""
    return to_int(nes.carry == 0)


@inline
def bcs(nes: Machine, value: int) -> int:
    """Branch if the carry is set."""
    return to_int(nes.carry != 0)


@inline
def bne(nes: Machine, value: int) -> int:
    """Branch if not equal (Z clear)."""
    return to_int((nes.nz & 0xFF) != 0)


@inline
def beq(nes: Machine, value: int) -> int:
    """Branch if equal (Z set)."""
    return to_int((nes.nz & 0xFF) == 0)


@inline
def jmp(nes: Machine, value: int) -> int:
    """Jump."""
    nes.pc = value
    return value


@inline
def jsr(nes: Machine, value: int) -> int:
    """Jump to a subroutine. It pushes the address of its own last byte."""
    push(nes, (nes.pc - 1) >> 8)
    push(nes, nes.pc - 1)
    nes.pc = value
    return value


@inline
def rts(nes: Machine, value: int) -> int:
    """Return from a subroutine."""
    nes.pc = ((pull(nes) | (pull(nes) << 8)) + 1) & 0xFFFF
    return value


@inline
def rti(nes: Machine, value: int) -> int:
    """Return from an interrupt."""
    set_status(nes, pull(nes))
    nes.pc = pull(nes) | (pull(nes) << 8)
    return value
