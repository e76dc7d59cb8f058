"""Drawing the last frame afterwards: video memory is rewound through the PPU's log, and then drawn line by line."""

import numpy as np

from ramcade.consoles.gameboy.core import lcd
from ramcade.consoles.gameboy.core.lcd import HEIGHT, SPRITES_PER_LINE, WIDTH, register
from ramcade.consoles.gameboy.core.state import (
    BACKGROUND_PALETTES,
    OAM,
    OAM_SIZE,
    VRAM,
    VRAM_BANK,
    Array,
    Machine,
)
from ramcade.jit import i64, inline, kernel, noinline, u64

GREYS = np.array([0xFF, 0x99, 0x55, 0x00], np.uint8)
TILE_MAPS, MAP_SIZE = VRAM + 0x1800, 0x400
TILE_BYTES = 16

# The bits of a sprite's attributes, and of a background tile's on the Color.
COLOUR_PALETTE, SECOND_BANK, SECOND_PALETTE, FLIP_X, FLIP_Y, PRIORITY = 0x07, 0x08, 0x10, 0x20, 0x40, 0x80

# A pixel of a line is its colour (two bits), its palette (three) and these flags.
IS_SPRITE, HAS_PRIORITY = 0x20, 0x40


@inline
def background_tile(gb: Machine, control: int, entry: int, attributes: int) -> int:
    """Return the index in `Machine.memory` of the pattern that an entry of a tile map shows."""
    tile = register(gb, entry)
    if not control & lcd.UNSIGNED_TILES and tile < 0x80:
        tile += 0x100
    return VRAM + (VRAM_BANK if attributes & SECOND_BANK else 0) + TILE_BYTES * tile


@inline
def pattern_colour(low: int, high: int, x: int, attributes: int) -> int:
    """Return the colour of a pixel, given the two bytes of its row."""
    bit = x if attributes & FLIP_X else 7 - x
    return ((low >> bit) & 1) | (((high >> bit) & 1) << 1)


@noinline
def draw_tiles(gb: Machine, colour: int, tile_map: int, first_x: int, map_x: int, map_y: int, pixels: Array) -> None:
    """Draw a line of the background or of the window, from `first_x` to the right edge."""
    x = first_x
    while x < WIDTH:
        entry = tile_map + 32 * (map_y >> 3) + ((map_x >> 3) & 31)
        attributes = register(gb, entry + VRAM_BANK) if colour else 0
        row = 7 - (map_y & 7) if attributes & FLIP_Y else map_y & 7
        pattern = background_tile(gb, register(gb, lcd.LCDC), entry, attributes) + 2 * row
        low, high = register(gb, pattern), register(gb, pattern + 1)
        flags = ((attributes & COLOUR_PALETTE) << 2) | (HAS_PRIORITY if attributes & PRIORITY else 0)
        for column in range(map_x & 7, min(8, (map_x & 7) + WIDTH - x)):
            pixels[u64(x)] = flags | pattern_colour(low, high, column, attributes)
            x += 1
        map_x = (map_x | 7) + 1


@inline
def draw_sprites(gb: Machine, colour: int, line: int, pixels: Array, owners: Array) -> None:
    """Draw a line's sprites over its background. The first in OAM wins or, without colour, the leftmost."""
    control = register(gb, lcd.LCDC)
    height = 16 if control & lcd.TALL_SPRITES else 8
    count = 0
    owners[:] = 0
    for sprite in range(OAM, OAM + OAM_SIZE, 4):
        row = line + 16 - register(gb, sprite)
        if not 0 <= row < height or count == SPRITES_PER_LINE:
            continue
        count += 1
        left, attributes = register(gb, sprite + 1) - 8, register(gb, sprite + 3)
        tile = register(gb, sprite + 2) & (0xFE if height == 16 else 0xFF)
        pattern = VRAM + TILE_BYTES * tile + 2 * (height - 1 - row if attributes & FLIP_Y else row)
        if colour and attributes & SECOND_BANK:
            pattern += VRAM_BANK
        palette = attributes & COLOUR_PALETTE if colour else i64(attributes & SECOND_PALETTE != 0)
        rank = 1 if colour else 0x100 - left
        for x in range(max(left, 0), min(left + 8, WIDTH)):
            pixel = pattern_colour(register(gb, pattern), register(gb, pattern + 1), x - left, attributes)
            if pixel and rank > owners[x] >> 8:
                flags = IS_SPRITE | (HAS_PRIORITY if attributes & PRIORITY else 0)
                owners[x] = (rank << 8) | flags | (palette << 2) | pixel
    for x in range(WIDTH if count else 0):
        is_behind = pixels[x] & 3 and (pixels[x] | owners[x]) & HAS_PRIORITY and control & lcd.BACKGROUND_ON
        if owners[x] and not is_behind:
            pixels[x] = owners[x] & 0x3F


