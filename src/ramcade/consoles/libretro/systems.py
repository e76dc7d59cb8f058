"""What differs between the systems that run on libretro cores, as data, and reading their ROM files."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.files import KIB, MIB, PathLike, read_bytes, reading

MAX_ROM = 32 * MIB
COPIER_HEADER = 512
"""Old copying devices put this many bytes before a dump. They are no part of the game."""


@dataclass(frozen=True)
class System:
    name: str
    """Its key in `CONSOLES`."""
    title: str
    library: str
    """The name of its core."""
    suffixes: tuple[str, ...]
    """Of its ROM files. A core tells its systems apart by the first."""
    is_rom: Callable[[bytes], bool]
    buttons: dict[str, int]
    """Each button's bit of the pad."""
    joypad: tuple[str, ...]
    """The button for each of libretro's joypad ids, or ""."""
    action_groups: tuple[tuple[str, ...], ...]
    """Besides the directions, the `full` action set takes at most one from each of these."""
    players: int
    screen_size: tuple[int, int]
    ram: range
    external_ram: range = range(0)
    swaps_bytes: bool = False
    """Whether the core keeps RAM as 16-bit words in the host's byte order, where the CPU is big-endian."""
    state_magic: bytes = b""
    """What the core's save states begin with."""
    has_exact_states: bool = True
    """Whether a machine goes on in just the same way after its state has been saved and loaded."""

    def read_rom(self, path: PathLike) -> bytes:
        """Return a ROM's data, or refuse a file that is not one."""
        data = read_bytes(path, "ROM", MAX_ROM)
        if data.startswith(b"PK\x03\x04"):
            raise RamcadeError(f"{path} is a zip. Register the ROM inside it with `ramcade roms add`, or unpack it.")
        if self.name in ("snes", "sms") and len(data) % KIB == COPIER_HEADER:
            data = data[COPIER_HEADER:]
        if is_markdown(Path(path).expanduser()):
            raise RamcadeError(f"{path} is not a ROM. A Genesis ROM has that suffix too, and SEGA in its header.")
        if not self.is_rom(data):
            raise RamcadeError(f"{path} is not a {self.title} ROM. Use a {' or '.join(self.suffixes)} dump of a game.")
        return data

    def describe(self, path: PathLike) -> dict[str, Any]:
        """Return a ROM file's hash and size."""
        data = self.read_rom(path)
        return {"sha1": hashlib.sha1(data, usedforsecurity=False).hexdigest(), "kib": len(data) // KIB}


def has_sega_header(data: bytes) -> bool:
    return b"SEGA" in data[0x100:0x105]


def is_markdown(path: Path) -> bool:
    """Return whether a file exists, and has the suffix that Markdown shares with Genesis ROMs, but not their header."""
    if path.suffix.lower() != ".md" or not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        return not has_sega_header(file.read(KIB))


def _has_a_bank(data: bytes) -> bool:
    """Return whether a file is large enough. Many homebrew ROMs of these systems have no valid header."""
    return len(data) >= 8 * KIB


def _begins_with_a_branch(data: bytes) -> bool:
    return len(data) >= 0xC0 and data[3] == 0xEA


_DIRECTIONS = {"up": 4, "down": 5, "left": 6, "right": 7}
GENESIS = System(
    name="genesis",
    title="Genesis",
    library="genesis_plus_gx",
    suffixes=(".md", ".gen"),
    is_rom=has_sega_header,
    buttons={"A": 0, "B": 1, "mode": 2, "start": 3, **_DIRECTIONS, "C": 8, "X": 9, "Y": 10, "Z": 11},
    joypad=("B", "A", "mode", "start", *_DIRECTIONS, "C", "Y", "X", "Z"),
    action_groups=(("A", "B", "C", "X", "Y", "Z", "A+B", "B+C", "A+X", "B+Y", "C+Z", "X+Y", "Y+Z"),),
    players=2,
    screen_size=(320, 224),
    ram=range(0xFF0000, 0x1000000),
    swaps_bytes=True,
    state_magic=b"GENPLUS-GX",
)
MASTER_SYSTEM = System(
    name="sms",
    title="Master System",
    library="genesis_plus_gx",
    suffixes=(".sms",),
    is_rom=_has_a_bank,
    buttons={"A": 0, "B": 1, "pause": 3, **_DIRECTIONS},
    joypad=("B", "", "", "pause", *_DIRECTIONS, "A"),
    action_groups=(("B",), ("A",)),
    players=2,
    screen_size=(256, 192),
    ram=range(0xC000, 0xE000),
    state_magic=b"GENPLUS-GX",
)
SNES = System(
    name="snes",
    title="SNES",
    library="snes9x",
    suffixes=(".sfc", ".smc"),
    is_rom=_has_a_bank,
    buttons={"A": 0, "B": 1, "select": 2, "start": 3, **_DIRECTIONS, "X": 8, "Y": 9, "L": 10, "R": 11},
    joypad=("B", "Y", "select", "start", *_DIRECTIONS, "A", "X", "L", "R"),
    action_groups=(("A", "B", "X", "Y", "L", "R", "A+B", "B+Y", "Y+X", "X+A"),),
    players=2,
    screen_size=(256, 224),
    ram=range(0x7E0000, 0x800000),
    state_magic=b"#!s9xsnp",
)
GAME_BOY_ADVANCE = System(
    name="gba",
    title="Game Boy Advance",
    library="mgba",
    suffixes=(".gba",),
    is_rom=_begins_with_a_branch,
    buttons={"A": 0, "B": 1, "select": 2, "start": 3, **_DIRECTIONS, "L": 10, "R": 11},
    joypad=("B", "", "select", "start", *_DIRECTIONS, "A", "", "L", "R"),
    action_groups=(("A", "B", "A+B", "L", "R"),),
    players=1,
    screen_size=(240, 160),
    ram=range(0x3000000, 0x3008000),
    external_ram=range(0x2000000, 0x2040000),
    has_exact_states=False,
)
SYSTEMS = {system.name: system for system in (GENESIS, MASTER_SYSTEM, SNES, GAME_BOY_ADVANCE)}
