"""The core's entry point: it runs a frame as translated code wherever it can, and through the interpreter elsewhere.

A frame ends as vblank begins, when the picture is whole and most games have finished their work.
"""

from ramcade.consoles.gameboy.core import apu, interpreter, interrupts, joypad, lcd, timer, translated
from ramcade.consoles.gameboy.core.state import Array, Cart, Machine, cart_at, machine_at
from ramcade.jit import byte_at, fetch_and_increment, inline, kernel
from ramcade.llvm import address_of, compile_once, link

MIN_REPORTED = 256
"""A frame adds to `Cart.interpreted` only if it has this many to add, since each write passes it from core to core."""


@inline
def schedule_frame(gb: Machine) -> None:
    """Set the end of the frame that begins now."""
    gb.frame_began_at = gb.cycle
    if lcd.is_on(gb):
        gb.frame_ends_at = lcd.cycle_of(gb, lcd.FRAME + lcd.VBLANK) if gb.in_vblank else gb.phase_ends_at
    else:
        gb.frame_ends_at = gb.cycle + (lcd.FRAME >> lcd.dot_shift(gb))


@inline
def end_frame(gb: Machine, cart: Cart) -> None:
    """Catch up every chip, and clear the fields that depend on what is translated."""
    interrupts.catch_up(gb, cart)
    timer.catch_up(gb)
    apu.catch_up(gb)
    schedule_frame(gb)
    if gb.interpreted >= MIN_REPORTED:
        cart.interpreted += gb.interpreted
    gb.operand = gb.deadline = gb.stable_until = gb.interpreted = gb.timed_hblank = 0
    gb.timed_line = -1


@compile_once
def run_frame(gb: Machine, cart: Cart, pads: int) -> int:
    """Run one frame, and return whether the CPU has met an illegal opcode, which hangs it."""
    if gb.boot_frames:
        gb.boot_frames -= 1
        return 0
    joypad.update(gb, pads & 0xFF, gb.joypad_select)
    while gb.cycle < gb.frame_ends_at:
        if gb.cycle >= gb.deadline:
            interpreter.handle_events(gb, cart)
            continue
        translated.run(gb, cart)
        if gb.cycle < gb.deadline:
            translated.profile(gb, cart)
            interpreter.step(gb, cart, False)
    end_frame(gb, cart)
    return gb.jammed


def _run_frame(gb: Machine, cart: Cart, pads: int) -> int:
    return run_frame(gb, cart, pads)


run_frame_address = address_of(_run_frame)
read_port_address = address_of(translated.read_port)
write_port_address = address_of(translated.write_port)
enable_interrupts_address = address_of(translated.enable_interrupts)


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
        cart.enable_interrupts = enable_interrupts_address()
        cart.run_frame = run_frame_address()
    index = fetch_and_increment(next_machine)
    while index < len(pads):
        address = machines + index * machine_size
        for row in range(pads.shape[1]):
            run_frame(machine_at(address), cart, pads[index, row, 0])
            for column in range(len(watch)):
                trace[index, row, column] = byte_at(address + watch[column])
        index = fetch_and_increment(next_machine)
    link()
