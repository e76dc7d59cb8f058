"""The shape of a frame. Dots count from the start of the pre-render line, so picture row 0 is line 1."""

from ramcade.consoles.nes.records import Cart, Machine
from ramcade.jit import inline

LINE = 341
PICTURE_END = 241 * LINE
VBLANK_START = 242 * LINE + 1
VBLANK_END = 1
SHORT_LINE = 338
"""Here, on every other NTSC frame, the PPU drops a dot if it is rendering."""
NO_DOT = 1 << 20

FRAME_RATES = {"ntsc": 60.0988, "pal": 50.0070}


@inline
def frame_length(cart: Cart) -> int:
    return (312 if cart.pal else 262) * LINE


@inline
def dot_now(s: Machine, cart: Cart) -> int:
    """How many dots of this frame are over when the CPU uses the bus in its present cycle."""
    return (s.cycle * 16 // 5 if cart.pal else s.cycle * 3) - s.frame_start


@inline
def cycle_after(s: Machine, cart: Cart, dot: int) -> int:
    """The first CPU cycle that can see what the PPU does on `dot`."""
    dots = s.frame_start + dot + 1
    return (dots * 5 + 15) >> 4 if cart.pal else (dots + 2) // 3


@inline
def times_passed(dots: int, column: int) -> int:
    """How many lines have got past `column` in the first `dots` of a frame."""
    return (dots + LINE - 1 - column) // LINE
