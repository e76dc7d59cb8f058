"""Interrupt requests, and the deadline: how long the CPU can run before it has to look at them."""

from ramcade.consoles.gameboy.core import ppu, serial, timer
from ramcade.consoles.gameboy.core.state import SERIAL_INTERRUPT, STAT_INTERRUPT, TIMER_INTERRUPT, Cart, Machine
from ramcade.jit import NEVER, inline
from ramcade.llvm import compile_once

IF, IE = 0xFF0F, 0xFFFF
FIRST_VECTOR = 0x40


@inline
def pending(gb: Machine) -> int:
    """Return the interrupts that are both requested and enabled."""
    return gb.interrupt_flags & gb.interrupt_enable & 0x1F


@compile_once
def catch_up(gb: Machine, cart: Cart) -> None:
    """Bring IF up to date."""
    ppu.catch_up(gb, cart)
    serial.catch_up(gb)
    if gb.timer_interrupt_at <= gb.cycle:
        timer.catch_up(gb)


@inline
def next_request_at(gb: Machine, sources: int) -> int:
    """Return when one of these sources next requests an interrupt. Vblank is left out: it is always an event."""
    stat_at = gb.stat_interrupt_at if sources & STAT_INTERRUPT else NEVER
    timer_at = gb.timer_interrupt_at if sources & TIMER_INTERRUPT else NEVER
    return min(stat_at, timer_at, gb.serial_ends_at if sources & SERIAL_INTERRUPT else NEVER)


@compile_once
def set_deadline(gb: Machine) -> None:
    """Set `gb.deadline` for a CPU that is running."""
    gb.deadline = min(gb.frame_ends_at, gb.phase_ends_at, gb.hdma_at)
    if gb.ime:
        request_at = gb.cycle if pending(gb) else next_request_at(gb, gb.interrupt_enable)
        gb.deadline = min(gb.deadline, max(request_at, gb.ime_at))


@inline
def enable(gb: Machine, delay: int) -> None:
    """Set IME, at the end of an instruction. With a delay, one more instruction runs before any interrupt."""
    if not gb.ime:
        gb.ime = 1
        gb.ime_at = gb.cycle + delay
    set_deadline(gb)


@inline
def read_flags(gb: Machine, cart: Cart) -> int:
    catch_up(gb, cart)
    gb.stable_until = min(gb.stable_until, next_request_at(gb, 0x1F))
    return 0xE0 | gb.interrupt_flags
