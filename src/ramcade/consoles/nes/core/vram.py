"""The PPU's memory map, its scrolling, and the log of its registers from which `render` draws a frame afterwards."""

import numpy as np

from ramcade.consoles.nes.core.cartridge import MMC2
from ramcade.consoles.nes.core.state import LOG_ROWS, Cart, Machine
from ramcade.consoles.nes.core.timing import LINE, line_of, times_passed
from ramcade.jit import i64, inline
from ramcade.llvm import compile_once

# PPUCTRL
INCREMENT_32 = 0x04
SPRITE_TABLE = 0x08
BACKGROUND_TABLE = 0x10
TALL_SPRITES = 0x20
NMI_ENABLED = 0x80
# PPUMASK
GREYSCALE = 0x01
LEFT_BACKGROUND = 0x02
LEFT_SPRITES = 0x04
BACKGROUND = 0x08
SPRITES = 0x10
RENDERING = BACKGROUND | SPRITES
# PPUSTATUS
OVERFLOW = 0x20
SPRITE_0_HIT = 0x40
VBLANK = 0x80

# The first four are numbered as MMC1 numbers them.
ONE_SCREEN_LOW, ONE_SCREEN_HIGH, VERTICAL, HORIZONTAL, FOUR_SCREEN = range(5)
NAMETABLE_PAGES = np.array([[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1], [0, 1, 2, 3]], np.uint8)

# A VRAM address is also the scroll position: yyy NN YYYYY XXXXX (fine Y, nametable, coarse Y, coarse X).
HORIZONTAL_BITS = 0x041F
VERTICAL_BITS = 0x7BE0


@inline
def nametable_index(nes: Machine, address: int) -> int:
    """Return the index in `nes.nametables` of a PPU address, after mirroring."""
    return ((i64(NAMETABLE_PAGES[nes.mirroring, (address >> 10) & 3]) & 3) << 10) | (address & 0x3FF)


@inline
def palette_index(address: int) -> int:
    """Return the index in `nes.palette` of a PPU address."""
    return address & (0x1F if address & 3 else 0x0F)  # Sprites share the background's transparent colours.


@inline
def chr_index(nes: Machine, cart: Cart, address: int) -> int:
    """Return the index in CHR of a pattern table address, after banking."""
    slot = (address >> 10) & 7
    if cart.mapper == MMC2:  # Each pattern table has two banks of 4 KiB, and a latch that picks one.
        table = slot >> 2
        page = i64(nes.chr_pages[2 * table + ((nes.mmc2_latches >> table) & 1)]) + (slot & 3)
    else:
        page = i64(nes.chr_pages[slot])
    return ((page & 0xFF) << 10) | (address & 0x3FF)


@inline
def pattern(nes: Machine, cart: Cart, address: int) -> int:
    """Return a byte of the pattern tables."""
    index = chr_index(nes, cart, address)
    return i64(cart.chr[index] if cart.chr_banks else nes.chr_ram[index & (cart.chr_ram - 1)])


@inline
def update_mmc2_latch(nes: Machine, address: int) -> None:
    """Update MMC2's latches for a fetch. It switches a pattern table's bank after tile $FD or $FE."""
    table = (address >> 12) & 1
    tile = (address >> 4) & 0xFF
    if 0xFD <= tile <= 0xFE and address & 8 and (table or (address & 7) == 0):
        nes.mmc2_latches = (nes.mmc2_latches & ~(1 << table)) | ((tile - 0xFD) << table)


@inline
def move_down(position: int, rows: int) -> int:
    """Return a scroll position moved down by `rows` pixels."""
    y = (((position >> 2) & 0xF8) | (position >> 12)) + rows
    if (position & 0x3C0) == 0x3C0:  # Scrolled into the attribute table, it wraps without changing nametable.
        y &= 0xFF
    else:
        while y >= 240:
            y -= 240
            position ^= 0x800
    return (position & 0xC1F) | ((y & 0xF8) << 2) | ((y & 7) << 12)


