"""Atari 2600 ROM files. They have no header, so only their size tells them from other files."""

import hashlib
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.files import KIB, MIB, PathLike, read_bytes

RAM = range(0x80, 0x100)
ALE_STATUS = range(0x100, 0x106)
"""No real memory: what ALE knows of the game. The score in four bytes, the lives, and whether the game is over."""
SIZES = {
    *(kib * KIB for kib in (1, 2, 4, 6, 8, 10, 12, 16, 24, 28, 29, 32, 64, 128, 256)),
    *(10_495, 10_496),  # with Pitfall II's extra chip
    *(loads * 8448 for loads in range(1, 5)),  # Supercharger tapes
}


def describe(path: PathLike) -> dict[str, Any]:
    """Return a ROM file's hash and size, or refuse a file that is not the size of a ROM."""
    data = read_bytes(path, "ROM", 16 * MIB)
    if data.startswith(b"PK\x03\x04"):
        raise RamcadeError(f"{path} is a zip. Register the ROM inside it with `ramcade roms add`, or unpack it.")
    if len(data) not in SIZES:
        raise RamcadeError(
            f"{path} has {len(data):,} bytes, which is not the size of any Atari 2600 ROM that ale-py runs. "
            "Use a .bin or .a26 dump of one of its games."
        )
    return {"sha1": hashlib.sha1(data, usedforsecurity=False).hexdigest(), "kib": len(data) // KIB}
