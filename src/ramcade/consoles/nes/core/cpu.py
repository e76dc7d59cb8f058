"""The 6502's status register, stack and addressing modes.

The interpreter runs these functions and those of `instructions` on a machine. The translator runs the same ones on
symbolic values, to emit code. So they use only arithmetic: none of them branches on a value.
"""

from ramcade.consoles.nes.core.state import Machine
from ramcade.jit import inline, to_int

STACK = 0x100
BREAK = 0x10
"""The B flag. It exists only in the copy of the status register that BRK and PHP push."""
SIGN_BITS = 0x8080
"""The N flag is set if `nz` has either of these bits. Bit 15 lets BIT and PLP set N and Z together."""


@inline
def status(nes: Machine) -> int:
    """Return the status register P as a byte: NV1BDIZC, with B clear."""
    zero = to_int((nes.nz & 0xFF) == 0)
    negative = to_int((nes.nz & SIGN_BITS) != 0)
    return (
        nes.carry
        | (zero << 1)
        | (nes.irq_masked << 2)
        | (nes.decimal << 3)
        | 0x20
        | (nes.overflow << 6)
        | (negative << 7)
    )


@inline
def set_status(nes: Machine, flags: int) -> None:
    """Set the flags from a status byte, NV1BDIZC."""
    nes.carry = flags & 1
    nes.nz = (~flags & 2) | ((flags & 0x80) << 8)
    nes.irq_masked = (flags >> 2) & 1
    nes.decimal = (flags >> 3) & 1
    nes.overflow = (flags >> 6) & 1


@inline
def push(nes: Machine, value: int) -> None:
    """Push the low byte of `value` on the stack."""
    sp = nes.sp & 0xFF
    nes.ram[STACK | sp] = value & 0xFF
    nes.sp = (sp - 1) & 0xFF


@inline
def pull(nes: Machine) -> int:
    """Pull a byte from the stack, and return it."""
    nes.sp = sp = (nes.sp + 1) & 0xFF
    return to_int(nes.ram[STACK | sp])


@inline
def signed(byte: int) -> int:
    """Return a byte as a two's complement number, from -128 to 127."""
    return (byte ^ 0x80) - 0x80


@inline
def branch_cycles(following: int, target: int) -> int:
    """Return the extra cycles of a branch that is taken: one, or two if it crosses a page boundary."""
    return 1 + (((target ^ following) >> 8) & 1)


# Addressing modes. Each turns an instruction's operand into an effective address.


@inline
def zero_page_pointer(nes: Machine, address: int) -> int:
    """Return the 16-bit address stored in the zero page at `address`. Its second byte wraps within the page."""
    return to_int(nes.ram[address & 0xFF]) | (to_int(nes.ram[(address + 1) & 0xFF]) << 8)


@inline
def indexed(nes: Machine, base: int, index: int) -> int:
    """Return `base + index`, and note whether it crossed a page boundary."""
    nes.crossed = ((base & 0xFF) + index) >> 8
    return (base + index) & 0xFFFF


@inline
def direct(nes: Machine, operand: int) -> int:
    """Return the operand unchanged, for the modes without indexing: `#$nn`, `$nn`, `$nnnn` and the rest."""
    return operand


@inline
def zero_page_x(nes: Machine, operand: int) -> int:
    """Return the address of `$nn,X`."""
    return (operand + nes.x) & 0xFF


@inline
def zero_page_y(nes: Machine, operand: int) -> int:
    """Return the address of `$nn,Y`."""
    return (operand + nes.y) & 0xFF


@inline
def absolute_x(nes: Machine, operand: int) -> int:
    """Return the address of `$nnnn,X`."""
    return indexed(nes, operand, nes.x)


@inline
def absolute_y(nes: Machine, operand: int) -> int:
    """Return the address of `$nnnn,Y`."""
    return indexed(nes, operand, nes.y)


@inline
def indirect_x(nes: Machine, operand: int) -> int:
    """Return the address of `($nn,X)`: indexed indirect."""
    return zero_page_pointer(nes, operand + nes.x)


@inline
def indirect_y(nes: Machine, operand: int) -> int:
    """Return the address of `($nn),Y`: indirect indexed."""
    return indexed(nes, zero_page_pointer(nes, operand), nes.y)
