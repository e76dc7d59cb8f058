"""Prediction of the sprite 0 hit and sprite overflow flags, from the PPU's state and without drawing."""

from ramcade.consoles.nes.core import vram
from ramcade.consoles.nes.core.cartridge import MMC2
from ramcade.consoles.nes.core.state import Cart, Machine, scratch_machine
from ramcade.consoles.nes.core.timing import LINE, NO_DOT
from ramcade.jit import i64, inline, u64
from ramcade.llvm import compile_once

BEHIND = 0x20
FLIP_X = 0x40
FLIP_Y = 0x80
PER_LINE = 8


@inline
def height(nes: Machine) -> int:
    return 16 if nes.ppu_control & vram.TALL_SPRITES else 8


@inline
def row_address(nes: Machine, sprite: int, row: int) -> int:
    """Return the pattern address of one row of a sprite."""
    tile = i64(nes.oam[(4 * sprite + 1) & 0xFF])
    if nes.oam[(4 * sprite + 2) & 0xFF] & FLIP_Y:
        row = height(nes) - 1 - row
    if nes.ppu_control & vram.TALL_SPRITES:
        return ((tile & 1) << 12) | (((tile & 0xFE) | (row >> 3)) << 4) | (row & 7)
    return ((nes.ppu_control & vram.SPRITE_TABLE) << 9) | (tile << 4) | row


@inline
def opaque(nes: Machine, cart: Cart, address: int) -> int:
    """Return a bit for each opaque pixel in a row of a tile, leftmost in bit 7."""
    return vram.pattern(nes, cart, address) | vram.pattern(nes, cart, address | 8)


@compile_once
def update_mmc2_latches(nes: Machine, cart: Cart, start: int, end: int) -> None:
    """Update MMC2's latches for the tiles that the PPU fetches on the lines from `start` to before `end`."""
    for line in range(max(start, 1), end):
        for sprite in range(64):
            row = line - 2 - i64(nes.oam[4 * sprite])
            if 0 <= row < height(nes):
                vram.update_mmc2_latch(nes, row_address(nes, sprite, row) | 8)
        position = vram.position_at(nes, max(line * LINE, nes.dot))
        if line == start or line == end - 1 or (position >> 12) == 0:  # Other rows repeat the tiles above them.
            for column in range(34):
                vram.update_mmc2_latch(nes, vram.tile_address(nes, vram.tile_position(position, column)) | 8)


@inline
def background_under(nes: Machine, cart: Cart, position: int, x: int) -> int:
    """Return a bit for each opaque pixel among eight of the background from `x` on, leftmost in bit 7."""
    x += nes.fine_x
    pixels = 0
    for column in range(0 if cart.mapper == MMC2 else x >> 3, (x >> 3) + 2):
        address = vram.tile_address(nes, vram.tile_position(position, column))
        pixels = ((pixels << 8) | opaque(nes, cart, address)) & 0xFFFF
        if cart.mapper == MMC2:
            vram.update_mmc2_latch(nes, address | 8)
    return (pixels >> (8 - (x & 7))) & 0xFF


@compile_once
def find_hit(nes: Machine, cart: Cart) -> int:
    """Return the first dot from `nes.dot` on where sprite 0 and the background are both opaque, or NO_DOT."""
    if (nes.ppu_mask & vram.RENDERING) != vram.RENDERING:
        return NO_DOT
    top = i64(nes.oam[0]) + 2
    left = i64(nes.oam[3])
    both_left = vram.LEFT_BACKGROUND | vram.LEFT_SPRITES
    first_x = 0 if (nes.ppu_mask & both_left) == both_left else 8
    latches = nes.mmc2_latches
    for line in range(max(top, nes.dot // LINE), min(top + height(nes), 241)):
        if cart.mapper == MMC2:
            update_mmc2_latches(nes, cart, nes.dot // LINE, line)
        sprite = opaque(nes, cart, row_address(nes, 0, line - top))
        background = (
            background_under(nes, cart, vram.position_at(nes, max(line * LINE, nes.dot)), left) if sprite else 0
        )
        nes.mmc2_latches = latches
        if background:
            for i in range(8):
                x = left + i
                hit = (background >> (7 - i)) & (sprite >> (i if nes.oam[2] & FLIP_X else 7 - i)) & 1
                if hit and first_x <= x < 255 and line * LINE + x + 1 >= nes.dot:
                    return line * LINE + x + 1
    return NO_DOT


@inline
def overflow_column(nes: Machine, y: int) -> int:
    """Return the column at which sprite evaluation for screen row `y` finds a ninth sprite, or NO_DOT."""
    column = 65
    found = 0
    byte = 0
    for sprite in range(64):
        if 0 <= y - i64(nes.oam[(4 * sprite + byte) & 0xFF]) < height(nes):
            if found == PER_LINE:
                return column
            found += 1
            column += 6
        elif found == PER_LINE:
            byte = (byte + 1) & 3  # A hardware bug: after the eighth, it takes other bytes for Y.
        column += 2
    return NO_DOT


@compile_once
def find_overflow(nes: Machine) -> int:
    """Return the first dot from `nes.dot` on where the overflow flag is set, or NO_DOT."""
    scratch = scratch_machine()
    tops = scratch.ram  # how many sprites have each y, after 16 bytes of zeros
    counts = scratch.oam  # how many are on each row
    for i in range(0x110):
        tops[i] = 0
    for sprite in range(64):
        top = i64(nes.oam[4 * sprite])
        if top < 240:
            tops[16 + top] += 1
    lower_half = 0xFF if nes.ppu_control & vram.TALL_SPRITES else 0
    most = 0  # The OR of the counts reaches 8 only if one of them does.
    for y in range(0x100):
        count = 0
        for row in range(8):
            count += i64(tops[u64(y + 16 - row)]) + (i64(tops[u64(y + 8 - row)]) & lower_half)
        counts[y] = count
    for y in range(0x100):
        most |= counts[y]
    if most >= PER_LINE:
        for y in range(max(nes.dot // LINE - 1, 0), 240):
            if counts[y] >= PER_LINE:
                dot = (y + 1) * LINE + overflow_column(nes, y)
                if nes.dot <= dot < NO_DOT:
                    return dot
    return NO_DOT


@inline
def next_flag(nes: Machine, cart: Cart, before: int) -> int:
    """Return the first dot on which either flag will be set. Dots from `before` on may be reported as NO_DOT."""
    dot = NO_DOT
    if not nes.ppu_status & vram.SPRITE_0_HIT and before > (i64(nes.oam[0]) + 2) * LINE:
        if nes.hit_dot < 0:
            nes.hit_dot = find_hit(nes, cart)
        dot = nes.hit_dot
    if not nes.ppu_status & vram.OVERFLOW and before > LINE:
        if nes.overflow_dot < 0:
            nes.overflow_dot = find_overflow(nes)
        dot = min(dot, nes.overflow_dot)
    return dot
