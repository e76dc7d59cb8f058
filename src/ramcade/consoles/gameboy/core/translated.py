"""The boundary between the core and translated code: entering it, its access to I/O, and the profile that finds it.

Translated code does not poll for interrupts. It gets a budget of cycles that ends at the deadline, and returns before a
block that could overrun it. While it runs, `gb.cycle` is the end of the budget, and its own `clock` counts up to 0.
"""

from ramcade.consoles.gameboy.core import bus, interrupts
from ramcade.consoles.gameboy.core.state import UNMAPPED, Cart, Machine
from ramcade.jit import i64, inline, u64
from ramcade.llvm import HOT, compiled_as, emit_block_call

MAX_BLOCK_CYCLES = 48
"""No path through a block takes longer."""


@compiled_as(emit_block_call)
def call_block(
    address: int,
    gb: Machine,
    cart: Cart,
    a: int,
    zero: int,
    nh: int,
    carry: int,
    bc: int,
    de: int,
    hl: int,
    sp: int,
    clock: int,
) -> None:
    """Call a translated block. It jumps on to others, and the last one stores the registers in `gb`."""


@inline
def location(gb: Machine) -> int:
    """Return the location of PC."""
    return i64(gb.location_offsets[u64(gb.pc >> 14)]) + gb.pc


@inline
def start_clock(gb: Machine) -> int:
    """Give translated code its budget, and return its clock. It gets none while MBC1 has switched bank 0 out."""
    budget = 0 if gb.read_offsets[0] else max(gb.deadline - gb.cycle, 0)
    gb.cycle += budget
    return -budget


@inline
def run(gb: Machine, cart: Cart) -> None:
    """Run translated code from PC, as far as there is any and the budget lasts. That may be no instruction at all."""
    block = i64(cart.blocks[u64(location(gb))])
    if block:
        clock = start_clock(gb)
        call_block(block, gb, cart, gb.a, gb.zero, gb.nh, gb.carry, gb.bc, gb.de, gb.hl, gb.sp, clock)


@inline
def profile(gb: Machine, cart: Cart) -> None:
    """Count the instruction at PC, which is about to be interpreted, if a translation could have run instead."""
    here = u64(location(gb))
    if gb.deadline - gb.cycle <= MAX_BLOCK_CYCLES or cart.blocks[here] or gb.read_offsets[0]:
        return
    gb.interpreted += 1
    count = cart.run_counts[here]
    if count < HOT:
        cart.run_counts[here] = count + 1
        if gb.pc >= bus.ROM_END:
            for i in range(3):
                address = (gb.pc + i) | bus.ROM_END
                offset = i64(gb.read_offsets[bus.page_of(address & 0xFFFF, 1)])
                cart.ram_code[gb.pc, i] = gb.memory[offset + (address & 0xFFFF)] if offset != UNMAPPED else 0


# Translated code calls the functions below. `clock` is the time of the access, or of the instruction's end.


def read_port(gb: Machine, cart: Cart, clock: int, address: int) -> int:
    """Return the byte at an address that is not mapped."""
    gb.cycle += clock
    value = bus.read_unmapped(gb, cart, address)
    gb.cycle -= clock
    return value


def write_port(gb: Machine, cart: Cart, clock: int, address: int, value: int) -> int:
    """Write to an address that is not mapped, and return the new clock."""
    gb.cycle += clock
    bus.write_unmapped(gb, cart, address, value)
    return start_clock(gb)


def enable_interrupts(gb: Machine, cart: Cart, clock: int, delay: int) -> int:
    """Finish EI or RETI, and return the new clock."""
    gb.cycle += clock
    interrupts.enable(gb, delay)
    return start_clock(gb)
