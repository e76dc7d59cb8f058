"""When the sprite-0 and overflow flags will be set, worked out from the PPU's state without drawing anything."""

from ramcade.consoles.nes import video
from ramcade.consoles.nes.compiler import outline, scratch
from ramcade.consoles.nes.records import Cart, Machine
from ramcade.consoles.nes.rom import MMC2
from ramcade.consoles.nes.timing import LINE, NO_DOT
from ramcade.jit import inline, wide

BEHIND = 0x20
FLIP_X = 0x40
FLIP_Y = 0x80
PER_LINE = 8


@inline
def height(s: Machine) -> int:
    return 16 if s.ppu_control & video.TALL_SPRITES else 8


@inline
def row_address(s: Machine, sprite: int, row: int) -> int:
    """Where the pattern is for a row of a sprite."""
    tile = wide(s.oam[4 * sprite + 1 & 0xFF])
    if s.oam[4 * sprite + 2 & 0xFF] & FLIP_Y:
        row = height(s) - 1 - row
    if s.ppu_control & video.TALL_SPRITES:
        return (tile & 1) << 12 | (tile & 0xFE | row >> 3) << 4 | row & 7
    return (s.ppu_control & video.SPRITE_TABLE) << 9 | tile << 4 | row


@inline
def opaque(s: Machine, cart: Cart, address: int) -> int:
    return video.pattern(s, cart, address) | video.pattern(s, cart, address | 8)


@outline
def trip_latches(s: Machine, cart: Cart, start: int, end: int) -> None:
    """Give MMC2 the tiles that the PPU fetches for the lines from `start` to just before `end`."""
    for line in range(max(start, 1), end):
        for sprite in range(64):
            row = line - 2 - wide(s.oam[4 * sprite])
            if 0 <= row < height(s):
                video.trip_latch(s, row_address(s, sprite, row) | 8)
        position = video.position_at(s, max(line * LINE, s.dot))
        if line == start or line == end - 1 or position >> 12 == 0:  # Other rows repeat the tiles above them.
            for column in range(34):
                video.trip_latch(s, video.tile_address(s, video.tile_position(position, column)) | 8)


@inline
def background_under(s: Machine, cart: Cart, position: int, x: int) -> int:
    """Which of the eight background pixels from `x` on are opaque, leftmost in bit 7."""
    x += s.fine_x
    pixels = 0
    for column in range(0 if cart.mapper == MMC2 else x >> 3, (x >> 3) + 2):
        address = video.tile_address(s, video.tile_position(position, column))
        pixels = (pixels << 8 | opaque(s, cart, address)) & 0xFFFF
        if cart.mapper == MMC2:
            video.trip_latch(s, address | 8)
    return pixels >> 8 - (x & 7) & 0xFF


@outline
def find_hit(s: Machine, cart: Cart) -> int:
    """The first dot from `s.dot` on where sprite 0 and the background are both opaque."""
    if s.ppu_mask & video.RENDERING != video.RENDERING:
        return NO_DOT
    top = wide(s.oam[0]) + 2
    left = wide(s.oam[3])
    both_left = video.LEFT_BACKGROUND | video.LEFT_SPRITES
    first_x = 0 if s.ppu_mask & both_left == both_left else 8
    latches = s.mmc2_latches
    for line in range(max(top, s.dot // LINE), min(top + height(s), 241)):
        if cart.mapper == MMC2:
            trip_latches(s, cart, s.dot // LINE, line)
        sprite = opaque(s, cart, row_address(s, 0, line - top))
        background = background_under(s, cart, video.position_at(s, max(line * LINE, s.dot)), left) if sprite else 0
        s.mmc2_latches = latches
        if background:
            for i in range(8):
                x = left + i
                hit = background >> 7 - i & sprite >> (i if s.oam[2] & FLIP_X else 7 - i) & 1
                if hit and first_x <= x < 255 and line * LINE + x + 1 >= s.dot:
                    return line * LINE + x + 1
    return NO_DOT


@inline
def overflow_column(s: Machine, y: int) -> int:
    """Where in its search for the sprites on picture row `y` the PPU believes that it has found a ninth."""
    column = 65
    found = 0
    byte = 0
    for sprite in range(64):
        if 0 <= y - wide(s.oam[4 * sprite + byte & 0xFF]) < height(s):
            if found == PER_LINE:
                return column
            found += 1
            column += 6
        elif found == PER_LINE:
            byte = byte + 1 & 3  # A hardware bug: after the eighth, it takes other bytes for Y.
        column += 2
    return NO_DOT


@outline
def find_overflow(s: Machine) -> int:
    """The first dot from `s.dot` on where the overflow flag is set."""
    counts = scratch().ram  # of the sprites on each row
    for y in range(0x110):
        counts[y] = 0
    for sprite in range(64):
        top = wide(s.oam[4 * sprite])
        if top < 240:
            for row in range(16):
                counts[top + row] += row < height(s)
    most = 0
    for y in range(0x100):
        most |= counts[y]
    if most >= PER_LINE:
        for y in range(max(s.dot // LINE - 1, 0), 240):
            if counts[y] >= PER_LINE:
                dot = (y + 1) * LINE + overflow_column(s, y)
                if s.dot <= dot < NO_DOT:
                    return dot
    return NO_DOT


@outline
def next_flag(s: Machine, cart: Cart, before: int) -> int:
    """The first dot on which either flag will be set. Dots from `before` on need not be found."""
    dot = NO_DOT
    if not s.ppu_status & video.HIT and before > (wide(s.oam[0]) + 2) * LINE:
        if s.hit_dot < 0:
            s.hit_dot = find_hit(s, cart)
        dot = s.hit_dot
    if not s.ppu_status & video.OVERFLOW and before > LINE:
        if s.overflow_dot < 0:
            s.overflow_dot = find_overflow(s)
        dot = min(dot, s.overflow_dot)
    return dot
