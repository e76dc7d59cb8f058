"""MMC3's scanline counter, which counts the rising edges of the PPU's address line 12 (A12)."""

from ramcade.consoles.nes.core import vram
from ramcade.consoles.nes.core.state import Cart, Machine
from ramcade.consoles.nes.core.timing import LINE, NO_DOT, PICTURE_END, cycle_after, times_passed
from ramcade.jit import NEVER, inline

SPRITE_FETCH = 260
BACKGROUND_FETCH = 324


@inline
def rise_column(nes: Machine) -> int:
    """Return the column at which A12 rises on each line, from the low pattern table to the high one, or -1."""
    tables = nes.ppu_control & (vram.SPRITE_TABLE | vram.BACKGROUND_TABLE)
    if nes.ppu_control & vram.TALL_SPRITES or tables == vram.SPRITE_TABLE:
        return SPRITE_FETCH
    return BACKGROUND_FETCH if tables == vram.BACKGROUND_TABLE else -1


@inline
def clocks_to_zero(nes: Machine) -> int:
    """Return how many more clocks take the counter to zero."""
    return nes.irq_latch + 1 if nes.irq_reload or nes.irq_counter == 0 else nes.irq_counter


@inline
def clock(nes: Machine, times: int, zero_at: int) -> None:
    """Clock the counter. If that takes it to zero, it first gets there in cycle `zero_at`."""
    left = clocks_to_zero(nes) - times
    nes.irq_counter = left if left >= 0 else left % (nes.irq_latch + 1)
    nes.irq_reload = 0
    if left <= 0 and nes.irq_enabled:
        nes.mapper_irq_at = min(nes.mapper_irq_at, zero_at)


@inline
def zero_dot(nes: Machine) -> int:
    """Return the dot on which rendering will next take the counter to zero, or NO_DOT."""
    column = rise_column(nes)
    return NO_DOT if column < 0 else (times_passed(nes.dot, column) + clocks_to_zero(nes) - 1) * LINE + column


@inline
def is_up_to_date(nes: Machine, now: int) -> bool:
    """Return whether the PPU would reach the dot `now` within the picture, and without clocking the counter."""
    column = max(rise_column(nes), 0)
    return nes.dot >= LINE and now < PICTURE_END and times_passed(now, column) == times_passed(nes.dot, column)


@inline
def render(nes: Machine, cart: Cart, end: int) -> None:
    """Clock the counter for the lines rendered from `nes.dot` up to `end`."""
    column = rise_column(nes)
    lines = times_passed(end, column) - times_passed(nes.dot, column)
    if column >= 0 and lines:
        reaches_zero = lines >= clocks_to_zero(nes)
        clock(nes, lines, cycle_after(nes, cart, zero_dot(nes)) if reaches_zero else NEVER)
