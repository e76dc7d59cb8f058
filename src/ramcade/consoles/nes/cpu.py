"""The 6502's operations. `opcodes` pairs them with addressing modes; `step` and `sprint` run them.

Each takes `c`, which holds the busiest registers, and `s`, the machine. In `step` they are one record; in `sprint`,
`c` lives in the host's registers. An operation gets the byte that its instruction reads (or else the operand), and
returns the byte to write (which is ignored if the instruction writes none). A branch returns whether it was taken.
"""

from ramcade.consoles.nes.records import Machine
from ramcade.jit import inline, wide

STACK = 0x100
BREAK = 0x10


@inline
def status(c: Machine, s: Machine) -> int:
    zero = wide(c.nz & 0xFF == 0)
    negative = wide(c.nz & 0x8080 != 0)
    return c.carry | zero << 1 | s.irq_masked << 2 | s.decimal << 3 | 0x20 | s.overflow << 6 | negative << 7


@inline
def set_status(c: Machine, s: Machine, flags: int) -> None:
    c.carry = flags & 1
    c.nz = ~flags & 2 | (flags & 0x80) << 8
    s.irq_masked = flags >> 2 & 1
    s.decimal = flags >> 3 & 1
    s.overflow = flags >> 6 & 1


@inline
def push(s: Machine, value: int) -> None:
    sp = s.sp & 0xFF
    s.ram[STACK | sp] = value & 0xFF
    s.sp = sp - 1 & 0xFF


@inline
def pull(s: Machine) -> int:
    s.sp = sp = s.sp + 1 & 0xFF
    return wide(s.ram[STACK | sp])


@inline
def compare(c: Machine, register: int, value: int) -> int:
    c.carry = wide(register >= value)
    c.nz = register - value & 0xFF
    return value


@inline
def signed(byte: int) -> int:
    return (byte ^ 0x80) - 0x80


@inline
def branch(c: Machine, taken: bool, offset: int) -> int:
    if not taken:
        return 0
    target = c.pc + signed(offset)
    c.cycle += 1 + ((target ^ c.pc) >> 8 & 1)
    c.pc = target
    return 1


# Loads, stores and transfers