@inline
def load_palettes(gb: Machine, colour: int, rgb: Array) -> None:
    """Fill `rgb`, shape (64, 3), with the colour of each kind of pixel."""
    for pixel in range(len(rgb)):
        entry = BACKGROUND_PALETTES + 2 * pixel
        rgb555 = register(gb, entry) | (register(gb, entry + 1) << 8)
        palette = register(gb, lcd.OBP0 + ((pixel >> 2) & 1) if pixel & IS_SPRITE else lcd.BGP)
        grey = i64(GREYS[(palette >> (2 * (pixel & 3))) & 3])
        for channel in range(3):
            rgb[pixel, channel] = ((rgb555 >> (5 * channel)) & 0x1F) << 3 if colour else grey


@inline
def exchange(gb: Machine, row: int) -> None:
    """Exchange the byte in a row of the log with the one in memory. That undoes a change, or redoes it."""
    entry = i64(gb.log[row])
    index = min((entry >> 8) & 0xFFFF, lcd.WX)
    gb.log[row] = (entry & ~0xFF) | register(gb, index)
    gb.memory[index] = entry & 0xFF


@kernel
def draw(machines: Array, colour: int, picture: Array) -> None:
    """Draw the last frame of a machine, an array of one, as RGB. The machine is changed on the way: pass a copy."""
    gb = machines[0]
    pixels, owners = np.zeros(WIDTH, np.int64), np.zeros(WIDTH, np.int64)
    rgb = np.zeros((64, 3), np.uint8)
    for row in range(gb.log_length - 1, -1, -1):
        exchange(gb, row)
    redone = window_line = 0
    window_has_begun = False
    for line in range(HEIGHT):
        redone_before = redone
        while redone < gb.log_length and gb.log[redone] >> 24 <= line:
            exchange(gb, redone)
            redone += 1
        if line == 0 or redone != redone_before:
            load_palettes(gb, colour, rgb)

        control = register(gb, lcd.LCDC)
        window_has_begun |= register(gb, lcd.WY) == line
        window_x = register(gb, lcd.WX) - 7
        shows_window = window_has_begun and control & lcd.WINDOW_ON != 0 and window_x < WIDTH
        if colour or control & lcd.BACKGROUND_ON:
            tile_map = TILE_MAPS + (MAP_SIZE if control & lcd.BACKGROUND_MAP else 0)
            draw_tiles(
                gb, colour, tile_map, i64(0), register(gb, lcd.SCX), (register(gb, lcd.SCY) + line) & 0xFF, pixels
            )
            if shows_window:
                tile_map = TILE_MAPS + (MAP_SIZE if control & lcd.WINDOW_MAP else 0)
                draw_tiles(gb, colour, tile_map, max(window_x, 0), max(-window_x, 0), window_line, pixels)
        else:
            pixels[:] = 0
        window_line += shows_window
        if control & lcd.SPRITES_ON:
            draw_sprites(gb, colour, line, pixels, owners)
        for x in range(WIDTH):
            for channel in range(3):
                picture[line, x, channel] = rgb[u64(pixels[x] & 0x3F), channel]
