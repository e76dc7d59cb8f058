"""The joypad: two rows of four buttons, of which P1 selects either. A line reads 0 while its button is held."""

from ramcade.consoles.gameboy.core.state import JOYPAD_INTERRUPT, Machine
from ramcade.jit import inline

P1 = 0xFF00
DIRECTIONS_OFF, BUTTONS_OFF = 0x10, 0x20


@inline
def held_lines(gb: Machine) -> int:
    """Return which of the four lines a held button of a selected row pulls low."""
    lines = 0 if gb.joypad_select & BUTTONS_OFF else gb.buttons & 0x0F
    if not gb.joypad_select & DIRECTIONS_OFF:
        # `buttons` has Up, Down, Left and Right. The lines are Right, Left, Up and Down.
        lines |= (gb.buttons >> 7) | ((gb.buttons >> 5) & 2) | ((gb.buttons >> 2) & 0x0C)
    return lines


@inline
def read(gb: Machine) -> int:
    return 0xC0 | gb.joypad_select | (held_lines(gb) ^ 0x0F)


@inline
def update(gb: Machine, buttons: int, select: int) -> None:
    """Set the buttons that are held and the rows that are selected. A line that falls requests an interrupt."""
    before = held_lines(gb)
    gb.buttons = buttons
    gb.joypad_select = select & (DIRECTIONS_OFF | BUTTONS_OFF)
    if held_lines(gb) & ~before:
        gb.interrupt_flags |= JOYPAD_INTERRUPT
