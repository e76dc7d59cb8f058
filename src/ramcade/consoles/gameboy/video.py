"""Reading the last frame's tiles and sprites from the PPU's memory, with nothing drawn. It is for compiled code."""

import numpy as np

from ramcade.consoles.gameboy.core import lcd, render
from ramcade.consoles.gameboy.core.lcd import HEIGHT, WIDTH, register
from ramcade.consoles.gameboy.core.render import MAP_SIZE, TILE_BYTES, TILE_MAPS
from ramcade.consoles.gameboy.core.state import OAM, OAM_SIZE, VRAM, VRAM_BANK, Array, Cart, Machine
from ramcade.jit import i64, inline, noinline, u64

MAP_SIDE = 256
HIDDEN_Y = 0xFF

_HASH_FACTORS = np.array([pow(48_271, power, 2**19 - 1) for power in range(1, TILE_BYTES + 1)], np.uint32)


@noinline
def register_on(gb: Machine, index: int, line: int) -> int:
    """Return what a register held as a line was drawn: the old value of the first later change, if there was one."""
    for row in range(gb.log_length):
        entry = i64(gb.log[row])
        if (entry >> 8) & 0xFFFF == index and entry >> 24 > line:
            return entry & 0xFF
    return register(gb, index)


@inline
def scroll(gb: Machine) -> tuple[int, int]:
    """Return SCX and SCY, as they were in the middle of the screen."""
    return register_on(gb, i64(lcd.SCX), i64(HEIGHT // 2)), register_on(gb, i64(lcd.SCY), i64(HEIGHT // 2))


@inline
def copy_sprites(gb: Machine, cart: Cart, sprites: Array) -> None:
    """Fill `sprites` as the NES lays out its OAM: y less one, tile, attributes and x, from the screen's corner.

    The attributes are the palette in bits 0-1, the bank of VRAM in bit 3, and the flips in bits 6 and 7.
    """
    sprites[:] = HIDDEN_Y
    for first in range(0, OAM_SIZE, 4):
        y, x, flags = register(gb, OAM + first), register(gb, OAM + first + 1), register(gb, OAM + first + 3)
        if 0 < y < HEIGHT + 16 and 0 < x < WIDTH + 8:
            look = flags & (render.SECOND_BANK | 3) if cart.colour else i64(flags & render.SECOND_PALETTE != 0)
            sprites[first] = max(y - 17, 0)
            sprites[first + 1] = register(gb, OAM + first + 2)
            sprites[first + 2] = look | ((flags & (render.FLIP_X | render.FLIP_Y)) << 1)
            sprites[first + 3] = max(x - 8, 0)


@inline
def sprite_height(gb: Machine) -> int:
    """Return how many tiles high sprites are, or 0 if they are not shown."""
    control = register_on(gb, i64(lcd.LCDC), i64(HEIGHT // 2))
    if gb.first_frame or not control & lcd.SPRITES_ON:
        return 0
    return 2 if control & lcd.TALL_SPRITES else 1


@inline
def sprite_tile(gb: Machine, tile: int, attributes: int, height: int, half: int) -> int:
    """Return the number in all of VRAM of the tile that a sprite shows, or -1 if it is transparent."""
    if height == 2:
        tile = (tile & 0xFE) | (half ^ (attributes >> 7))
    if attributes & render.SECOND_BANK:
        tile += VRAM_BANK // TILE_BYTES
    return tile if pattern_hash(gb, VRAM + TILE_BYTES * tile) else -1


@inline
def line_registers(gb: Machine, y: int) -> tuple[int, int, int, int, int]:
    """Return a line's LCDC, SCX and SCY, the x at which its window begins, and the window's top."""
    control, top = register_on(gb, i64(lcd.LCDC), y), register_on(gb, i64(lcd.WY), y)
    window_x = register_on(gb, i64(lcd.WX), y) - 7 if control & lcd.WINDOW_ON and top <= y else WIDTH
    return control, register_on(gb, i64(lcd.SCX), y), register_on(gb, i64(lcd.SCY), y), window_x, top


@inline
def block_at(gb: Machine, cart: Cart, registers: tuple[int, int, int, int, int], x: int, y: int) -> tuple[int, int]:
    """Return a hash of the pixels of the block of 16 by 16 at a point of the screen, and its palette.

    The hash is 0 if all of its pixels have colour 0.
    """
    control, scroll_x, scroll_y, window_x, window_y = registers
    in_window = x >= window_x
    map_x, map_y = (x - window_x, y - window_y) if in_window else (x + scroll_x, y + scroll_y)
    tile_map = TILE_MAPS + (MAP_SIZE if control & (lcd.WINDOW_MAP if in_window else lcd.BACKGROUND_MAP) else 0)
    first = tile_map + 64 * ((map_y >> 4) & 15) + 2 * ((map_x >> 4) & 15)
    total = attributes = 0
    for corner in range(4):
        entry = first + 32 * (corner >> 1) + (corner & 1)
        attributes = register(gb, entry + VRAM_BANK) if cart.colour else 0
        total = 3 * total + pattern_hash(gb, render.background_tile(gb, control, entry, attributes))
    return total, attributes & render.COLOUR_PALETTE


@inline
def pattern_hash(gb: Machine, first: int) -> int:
    """Return a hash of the pixels of the tile at an index in `Machine.memory`. It is 0 only if they are all 0."""
    total = np.uint32(0)
    for i in range(TILE_BYTES):
        total = np.uint32(total + _HASH_FACTORS[i] * gb.memory[u64(first + i)])
    return i64(total)
