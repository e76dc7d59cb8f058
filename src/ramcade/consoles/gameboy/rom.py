"""Game Boy cartridge images: what the header says, and whether PyBoy can run it."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.files import KIB, MIB, PathLike, read_bytes

RAM, CARTRIDGE_RAM, HIGH_RAM = range(0xC000, 0xE000), range(0xA000, 0xC000), range(0xFF80, 0xFFFF)
BANK = 16 * KIB
TITLE, CHECKED = slice(0x134, 0x143), slice(0x134, 0x14D)
COLOUR_FLAG, BOARD, ROM_SIZE, RAM_SIZE, CHECKSUM = 0x143, 0x147, 0x148, 0x149, 0x14D
LARGEST_ROM_CODE, LARGEST_RAM_CODE = 8, 5
MAPPERS = {
    **dict.fromkeys((0x00, 0x08, 0x09), "none"),
    **dict.fromkeys((0x01, 0x02, 0x03), "MBC1"),
    **dict.fromkeys((0x05, 0x06), "MBC2"),
    **dict.fromkeys(range(0x0F, 0x14), "MBC3"),
    **dict.fromkeys(range(0x19, 0x1F), "MBC5"),
}
BOARDS_WITH_CLOCK = (0x0F, 0x10)


@dataclass(frozen=True)
class Rom:
    data: bytes = field(repr=False)

    @property
    def sha1(self) -> str:
        return hashlib.sha1(self.data, usedforsecurity=False).hexdigest()

    @property
    def colour(self) -> bool:
        return bool(self.data[COLOUR_FLAG] & 0x80)

    @property
    def has_clock(self) -> bool:
        return self.data[BOARD] in BOARDS_WITH_CLOCK


def read_rom(path: PathLike) -> Rom:
    data = read_bytes(path, "ROM", 16 * MIB)
    if data.startswith(b"PK\x03\x04"):
        raise RamcadeError(f"{path} is a zip. Register the ROM inside it with `ramcade roms add`, or unpack it.")
    if len(data) <= CHECKSUM or -sum(byte + 1 for byte in data[CHECKED]) % 256 != data[CHECKSUM]:
        raise RamcadeError(f"{path} is not a Game Boy ROM, or its header is damaged. Use a .gb or .gbc dump.")
    if len(data) % BANK or len(data) < 2 * BANK << data[ROM_SIZE] * (data[ROM_SIZE] <= LARGEST_ROM_CODE):
        raise RamcadeError(f"{path} has {len(data):,} bytes, which is not the size in its header. Dump it again.")
    if data[BOARD] not in MAPPERS or data[RAM_SIZE] > LARGEST_RAM_CODE:
        raise RamcadeError(
            f"{path} has a board that PyBoy lacks (type {data[BOARD]:#04x}, RAM size {data[RAM_SIZE]:#04x}). "
            "It runs plain cartridges, MBC1, MBC2, MBC3 and MBC5."
        )
    return Rom(data)


def describe(path: PathLike) -> dict[str, Any]:
    rom = read_rom(path)
    title = "".join(chr(byte) for byte in rom.data[TITLE].partition(b"\0")[0] if 0x20 <= byte < 0x7F)
    facts = {"sha1": rom.sha1, "mapper": MAPPERS[rom.data[BOARD]], "title": title}
    return facts | {"kib": len(rom.data) // KIB, "colour": rom.colour}
