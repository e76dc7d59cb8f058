"""Turn rooms.txt and art/ into data.s and data.h, in the folder given as the argument."""

import sys
from pathlib import Path

from paint import FONT, FRAMES, Tile, encode, font_tileset, paint
from sources import COLUMNS, HUD_ROWS, ROWS, Room, read_art, read_palettes, read_rooms

TILES = [
    "air",
    "ladder",
    "spikes",
    "lava",
    "gem",
    "heart",
    "pick",
    "treasure",
    "ledge",
    "ladder_top",
    "boulder",
    "rock",
]
TILE_OF = dict(zip(".H^~*+P$=TO#", range(len(TILES)), strict=True)) | {"e": TILES.index("lava")}
ENEMIES = ["none", "beetle", "bat", "ember", "puff"]
ENEMY_OF = {"b": 1, "v": 2, "e": 3}
ITEMS = "*+PO"
ITEM_SLOTS, ENEMY_SLOTS, ROOM_SLOTS = 8, 4, 16
REGIONS = ["moss", "ice", "magma", "ruins", "screens"]
ROOMS_PER_BANK = 8
MAP_WIDTH, MAP_HEIGHT = 8, 6
CHR_BANK_SIZE = 4096


def tile_kinds(room: Room) -> bytes:
    """16 x 16: the edge rows repeat behind the status line and below the screen."""

    def kind(column: int, row: int) -> int:
        cell = room.at(column, row)
        return TILE_OF.get("T" if cell == "H" and room.at(column, row - 1) != "H" else cell, 0)

    return bytes(kind(column, row - HUD_ROWS) for row in range(16) for column in range(COLUMNS))


def find(room: Room, symbols: str, limit: int) -> dict[int, str]:
    """The cells that hold one of `symbols`, by their index in the grid of tile kinds."""
    cells = enumerate("".join(room.cells[:ROWS]), HUD_ROWS * COLUMNS)
    found = {index: cell for index, cell in cells if cell in symbols}
    if len(found) > limit:
        raise SystemExit(f"rooms.txt: {room.name} has more than {limit} of {symbols}")
    return found


def room_info(room: Room, palettes: bytes) -> bytes:
    """struct RoomInfo in cavern.h."""
    items, enemies = find(room, ITEMS, ITEM_SLOTS), find(room, "".join(ENEMY_OF), ENEMY_SLOTS)
    return (
        palettes
        + bytes([REGIONS.index(room.region) * FRAMES, min(find(room, "S", 1), default=0), len(items)])
        + bytes(items).ljust(ITEM_SLOTS, b"\0")
        + bytes(ENEMY_OF[cell] for cell in enemies.values()).ljust(ENEMY_SLOTS, b"\0")
        + bytes(enemies).ljust(ENEMY_SLOTS, b"\0")
    )


def sprites() -> tuple[bytes, dict[str, int]]:
    """CHR data for 8 x 16 sprites, and each picture's OAM tile number. Colours 4 to 6 make a second picture."""
    data, numbers = b"", {}
    for name, (picture,) in read_art("sprites").items():
        numbers[name] = len(data) // 16 + 1  # an odd number selects the pattern table at $1000
        for colours in ("123", "456") if set("456") & set("".join(picture)) else ("123",):
            for left, top in (0, 0), (0, 8), (8, 0), (8, 8):
                rows = picture[top : top + 8]
                data += encode([[colours.find(pixel) + 1 for pixel in row[left : left + 8]] for row in rows])
    return data, numbers


def byte_lines(data: bytes) -> list[str]:
    return [".byte " + ",".join(map(str, data[start : start + 32])) for start in range(0, len(data), 32)]


def assembly(rooms: list[Room], sprite_data: bytes) -> list[str]:
    palettes = read_palettes()
    tilesets: dict[str, dict[Tile, int]] = {region: font_tileset() for region in REGIONS}
    room_map = bytearray(MAP_WIDTH * MAP_HEIGHT)
    lines = [".export _room_map, room_banks, room_low, room_high, sprite_palettes"]
    for index, room in enumerate(rooms):
        picture = paint(room).nametable(tilesets[room.region])
        lines += [f'.segment "ROOMS{index // ROOMS_PER_BANK}"', f"room{index}:"]
        lines += byte_lines(tile_kinds(room) + room_info(room, palettes[room.region]) + picture)
        if room.place:
            if index >= ROOM_SLOTS:
                raise SystemExit(f"rooms.txt: cartridge RAM has space for {ROOM_SLOTS} rooms, ahead of the screens")
            room_map[room.place[1] * MAP_WIDTH + room.place[0]] = index
    labels = ",".join(f"room{index}" for index in range(len(rooms)))
    lines += [".rodata", f"room_low: .lobytes {labels}", f"room_high: .hibytes {labels}"]
    lines += ["room_banks:", *byte_lines(bytes(index // ROOMS_PER_BANK for index in range(len(rooms))))]
    lines += ["_room_map:", *byte_lines(bytes(room_map)), "sprite_palettes:", *byte_lines(palettes["sprites"])]
    lines += ['.segment "CHR"']
    for tileset in tilesets.values():
        for frame in range(FRAMES):
            lines += byte_lines(b"".join(tile[frame] for tile in tileset).ljust(CHR_BANK_SIZE, b"\0"))
    return lines + byte_lines(sprite_data)


def header(rooms: list[Room], pictures: dict[str, int]) -> list[str]:
    quest, trial = (room.place for room in rooms if room.place and find(room, "S", 1))
    names = {"map_width": MAP_WIDTH, "quest_x": quest[0], "quest_y": quest[1], "trial_x": trial[0], "trial_y": trial[1]}
    names |= {f"tile_{name}": number for number, name in enumerate(TILES)}
    names |= {f"enemy_{name}": number for number, name in enumerate(ENEMIES)}
    names |= {f"picture_{name}": number for name, number in pictures.items()}
    names |= {f"screen_{room.name}": index for index, room in enumerate(rooms) if not room.place}
    names |= {f"glyph_{name}": list(FONT).index(name) for name in ("heart", "lost_heart", "pick")}
    names["glyph_zero"] = list(FONT).index("0")
    return [f"#define {name.upper()} {value}" for name, value in names.items()]


def main(folder: Path) -> None:
    rooms = read_rooms()
    sprite_data, pictures = sprites()
    for name, lines in ("data.h", header(rooms, pictures)), ("data.s", assembly(rooms, sprite_data)):
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
