"""Frame timing. A dot is one PPU cycle. Dots count from the start of the pre-render line, so screen row 0 is line 1."""

from ramcade.consoles.nes.core.state import Cart, Machine
from ramcade.jit import i64, inline, u64

LINE = 341
"""Dots in a scanline."""
PICTURE_END = 241 * LINE
VBLANK_START = 242 * LINE + 1
VBLANK_END = 1
SHORT_LINE = 338
"""On every other NTSC frame, the PPU skips a dot here if it is rendering."""
NO_DOT = 1 << 20


@inline
def frame_length(cart: Cart) -> int:
    """Return the number of dots in a frame."""
    return (312 if cart.pal else 262) * LINE


@inline
def dot_at(nes: Machine, cart: Cart, cycle: int) -> int:
    """Return how many dots of this frame have passed when the CPU uses the bus in a cycle."""
    return (i64(u64(cycle * 16) // u64(5)) if cart.pal else cycle * 3) - nes.frame_start


@inline
def dot_now(nes: Machine, cart: Cart) -> int:
    return dot_at(nes, cart, nes.cycle)


@inline
def cycle_after(nes: Machine, cart: Cart, dot: int) -> int:
    """Return the first CPU cycle that can observe what the PPU does on `dot`."""
    dots = nes.frame_start + dot + 1
    return (dots * 5 + 15) >> 4 if cart.pal else i64(u64(max(dots + 2, 0)) // u64(3))


@inline
def line_of(dot: int) -> int:
    """Return the scanline of a dot. Unsigned division takes half the instructions."""
    return i64(u64(dot) // u64(LINE))


@inline
def times_passed(dots: int, column: int) -> int:
    """Return how many scanlines have passed `column` in the first `dots` of a frame."""
    return line_of(dots + LINE - 1 - column)
