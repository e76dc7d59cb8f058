"""Game Boy ROM files: their header, and whether they can be run."""

import hashlib
import re
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ramcade.consoles.gameboy.core.cartridge import MAX_ROM, MBC1, MBC2, MBC3, MBC5, NO_MBC, ROM_BANK
from ramcade.errors import RamcadeError
from ramcade.files import KIB, PathLike, read_bytes

RAM = range(0xC000, 0xE000)
CARTRIDGE_RAM = range(0xA000, 0xC000)
HIGH_RAM = range(0xFF80, 0xFFFF)
VIDEO_RAM = range(0x8000, 0xA000)
FRAME_RATE = 4_194_304 / 70_224
TITLE = slice(0x134, 0x143)
CHECKSUMMED = slice(0x134, 0x14D)
ENTRY_POINT = slice(0x100, 0x104)
LOGO = slice(0x104, 0x134)
COLOUR_FLAG = 0x143
BOARD = 0x147
RAM_SIZE = 0x149
CHECKSUM = 0x14D
RAM_BANKS = {0: 0, 1: 1, 2: 1, 3: 4, 4: 16, 5: 8}
"""By the code at RAM_SIZE."""
RAM_CODE_32_KIB = 3
LOGO_CRC32 = 0x46195417
JUMP = re.compile(rb"[\x00\xf3]{0,2}[\xc3\x18]")
"""What an entry point holds: `jp` or `jr`, perhaps after `nop` or `di`."""
MAPPERS = {
    **dict.fromkeys((0x00, 0x08, 0x09), NO_MBC),
    **dict.fromkeys((0x01, 0x02, 0x03), MBC1),
    **dict.fromkeys((0x05, 0x06), MBC2),
    **dict.fromkeys(range(0x0F, 0x14), MBC3),
    **dict.fromkeys(range(0x19, 0x1F), MBC5),
}
BOARDS_WITH_CLOCK = (0x0F, 0x10)
BOARDS_WITH_RUMBLE = (0x1C, 0x1D, 0x1E)


@dataclass(frozen=True)
class Rom:
    data: bytes = field(repr=False)
    """The file's bytes, unchanged."""

    @cached_property
    def image(self) -> bytes:
        """The ROM with at least two whole banks, a known RAM size and a right checksum.

        Homebrew is often built without the step that pads it and fills in its header.
        """
        size = max(len(self.data) + -len(self.data) % ROM_BANK, 2 * ROM_BANK)
        image = bytearray(self.data.ljust(size, b"\xff"))
        if image[RAM_SIZE] not in RAM_BANKS:
            image[RAM_SIZE] = RAM_CODE_32_KIB
        image[CHECKSUM] = _header_checksum(image)
        return bytes(image)

    @property
    def sha1(self) -> str:
        return hashlib.sha1(self.data, usedforsecurity=False).hexdigest()

    @property
    def colour(self) -> bool:
        return bool(self.data[COLOUR_FLAG] & 0x80)

    @property
    def mbc(self) -> int:
        """The memory bank controller. A ROM that is too large to do without one, whatever its header says, has MBC1."""
        named = MAPPERS[self.data[BOARD]]
        return MBC1 if named == NO_MBC and len(self.image) > 2 * ROM_BANK else named

    @property
    def ram_banks(self) -> int:
        return RAM_BANKS[self.image[RAM_SIZE]]

    @property
    def has_rumble(self) -> bool:
        return self.data[BOARD] in BOARDS_WITH_RUMBLE

    @property
    def has_clock(self) -> bool:
        return self.data[BOARD] in BOARDS_WITH_CLOCK


def read_rom(path: PathLike) -> Rom:
    """Return the ROM in a file, or refuse a file that cannot be run."""
    data = read_bytes(path, "ROM", MAX_ROM)
    if data.startswith(b"PK\x03\x04"):
        raise RamcadeError(f"{path} is a zip. Register the ROM inside it with `ramcade roms add`, or unpack it.")
    if not _has_header(data):
        raise RamcadeError(f"{path} is not a Game Boy ROM: it has no cartridge header. Use a .gb or .gbc file.")
    if data[BOARD] not in MAPPERS:
        raise RamcadeError(
            f"{path} has a board that is not emulated (type {data[BOARD]:#04x}). "
            "Plain cartridges, MBC1, MBC2, MBC3 and MBC5 are."
        )
    return Rom(data)


def _header_checksum(data: bytes | bytearray) -> int:
    return -sum(byte + 1 for byte in data[CHECKSUMMED]) % 256


def _has_header(data: bytes) -> bool:
    """Return whether the checksum, the logo or the entry point is a cartridge's. Homebrew may lack any of them."""
    if len(data) <= CHECKSUM or data.startswith(b"NES\x1a"):
        return False
    return (
        data[CHECKSUM] == _header_checksum(data)
        or zlib.crc32(data[LOGO]) == LOGO_CRC32
        or JUMP.match(data[ENTRY_POINT]) is not None
    )


def describe(path: PathLike) -> dict[str, Any]:
    """Return a ROM file's metadata: its hash, mapper, title, size and whether it uses colour."""
    rom = read_rom(path)
    title = "".join(chr(byte) for byte in rom.data[TITLE].partition(b"\0")[0] if 0x20 <= byte < 0x7F)
    metadata = {"sha1": rom.sha1, "mapper": f"MBC{rom.mbc}" if rom.mbc != NO_MBC else "none", "title": title}
    return metadata | {"kib": len(rom.data) // KIB, "colour": rom.colour}
