"""The boundary between the core and translated code: entering it, its access to I/O, and the profile that finds it.

Translated code does not poll for interrupts. It gets a budget of cycles that ends at the next event, and returns before
a block that could overrun it. While it runs, `nes.cycle` is the end of the budget, and its own `clock` counts up to 0.
"""

from ramcade.consoles.nes.core import apu, bus, interpreter, ppu
from ramcade.consoles.nes.core.idle import is_probed, location
from ramcade.consoles.nes.core.state import PRG, Cart, Machine
from ramcade.jit import i64, inline
from ramcade.llvm import HOT, compiled_as, emit_block_call

MAX_BLOCK_CYCLES = 64
"""No path through a block takes longer."""
MIN_BUDGET = 12
"""With fewer cycles than this before the next event, few blocks could run."""


@compiled_as(emit_block_call)
def call_block(
    address: int, nes: Machine, cart: Cart, a: int, x: int, y: int, nz: int, carry: int, sp: int, clock: int
) -> None:
    """Call a translated block. It jumps on to others, and the last one stores the registers in `nes`."""


@inline
def budget(nes: Machine, cart: Cart) -> int:
    """Return how many cycles the CPU can run without meeting an event."""
    return min(apu.cycles_until(nes, cart, nes.deadline), nes.pause_at - nes.cycle)


@inline
def start_clock(nes: Machine, cycles: int) -> int:
    """Give translated code a budget of `cycles`, and return its clock."""
    nes.cycle += cycles
    return -cycles


@inline
def run(nes: Machine, cart: Cart) -> None:
    """Run translated code from PC, as far as there is any and the budget lasts. That may be no instruction at all."""
    while True:
        block = i64(cart.blocks[location(nes)])
        if not block or nes.jammed or nes.deadline - nes.cycle < MIN_BUDGET:
            return
        clock = start_clock(nes, budget(nes, cart))
        call_block(block, nes, cart, nes.a, nes.x, nes.y, nes.nz, nes.carry, nes.sp, clock)
        if not nes.interrupt_due:
            apu.steal_cycles(nes, cart)
            return
        nes.interrupt_due = 0
        interpreter.take_interrupt(nes, cart)
        interpreter.set_deadline(nes, cart)


@inline
def profile(nes: Machine, cart: Cart) -> None:
    """Count the instruction at PC, which is about to be interpreted, if a translation could have run instead."""
    here = location(nes)
    if cart.blocks[here] or nes.deadline - nes.cycle <= MAX_BLOCK_CYCLES or is_probed(nes):
        return
    nes.interpreted += 1
    count = cart.run_counts[here]
    if count < HOT:
        cart.run_counts[here] = count + 1
        if here < PRG:
            for i in range(3):
                cart.ram_code[here, i] = bus.peek(nes, cart, here + i)


@inline
def end_instruction(nes: Machine, cart: Cart, masked: int) -> int:
    """Poll for interrupts after an instruction that may have moved the next event, and return the new clock."""
    poll = nes.cycle - interpreter.POLL_CYCLES
    interpreter.run_events(nes, cart)
    if interpreter.interrupt_is_due(nes, poll, masked):
        nes.interrupt_due = 1
        return 0
    interpreter.set_deadline(nes, cart)
    return start_clock(nes, budget(nes, cart))


@inline
def stop_clock(nes: Machine, cart: Cart, clock: int) -> None:
    """Make `nes.cycle` the true time again."""
    nes.cycle += clock
    apu.steal_cycles(nes, cart)


# Translated code calls the functions below. `clock` is the time at which the instruction starts, and `cycles` is its
# length. They return the new clock, and those that read return it times 256, plus the byte.


def read_port(nes: Machine, cart: Cart, clock: int, cycles: int, address: int) -> int:
    """Read an I/O register."""
    stop_clock(nes, cart, clock)
    nes.cycle += cycles - 1
    value = bus.read(nes, cart, address)
    nes.cycle += 1
    return (end_instruction(nes, cart, nes.irq_masked) << 8) | value


def write_port(nes: Machine, cart: Cart, clock: int, cycles: int, address: int, value: int) -> int:
    """Write an I/O register or the mapper."""
    stop_clock(nes, cart, clock)
    nes.cycle += cycles - 2
    if cycles > 4:  # An indexed store makes a dummy read first.
        bus.read(nes, cart, address)
    nes.cycle += 1
    bus.write(nes, cart, address, value)
    nes.cycle += 1
    return end_instruction(nes, cart, nes.irq_masked)


def upload(nes: Machine, cart: Cart, clock: int, value: int) -> int:
    """Write PPUDATA and return 1, if the time does not matter: in vblank, and with no rise of MMC3's address line.

    Otherwise do nothing, and return 0. Here `clock` is the time at which the instruction ends.
    """
    if nes.dmc_remaining or nes.vram_address & 0xFE0 == 0xFE0 or not ppu.in_vblank(nes, cart, nes.cycle + clock):
        return 0
    nes.ppu_latch = value
    ppu.store_data(nes, cart, value)
    nes.vram_address += ppu.address_step(nes)
    return 1


def change_mask(nes: Machine, cart: Cart, clock: int, cycles: int, masked: int) -> int:
    """End an instruction that may have unmasked IRQ. Its own poll sees the flag `masked`."""
    stop_clock(nes, cart, clock)
    nes.cycle += cycles
    return end_instruction(nes, cart, masked)
