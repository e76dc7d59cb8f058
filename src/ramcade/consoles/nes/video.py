"""The PPU's memory map, its walk over the nametables, and the log from which a frame is drawn afterwards."""

import numpy as np

from ramcade.consoles.nes.compiler import outline
from ramcade.consoles.nes.records import LOG_ROWS, Cart, Machine
from ramcade.consoles.nes.rom import MMC2
from ramcade.consoles.nes.timing import LINE, times_passed
from ramcade.jit import inline, wide

# PPUCTRL
STEP_DOWN = 0x04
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
HIT = 0x40
VBLANK = 0x80

# The first four are numbered as MMC1 numbers them.
ONE_SCREEN_LOW, ONE_SCREEN_HIGH, VERTICAL, HORIZONTAL, FOUR_SCREEN = range(5)
NAMETABLE_PAGES = np.array([[0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 1, 1], [0, 1, 2, 3]], np.uint8)

# The parts of a VRAM address, which is also the scroll position: yyy NN YYYYY XXXXX.
ACROSS = 0x041F
DOWN = 0x7BE0


@inline
def nametable_index(s: Machine, address: int) -> int:
    return (wide(NAMETABLE_PAGES[s.mirroring, address >> 10 & 3]) & 3) << 10 | address & 0x3FF


@inline
def palette_index(address: int) -> int:
    return address & (0x1F if address & 3 else 0x0F)  # Sprites share the background's transparent colours.


@inline
def chr_index(s: Machine, cart: Cart, address: int) -> int:
    slot = address >> 10 & 7
    if cart.mapper == MMC2:  # Each pattern table has two banks of 4 KiB, and a latch that picks one.
        table = slot >> 2
        page = wide(s.chr_pages[2 * table + (s.mmc2_latches >> table & 1)]) + (slot & 3)
    else:
        page = wide(s.chr_pages[slot])
    return (page & 0xFF) << 10 | address & 0x3FF


@outline
def pattern(s: Machine, cart: Cart, address: int) -> int:
    index = chr_index(s, cart, address)
    return wide(cart.chr[index] if cart.chr_banks else s.chr_ram[index & 0x1FFF])


@inline
def trip_latch(s: Machine, address: int) -> None:
    """MMC2 switches a pattern table's bank once the PPU has fetched tile $FD or $FE from it."""
    table = address >> 12 & 1
    tile = address >> 4 & 0xFF
    if 0xFD <= tile <= 0xFE and address & 8 and (table or address & 7 == 0):
        s.mmc2_latches = s.mmc2_latches & ~(1 << table) | (tile - 0xFD) << table


@inline
def move_down(position: int, rows: int) -> int:
    y = (position >> 2 & 0xF8 | position >> 12) + rows
    if position & 0x3C0 == 0x3C0:  # Scrolled into the attribute table, it wraps without changing nametable.
        y &= 0xFF
    else:
        while y >= 240:
            y -= 240
            position ^= 0x800
    return position & 0xC1F | (y & 0xF8) << 2 | (y & 7) << 12


@outline
def position_at(s: Machine, dot: int) -> int:
    """The scroll position of the line's left edge, once the PPU has rendered from `s.dot` up to `dot`."""
    position = s.vram_address
    rows_done = times_passed(s.dot, 256)
    if s.dot <= 304 and dot > 280:
        position = position & ACROSS | s.temp_address & DOWN
        rows_done = 1
    if times_passed(dot, 257) > times_passed(s.dot, 257):
        position = position & DOWN | s.temp_address & ACROSS
    return move_down(position, times_passed(dot, 256) - rows_done)


@inline
def tile_position(position: int, column: int) -> int:
    x = (position & 31) + column
    return (position & ~31 | x & 31) ^ (x & 32) << 5


@inline
def tile_address(s: Machine, position: int) -> int:
    """Where the pattern is for the row of a background tile."""
    tile = wide(s.nametables[nametable_index(s, position)])
    return (s.ppu_control & BACKGROUND_TABLE) << 8 | tile << 4 | position >> 12 & 7


@inline
def changed(s: Machine) -> None:
    """Note that the rest of the picture will look different."""
    s.logged = 0
    s.hit_dot = -1


@outline
def log_settings(s: Machine) -> None:
    line = s.dot // LINE
    column = s.dot - line * LINE
    row = s.log_length
    if row:
        last = wide(s.log[row - 1, 0]) * LINE + wide(s.log[row - 1, 1])
        unseen = last >= (line if column > 256 else line - 1) * LINE + 257 and not 1 < column <= 256
        if line == 0 or unseen or row > min(line + 14, LOG_ROWS - 1):  # Always leave a row for each line to come.
            row -= 1
    s.log_length = row + 1
    s.logged = 1
    s.log[row, 0] = line
    s.log[row, 1] = column
    s.log[row, 2] = s.vram_address
    s.log[row, 3] = s.temp_address
    s.log[row, 4] = s.ppu_control
    s.log[row, 5] = s.ppu_mask
    s.log[row, 6] = s.fine_x | s.mmc2_latches << 3
    s.log[row, 7] = s.mirroring
    for i in range(4):
        s.log[row, 8 + i] = wide(s.chr_pages[2 * i]) | wide(s.chr_pages[2 * i + 1]) << 8


@inline
def logged_dot(s: Machine, row: int) -> int:
    return wide(s.log[row, 0]) * LINE + wide(s.log[row, 1])


@inline
def recall_settings(s: Machine, row: int) -> None:
    s.dot = logged_dot(s, row)
    s.vram_address = wide(s.log[row, 2]) & 0x7FFF
    s.temp_address = wide(s.log[row, 3]) & 0x7FFF
    s.ppu_control = wide(s.log[row, 4])
    s.ppu_mask = wide(s.log[row, 5])
    s.fine_x = wide(s.log[row, 6]) & 7
    s.mmc2_latches = wide(s.log[row, 6]) >> 3 & 3
    s.mirroring = min(wide(s.log[row, 7]), FOUR_SCREEN)
    for i in range(8):
        s.chr_pages[i] = wide(s.log[row, 8 + (i >> 1)]) >> 8 * (i & 1) & 0xFF
