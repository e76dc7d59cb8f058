"""The PPU's timing. It is never stepped: its line, its mode and its interrupts are functions of the time.

A `dot` is a time within the frame, and `x` one within the line. LY changes at x = 0, and the mode a cycle later:

    x = 0    4          84                  253 or more      456
        | LY | OAM scan | drawing (mode 3)  | hblank (mode 0) |
"""

from ramcade.consoles.gameboy.core.state import LCD_REGISTERS, OAM, OAM_SIZE, Cart, Machine
from ramcade.jit import NEVER, i64, inline, u64
from ramcade.llvm import compile_once

WIDTH, HEIGHT = 160, 144
LINE = 456
LAST_LINE = 153
FRAME = (LAST_LINE + 1) * LINE
OAM_SCAN, DRAWING, EARLIEST_HBLANK = 4, 84, 253
VBLANK = HEIGHT * LINE + OAM_SCAN
LINE_0_MATCH = LAST_LINE * LINE + 12
"""LY is 0 for most of the last line, and from this dot on it matches an LYC of 0."""
SPRITES_PER_LINE = 10

# The registers FF40-FF4B, as indices in `Machine.memory`.
LCDC, STAT, SCY, SCX, LY, LYC, DMA, BGP, OBP0, OBP1, WY, WX = range(LCD_REGISTERS, LCD_REGISTERS + 12)

# The bits of LCDC.
BACKGROUND_ON, SPRITES_ON, TALL_SPRITES, BACKGROUND_MAP = 0x01, 0x02, 0x04, 0x08
UNSIGNED_TILES, WINDOW_ON, WINDOW_MAP, LCD_ON = 0x10, 0x20, 0x40, 0x80

# The bits of STAT: the sources of its interrupt, and the flag LY = LYC.
ON_HBLANK, ON_VBLANK, ON_OAM_SCAN, ON_MATCH = 0x08, 0x10, 0x20, 0x40
SOURCES = ON_HBLANK | ON_VBLANK | ON_OAM_SCAN | ON_MATCH
MATCH = 0x04


@inline
def register(gb: Machine, index: int) -> int:
    return i64(gb.memory[index])


@inline
def is_on(gb: Machine) -> bool:
    return bool(register(gb, LCDC) & LCD_ON)


@inline
def dot_shift(gb: Machine) -> int:
    """Return the logarithm of the dots in a cycle."""
    return 2 - gb.double_speed


@inline
def dot_at(gb: Machine, cycle: int) -> int:
    return (cycle << dot_shift(gb)) - gb.frame_origin


@inline
def cycle_of(gb: Machine, dot: int) -> int:
    """Return the first cycle that is not before a dot."""
    return -(-(gb.frame_origin + dot) >> dot_shift(gb))


