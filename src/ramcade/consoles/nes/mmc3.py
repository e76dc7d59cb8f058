"""MMC3's scanline counter, which counts the rises of the PPU's address line 12."""

from ramcade.consoles.nes import video
from ramcade.consoles.nes.compiler import outline
from ramcade.consoles.nes.records import Cart, Machine
from ramcade.consoles.nes.timing import LINE, NO_DOT, cycle_after, times_passed
from ramcade.jit import inline

SPRITE_FETCH = 260
BACKGROUND_FETCH = 324


@inline
def rise_column(s: Machine) -> int:
    """Where on each line the PPU turns from the low pattern table to the high one, or -1 if it does not."""
    tables = s.ppu_control & (video.SPRITE_TABLE | video.BACKGROUND_TABLE)
    if s.ppu_control & video.TALL_SPRITES or tables == video.SPRITE_TABLE:
        return SPRITE_FETCH
    return BACKGROUND_FETCH if tables == video.BACKGROUND_TABLE else -1


@inline
def clocks_to_zero(s: Machine) -> int:
    return s.irq_latch + 1 if s.irq_reload or s.irq_counter == 0 else s.irq_counter


@inline
def clock(s: Machine, times: int, zero_at: int) -> None:
    """Clock the counter. If that takes it to zero, it first gets there in cycle `zero_at`."""
    left = clocks_to_zero(s) - times
    s.irq_counter = left if left > 0 else left % (s.irq_latch + 1)
    s.irq_reload = 0
    if left <= 0 and s.irq_enabled:
        s.mapper_irq_at = min(s.mapper_irq_at, zero_at)


@inline
def zero_dot(s: Machine) -> int:
    """When rendering will next take the counter to zero."""
    column = rise_column(s)
    return NO_DOT if column < 0 else (times_passed(s.dot, column) + clocks_to_zero(s) - 1) * LINE + column


@outline
def render(s: Machine, cart: Cart, end: int) -> None:
    """Count the lines rendered from `s.dot` up to `end`."""
    column = rise_column(s)
    lines = times_passed(end, column) - times_passed(s.dot, column)
    if column >= 0 and lines:
        clock(s, lines, cycle_after(s, cart, zero_dot(s)))
