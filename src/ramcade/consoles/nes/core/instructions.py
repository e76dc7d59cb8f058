"""The 6502's official instructions. `opcodes` pairs them with addressing modes, and both interpreters run them.

Each takes the byte that the instruction reads (or else its operand), and returns the byte to write, which is ignored if
the instruction writes none. Assigning a result to `regs.nz` sets N and Z. See `cpu` for `regs` and `nes`.
"""

from ramcade.consoles.nes.core.cpu import BREAK, SIGN_BITS, pull, push, set_status, signed, status
from ramcade.consoles.nes.core.state import Machine
from ramcade.jit import i64, inline


@inline
def compare(regs: Machine, register: int, value: int) -> int:
    """Set N, Z and C from `register - value`."""
    regs.carry = i64(register >= value)
    regs.nz = (register - value) & 0xFF
    return value


@inline
def branch(regs: Machine, taken: bool, offset: int) -> int:
    """Branch if `taken`, for one more cycle, or two across a page boundary. Return 1 if taken, and otherwise 0."""
    if not taken:
        return 0
    target = regs.pc + signed(offset)
    regs.cycle += 1 + (((target ^ regs.pc) >> 8) & 1)
    regs.pc = target
    return 1


# Loads, stores and transfers


@inline
def lda(regs: Machine, nes: Machine, value: int) -> int:
    """Load A."""
    regs.a = regs.nz = value
    return value


@inline
def ldx(regs: Machine, nes: Machine, value: int) -> int:
    """Load X."""
    regs.x = regs.nz = value
    return value


@inline
def ldy(regs: Machine, nes: Machine, value: int) -> int:
    """Load Y."""
    regs.y = regs.nz = value
    return value


@inline
def sta(regs: Machine, nes: Machine, value: int) -> int:
    """Store A."""
    return regs.a


@inline
def stx(regs: Machine, nes: Machine, value: int) -> int:
    """Store X."""
    return regs.x


@inline
def sty(regs: Machine, nes: Machine, value: int) -> int:
    """Store Y."""
    return regs.y


@inline
def tax(regs: Machine, nes: Machine, value: int) -> int:
    """Transfer A to X."""
    regs.x = regs.nz = regs.a
    return value


@inline
def tay(regs: Machine, nes: Machine, value: int) -> int:
    """Transfer A to Y."""
    regs.y = regs.nz = regs.a
    return value


@inline
def txa(regs: Machine, nes: Machine, value: int) -> int:
    """Transfer X to A."""
    regs.a = regs.nz = regs.x
    return value


@inline
def tya(regs: Machine, nes: Machine, value: int) -> int:
    """Transfer Y to A."""
    regs.a = regs.nz = regs.y
    return value


@inline
def tsx(regs: Machine, nes: Machine, value: int) -> int:
    """Transfer the stack pointer to X."""
    regs.x = regs.nz = nes.sp
    return value


@inline
def txs(regs: Machine, nes: Machine, value: int) -> int:
    """Transfer X to the stack pointer. No flag changes."""
    nes.sp = regs.x
    return value


@inline
def pha(regs: Machine, nes: Machine, value: int) -> int:
    """Push A."""
    push(nes, regs.a)
    return value


@inline
def php(regs: Machine, nes: Machine, value: int) -> int:
    """Push the status register, with B set."""
    push(nes, status(regs, nes) | BREAK)
    return value


@inline
def pla(regs: Machine, nes: Machine, value: int) -> int:
    """Pull A."""
    regs.a = regs.nz = pull(nes)
    return value


@inline
def plp(regs: Machine, nes: Machine, value: int) -> int:
    """Pull the status register."""
    set_status(regs, nes, pull(nes))
    return value


# Arithmetic and logic. The NES has no decimal mode.


@inline
def adc(regs: Machine, nes: Machine, value: int) -> int:
    """Add with carry. V is set if both operands have one sign and the result has the other."""
    total = regs.a + value + regs.carry
    nes.overflow = (((regs.a ^ total) & (value ^ total)) >> 7) & 1
    regs.carry = total >> 8
    regs.a = regs.nz = total & 0xFF
    return value


@inline
def sbc(regs: Machine, nes: Machine, value: int) -> int:
    """Subtract with borrow, which is adding the one's complement."""
    return adc(regs, nes, value ^ 0xFF)


@inline
def and_(regs: Machine, nes: Machine, value: int) -> int:
    """AND with A."""
    regs.a = regs.nz = regs.a & value
    return value


@inline
def ora(regs: Machine, nes: Machine, value: int) -> int:
    """OR with A."""
    regs.a = regs.nz = regs.a | value
    return value


@inline
def eor(regs: Machine, nes: Machine, value: int) -> int:
    """Exclusive OR with A."""
    regs.a = regs.nz = regs.a ^ value
    return value


@inline
def bit(regs: Machine, nes: Machine, value: int) -> int:
    """Test bits: Z comes from `A & value`, and N and V are bits 7 and 6 of `value`."""
    nes.overflow = (value >> 6) & 1
    regs.nz = (regs.a & value) | ((value & 0x80) << 8)
    return value


@inline
def cmp(regs: Machine, nes: Machine, value: int) -> int:
    """Compare with A."""
    return compare(regs, regs.a, value)


@inline
def cpx(regs: Machine, nes: Machine, value: int) -> int:
    """Compare with X."""
    return compare(regs, regs.x, value)


