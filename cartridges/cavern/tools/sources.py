"""Read the text files that hold the art and the rooms."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
COLUMNS, ROWS = 16, 13
HUD_ROWS = 2

Picture = list[str]
"""Rows of pixels. A digit is a colour, and a dot leaves what is underneath."""


@dataclass
class Room:
    name: str
    region: str
    place: tuple[int, int] | None
    """On the map. The title and the endings have none."""
    cells: list[str]
    extras: list[str]

    def at(self, column: int, row: int) -> str:
        """A cell. The edges go on for ever."""
        return self.cells[min(max(row, 0), ROWS - 1)][min(max(column, 0), COLUMNS - 1)]


def sections(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each [heading] with the lines under it. Lines that start with a semicolon are comments."""
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line and not line.startswith(";")]
    starts = [number for number, line in enumerate(lines) if line.startswith("[")]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        yield lines[start].strip("[]"), lines[start + 1 : end]


def read_art(name: str) -> dict[str, list[Picture]]:
    """Pictures stand side by side, under a name each or as the frames of one name."""
    art = {}
    for heading, lines in sections(ROOT / "art" / f"{name}.txt"):
        pictures = [list(rows) for rows in zip(*(line.split() for line in lines), strict=True)]
        if any(len(row) != len(picture[0]) for picture in pictures for row in picture):
            raise SystemExit(f"art/{name}.txt: the rows of [{heading}] differ in length")
        names = heading.split()
        if len(names) == 1:
            art[heading] = pictures
        else:
            art |= {each: [picture] for each, picture in zip(names, pictures, strict=True)}
    return art


def read_palettes() -> dict[str, bytes]:
    return {name: bytes.fromhex(" ".join(lines)) for name, lines in sections(ROOT / "art" / "palettes.txt")}


def read_rooms() -> list[Room]:
    rooms = []
    for heading, lines in sections(ROOT / "rooms.txt"):
        cells, extras = lines[:ROWS], lines[ROWS:]
        if [len(row) for row in cells] != [COLUMNS] * ROWS:
            raise SystemExit(f"rooms.txt: [{heading}] is not {COLUMNS} x {ROWS} cells")
        if heading.startswith("screen"):
            rooms.append(Room(heading.split()[1], "screens", None, cells, extras))
        else:
            _, x, y, region, name = heading.split(maxsplit=4)
            rooms.append(Room(name, region, (int(x), int(y)), cells, extras))
    check_edges(rooms)
    return rooms


def check_edges(rooms: list[Room]) -> None:
    """The game looks at one room at a time, so each opening must meet the same opening next door."""
    placed = {room.place: room.cells for room in rooms if room.place}

    def edge(place: tuple[int, int], dx: int, dy: int) -> str:
        cells = placed.get(place, ["#" * COLUMNS] * ROWS)
        line = "".join(row[-1 if dx > 0 else 0] for row in cells) if dx else cells[-1 if dy > 0 else 0]
        return line.replace("~", "#")

    for x, y in placed:
        for dx, dy in (1, 0), (-1, 0), (0, 1), (0, -1):
            if edge((x, y), dx, dy) != edge((x + dx, y + dy), -dx, -dy):
                raise SystemExit(f"rooms.txt: the edge between {x} {y} and {x + dx} {y + dy} does not match")