@inline
def lda(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = value
    return value


@inline
def ldx(c: Machine, s: Machine, value: int) -> int:
    c.x = c.nz = value
    return value


@inline
def ldy(c: Machine, s: Machine, value: int) -> int:
    c.y = c.nz = value
    return value


@inline
def sta(c: Machine, s: Machine, value: int) -> int:
    return c.a


@inline
def stx(c: Machine, s: Machine, value: int) -> int:
    return c.x


@inline
def sty(c: Machine, s: Machine, value: int) -> int:
    return c.y


@inline
def tax(c: Machine, s: Machine, value: int) -> int:
    c.x = c.nz = c.a
    return value


@inline
def tay(c: Machine, s: Machine, value: int) -> int:
    c.y = c.nz = c.a
    return value


@inline
def txa(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.x
    return value


@inline
def tya(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.y
    return value


@inline
def tsx(c: Machine, s: Machine, value: int) -> int:
    c.x = c.nz = s.sp
    return value


@inline
def txs(c: Machine, s: Machine, value: int) -> int:
    s.sp = c.x
    return value


@inline
def pha(c: Machine, s: Machine, value: int) -> int:
    push(s, c.a)
    return value


@inline
def php(c: Machine, s: Machine, value: int) -> int:
    push(s, status(c, s) | BREAK)
    return value


@inline
def pla(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = pull(s)
    return value


@inline
def plp(c: Machine, s: Machine, value: int) -> int:
    set_status(c, s, pull(s))
    return value


# Arithmetic and logic. The NES has no decimal mode.


@inline
def adc(c: Machine, s: Machine, value: int) -> int:
    total = c.a + value + c.carry
    s.overflow = ((c.a ^ total) & (value ^ total)) >> 7 & 1
    c.carry = total >> 8
    c.a = c.nz = total & 0xFF
    return value


@inline
def sbc(c: Machine, s: Machine, value: int) -> int:
    return adc(c, s, value ^ 0xFF)


@inline
def and_(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.a & value
    return value


@inline
def ora(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.a | value
    return value


@inline
def eor(c: Machine, s: Machine, value: int) -> int:
    c.a = c.nz = c.a ^ value
    return value


@inline
def bit(c: Machine, s: Machine, value: int) -> int:
    s.overflow = value >> 6 & 1
    c.nz = c.a & value | (value & 0x80) << 8
    return value


@inline
def cmp(c: Machine, s: Machine, value: int) -> int:
    return compare(c, c.a, value)


@inline
def cpx(c: Machine, s: Machine, value: int) -> int:
    return compare(c, c.x, value)


@inline
def cpy(c: Machine, s: Machine, value: int) -> int:
    return compare(c, c.y, value)


@inline
def inc(c: Machine, s: Machine, value: int) -> int:
    c.nz = value + 1 & 0xFF
    return c.nz


@inline
def dec(c: Machine, s: Machine, value: int) -> int:
    c.nz = value - 1 & 0xFF
    return c.nz


@inline
def inx(c: Machine, s: Machine, value: int) -> int:
    c.x = c.nz = c.x + 1 & 0xFF
    return value


@inline
def iny(c: Machine, s: Machine, value: int) -> int:
    c.y = c.nz = c.y + 1 & 0xFF
    return value


@inline
def dex(c: Machine, s: Machine, value: int) -> int:
    c.x = c.nz = c.x - 1 & 0xFF
    return value


@inline
def dey(c: Machine, s: Machine, value: int) -> int:
    c.y = c.nz = c.y - 1 & 0xFF
    return value


@inline
def asl(c: Machine, s: Machine, value: int) -> int:
    c.nz = value << 1 & 0xFF
    c.carry = value >> 7
    return c.nz


@inline
def lsr(c: Machine, s: Machine, value: int) -> int:
    c.nz = value >> 1
    c.carry = value & 1
    return c.nz


@inline
def rol(c: Machine, s: Machine, value: int) -> int:
    c.nz = value << 1 & 0xFF | c.carry
    c.carry = value >> 7
    return c.nz


@inline
def ror(c: Machine, s: Machine, value: int) -> int:
    c.nz = value >> 1 | c.carry << 7
    c.carry = value & 1
    return c.nz


# Flags


@inline
def clc(c: Machine, s: Machine, value: int) -> int:
    c.carry = 0
    return value


@inline
def sec(c: Machine, s: Machine, value: int) -> int:
    c.carry = 1
    return value


@inline
def cli(c: Machine, s: Machine, value: int) -> int:
    s.irq_masked = 0
    return value


@inline
def sei(c: Machine, s: Machine, value: int) -> int:
    s.irq_masked = 1
    return value


@inline
def cld(c: Machine, s: Machine, value: int) -> int:
    s.decimal = 0
    return value


@inline
def sed(c: Machine, s: Machine, value: int) -> int:
    s.decimal = 1
    return value


@inline
def clv(c: Machine, s: Machine, value: int) -> int:
    s.overflow = 0
    return value


@inline
def nop(c: Machine, s: Machine, value: int) -> int:
    return value


# Branches and jumps. BRK is an interrupt, so `step` has it.


@inline
def bpl(c: Machine, s: Machine, value: int) -> int:
    return branch(c, c.nz & 0x8080 == 0, value)


@inline
def bmi(c: Machine, s: Machine, value: int) -> int:
    return branch(c, c.nz & 0x8080 != 0, value)


@inline
def bvc(c: Machine, s: Machine, value: int) -> int:
    return branch(c, s.overflow == 0, value)


@inline
def bvs(c: Machine, s: Machine, value: int) -> int:
    return branch(c, s.overflow != 0, value)


@inline
def bcc(c: Machine, s: Machine, value: int) -> int:
    return branch(c, c.carry == 0, value)


@inline
def bcs(c: Machine, s: Machine, value: int) -> int:
    return branch(c, c.carry != 0, value)


@inline
def bne(c: Machine, s: Machine, value: int) -> int:
    return branch(c, c.nz & 0xFF != 0, value)


@inline
def beq(c: Machine, s: Machine, value: int) -> int:
    return branch(c, c.nz & 0xFF == 0, value)


@inline
def jmp(c: Machine, s: Machine, value: int) -> int:
    c.pc = value
    return value


@inline
def jsr(c: Machine, s: Machine, value: int) -> int:
    push(s, c.pc - 1 >> 8)
    push(s, c.pc - 1)
    c.pc = value
    return value


@inline
def rts(c: Machine, s: Machine, value: int) -> int:
    c.pc = (pull(s) | pull(s) << 8) + 1 & 0xFFFF
    return value


@inline
def rti(c: Machine, s: Machine, value: int) -> int:
    set_status(c, s, pull(s))
    c.pc = pull(s) | pull(s) << 8
    return value
