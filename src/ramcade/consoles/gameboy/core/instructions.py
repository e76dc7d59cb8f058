"""What each SM83 instruction computes. Each takes its source's value, and returns its destination's.

None of them branches on a value: see `operands`.
"""

from ramcade.consoles.gameboy.core.operands import signed
from ramcade.consoles.gameboy.core.state import Machine
from ramcade.jit import inline, to_int

# The bits of `Machine.nh`.
N = 0x20
H = 0x10


# 8-bit arithmetic and logic


@inline
def sum_flags(gb: Machine, value: int, total: int, n: int) -> int:
    """Set all flags for a sum or difference of A and a value, and return its low byte."""
    gb.nh = n | ((gb.a ^ value ^ total) & H)
    gb.carry = (total >> 8) & 1
    gb.zero = total & 0xFF
    return gb.zero


@inline
def add(gb: Machine, value: int) -> int:
    return sum_flags(gb, value, gb.a + value, 0)


@inline
def adc(gb: Machine, value: int) -> int:
    return sum_flags(gb, value, gb.a + value + gb.carry, 0)


@inline
def sub(gb: Machine, value: int) -> int:
    """SUB, and CP, which discards the result."""
    return sum_flags(gb, value, gb.a - value, N)


@inline
def sbc(gb: Machine, value: int) -> int:
    return sum_flags(gb, value, gb.a - value - gb.carry, N)


@inline
def result_flags(gb: Machine, result: int, carry: int) -> int:
    """Set Z for a result and set C. Clear N and H. Return the result."""
    gb.zero = result
    gb.nh = 0
    gb.carry = carry
    return result


@inline
def and_(gb: Machine, value: int) -> int:
    result_flags(gb, gb.a & value, 0)
    gb.nh = H
    return gb.zero


@inline
def xor(gb: Machine, value: int) -> int:
    return result_flags(gb, gb.a ^ value, 0)


@inline
def or_(gb: Machine, value: int) -> int:
    return result_flags(gb, gb.a | value, 0)


@inline
def inc(gb: Machine, value: int) -> int:
    gb.zero = (value + 1) & 0xFF
    gb.nh = (value ^ gb.zero) & H
    return gb.zero


@inline
def dec(gb: Machine, value: int) -> int:
    gb.zero = (value - 1) & 0xFF
    gb.nh = N | ((value ^ gb.zero) & H)
    return gb.zero


@inline
def daa(gb: Machine, value: int) -> int:
    """Correct A to BCD after an addition or a subtraction."""
    subtracted = gb.nh >> 5
    added = subtracted ^ 1
    low = ((gb.nh >> 4) & 1) | (added & to_int((value & 0x0F) > 9))
    gb.carry = gb.carry | (added & to_int(value > 0x99))
    gb.zero = (value + (0x06 * low + 0x60 * gb.carry) * (added - subtracted)) & 0xFF
    gb.nh = gb.nh & N
    return gb.zero


@inline
def cpl(gb: Machine, value: int) -> int:
    gb.nh = N | H
    return value ^ 0xFF


@inline
def scf(gb: Machine, value: int) -> int:
    gb.nh = 0
    gb.carry = 1
    return value


@inline
def ccf(gb: Machine, value: int) -> int:
    gb.nh = 0
    gb.carry = gb.carry ^ 1
    return value


# 16-bit arithmetic


@inline
def inc16(gb: Machine, value: int) -> int:
    return (value + 1) & 0xFFFF


@inline
def dec16(gb: Machine, value: int) -> int:
    return (value - 1) & 0xFFFF


@inline
def add_hl(gb: Machine, value: int) -> int:
    total = gb.hl + value
    gb.nh = ((gb.hl ^ value ^ total) >> 8) & H
    gb.carry = total >> 16
    return total & 0xFFFF


@inline
def add_sp(gb: Machine, value: int) -> int:
    """Return SP plus a signed byte. The flags are those of adding it, unsigned, to SP's low byte."""
    low_total = (gb.sp & 0xFF) + value
    gb.zero = 1
    gb.nh = (gb.sp ^ value ^ low_total) & H
    gb.carry = low_total >> 8
    return (gb.sp + signed(value)) & 0xFFFF


# Rotations and shifts


@inline
def rlc(gb: Machine, value: int) -> int:
    return result_flags(gb, ((value << 1) & 0xFF) | (value >> 7), value >> 7)


@inline
def rrc(gb: Machine, value: int) -> int:
    return result_flags(gb, (value >> 1) | ((value & 1) << 7), value & 1)


@inline
def rl(gb: Machine, value: int) -> int:
    return result_flags(gb, ((value << 1) & 0xFF) | gb.carry, value >> 7)


@inline
def rr(gb: Machine, value: int) -> int:
    return result_flags(gb, (value >> 1) | (gb.carry << 7), value & 1)


@inline
def sla(gb: Machine, value: int) -> int:
    return result_flags(gb, (value << 1) & 0xFF, value >> 7)


@inline
def sra(gb: Machine, value: int) -> int:
    return result_flags(gb, (value >> 1) | (value & 0x80), value & 1)


@inline
def swap(gb: Machine, value: int) -> int:
    return result_flags(gb, (value >> 4) | ((value & 0x0F) << 4), 0)


@inline
def srl(gb: Machine, value: int) -> int:
    return result_flags(gb, value >> 1, value & 1)


@inline
def set_a_clearing_z(gb: Machine, value: int) -> int:
    """The destination of RLCA, RRCA, RLA and RRA, which unlike their prefixed forms always clear Z."""
    gb.a = value
    gb.zero = 1
    return value


# Single bits


@inline
def bit_mask(gb: Machine) -> int:
    """Return the bit that a prefixed opcode names."""
    return 1 << ((gb.operand >> 3) & 7)


@inline
def bit(gb: Machine, value: int) -> int:
    gb.zero = value & bit_mask(gb)
    gb.nh = H
    return value


@inline
def res(gb: Machine, value: int) -> int:
    return value & (bit_mask(gb) ^ 0xFF)


@inline
def set_(gb: Machine, value: int) -> int:
    return value | bit_mask(gb)


# Calls


@inline
def call(gb: Machine, target: int) -> int:
    """Jump, and return the address to push."""
    following = gb.pc
    gb.pc = target
    return following
