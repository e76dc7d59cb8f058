"""The renderer. It draws the last frame on request, from video memory and the log of the PPU's registers."""

import numpy as np

from ramcade.consoles.nes.core import sprites, vram
from ramcade.consoles.nes.core.cartridge import MMC2
from ramcade.consoles.nes.core.state import Array, Cart, Machine
from ramcade.consoles.nes.core.timing import LINE, PICTURE_END
from ramcade.jit import i64, inline, kernel
from ramcade.llvm import link

WIDTH = 256
HEIGHT = 240
IN_FRONT = 0x80


@inline
def draw_background(nes: Machine, cart: Cart, line: int, pixels: Array) -> None:
    """Fill `pixels` with palette indices for the 34 tiles that the PPU fetches for a line."""
    left = vram.position_at(nes, max(line * LINE, nes.dot))
    for column in range(34):
        position = vram.tile_position(left, column)
        address = vram.tile_address(nes, position)
        low = vram.pattern(nes, cart, address)
        high = vram.pattern(nes, cart, address | 8)
        attribute = (position & 0xC00) | 0x3C0 | ((position >> 4) & 0x38) | ((position >> 2) & 7)
        palette = (
            i64(nes.nametables[vram.nametable_index(nes, attribute)]) >> (((position >> 4) & 4) | (position & 2))
        ) & 3
        for i in range(8):
            colour = ((low >> (7 - i)) & 1) | (((high >> (7 - i)) & 1) << 1)
            pixels[8 * column + i] = (palette << 2) | colour if colour else 0
        if cart.mapper == MMC2:
            vram.update_mmc2_latch(nes, address | 8)


@inline
def draw_sprites(nes: Machine, cart: Cart, line: int, pixels: Array) -> None:
    """Fill `pixels` with palette indices for a line's first eight sprites, with IN_FRONT for their priority."""
    pixels[:] = 0
    found = 0
    for sprite in range(64):
        row = line - 2 - i64(nes.oam[4 * sprite])
        if 0 <= row < sprites.height(nes) and found < sprites.PER_LINE:
            found += 1
            address = sprites.row_address(nes, sprite, row)
            low = vram.pattern(nes, cart, address)
            high = vram.pattern(nes, cart, address | 8)
            attributes = i64(nes.oam[4 * sprite + 2])
            left = i64(nes.oam[4 * sprite + 3])
            palette = 0x10 | ((attributes & 3) << 2) | (0 if attributes & sprites.BEHIND else IN_FRONT)
            for i in range(8):
                bit = i if attributes & sprites.FLIP_X else 7 - i
                colour = ((low >> bit) & 1) | (((high >> bit) & 1) << 1)
                if colour and not pixels[left + i]:
                    pixels[left + i] = palette | colour
            if cart.mapper == MMC2:
                vram.update_mmc2_latch(nes, address | 8)


@inline
def first_visible(mask: int, show: int, show_left: int) -> int:
    """Return the first x at which PPUMASK shows a layer, given the layer's two bits. A hidden layer gives WIDTH."""
    if not mask & show:
        return WIDTH
    return 0 if mask & show_left else 8


@kernel
def draw(copy: Array, carts: Array, picture: Array) -> None:
    """Fill `picture`, (240, 256), with indices into `palette.COLOURS`.

    `copy` is an array of one machine. Its PPU registers are overwritten.
    """
    nes: Machine = copy[0]
    cart: Cart = carts[0]
    background = np.zeros(34 * 8, np.uint8)
    foreground = np.zeros(WIDTH + 8, np.uint8)
    for row in range(nes.log_length):
        vram.restore_registers(nes, row)
        end = min(vram.logged_dot(nes, row + 1), PICTURE_END) if row + 1 < nes.log_length else PICTURE_END
        mask = nes.ppu_mask
        first_background = first_visible(mask, vram.BACKGROUND, vram.LEFT_BACKGROUND)
        first_sprite = first_visible(mask, vram.SPRITES, vram.LEFT_SPRITES)
        for line in range(max(nes.dot // LINE, 1), (end + LINE - 1) // LINE):
            start = max(nes.dot - line * LINE - 1, 0)
            stop = min(end - line * LINE - 1, WIDTH)
            if mask & vram.RENDERING and start < stop:
                draw_sprites(nes, cart, line, foreground)
                draw_background(nes, cart, line, background)
            for x in range(start, stop):
                index = i64(background[x + nes.fine_x]) if x >= first_background else 0
                sprite = i64(foreground[x]) if x >= first_sprite else 0
                if sprite & IN_FRONT or not index:
                    index = sprite
                colour = i64(nes.palette[index & 0x1F]) & (0x30 if mask & vram.GREYSCALE else 0x3F)
                picture[line - 1, x] = ((mask & 0xE0) << 1) | colour
    link()