@inline
def line_and_x(dot: int) -> tuple[int, int]:
    line = i64(u64(dot) // u64(LINE))
    return line, dot - line * LINE


@inline
def sprite_delay(gb: Machine, line: int) -> int:
    """Return the dots by which sprites prolong a line: 6 for each, and up to 5 for each tile in which one begins."""
    height = 16 if register(gb, LCDC) & TALL_SPRITES else 8
    delay = count = 0
    tile_waits = 0  # three bits for each tile
    for sprite in range(OAM, OAM + OAM_SIZE, 4):
        if (line + 16 - register(gb, sprite)) & 0xFF < height and count < SPRITES_PER_LINE:
            count += 1
            x = register(gb, sprite + 1)
            if x < WIDTH + 8:
                x += register(gb, SCX) & 7 if x else 0
                shift = 3 * min(x >> 3, 20)
                further_wait = max(5 - (x & 7) - ((tile_waits >> shift) & 7), 0)
                tile_waits += further_wait << shift
                delay += 6 + further_wait
    return delay


@compile_once
def hblank_x(gb: Machine, line: int) -> int:
    """Return where a line's hblank begins, if the registers and sprites stay as they are."""
    if line == gb.timed_line:
        return gb.timed_hblank
    control = register(gb, LCDC)
    x = EARLIEST_HBLANK + (register(gb, SCX) & 7)
    if control & WINDOW_ON and register(gb, WY) <= line and register(gb, WX) < WIDTH + 7:
        x += 6
    return x + sprite_delay(gb, line) if control & SPRITES_ON else x


@inline
def fix_hblank_x(gb: Machine, line: int) -> int:
    """Do as `hblank_x` for a line that is being drawn or is done, whose length no later write can change."""
    if line != gb.timed_line:
        gb.timed_hblank = hblank_x(gb, line)
        gb.timed_line = line
    return gb.timed_hblank


@inline
def line_number(dot: int) -> int:
    """Return LY."""
    return 0 if dot >= LAST_LINE * LINE + OAM_SCAN else line_and_x(dot)[0]


@inline
def matches(gb: Machine, dot: int) -> bool:
    """Return the flag LY = LYC. It is clear for a cycle each time that LY changes."""
    line, x = line_and_x(dot)
    if line == 0 or dot >= LINE_0_MATCH:
        return register(gb, LYC) == 0
    return register(gb, LYC) == line and x >= OAM_SCAN and dot < LINE_0_MATCH - 4


@inline
def mode_and_end(gb: Machine, cart: Cart, dot: int) -> tuple[int, int]:
    """Return STAT's mode at the present dot, and the dot up to which neither it nor the flag LY = LYC can change."""
    line, x = line_and_x(dot)
    if x < OAM_SCAN:
        return i64(line > HEIGHT or (line == 0 and cart.colour != 0)), dot - x + OAM_SCAN
    if line >= HEIGHT:
        return 1, dot + 1 if line == LAST_LINE and dot < LINE_0_MATCH else dot - x + LINE
    if x < DRAWING:  # The first line after the LCD is turned on has no OAM scan.
        return 0 if gb.first_frame and line == 0 else 2, dot - x + DRAWING
    hblank = fix_hblank_x(gb, line)
    return (3, dot - x + hblank) if x < hblank else (0, dot - x + LINE)


@inline
def signal_delay(cart: Cart) -> int:
    """Return the dots by which the signals of hblank and of the OAM scan are later than on the Color."""
    return 0 if cart.colour else 3


@compile_once
def stat_signal(gb: Machine, cart: Cart, sources: int, dot: int) -> bool:
    """Return whether any of these sources is high. STAT's interrupt is requested when that changes to true."""
    if not is_on(gb):
        return bool(sources & ON_MATCH) and gb.coincidence != 0
    line, x = line_and_x(dot)
    if sources & ON_MATCH and matches(gb, dot):
        return True
    if sources & ON_VBLANK and not OAM_SCAN <= dot < VBLANK:
        return True
    if sources & ON_OAM_SCAN:
        is_first_line = dot < OAM_SCAN or (gb.first_frame != 0 and line == 0)
        if signal_delay(cart) <= x < DRAWING and dot < VBLANK + 4 and not is_first_line:  # Line 144 has a pulse too.
            return True
    if sources & ON_HBLANK and OAM_SCAN <= dot < VBLANK:
        return x < OAM_SCAN or (x >= EARLIEST_HBLANK and x >= hblank_x(gb, line) + signal_delay(cart))
    return False


@inline
def next_hblank(gb: Machine, dot: int, delay: int) -> int:
    """Return the first dot after this one that is `delay` dots into an hblank, or FRAME if this frame has no more."""
    for line in range(line_and_x(dot)[0], HEIGHT):
        hblank = line * LINE + hblank_x(gb, line) + delay
        if hblank > dot:
            return hblank
    return FRAME


@inline
def next_source_rise(gb: Machine, cart: Cart, sources: int, dot: int) -> int:
    """Return the first dot after this one on which any of these sources rises, or FRAME if this frame has no more."""
    rise = FRAME
    if sources & ON_MATCH:
        match = register(gb, LYC) * LINE + OAM_SCAN if register(gb, LYC) else LINE_0_MATCH
        if match > dot:
            rise = min(rise, match)
    if sources & ON_VBLANK and dot < VBLANK:
        rise = min(rise, VBLANK)
    if sources & ON_OAM_SCAN:
        line = line_and_x(dot + LINE - signal_delay(cart))[0]
        if line <= HEIGHT:
            rise = min(rise, OAM_SCAN if dot < OAM_SCAN else line * LINE + signal_delay(cart))
    if sources & ON_HBLANK:
        rise = min(rise, next_hblank(gb, dot, signal_delay(cart)))
    return rise


@compile_once
def schedule_stat_interrupt(gb: Machine, cart: Cart, dot: int) -> None:
    """Predict this frame's first STAT interrupt after a dot. A source that is still high blocks the others."""
    sources = register(gb, STAT) & SOURCES
    gb.stat_interrupt_at = NEVER
    while sources and is_on(gb):
        dot = next_source_rise(gb, cart, sources, dot)
        if dot >= FRAME:
            return
        if not stat_signal(gb, cart, sources, dot - 1):
            gb.stat_interrupt_at = cycle_of(gb, dot)
            return
