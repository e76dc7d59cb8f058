"""What a scene needs of the last frame, from either console's PPU: its scroll, its sprites and its blocks."""

from typing import NamedTuple

from ramcade.consoles.gameboy import video as gameboy
from ramcade.consoles.gameboy.core import state as gameboy_state
from ramcade.consoles.nes import video as nes
from ramcade.consoles.nes.core import state as nes_state
from ramcade.jit import i64, inline, noinline, u64
from ramcade.types import Bytes, Indices

BLOCK = 16
"""The side of a cell of the scene, in pixels."""
COLUMNS, ROWS = nes.WIDTH // BLOCK, nes.HEIGHT // BLOCK
PALETTES, LOOKS = 4, 8
"""On the NES a block's kind is its palette, and one of LOOKS classes into which its pixels are hashed. The Game Boy
may have one palette or eight, so there both are hashed together."""


class Screen(NamedTuple):
    """One machine, by the host addresses of its record and of its cartridge's."""

    machine: int
    cartridge: int
    is_gameboy: bool


@inline
def spread(number: int, count: int) -> int:
    """Return a multiplicative hash from 0 to `count - 1`."""
    return i64((u64(number) * u64(0x9E3779B97F4A7C15) >> u64(32)) * u64(count) >> u64(32))


@inline
def map_height(screen: Screen) -> int:
    """Return the height at which the vertical scroll wraps round."""
    return gameboy.MAP_SIDE if screen.is_gameboy else nes.HEIGHT


@inline
def buttons(screen: Screen) -> int:
    if screen.is_gameboy:
        return gameboy_state.machine_at(screen.machine).buttons
    return i64(nes_state.machine_at(screen.machine).pads[0])


@inline
def scroll(screen: Screen) -> tuple[int, int]:
    """Return the scroll in the middle of the screen."""
    if screen.is_gameboy:
        return gameboy.scroll(gameboy_state.machine_at(screen.machine))
    machine = nes_state.machine_at(screen.machine)
    band = nes.band_at(machine, nes.HEIGHT // 2)
    return nes.scroll_x(machine, band), nes.scroll_y(machine, band)


@noinline
def copy_sprites(screen: Screen, sprites: Bytes) -> None:
    """Fill `sprites` as the NES lays out its OAM."""
    if screen.is_gameboy:
        gameboy.copy_sprites(gameboy_state.machine_at(screen.machine), gameboy_state.cart_at(screen.cartridge), sprites)
    else:
        oam = nes_state.machine_at(screen.machine).oam
        for i in range(len(oam)):
            sprites[i] = oam[i]


@inline
def sprite_settings(screen: Screen) -> tuple[int, int]:
    """Return how many tiles high sprites are, or 0 if they are not shown, and the NES's band in which that holds."""
    if screen.is_gameboy:
        return gameboy.sprite_height(gameboy_state.machine_at(screen.machine)), 0
    machine = nes_state.machine_at(screen.machine)
    band = nes.band_at(machine, nes.HEIGHT // 2)
    return nes.sprite_height(machine, band), band


@inline
def sprite_tile(screen: Screen, height: int, band: int, sprites: Bytes, sprite: int, half: int) -> int:
    """Return the number of a sprite's tile, or -1 if it is transparent. `half` is 1 for the bottom of a tall one."""
    if screen.is_gameboy:
        tile, attributes = i64(sprites[4 * sprite + 1]), i64(sprites[4 * sprite + 2])
        return gameboy.sprite_tile(gameboy_state.machine_at(screen.machine), tile, attributes, height, half)
    machine, cart = nes_state.machine_at(screen.machine), nes_state.cart_at(screen.cartridge)
    tile = nes.sprite_tile(machine, cart, band, sprites, sprite, half)
    return tile if nes.pattern_hash(machine, cart, tile) else -1


@inline
def add_blocks(screen: Screen, view: Indices, left: int, top: int, cells: Bytes) -> None:
    """Give each cell of a grid, whose corner is at a point of the screen, the kind of the block at its middle."""
    if screen.is_gameboy:
        add_gameboy_blocks(screen, view, left, top, cells)
    else:
        add_nes_blocks(screen, view, left, top, cells)


@inline
def add_nes_blocks(screen: Screen, view: Indices, left: int, top: int, cells: Bytes) -> None:
    machine, cart = nes_state.machine_at(screen.machine), nes_state.cart_at(screen.cartridge)
    for row in range(ROWS):
        y = top + BLOCK * row + BLOCK // 2
        band = nes.band_at(machine, y)
        if not (view[1] <= y < view[3] and nes.shows_tiles(machine, band)):
            continue
        scroll_x, map_y = nes.scroll_x(machine, band), (y + nes.scroll_y(machine, band)) % (2 * nes.HEIGHT)
        nametables = nes.nametable_at(machine, band, 0, map_y), nes.nametable_at(machine, band, nes.WIDTH, map_y)
        block_row = map_y % nes.HEIGHT // BLOCK
        last_tiles, pixels = -1, 0
        for column in range(COLUMNS):
            x = left + BLOCK * column + BLOCK // 2
            if not view[0] <= x < view[2]:
                continue
            map_x = x + scroll_x
            nametable, block_column = nametables[(map_x >> 8) & 1], (map_x >> 4) & 15
            tiles = nes.block_tiles(machine, nametable, block_column, block_row)
            if tiles != last_tiles:  # A block is usually the same as its neighbour.
                last_tiles, pixels = tiles, nes.block_hash(machine, cart, band, tiles)
            if pixels:
                palette = nes.block_palette(machine, nametable, block_column, block_row)
                cells[u64(row * COLUMNS + column)] = 1 + palette * LOOKS + spread(pixels, LOOKS)


@inline
def add_gameboy_blocks(screen: Screen, view: Indices, left: int, top: int, cells: Bytes) -> None:
    gb, cart = gameboy_state.machine_at(screen.machine), gameboy_state.cart_at(screen.cartridge)
    for row in range(ROWS):
        y = top + BLOCK * row + BLOCK // 2
        if gb.first_frame or not view[1] <= y < view[3]:
            continue
        registers = gameboy.line_registers(gb, y)
        for column in range(COLUMNS):
            x = left + BLOCK * column + BLOCK // 2
            if view[0] <= x < view[2]:
                pixels, palette = gameboy.block_at(gb, cart, registers, x, y)
                if pixels:
                    cells[u64(row * COLUMNS + column)] = 1 + spread(8 * pixels + palette, PALETTES * LOOKS)
