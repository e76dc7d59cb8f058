"""The link port, with nothing plugged in. A transfer on the internal clock receives FF, and any other never ends."""

from ramcade.consoles.gameboy.core import timer
from ramcade.consoles.gameboy.core.state import SERIAL_INTERRUPT, Cart, Machine
from ramcade.jit import NEVER, inline

SB, SC = 0xFF01, 0xFF02
TRANSFER, FAST, INTERNAL_CLOCK = 0x80, 0x02, 0x01
BIT_SHIFT, FAST_BIT_SHIFT = 7, 2
"""The logarithm of the cycles that a bit takes."""


@inline
def catch_up(gb: Machine) -> None:
    if gb.serial_ends_at <= gb.cycle:
        gb.serial_ends_at = NEVER
        gb.serial_data = 0xFF
        gb.serial_control &= ~TRANSFER
        gb.interrupt_flags |= SERIAL_INTERRUPT


@inline
def read(gb: Machine, cart: Cart, address: int) -> int:
    catch_up(gb)
    gb.stable_until = min(gb.stable_until, gb.serial_ends_at)
    if address == SB:
        return gb.serial_data
    return gb.serial_control | (0x7C if cart.colour else 0x7E)


@inline
def write(gb: Machine, cart: Cart, address: int, value: int) -> None:
    catch_up(gb)
    if address == SB:
        gb.serial_data = value
        return
    gb.serial_control = value
    gb.serial_ends_at = NEVER
    if value & TRANSFER and value & INTERNAL_CLOCK:
        gb.serial_ends_at = timer.edge_at(
            gb, gb.cycle, FAST_BIT_SHIFT if cart.colour and value & FAST else BIT_SHIFT, 8
        )
