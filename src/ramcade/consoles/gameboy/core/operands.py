"""The SM83's operands: its registers, its addressing modes and the conditions of its jumps.

The interpreter runs these functions and those of `instructions` on a machine. The translator runs the same ones on
symbolic values, to emit code. So they use only arithmetic: none of them branches on a value. All have one signature, so
that a jump table can hold them.
"""

from ramcade.consoles.gameboy.core.state import Machine
from ramcade.jit import inline, to_int

HIGH_PAGE = 0xFF00


@inline
def signed(byte: int) -> int:
    """Return a byte as a two's complement number, from -128 to 127."""
    return (byte ^ 0x80) - 0x80


# Registers


@inline
def get_b(gb: Machine, _: int) -> int:
    return gb.bc >> 8


@inline
def set_b(gb: Machine, value: int) -> int:
    gb.bc = (value << 8) | (gb.bc & 0xFF)
    return value


@inline
def get_c(gb: Machine, _: int) -> int:
    return gb.bc & 0xFF


@inline
def set_c(gb: Machine, value: int) -> int:
    gb.bc = (gb.bc & 0xFF00) | value
    return value


@inline
def get_d(gb: Machine, _: int) -> int:
    return gb.de >> 8


@inline
def set_d(gb: Machine, value: int) -> int:
    gb.de = (value << 8) | (gb.de & 0xFF)
    return value


@inline
def get_e(gb: Machine, _: int) -> int:
    return gb.de & 0xFF


@inline
def set_e(gb: Machine, value: int) -> int:
    gb.de = (gb.de & 0xFF00) | value
    return value


@inline
def get_h(gb: Machine, _: int) -> int:
    return gb.hl >> 8


@inline
def set_h(gb: Machine, value: int) -> int:
    gb.hl = (value << 8) | (gb.hl & 0xFF)
    return value


@inline
def get_l(gb: Machine, _: int) -> int:
    return gb.hl & 0xFF


@inline
def set_l(gb: Machine, value: int) -> int:
    gb.hl = (gb.hl & 0xFF00) | value
    return value


@inline
def get_a(gb: Machine, _: int) -> int:
    return gb.a


@inline
def set_a(gb: Machine, value: int) -> int:
    gb.a = value
    return value


@inline
def get_bc(gb: Machine, _: int) -> int:
    return gb.bc


@inline
def set_bc(gb: Machine, value: int) -> int:
    gb.bc = value
    return value


@inline
def get_de(gb: Machine, _: int) -> int:
    return gb.de


@inline
def set_de(gb: Machine, value: int) -> int:
    gb.de = value
    return value


@inline
def get_hl(gb: Machine, _: int) -> int:
    return gb.hl


@inline
def set_hl(gb: Machine, value: int) -> int:
    gb.hl = value
    return value


@inline
def get_sp(gb: Machine, _: int) -> int:
    return gb.sp


@inline
def set_sp(gb: Machine, value: int) -> int:
    gb.sp = value
    return value


@inline
def set_pc(gb: Machine, value: int) -> int:
    gb.pc = value
    return value


@inline
def get_af(gb: Machine, _: int) -> int:
    """Return A and the flags, ZNHC0000."""
    return (gb.a << 8) | (to_int(gb.zero == 0) << 7) | (gb.nh << 1) | (gb.carry << 4)


@inline
def set_af(gb: Machine, value: int) -> int:
    gb.a = value >> 8
    gb.zero = ~value & 0x80
    gb.nh = (value >> 1) & 0x30
    gb.carry = (value >> 4) & 1
    return value


@inline
def unchanged(gb: Machine, value: int) -> int:
    return value


# Immediate values and addresses


@inline
def immediate(gb: Machine, _: int) -> int:
    return gb.operand


@inline
def relative(gb: Machine, _: int) -> int:
    """Return the target of JR."""
    return (gb.pc + signed(gb.operand)) & 0xFFFF


@inline
def restart_vector(gb: Machine, _: int) -> int:
    """Return the target of RST, which is in its opcode."""
    return gb.operand & 0x38


@inline
def high_immediate(gb: Machine, _: int) -> int:
    """Return the address of `[$FF00+n]`."""
    return HIGH_PAGE | gb.operand


@inline
def high_c(gb: Machine, _: int) -> int:
    """Return the address of `[$FF00+C]`."""
    return HIGH_PAGE | (gb.bc & 0xFF)


@inline
def hl_increment(gb: Machine, _: int) -> int:
    """Return the address of `[HL+]`."""
    address = gb.hl
    gb.hl = (address + 1) & 0xFFFF
    return address


@inline
def hl_decrement(gb: Machine, _: int) -> int:
    """Return the address of `[HL-]`."""
    address = gb.hl
    gb.hl = (address - 1) & 0xFFFF
    return address


# Conditions


@inline
def not_zero(gb: Machine, _: int) -> int:
    return gb.zero


@inline
def is_zero(gb: Machine, _: int) -> int:
    return to_int(gb.zero == 0)


@inline
def no_carry(gb: Machine, _: int) -> int:
    return gb.carry ^ 1


@inline
def has_carry(gb: Machine, _: int) -> int:
    return gb.carry
