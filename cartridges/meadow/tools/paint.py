"""Paint cells and the title, and cut pictures into the Game Boy's tiles."""

from dataclasses import dataclass, field

from sources import LEGEND, ROOT, SHADES, Picture, read_art, sections

TILE, CELL = 8, 16
WATER_TILES = 8
FIRST_SCENERY_TILE, SCENERY_TILES, MOST_CELLS = 128, 128, 256
SPRITE_SHADES = ".o+#"
RIMS = {":": ("path_rim", ":Db"), "~": ("water_rim", "~b"), "r": ("rug_rim", "rm")}
ENDS = {"^": ("roof_end", "^"), "w": ("wall_end", "wDk+!")}
"""The picture that closes off a cell, and the neighbours that need none. Ends go left and right only."""

ART = read_art("scenery")


def mirror(picture: Picture) -> Picture:
    return [row[::-1] for row in picture]


def transpose(picture: Picture) -> Picture:
    return ["".join(column) for column in zip(*picture, strict=True)]


def over(ground: Picture, picture: Picture, x: int = 0, y: int = 0) -> Picture:
    rows = [list(row) for row in ground]
    for down, row in enumerate(picture):
        for across, pixel in enumerate(row):
            if pixel != ".":
                rows[y + down][x + across] = pixel
    return ["".join(row) for row in rows]


def crop(picture: Picture, x: int, y: int, size: int) -> Picture:
    return [row[x : x + size] for row in picture[y : y + size]]


def cut(picture: Picture) -> list[Picture]:
    return [crop(picture, x, y, TILE) for y in range(0, len(picture), TILE) for x in range(0, len(picture[0]), TILE)]


def double(picture: Picture) -> Picture:
    """Twice the size, with the corners of each stair-step rounded off."""

    def at(x: int, y: int) -> str:
        return picture[y][x] if 0 <= y < len(picture) and 0 <= x < len(picture[0]) else "."

    def quarter(x: int, y: int, dx: int, dy: int) -> str:
        side, end = at(x + dx, y), at(x, y + dy)
        return side if side == end and side != at(x - dx, y) and end != at(x, y - dy) else at(x, y)

    columns = range(len(picture[0]))
    return [
        "".join(quarter(x, y, dx, dy) for x in columns for dx in (-1, 1)) for y in range(len(picture)) for dy in (-1, 1)
    ]


def encode(picture: Picture, shades: str = SHADES) -> bytes:
    """Two bytes a row of 8 pixels: the low bits, then the high bits."""
    rows = [[max(shades.find(pixel), 0) for pixel in row] for row in picture]
    return bytes(
        sum((shade >> plane & 1) << 7 - x for x, shade in enumerate(row)) for row in rows for plane in range(2)
    )


def fill(picture: Picture) -> Picture:
    return [row * (CELL // len(row)) for row in picture] * (CELL // len(picture))


def paint_cell(cells: list[str], x: int, y: int) -> Picture:
    letter = cells[y][x]

    def beside(dx: int, dy: int) -> str:
        return cells[y + dy][x + dx] if 0 <= y + dy < len(cells) and 0 <= x + dx < len(cells[0]) else letter

    layers = [fill(ART[name]) for name in LEGEND[letter][1].split()]
    if letter in RIMS:
        name, alike = RIMS[letter]
        top = [row * 2 for row in ART[name]] + ["." * CELL] * TILE
        sides = {(0, -1): top, (0, 1): top[::-1], (-1, 0): transpose(top), (1, 0): mirror(transpose(top))}
        layers += [rim for side, rim in sides.items() if beside(*side) not in alike]
    if letter in ENDS:
        name, alike = ENDS[letter]
        left = [row.ljust(CELL, ".") for row in ART[name]]
        layers += [end for dx, end in ((-1, left), (1, mirror(left))) if beside(dx, 0) not in alike]
    picture = layers[0]
    for layer in layers[1:]:
        picture = over(picture, layer)
    return picture


@dataclass
class Scenery:
    """Tiles that are in video memory together, and the cells that are made of them."""

    name: str
    tiles: list[bytes] = field(default_factory=list)
    cells: list[tuple[tuple[int, ...], str]] = field(default_factory=list)

    def tile(self, picture: Picture) -> int:
        if encode(picture) not in self.tiles:
            self.tiles.append(encode(picture))
        if len(self.tiles) > SCENERY_TILES:
            raise SystemExit(f"The {self.name} scenery needs more than {SCENERY_TILES} tiles")
        return FIRST_SCENERY_TILE + self.tiles.index(encode(picture))

    def cell(self, cells: list[str], x: int, y: int, kind: str) -> int:
        tiles = tuple(
            (x + y) % 2 * 4 + corner if cells[y][x] == "~" and quarter == ART["water"] else self.tile(quarter)
            for corner, quarter in enumerate(cut(paint_cell(cells, x, y)))
        )
        if (tiles, kind) not in self.cells:
            self.cells.append((tiles, kind))
        if len(self.cells) > MOST_CELLS:
            raise SystemExit(f"The {self.name} scenery needs more than {MOST_CELLS} different cells")
        return self.cells.index((tiles, kind))


def ripples() -> list[Picture]:
    """Eight phases of each water tile. Half slide left, and half right."""
    return [
        [row[shift:] + row[:shift] for row in ART[f"ripple{(tile + tile // 4) % 4}"]]
        for tile in range(WATER_TILES)
        for shift in (range(TILE) if tile % 2 else reversed(range(TILE)))
    ]


def shadowed(glyph: Picture, shade: str, x: int, y: int, size: int) -> Picture:
    shadow = [row.replace("#", shade) for row in glyph]
    return over(over(["." * size] * size, shadow, 1 + x, y), glyph, 1)


def paint_font() -> list[Picture]:
    """Tiles 0 to 127: water, a frame, a health bar from empty to full, and from 32 on, ASCII."""
    font = read_art("font")
    corner, top, side = font["corner"], font["top"], transpose(font["top"])
    frame = [corner, top, mirror(corner), side, mirror(side), corner[::-1], top[::-1], mirror(corner)[::-1]]
    bars = [[row[:full] + row[full:].replace("+", "o") for row in font["bar"]] for full in range(TILE + 1)]
    tiles = [*ripples()[::TILE], *frame, *bars]
    return tiles + [shadowed(font.get(chr(code), []), "-", 1, 0, TILE) for code in range(len(tiles), 128)]


def paint_title(starter: Picture) -> Picture:
    cells = dict(sections(ROOT / "art" / "title.txt"))["title"]
    screen = ["o" * CELL * len(cells[0])] * CELL * len(cells)
    for y, row in enumerate(cells):
        for x in range(len(row)):
            screen = over(screen, paint_cell(cells, x, y), x * CELL, y * CELL)
    font = read_art("font")
    for place, letter in enumerate("MEADOW"):
        big = ["".join(pixel * 4 for pixel in row) for row in font[letter] for _ in range(3)]
        screen = over(screen, shadowed(big, "-", 2, 2, 3 * TILE), TILE + place * 3 * TILE, 3 * TILE)
    return over(screen, starter, 7 * TILE, 6 * TILE)
