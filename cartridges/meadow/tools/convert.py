"""Turn the art and the world into data.c and data.h, in the folder given."""

import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from paint import SPRITE_SHADES, TILE, Scenery, cut, double, encode, paint_font, paint_title, ripples
from sources import ROLES, Map, read_art, read_world

TEXT_COLUMNS, TEXT_LINES = 18, 4
TILES_PER_FIGURE = 4
BORDERS = {"outdoors": "T", "indoors": "#"}
FIGURES = read_art("figures")
CREATURES = {name: double(picture) for name, picture in read_art("creatures").items()}
LETTERS = {" ", *read_art("font")}


def array(declaration: str, items: Iterable[object]) -> str:
    return f"{declaration}[] = {{\n" + "".join(f"  {item},\n" for item in items) + "};\n"


def record(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def page(words: str) -> str:
    lines = textwrap.wrap(words, TEXT_COLUMNS)
    if len(lines) > TEXT_LINES or set(words) - LETTERS:
        raise SystemExit(f"world.txt: {words!r} must fit {TEXT_LINES} lines of {TEXT_COLUMNS}, in the font's letters")
    return '"' + "\\n".join(lines) + '"'


def figure(name: str) -> str:
    if name not in FIGURES:
        raise SystemExit(f"world.txt: art/figures.txt has no {name!r}")
    return f"FIGURE_{name.upper()}"


def pictures() -> list[str]:
    # A tall sprite is two tiles, one above the other, so a figure is its left half and then its right.
    halves = [[row[x : x + TILE] for row in picture] for picture in FIGURES.values() for x in (0, TILE)]
    title = Scenery("title")
    screen = [title.tile(tile) for tile in cut(paint_title(CREATURES["clovit"]))]
    creatures = [tile for picture in CREATURES.values() for tile in cut(picture)]
    return [
        array("const u8 font_tiles", b"".join(map(encode, paint_font()))),
        array("const u8 ripple_tiles", b"".join(map(encode, ripples()))),
        array("const u8 figure_tiles", b"".join(encode(half, SPRITE_SHADES) for half in halves)),
        array("const u8 creature_tiles", b"".join(map(encode, creatures))),
        array("const u8 title_tiles", b"".join(title.tiles)),
        array("const u8 title_screen", screen),
        f"const u8 title_tile_count = {len(title.tiles)};\n",
    ]


def area(name: str, parts: list[Map], maps: list[Map], scenery: Scenery) -> list[str]:
    """The cells, things and figures of maps that are joined."""
    width = max(part.x + len(part.cells[0]) for part in parts)
    height = max(part.y + len(part.cells) for part in parts)
    border = BORDERS[scenery.name]
    letters, kinds = [[border] * width for _ in range(height)], [["solid"] * width for _ in range(height)]
    things, figures = [], []
    for part in parts:
        for y, row in enumerate(part.cells):
            for x, letter in enumerate(row):
                letters[part.y + y][part.x + x], kinds[part.y + y][part.x + x] = letter, part.kind(x, y)
        for thing in part.things:
            x, y = part.x + thing.x, part.y + thing.y
            if thing.role == "door":
                things.append(record(x, y, "ROLE_DOOR", f"MAP_{thing.detail.upper()}", 0))
            elif thing.role == "duck":
                figures.insert(0, record(x, y, figure("duck"), thing.detail))
            elif thing.role in ROLES:
                things.append(record(x, y, f"ROLE_{thing.role.upper()}", 0, page(thing.words)))
                if thing.detail != "-":
                    figures.append(record(x, y, figure(thing.detail), 0))
    rows = ["".join(row) for row in letters]
    cells = [scenery.cell(rows, x, y, kinds[y][x]) for y in range(height) for x in range(width)]
    doors = [(m.x + t.x, m.y + t.y) for m in maps for t in m.things if t.role == "door" and t.detail == name]
    ends = (*parts[0].find("m")[0], *doors[0]) if doors else (0, 0, 0, 0)
    edge = scenery.cell([border], 0, 0, "solid")
    lists = f"{name}_rows, {name}_things, {name}_figures"
    return [
        array(f"static const u8 {name}_cells", cells),
        array(f"static const u8 *const {name}_rows", (f"{name}_cells + {y * width}" for y in range(height))),
        array(f"static const Thing {name}_things", [*things, record("END", 0, 0, 0, 0)]),
        array(f"static const Figure {name}_figures", [*figures, record("END", 0, 0, 0)]),
        f"static const Area {name} = {record(f'&{scenery.name}_scenery', lists, width, height, edge, *ends)};\n",
    ]


def world(maps: list[Map]) -> list[str]:
    sceneries = {name: Scenery(name) for name in BORDERS}
    homes = ["outdoors" if place.scenery == "outdoors" else place.name for place in maps]
    areas = []
    for name in dict.fromkeys(homes):
        parts = [place for place, home in zip(maps, homes, strict=True) if home == name]
        areas += area(name, parts, maps, sceneries[parts[0].scenery])
    source = []
    for name, scenery in sceneries.items():
        fields = record(f"{name}_tiles", f"{name}_corners", f"{name}_kinds", len(scenery.tiles))
        source += [
            array(f"static const u8 {name}_tiles", b"".join(scenery.tiles)),
            array(f"static const u8 {name}_corners", (tile for tiles, _ in scenery.cells for tile in tiles)),
            array(f"static const u8 {name}_kinds", (f"CELL_{kind.upper()}" for _, kind in scenery.cells)),
            f"static const Scenery {name}_scenery = {fields};\n",
        ]
    records = (record(f"&{home}", m.x, m.y, len(m.cells[0]), len(m.cells)) for m, home in zip(maps, homes, strict=True))
    return [*source, *areas, array("const Map maps", records)]


def header(maps: list[Map]) -> str:
    starts = [(place, thing) for place in maps for thing in place.things if thing.role == "start"]
    if len(starts) != 1:
        raise SystemExit(f"world.txt: expected one start, found {len(starts)}")
    place, start = starts[0]
    names = {f"MAP_{each.name}": each.number for each in maps}
    names |= {f"FIGURE_{name}": number * TILES_PER_FIGURE for number, name in enumerate(FIGURES)}
    names |= {name: number for number, name in enumerate(CREATURES, 1)}
    names |= {"FIGURE_TILE_COUNT": len(FIGURES) * TILES_PER_FIGURE}
    names |= {"START_MAP": place.number, "START_X": start.x, "START_Y": start.y}
    return "".join(f"#define {name.upper()} {value}\n" for name, value in names.items())


def main() -> None:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        raise SystemExit("usage: convert.py FOLDER, where the folder exists")
    folder, maps = Path(sys.argv[1]), read_world()
    source = "".join(['#include "meadow.h"\n', *pictures(), *world(maps)])
    (folder / "data.h").write_text(header(maps), encoding="utf-8")
    (folder / "data.c").write_text(source, encoding="utf-8")


if __name__ == "__main__":
    main()
