"""Cartridge images in the iNES and NES 2.0 formats, loose or zipped."""

import hashlib
import io
import lzma
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from ramcade.errors import RamcadeError
from ramcade.files import KIB, MIB, PathLike, read_bytes

NROM, MMC1, UXROM, CNROM, MMC3, AXROM, MMC2, COLOR_DREAMS, GXROM = 0, 1, 2, 3, 4, 7, 9, 11, 66
MAPPERS = {
    NROM: "NROM",
    MMC1: "MMC1",
    UXROM: "UxROM",
    CNROM: "CNROM",
    MMC3: "MMC3",
    AXROM: "AxROM",
    MMC2: "MMC2",
    COLOR_DREAMS: "Color Dreams",
    GXROM: "GxROM",
}
MAX_PRG = MIB
MAX_CHR = 256 * KIB
MAX_FILE = 16 * MIB
CHR_RAM = 8 * KIB
HEADER = 16
TRAINER = 512

_NES = b"NES\x1a"
_ZIP = b"PK"
_ROM_SUFFIXES = (".nes", ".fds", ".unf", ".unif", ".nsf")
_DISK = "is a Famicom Disk System image, which needs a BIOS and is not supported. Use the game's cartridge release"
_OTHER_FORMATS = {
    b"FDS\x1a": _DISK,
    b"\x01*NINTENDO-HVC*": _DISK,
    b"UNIF": "is in the UNIF format, which is not supported. Use an iNES (.nes) dump of the game",
    b"NESM\x1a": "is an NSF music file, not a game. Use the game's .nes file",
    b"7z\xbc\xaf": "is a 7-Zip archive. Unpack it and use the .nes file inside",
    b"Rar!": "is a RAR archive. Unpack it and use the .nes file inside",
    b"\x1f\x8b": "is a gzip file. Unpack it and use the .nes file inside",
}


@dataclass(frozen=True)
class Rom:
    name: str
    sha1: str
    """Of the PRG and CHR data, so that neither the header nor trailing bytes matter."""
    mapper: int
    submapper: int
    prg: bytes = field(repr=False)
    chr: bytes = field(repr=False)
    """Empty on a cartridge with CHR RAM."""
    trainer: bytes = field(repr=False)
    mirroring: Literal["horizontal", "vertical", "four-screen"]
    timing: Literal["ntsc", "pal"]


def read_rom(path: PathLike) -> Rom:
    """Read a .nes file, or a zip that holds one."""
    return parse_rom(read_bytes(path, "ROM", MAX_FILE), str(path))


def parse_rom(data: bytes, name: str) -> Rom:
    """Make sense of a file's bytes. `name` is for messages."""
    if data.startswith(_ZIP):
        data, name = _unzip(data, name)
    header = _header(data, name)
    nes2 = _is_nes2(header)
    mapper = header[6] >> 4 | header[7] & 0xF0 | ((header[8] & 0x0F) << 8 if nes2 else 0)
    if mapper not in MAPPERS:
        supported = ", ".join(f"{number} ({board})" for number, board in MAPPERS.items())
        raise RamcadeError(f"{name} needs mapper {mapper}, which is not supported. Use a game on mapper {supported}.")
    if header[7] & 1:
        raise RamcadeError(f"{name} is for an arcade or clone machine, not the NES. Use the game's home release.")

    prg_size = _size(header[4], header[9] & 0x0F if nes2 else 0, 16 * KIB)
    chr_size = _size(header[5], header[9] >> 4 if nes2 else 0, 8 * KIB)
    if not 0 < prg_size <= MAX_PRG or chr_size > MAX_CHR:
        raise RamcadeError(
            f"The header of {name} declares {prg_size:,} bytes of program and {chr_size:,} of graphics, but a "
            f"cartridge has 1 to {MAX_PRG:,} and at most {MAX_CHR:,}. Use another dump of the game."
        )
    if nes2 and not chr_size and 64 << (header[11] & 0x0F) > CHR_RAM:
        raise RamcadeError(f"{name} needs more than the 8 KiB of CHR RAM that are supported. Use another game.")
    prg_start = HEADER + (TRAINER if header[6] & 4 else 0)
    chr_start = prg_start + prg_size
    end = chr_start + chr_size
    if len(data) < end:
        raise RamcadeError(
            f"{name} is truncated: its header promises {end:,} bytes and it has {len(data):,}. Copy or dump it again."
        )
    return Rom(
        name=name,
        sha1=hashlib.sha1(data[prg_start:end], usedforsecurity=False).hexdigest(),
        mapper=mapper,
        submapper=header[8] >> 4 if nes2 else 0,
        prg=data[prg_start:chr_start],
        chr=data[chr_start:end],
        trainer=data[HEADER:prg_start],
        mirroring="four-screen" if header[6] & 8 else "vertical" if header[6] & 1 else "horizontal",
        timing="pal" if (header[12] & 3 == 1 if nes2 else header[9] & 1) else "ntsc",
    )


def _header(data: bytes, name: str) -> bytes:
    for magic, complaint in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise RamcadeError(f"{name} {complaint}.")
    if not data.startswith(_NES):
        problem = "does not start with an iNES header" if data else "is empty"
        raise RamcadeError(f"{name} is not an NES ROM: it {problem}. Use a .nes file, or a zip that holds one.")
    header = data[:HEADER]
    if len(header) < HEADER:
        raise RamcadeError(f"{name} is truncated: it ends inside its header. Copy or dump it again.")
    # Old tools signed their name over bytes 7-15 ("DiskDude!").
    text = all(byte == 0 or 0x20 <= byte < 0x7F for byte in header[7:]) and min(header[7:11]) >= 0x20
    dirty = text or (not _is_nes2(header) and (header[7] & 0x0C or any(header[12:])))
    return header[:7].ljust(HEADER, b"\0") if dirty else header


def _is_nes2(header: bytes) -> bool:
    return header[7] & 0x0C == 8


def _size(low: int, high: int, unit: int) -> int:
    if high == 0x0F:  # NES 2.0's exponent and multiplier
        return (1 << (low >> 2)) * (2 * (low & 3) + 1)
    return (high << 8 | low) * unit


def _unzip(data: bytes, name: str) -> tuple[bytes, str]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            roms = [member for member in archive.infolist() if _is_rom(member)]
            if not roms:
                raise RamcadeError(f"{name} holds no .nes file. Use a .nes file, or a zip that holds one.")
            if len(roms) > 1:
                names = ", ".join(member.filename for member in roms[:5]) + (", ..." if len(roms) > 5 else "")
                raise RamcadeError(f"{name} holds {len(roms)} ROMs ({names}). Unpack it and name the one you want.")
            name = f"{roms[0].filename} in {name}"
            if roms[0].file_size > MAX_FILE:
                raise RamcadeError(f"{name} is larger than the {MAX_FILE // KIB:,} KiB that a ROM may be.")
            with archive.open(roms[0]) as file:
                return file.read(MAX_FILE), name
    # RuntimeError is how zipfile reports a password or an unknown compression method.
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, OSError, ValueError) as error:
        raise RamcadeError(f"Cannot unzip {name}: {error}. Unpack it yourself and use the .nes file.") from error


def _is_rom(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename.replace("\\", "/"))
    resource_fork = path.name.startswith("._")  # macOS adds one beside every file
    return not member.filename.endswith("/") and not resource_fork and path.suffix.lower() in _ROM_SUFFIXES