@compile_once
def position_at(nes: Machine, dot: int) -> int:
    """Return the scroll position of the line's left edge, once the PPU has rendered from `nes.dot` up to `dot`."""
    position = nes.vram_address
    rows_done = times_passed(nes.dot, 256)
    if nes.dot <= 304 and dot > 280:
        position = (position & HORIZONTAL_BITS) | (nes.temp_address & VERTICAL_BITS)
        rows_done = 1
    if times_passed(dot, 257) > times_passed(nes.dot, 257):
        position = (position & VERTICAL_BITS) | (nes.temp_address & HORIZONTAL_BITS)
    return move_down(position, times_passed(dot, 256) - rows_done)


@inline
def moves_before(nes: Machine, dot: int) -> bool:
    """Return whether rendering from `nes.dot` up to `dot` can change the scroll position."""
    return nes.dot <= 304 or times_passed(dot, 256) > times_passed(nes.dot, 257)


@inline
def tile_position(position: int, column: int) -> int:
    """Return a scroll position moved right by `column` tiles."""
    x = (position & 31) + column
    return ((position & ~31) | (x & 31)) ^ ((x & 32) << 5)


@inline
def tile_address(nes: Machine, position: int) -> int:
    """Return the pattern address of the background tile's row at a scroll position."""
    tile = i64(nes.nametables[nametable_index(nes, position)])
    return ((nes.ppu_control & BACKGROUND_TABLE) << 8) | (tile << 4) | ((position >> 12) & 7)


@inline
def invalidate(nes: Machine) -> None:
    """Invalidate the log's last row and the predicted sprite 0 hit, since the rest of the frame will differ."""
    nes.logged = 0
    nes.hit_dot = -1


@compile_once
def log_registers(nes: Machine) -> None:
    """Append the PPU's registers to the log, or overwrite its last row if no pixel was drawn with that."""
    line = line_of(nes.dot)
    column = nes.dot - line * LINE
    row = nes.log_length
    if row:
        last = i64(nes.log[row - 1, 0]) * LINE + i64(nes.log[row - 1, 1])
        unseen = last >= (line if column > 256 else line - 1) * LINE + 257 and not 1 < column <= 256
        # Always leave a row for each line to come.
        if line == 0 or unseen or row > min(line + 14, LOG_ROWS - 1):
            row -= 1
    nes.log_length = row + 1
    nes.logged = 1
    nes.log[row, 0] = line
    nes.log[row, 1] = column
    nes.log[row, 2] = nes.vram_address
    nes.log[row, 3] = nes.temp_address
    nes.log[row, 4] = nes.ppu_control
    nes.log[row, 5] = nes.ppu_mask
    nes.log[row, 6] = nes.fine_x | (nes.mmc2_latches << 3)
    nes.log[row, 7] = nes.mirroring
    for i in range(4):
        nes.log[row, 8 + i] = i64(nes.chr_pages[2 * i]) | (i64(nes.chr_pages[2 * i + 1]) << 8)


@inline
def logged_dot(nes: Machine, row: int) -> int:
    """Return the dot from which a row of the log applies."""
    return i64(nes.log[row, 0]) * LINE + i64(nes.log[row, 1])


@inline
def restore_registers(nes: Machine, row: int) -> None:
    """Set the PPU's registers from a row of the log."""
    nes.dot = logged_dot(nes, row)
    nes.vram_address = i64(nes.log[row, 2]) & 0x7FFF
    nes.temp_address = i64(nes.log[row, 3]) & 0x7FFF
    nes.ppu_control = i64(nes.log[row, 4])
    nes.ppu_mask = i64(nes.log[row, 5])
    nes.fine_x = i64(nes.log[row, 6]) & 7
    nes.mmc2_latches = (i64(nes.log[row, 6]) >> 3) & 3
    nes.mirroring = min(i64(nes.log[row, 7]), FOUR_SCREEN)
    for i in range(8):
        nes.chr_pages[i] = (i64(nes.log[row, 8 + (i >> 1)]) >> (8 * (i & 1))) & 0xFF
