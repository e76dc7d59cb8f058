"""The core's entry point: it runs a frame as translated code wherever it can, and through the interpreter elsewhere."""

from ramcade.consoles.nes.core import apu, idle, interpreter, ppu, translated
from ramcade.consoles.nes.core.state import Array, Cart, Machine, cart_at, machine_at
from ramcade.jit import byte_at, fetch_and_increment, inline, kernel
from ramcade.llvm import address_of, compile_once, link

SAMPLE_PERIOD = 7
"""One frame in this many adds to `Cart.interpreted`, since each write passes it from core to core."""
MIN_SKIP = 24
"""With fewer cycles than this before the next event, skipping an idle loop saves nothing."""


@inline
def interpret(nes: Machine, cart: Cart) -> None:
    """Handle what translated code does not: a halted CPU, a possible idle loop, or one exact instruction."""
    if nes.jammed:
        nes.cycle = max(nes.cycle + 1, nes.ppu_event_at)
        interpreter.poll_interrupts(nes, cart, nes.cycle, 1)
    elif nes.deadline - nes.cycle < MIN_SKIP:
        interpreter.step(nes, cart)
    elif nes.cycle + translated.MAX_BLOCK_CYCLES >= nes.pause_at:
        nes.pause_at = nes.cycle + idle.PROBE_INTERVAL
        idle.skip_idle_loop(nes, cart, idle.MAX_LOOP_LENGTH)
    else:
        translated.profile(nes, cart)
        if cart.idle_lengths[idle.location(nes)]:
            idle.follow_mark(nes, cart)
        else:
            interpreter.step(nes, cart)


@inline
def end_frame(nes: Machine, cart: Cart) -> None:
    """Catch up the PPU and APU and clear the derived fields, which depend on what is translated."""
    apu.catch_up(nes, cart)
    ppu.catch_up(nes, cart)
    if nes.interpreted and nes.frame % SAMPLE_PERIOD == 0:
        cart.interpreted += SAMPLE_PERIOD * nes.interpreted
    nes.hit_dot = nes.overflow_dot = -1
    nes.crossed = nes.effects = nes.polls = nes.stalls = nes.interpreted = 0
    nes.deadline = nes.pause_at = nes.ppu_event_at = 0


@compile_once
def run_frame(nes: Machine, cart: Cart, pads: int) -> int:
    """Run one frame, and return whether the CPU has halted. The second controller's buttons are the high byte."""
    nes.pads[0] = pads & 0xFF
    nes.pads[1] = pads >> 8
    idle.schedule_probe(nes, cart)
    frame = nes.frame
    while nes.frame == frame:
        translated.run(nes, cart)
        if nes.frame == frame:
            interpret(nes, cart)
    end_frame(nes, cart)
    return nes.jammed


def _run_frame(nes: Machine, cart: Cart, pads: int) -> int:
    return run_frame(nes, cart, pads)


run_frame_address = address_of(_run_frame)
read_port_address = address_of(translated.read_port)
write_port_address = address_of(translated.write_port)
upload_address = address_of(translated.upload)
change_mask_address = address_of(translated.change_mask)


@kernel
def run_frames(
    machines: int, machine_size: int, cart_address: int, pads: Array, watch: Array, trace: Array, next_machine: Array
) -> None:
    """Run the machines at the host address `machines` for one frame per row of `pads`, shape (machines, frames, 2).

    The bytes at the offsets `watch` go into `trace`, (machines, frames, len(watch)), after each frame. Threads call
    this with the same arguments, and claim machines through `next_machine`, a counter that starts at 0.
    """
    cart = cart_at(cart_address)
    if not cart.run_frame:
        cart.read_port = read_port_address()
        cart.write_port = write_port_address()
        cart.upload = upload_address()
        cart.change_mask = change_mask_address()
        cart.run_frame = run_frame_address()
    index = fetch_and_increment(next_machine)
    while index < len(pads):
        nes = machine_at(machines + index * machine_size)
        for row in range(pads.shape[1]):
            run_frame(nes, cart, pads[index, row, 0] + 256 * pads[index, row, 1])
            for column in range(len(watch)):
                trace[index, row, column] = byte_at(machines + index * machine_size + watch[column])
        index = fetch_and_increment(next_machine)
    link()