@inline
def cpy(regs: Machine, nes: Machine, value: int) -> int:
    """Compare with Y."""
    return compare(regs, regs.y, value)


@inline
def inc(regs: Machine, nes: Machine, value: int) -> int:
    """Increment memory."""
    regs.nz = (value + 1) & 0xFF
    return regs.nz


@inline
def dec(regs: Machine, nes: Machine, value: int) -> int:
    """Decrement memory."""
    regs.nz = (value - 1) & 0xFF
    return regs.nz


@inline
def inx(regs: Machine, nes: Machine, value: int) -> int:
    """Increment X."""
    regs.x = regs.nz = (regs.x + 1) & 0xFF
    return value


@inline
def iny(regs: Machine, nes: Machine, value: int) -> int:
    """Increment Y."""
    regs.y = regs.nz = (regs.y + 1) & 0xFF
    return value


@inline
def dex(regs: Machine, nes: Machine, value: int) -> int:
    """Decrement X."""
    regs.x = regs.nz = (regs.x - 1) & 0xFF
    return value


@inline
def dey(regs: Machine, nes: Machine, value: int) -> int:
    """Decrement Y."""
    regs.y = regs.nz = (regs.y - 1) & 0xFF
    return value


@inline
def asl(regs: Machine, nes: Machine, value: int) -> int:
    """Shift left. Bit 7 goes to the carry."""
    regs.nz = (value << 1) & 0xFF
    regs.carry = value >> 7
    return regs.nz


@inline
def lsr(regs: Machine, nes: Machine, value: int) -> int:
    """Shift right. Bit 0 goes to the carry."""
    regs.nz = value >> 1
    regs.carry = value & 1
    return regs.nz


@inline
def rol(regs: Machine, nes: Machine, value: int) -> int:
    """Rotate left through the carry."""
    regs.nz = ((value << 1) & 0xFF) | regs.carry
    regs.carry = value >> 7
    return regs.nz


@inline
def ror(regs: Machine, nes: Machine, value: int) -> int:
    """Rotate right through the carry."""
    regs.nz = (value >> 1) | (regs.carry << 7)
    regs.carry = value & 1
    return regs.nz


# Flags


@inline
def clc(regs: Machine, nes: Machine, value: int) -> int:
    """Clear the carry flag."""
    regs.carry = 0
    return value


@inline
def sec(regs: Machine, nes: Machine, value: int) -> int:
    """Set the carry flag."""
    regs.carry = 1
    return value


@inline
def cli(regs: Machine, nes: Machine, value: int) -> int:
    """Clear the interrupt disable flag."""
    nes.irq_masked = 0
    return value


@inline
def sei(regs: Machine, nes: Machine, value: int) -> int:
    """Set the interrupt disable flag."""
    nes.irq_masked = 1
    return value


@inline
def cld(regs: Machine, nes: Machine, value: int) -> int:
    """Clear the decimal flag."""
    nes.decimal = 0
    return value


@inline
def sed(regs: Machine, nes: Machine, value: int) -> int:
    """Set the decimal flag."""
    nes.decimal = 1
    return value


@inline
def clv(regs: Machine, nes: Machine, value: int) -> int:
    """Clear the overflow flag."""
    nes.overflow = 0
    return value


@inline
def nop(regs: Machine, nes: Machine, value: int) -> int:
    """Do nothing."""
    return value


# Branches and jumps. BRK is an interrupt, so `interpreter.step` handles it.


@inline
def bpl(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if plus (N clear)."""
    return branch(regs, (regs.nz & SIGN_BITS) == 0, value)


@inline
def bmi(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if minus (N set)."""
    return branch(regs, (regs.nz & SIGN_BITS) != 0, value)


@inline
def bvc(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if V is clear."""
    return branch(regs, nes.overflow == 0, value)


@inline
def bvs(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if V is set."""
    return branch(regs, nes.overflow != 0, value)


@inline
def bcc(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if the carry is clear."""
    return branch(regs, regs.carry == 0, value)


@inline
def bcs(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if the carry is set."""
    return branch(regs, regs.carry != 0, value)


@inline
def bne(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if not equal (Z clear)."""
    return branch(regs, (regs.nz & 0xFF) != 0, value)


@inline
def beq(regs: Machine, nes: Machine, value: int) -> int:
    """Branch if equal (Z set)."""
    return branch(regs, (regs.nz & 0xFF) == 0, value)


@inline
def jmp(regs: Machine, nes: Machine, value: int) -> int:
    """Jump."""
    regs.pc = value
    return value


@inline
def jsr(regs: Machine, nes: Machine, value: int) -> int:
    """Jump to a subroutine. It pushes the address of its own last byte."""
    push(nes, (regs.pc - 1) >> 8)
    push(nes, regs.pc - 1)
    regs.pc = value
    return value


@inline
def rts(regs: Machine, nes: Machine, value: int) -> int:
    """Return from a subroutine."""
    regs.pc = ((pull(nes) | (pull(nes) << 8)) + 1) & 0xFFFF
    return value


@inline
def rti(regs: Machine, nes: Machine, value: int) -> int:
    """Return from an interrupt."""
    set_status(regs, nes, pull(nes))
    regs.pc = pull(nes) | (pull(nes) << 8)
    return value
