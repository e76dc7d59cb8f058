"""The divider and the timer. Neither is stepped: both are computed from the cycle count when they are accessed."""

from ramcade.consoles.gameboy.core.state import TIMER_INTERRUPT, Machine
from ramcade.jit import NEVER, inline
from ramcade.llvm import compile_once

DIV, TIMA, TMA, TAC = 0xFF04, 0xFF05, 0xFF06, 0xFF07
ENABLED = 0x04
DIV_SHIFT = 6


@inline
def divider(gb: Machine) -> int:
    """Return the internal counter, which rises by one each cycle."""
    return gb.cycle - gb.divider_origin


@inline
def edges_since(gb: Machine, cycle: int, shift: int) -> int:
    """Return how often the counter's bit `shift - 1` has fallen since a cycle."""
    return (divider(gb) >> shift) - ((cycle - gb.divider_origin) >> shift)


@inline
def edge_at(gb: Machine, cycle: int, shift: int, count: int) -> int:
    """Return when the counter's bit `shift - 1` falls for the `count`th time after a cycle."""
    return gb.divider_origin + ((((cycle - gb.divider_origin) >> shift) + count) << shift)


@inline
def timer_shift(gb: Machine) -> int:
    """Return the logarithm of the timer's period: 256, 4, 16 or 64 cycles."""
    return 2 * (gb.tac & 3) if gb.tac & 3 else 8


@inline
def timer_input(gb: Machine) -> int:
    """Return the signal whose falling edge increments TIMA."""
    return (divider(gb) >> (timer_shift(gb) - 1)) & (gb.tac >> 2) & 1


@compile_once
def schedule(gb: Machine) -> None:
    """Predict the next interrupt. TIMA reads 0 for a cycle after it overflows, and is then reloaded."""
    gb.timer_interrupt_at = gb.reload_at
    if gb.reload_at == NEVER and gb.tac & ENABLED:
        gb.timer_interrupt_at = edge_at(gb, gb.timer_synced_at, timer_shift(gb), 0x100 - gb.tima) + 1


@compile_once
def catch_up(gb: Machine) -> None:
    while gb.timer_interrupt_at <= gb.cycle:
        gb.interrupt_flags |= TIMER_INTERRUPT
        gb.tima = gb.tma
        gb.timer_synced_at = gb.reloaded_at = gb.timer_interrupt_at
        gb.reload_at = NEVER
        schedule(gb)
    if gb.tac & ENABLED:
        advance(gb, edges_since(gb, gb.timer_synced_at, timer_shift(gb)))
    gb.timer_synced_at = gb.cycle


@inline
def advance(gb: Machine, ticks: int) -> None:
    gb.tima += ticks
    if gb.tima > 0xFF:
        gb.tima = 0
        gb.reload_at = gb.cycle + 1


@inline
def read(gb: Machine, address: int) -> int:
    if address == DIV:
        gb.stable_until = min(gb.stable_until, edge_at(gb, gb.cycle, DIV_SHIFT, 1))
        return (divider(gb) >> DIV_SHIFT) & 0xFF
    if address == TIMA:
        catch_up(gb)
        gb.stable_until = gb.cycle
        return gb.tima
    return gb.tma if address == TMA else 0xF8 | gb.tac


@compile_once
def write(gb: Machine, address: int, value: int) -> None:
    catch_up(gb)
    input_before = timer_input(gb)
    is_reloading = gb.cycle == gb.reloaded_at
    if address == DIV:
        gb.divider_origin = gb.cycle
    elif address == TAC:
        gb.tac = value & 7
    elif address == TMA:
        gb.tma = value
        if is_reloading:
            gb.tima = value
    elif not is_reloading:
        gb.tima = value
        gb.reload_at = NEVER
    if input_before and not timer_input(gb):  # A hardware bug: a write that makes the signal fall counts as a tick.
        advance(gb, 1)
    schedule(gb)
