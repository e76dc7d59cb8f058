"""Reading the last frame's tiles and sprites from the PPU's memory, with nothing drawn. It is for compiled code.

A game may change the scroll and the CHR banks partway down the screen, as it does below a status bar. The PPU's log has
a row for each such change. A `band` is the index of one, and stands for the lines that it governs.
"""

import numpy as np

from ramcade.consoles.nes.core import sprites, vram
from ramcade.consoles.nes.core.cartridge import MMC2
from ramcade.consoles.nes.core.state import Array, Cart, Machine
from ramcade.consoles.nes.core.timing import LINE
from ramcade.jit import i64, inline, u64

WIDTH, HEIGHT = 256, 240
NUM_SPRITES = 64
HIDDEN_Y = 239
"""A game hides a sprite by giving it this y, or a greater one."""
TILE_BYTES = 16

_LINE, _COLUMN, _VRAM_ADDRESS, _TEMP_ADDRESS, _CONTROL, _MASK, _FINE_X, _MIRRORING, _CHR_PAGES = range(9)
_HASH_FACTORS = np.array([pow(48_271, power, 2**19 - 1) for power in range(1, TILE_BYTES + 1)], np.uint32)


@inline
def band_at(nes: Machine, y: int) -> int:
    """Return the band that a line of the screen is in."""
    band = 0
    while band + 1 < nes.log_length and vram.logged_dot(nes, band + 1) <= (y + 1) * LINE:
        band += 1
    return band


@inline
def shows_tiles(nes: Machine, band: int) -> bool:
    return bool(nes.log_length and nes.log[band, _MASK] & vram.BACKGROUND)


@inline
def scroll_x(nes: Machine, band: int) -> int:
    """Return the x of the screen's left edge in the four nametables, from 0 to 511."""
    address = i64(nes.log[band, _TEMP_ADDRESS])
    return ((address & 0x400) >> 2) | ((address & 31) << 3) | (i64(nes.log[band, _FINE_X]) & 7)


@inline
def scroll_y(nes: Machine, band: int) -> int:
    """Return the y in the four nametables, from 0 to 479, of the screen's top if it were all this band."""
    line, column = i64(nes.log[band, _LINE]), i64(nes.log[band, _COLUMN])
    if line == 0 and column <= 304:  # The PPU has yet to load the vertical scroll.
        address, lines_done = i64(nes.log[band, _TEMP_ADDRESS]), 0
    else:
        address, lines_done = i64(nes.log[band, _VRAM_ADDRESS]), line - i64(column <= 256)
    y = ((address >> 2) & 0xF8) | ((address >> 12) & 7)
    if y >= HEIGHT:  # It begins in the attribute table, and so above its nametable.
        y -= 256
    return (y + HEIGHT * ((address >> 11) & 1) - lines_done) % (2 * HEIGHT)


@inline
def nametable_at(nes: Machine, band: int, x: int, y: int) -> int:
    """Return the index in `nes.nametables` of the nametable that holds a pixel of the four."""
    mirroring = min(i64(nes.log[band, _MIRRORING]), vram.FOUR_SCREEN)
    return i64(vram.NAMETABLE_PAGES[mirroring, x // WIDTH + 2 * (y // HEIGHT)]) << 10


@inline
def block_tiles(nes: Machine, nametable: int, column: int, row: int) -> int:
    """Return the four tiles of a block of 16 by 16 pixels, one in each byte."""
    first = nametable + 64 * row + 2 * column
    top = i64(nes.nametables[u64(first)]) | (i64(nes.nametables[u64(first + 1)]) << 8)
    bottom = i64(nes.nametables[u64(first + 32)]) | (i64(nes.nametables[u64(first + 33)]) << 8)
    return top | (bottom << 16)


@inline
def block_palette(nes: Machine, nametable: int, column: int, row: int) -> int:
    """Return which of the four background palettes a block has."""
    attributes = i64(nes.nametables[u64(nametable + 0x3C0 + 8 * (row >> 1) + (column >> 1))])
    return (attributes >> (4 * (row & 1) + 2 * (column & 1))) & 3


@inline
def block_hash(nes: Machine, cart: Cart, band: int, tiles: int) -> int:
    """Return a hash of the pixels of a block's four tiles, in whichever bank. It is 0 if they are transparent."""
    table = (i64(nes.log[band, _CONTROL]) & vram.BACKGROUND_TABLE) << 8
    total = 0
    for corner in range(4):
        tile = (tiles >> (8 * corner)) & 0xFF
        total = 3 * total + pattern_hash(nes, cart, chr_tile(nes, cart, band, table | (tile << 4)))
    return total


@inline
def sprite_height(nes: Machine, band: int) -> int:
    """Return how many tiles high sprites are, or 0 if they are not shown."""
    if not nes.log_length or not nes.log[band, _MASK] & vram.SPRITES:
        return 0
    return 2 if nes.log[band, _CONTROL] & vram.TALL_SPRITES else 1


@inline
def sprite_tile(nes: Machine, cart: Cart, band: int, oam: Array, sprite: int, half: int) -> int:
    """Return the number in all of CHR of the tile that a sprite shows. `half` is 1 for the bottom of a tall one."""
    control, tile = i64(nes.log[band, _CONTROL]), i64(oam[4 * sprite + 1])
    if not control & vram.TALL_SPRITES:
        return chr_tile(nes, cart, band, ((control & vram.SPRITE_TABLE) << 9) | (tile << 4))
    if oam[4 * sprite + 2] & sprites.FLIP_Y:
        half = 1 - half
    return chr_tile(nes, cart, band, ((tile & 1) << 12) | (((tile & 0xFE) | half) << 4))


@inline
def chr_tile(nes: Machine, cart: Cart, band: int, address: int) -> int:
    """Return the number in all of CHR of the tile at a pattern table address, as `vram.chr_index` does."""
    slot, pages_on = address >> 10, 0
    if cart.mapper == MMC2:
        table = slot >> 2
        slot, pages_on = 2 * table + ((i64(nes.log[band, _FINE_X]) >> (3 + table)) & 1), slot & 3
    page = (i64(nes.log[band, _CHR_PAGES + (slot >> 1)]) >> (8 * (slot & 1))) + pages_on
    return ((page & 0xFF) << 6) | ((address >> 4) & 0x3F)


@inline
def pattern_hash(nes: Machine, cart: Cart, tile: int) -> int:
    """Return a hash of the pixels of a tile of CHR. It is 0 only if they are all transparent."""
    total = np.uint32(0)
    if cart.chr_banks:
        for i in range(TILE_BYTES):
            total = np.uint32(total + _HASH_FACTORS[i] * cart.chr[u64(tile * TILE_BYTES + i)])
    else:
        first = tile * TILE_BYTES & (cart.chr_ram - 1)
        for i in range(TILE_BYTES):
            total = np.uint32(total + _HASH_FACTORS[i] * nes.chr_ram[u64(first + i)])
    return i64(total)
