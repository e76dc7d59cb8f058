"""Read the text files that hold the art and the world."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent
SHADES = "o-+#"
SIGHT = 2
"""How many cells a challenger sees."""
CHALLENGERS = ("scout", "leader")
ROLES = ("talk", "parent", "healer", "seller", "box", "chest", *CHALLENGERS)

Picture = list[str]
"""Rows of pixels. Each is one of SHADES, or a dot, which leaves what is underneath."""

LEGEND = {
    ".": ("open", "grass"),
    ",": ("open", "plain"),
    ":": ("open", "path"),
    "*": ("open", "plain flowers"),
    "b": ("open", "jetty"),
    '"': ("grass", "tall_grass"),
    "T": ("solid", "plain tree"),
    "o": ("solid", "plain rock"),
    "=": ("solid", "plain fence"),
    "s": ("solid", "plain sign"),
    "c": ("solid", "plain chest"),
    "~": ("solid", "water"),
    "^": ("solid", "roof"),
    "w": ("solid", "wall window"),
    "+": ("solid", "wall inn_sign"),
    "!": ("solid", "wall hall_sign"),
    "k": ("solid", "shut_door"),
    "D": ("door", "door"),
    "_": ("open", "floor"),
    "r": ("open", "rug"),
    "m": ("mat", "mat"),
    "W": ("solid", "panel"),
    "p": ("solid", "panel pane"),
    "h": ("solid", "shelf"),
    "B": ("solid", "floor bed"),
    "t": ("solid", "floor table"),
    "P": ("solid", "floor plant"),
    "n": ("solid", "floor counter"),
    "X": ("solid", "floor box"),
    "S": ("solid", "floor statue"),
    "#": ("solid", "void"),
}
"""For each letter of a map: what it does to a walker, and its pictures from the ground up."""


@dataclass
class Thing:
    role: str
    x: int
    y: int
    detail: str = ""
    """A figure, a door's map, or how far a duck drifts."""
    words: str = ""


@dataclass
class Map:
    number: int
    name: str
    scenery: str
    x: int
    y: int
    cells: list[str]
    things: list[Thing] = field(default_factory=list)

    def find(self, letter: str) -> list[tuple[int, int]]:
        return [(x, y) for y, row in enumerate(self.cells) for x, each in enumerate(row) if each == letter]

    def kind(self, x: int, y: int) -> str:
        for thing in self.things:
            if thing.role in ROLES and (thing.x, thing.y) == (x, y):
                return "solid"
            if thing.role in CHALLENGERS and thing.x == x and 0 < y - thing.y <= SIGHT:
                return "watched"
        return LEGEND[self.cells[y][x]][0]


def sections(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each [heading] with the lines under it. Lines that start with a semicolon are comments."""
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line and not line.startswith(";")]
    starts = [number for number, line in enumerate(lines) if line.startswith("[")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        yield lines[start][1:-1], lines[start + 1 : end]


def read_art(file: str) -> dict[str, Picture]:
    art = {}
    for heading, lines in sections(ROOT / "art" / f"{file}.txt"):
        names, rows = heading.split(), [line.split() for line in lines]
        if any(len(row) != len(names) for row in rows):
            raise SystemExit(f"art/{file}.txt: each line of [{heading}] must hold {len(names)} pictures' rows")
        for name, picture in zip(names, zip(*rows, strict=True), strict=True):
            if any(len(row) != len(picture[0]) or set(row) - set(SHADES + ".") for row in picture):
                raise SystemExit(f"art/{file}.txt: the rows of {name} must be of one length, and made of {SHADES}.")
            art[name.rstrip("|")] = [row + row[::-1] if name.endswith("|") else row for row in picture]
    return art


def read_thing(line: str, place: Map) -> Thing:
    parts = line.split(maxsplit=4)
    if len(parts) < 3 or parts[0] not in (*ROLES, "door", "duck", "start") or not (parts[1] + parts[2]).isdigit():
        raise SystemExit(f"world.txt: expected a role, x and y in {place.name}, not {line!r}")
    thing = Thing(parts[0], int(parts[1]), int(parts[2]), *parts[3:])
    if thing.y >= len(place.cells) or thing.x >= len(place.cells[0]):
        raise SystemExit(f"world.txt: {line!r} is outside {place.name}")
    return thing


def read_world() -> list[Map]:
    maps: list[Map] = []
    for heading, lines in sections(ROOT / "world.txt"):
        match heading.split():
            case [number, name, "outdoors" | "indoors" as scenery, x, y] if (
                number == str(len(maps)) and (x + y).isdigit()
            ):
                place = Map(len(maps), name, scenery, int(x), int(y), [line for line in lines if " " not in line])
            case _:
                raise SystemExit(f"world.txt: expected [{len(maps)} name outdoors|indoors x y], not [{heading}]")
        widths = {len(row) for row in place.cells}
        if len(widths) != 1 or widths.pop() % 2 or len(place.cells) % 2:
            raise SystemExit(f"world.txt: {name} must be a rectangle with even sides")
        if unknown := set("".join(place.cells)) - set(LEGEND):
            raise SystemExit(f"world.txt: {name} has cells that are not in the legend: {sorted(unknown)}")
        place.things = [read_thing(line, place) for line in lines if " " in line]
        maps.append(place)
    check_doors(maps)
    return maps


def check_doors(maps: list[Map]) -> None:
    for place in maps:
        if set(place.find("D")) != {(thing.x, thing.y) for thing in place.things if thing.role == "door"}:
            raise SystemExit(f"world.txt: the D cells of {place.name} do not match its door lines")
    targets = sorted(thing.detail for place in maps for thing in place.things if thing.role == "door")
    rooms = [place for place in maps if place.scenery == "indoors"]
    if targets != sorted(room.name for room in rooms) or any(len(room.find("m")) != 1 for room in rooms):
        raise SystemExit("world.txt: each indoor map needs one mat, and one door that leads to it")
