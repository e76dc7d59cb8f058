"""Drawing the last frame, on request, from the machine's memory and the log of its PPU settings."""

import numpy as np

from ramcade.consoles.nes import sprites, video
from ramcade.consoles.nes.compiler import link
from ramcade.consoles.nes.records import Array, Cart, Machine
from ramcade.consoles.nes.rom import MMC2
from ramcade.consoles.nes.timing import LINE, PICTURE_END
from ramcade.jit import inline, kernel, wide

WIDTH = 256
HEIGHT = 240
IN_FRONT = 0x80


def _colours() -> Array:
    """RGB for each of 64 colours under 8 emphases, by decoding the PPU's square wave as a television would."""
    low, high = np.array([[0.228, 0.312, 0.552, 0.880], [0.616, 0.840, 1.100, 1.100]])  # volts, for each brightness
    black, white = low[1], high[3]
    emphasis, level, hue, phase = np.ogrid[:8, :4, :16, :12]
    is_high = (hue == 0) | ((hue < 13) & ((hue + phase) % 12 < 6))
    dimmed = sum((emphasis >> bit & 1) * ((4 * bit + phase) % 12 < 6) for bit in range(3))
    volts = np.where(hue > 13, black, np.where(is_high, high[level], low[level]) * np.where(dimmed, 0.816, 1))
    signal = (volts - black) / (white - black)
    angle = np.pi * (phase + 3.9) / 6
    yiq = np.stack([(signal * wave).mean(-1) for wave in (1, 1.7 * np.cos(angle), 1.7 * np.sin(angle))], -1)
    rgb = yiq @ np.array([[1, 1, 1], [0.956, -0.272, -1.106], [0.621, -0.647, 1.703]])
    return np.array(rgb.clip(0, 1).reshape(-1, 3) * 255 + 0.5, np.uint8)


COLOURS = _colours()


@inline
def draw_background(s: Machine, cart: Cart, line: int, pixels: Array) -> None:
    """Fill `pixels` with palette indices for the 34 tiles that the PPU fetches for a line."""
    left = video.position_at(s, max(line * LINE, s.dot))
    for column in range(34):
        position = video.tile_position(left, column)
        address = video.tile_address(s, position)
        low, high = video.pattern(s, cart, address), video.pattern(s, cart, address | 8)
        attribute = position & 0xC00 | 0x3C0 | position >> 4 & 0x38 | position >> 2 & 7
        palette = wide(s.nametables[video.nametable_index(s, attribute)]) >> (position >> 4 & 4 | position & 2) & 3
        for i in range(8):
            colour = low >> 7 - i & 1 | (high >> 7 - i & 1) << 1
            pixels[8 * column + i] = palette << 2 | colour if colour else 0
        if cart.mapper == MMC2:
            video.trip_latch(s, address | 8)


@inline
def draw_sprites(s: Machine, cart: Cart, line: int, pixels: Array) -> None:
    pixels[:] = 0
    found = 0
    for sprite in range(64):
        row = line - 2 - wide(s.oam[4 * sprite])
        if 0 <= row < sprites.height(s) and found < sprites.PER_LINE:
            found += 1
            address = sprites.row_address(s, sprite, row)
            low, high = video.pattern(s, cart, address), video.pattern(s, cart, address | 8)
            attributes, left = wide(s.oam[4 * sprite + 2]), wide(s.oam[4 * sprite + 3])
            palette = 0x10 | (attributes & 3) << 2 | (0 if attributes & sprites.BEHIND else IN_FRONT)
            for i in range(8):
                bit = i if attributes & sprites.FLIP_X else 7 - i
                colour = low >> bit & 1 | (high >> bit & 1) << 1
                if colour and not pixels[left + i]:
                    pixels[left + i] = palette | colour
            if cart.mapper == MMC2:
                video.trip_latch(s, address | 8)


@kernel
def draw(copy: Array, carts: Array, picture: Array) -> None:
    """Fill `picture` with indices into `COLOURS`. It rewinds the PPU of the one machine in `copy`."""
    s: Machine = copy[0]
    cart: Cart = carts[0]
    background = np.zeros(34 * 8, np.uint8)
    foreground = np.zeros(WIDTH + 8, np.uint8)
    for row in range(s.log_length):
        video.recall_settings(s, row)
        end = min(video.logged_dot(s, row + 1), PICTURE_END) if row + 1 < s.log_length else PICTURE_END
        mask = s.ppu_mask
        first_background = WIDTH if not mask & video.BACKGROUND else 0 if mask & video.LEFT_BACKGROUND else 8
        first_sprite = WIDTH if not mask & video.SPRITES else 0 if mask & video.LEFT_SPRITES else 8
        for line in range(max(s.dot // LINE, 1), (end + LINE - 1) // LINE):
            start, stop = max(s.dot - line * LINE - 1, 0), min(end - line * LINE - 1, WIDTH)
            if mask & video.RENDERING and start < stop:
                draw_sprites(s, cart, line, foreground)
                draw_background(s, cart, line, background)
            for x in range(start, stop):
                index = wide(background[x + s.fine_x]) if x >= first_background else 0
                sprite = wide(foreground[x]) if x >= first_sprite else 0
                if sprite & IN_FRONT or not index:
                    index = sprite
                colour = wide(s.palette[index & 0x1F]) & (0x30 if mask & video.GREYSCALE else 0x3F)
                picture[line - 1, x] = (mask & 0xE0) << 1 | colour
    link()
