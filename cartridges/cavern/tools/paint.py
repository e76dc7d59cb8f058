"""Paint each room whole, then cut it into the PPU's tiles, so that the game only has to copy a nametable."""

import math
import zlib

from sources import COLUMNS, HUD_ROWS, ROWS, Picture, Room, read_art

FRAMES = 3
ROCK, BACKDROP, WARM, COOL = range(4)
"""The background palettes."""
OBJECTS = {
    "=": ("ledge", WARM),
    "H": ("ladder", WARM),
    "O": ("boulder", WARM),
    "^": ("spikes", WARM),
    "t": ("torch", WARM),
    "*": ("gem", COOL),
    "+": ("heart", WARM),
    "P": ("pick", COOL),
    "$": ("treasure", WARM),
}
FONT = read_art("font")
ART = read_art("scenery") | read_art("rock") | read_art("logo")

Tile = tuple[bytes, ...]
"""The 16 bytes of CHR data for each frame of the animation."""


def encode(rows: list[list[int]]) -> bytes:
    """8 x 8 colours as the PPU's two bit planes."""
    return bytes(sum((row[x] >> plane & 1) << 7 - x for x in range(8)) for plane in (0, 1) for row in rows)


class Canvas:
    def __init__(self) -> None:
        self.frames = [[[0] * 256 for _ in range(240)] for _ in range(FRAMES)]
        self.palettes = [[COOL] * 16 for _ in range(16)]

    def stamp(self, pictures: list[Picture], left: int, top: int, palette: int) -> None:
        for number, frame in enumerate(self.frames):
            for y, row in enumerate(pictures[number % len(pictures)], top):
                for x, pixel in enumerate(row, left):
                    if pixel != ".":
                        frame[y][x] = int(pixel)
                    self.palettes[y // 16][x // 16] = palette

    def label(self, pictures: list[Picture], column: int, row: int, palette: int) -> None:
        """Stamp on black, in place of the cells underneath."""
        width, height = len(pictures[0][0]), len(pictures[0])
        for y in range(row // 2 * 16, row * 8 + height, 16):
            for x in range(column // 2 * 16, column * 8 + width, 16):
                if self.palettes[y // 16][x // 16] != palette:
                    self.stamp([["0" * 16] * 16], x, y, palette)
        self.stamp(pictures, column * 8, row * 8, palette)

    def write(self, text: str, column: int, row: int) -> None:
        for offset, letter in enumerate(text):
            self.label(FONT.get(letter, FONT["space"]), column + offset, row, COOL)

    def tile(self, column: int, row: int) -> Tile:
        return tuple(
            encode([line[column * 8 : column * 8 + 8] for line in frame[row * 8 : row * 8 + 8]])
            for frame in self.frames
        )

    def nametable(self, tileset: dict[Tile, int]) -> bytes:
        """Tile numbers and then attributes. Tiles that are new are added to `tileset`."""
        names = [tileset.setdefault(self.tile(column, row), len(tileset)) for row in range(30) for column in range(32)]
        if len(tileset) > 256:
            raise SystemExit(f"a region needs {len(tileset)} tiles, and a CHR bank holds 256")
        attributes = [
            sum(self.palettes[y + quarter // 2][x + quarter % 2] << 2 * quarter for quarter in range(4))
            for y in range(0, 16, 2)
            for x in range(0, 16, 2)
        ]
        return bytes(names + attributes)


def font_tileset() -> dict[Tile, int]:
    """Every region starts with the font, so that the status line's tile numbers are the same everywhere."""
    glyphs = [[[int(pixel.replace(".", "0")) for pixel in row] for row in frames[0]] for frames in FONT.values()]
    return {(encode(glyph),) * FRAMES: number for number, glyph in enumerate(glyphs)}


def texture(name: str, column: int, row: int) -> list[Picture]:
    """One cell's part of a 32 x 32 pattern."""
    left, top = column % 2 * 16, row % 2 * 16
    return [[line[left : left + 16] for line in ART[name][0][top : top + 16]]]


def paint_cell(canvas: Canvas, room: Room, column: int, row: int) -> None:
    def stamp(pictures: list[Picture], palette: int, dx: int = 0, dy: int = 0) -> None:
        canvas.stamp(pictures, column * 16 + dx, (row + HUD_ROWS) * 16 + dy, palette)

    cell, above, below = (room.at(column, row + dy) for dy in (0, -1, 1))
    style = "moss" if room.region == "screens" else room.region
    if cell == "#":
        stamp(texture(f"{style}_rock", column, row), ROCK)
        if room.at(column - 1, row) != "#":
            stamp(ART["rock_left"], ROCK)
        if room.at(column + 1, row) != "#":
            stamp(ART["rock_right"], ROCK, dx=8)
        if below != "#":
            stamp(ART["rock_bottom"], ROCK, dy=8)
        if above != "#":
            stamp(ART[f"{style}_top"], ROCK)
    elif cell in "~e":
        stamp(ART["lava" if above in "~e" else "lava_top"], WARM)
    elif cell in OBJECTS:
        name, palette = OBJECTS[cell]
        stamp(ART[name], palette)
    elif room.place:
        seed = zlib.crc32(room.name.encode()) % 100
        luck = zlib.crc32(f"{room.name} {column * column} {row}".encode()) % 5
        depth = math.sin(column * 0.7 + seed + math.sin(row * 0.6 + seed)) + math.sin(row * 0.8 + column * 0.2 - seed)
        if style == "ruins" and column % 2:  # banners and urns stand apart
            luck = 4
        if above == "#" and luck < 3:
            stamp(ART[f"{style}_hanging"], BACKDROP)
        elif below == "#" and luck < 2:
            stamp(ART[f"{style}_standing"], BACKDROP)
        elif depth > -0.5:
            stamp(texture("wall" if depth > 0.45 else "faint_wall", column, row), BACKDROP)


def paint(room: Room) -> Canvas:
    canvas = Canvas()
    has_hud = room.name != "title"
    for row in range(0 if has_hud else -HUD_ROWS, ROWS):
        for column in range(COLUMNS):
            paint_cell(canvas, room, column, row)
    if has_hud:
        canvas.palettes[1][:4] = [WARM] * 4
        canvas.label(FONT["gem"], 21, 2, COOL)
    if room.place:
        canvas.write(room.name.center(11), 9, 2)
    for extra in room.extras:
        kind, left, top, what = extra.split(maxsplit=3)
        if kind == "text":
            canvas.write(what, int(left), int(top))
        else:
            canvas.label(ART[what], int(left), int(top), WARM)
    return canvas
