"""Atari 2600 cartridge images. They have no header, so only their size tells them from other files."""

import hashlib
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.files import KIB, MIB, PathLike, read_bytes

RAM = range(0x80, 0x100)
SIZES = {*(kib * KIB for kib in (2, 4, 8, 10, 12, 16, 32, 64)), 10_495}  # the last has Pitfall II's extra chip


def describe(path: PathLike) -> dict[str, Any]:
    data = read_bytes(path, "ROM", 16 * MIB)
    if data.startswith(b"PK\x03\x04"):
        raise RamcadeError(f"{path} is a zip. Register the ROM inside it with `ramcade roms add`, or unpack it.")
    if len(data) not in SIZES:
        raise RamcadeError(
            f"{path} is not an Atari 2600 ROM: it has {len(data):,} bytes, and cartridges have 2, 4, 8, 10, 12, 16, "
            "32 or 64 KiB. Use a .bin or .a26 dump of the game."
        )
    return {"sha1": hashlib.sha1(data, usedforsecurity=False).hexdigest(), "kib": len(data) // KIB}
