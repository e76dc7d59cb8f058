"""Cartridge images in the iNES and NES 2.0 formats, loose or zipped."""

import hashlib
import io
import re
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ramcade.consoles.nes.core import cartridge
from ramcade.consoles.nes.core.cartridge import (
    CHR_RAM,
    MAX_CHR,
    MAX_CHR_RAM,
    MAX_PRG,
    MAX_PRG_RAM,
    MMC1,
    PRG_RAM,
    UNROM_512,
)
from ramcade.errors import RamcadeError, choose
from ramcade.files import KIB, MIB, ZIP_ERRORS, PathLike, read_bytes

MAPPERS = {
    cartridge.NROM: "NROM",
    cartridge.MMC1: "MMC1",
    cartridge.UXROM: "UxROM",
    cartridge.CNROM: "CNROM",
    cartridge.MMC3: "MMC3",
    cartridge.AXROM: "AxROM",
    cartridge.MMC2: "MMC2",
    cartridge.COLOR_DREAMS: "Color Dreams",
    cartridge.VRC4_AC: "VRC4",
    cartridge.VRC2_A: "VRC2",
    cartridge.VRC4_EF: "VRC2 or VRC4",
    cartridge.VRC4_BD: "VRC2 or VRC4",
    cartridge.ACTION_53: "Action 53",
    cartridge.UNROM_512: "UNROM 512",
    cartridge.IREM_G101: "Irem G-101",
    cartridge.TAITO_TC0190: "Taito TC0190",
    cartridge.IREM_H3001: "Irem H3001",
    cartridge.GXROM: "GxROM",
    cartridge.VRC1: "VRC1",
    cartridge.JALECO_JF05: "Jaleco JF-05",
    cartridge.NINA_MULTICART: "NINA multicart",
    cartridge.JALECO_JF11: "Jaleco JF-11",
    cartridge.SUNSOFT_1: "Sunsoft-1",
    cartridge.PROTECTED_CNROM: "protected CNROM",
    cartridge.NAMCO_108: "Namco 108",
}
MAX_FILE = 16 * MIB
HEADER = 16
TRAINER = 512
PAL_TAGS = {"Europe", "PAL", "Australia", "France", "Germany", "Italy", "Spain", "Sweden", "Sw", *"AEFGISaefgis"}
"""The regions in a file's name that FCEUmm runs at PAL timing. FCEUX knows some of them."""

Timing = Literal["ntsc", "pal"]
Mirroring = Literal["horizontal", "vertical", "four-screen", "one-screen"]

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


class _Board(BaseModel):
    """What a header says of a cartridge, apart from its timing. Sizes are in bytes."""

    model_config = ConfigDict(strict=True, extra="forbid")

    mapper: int
    submapper: Annotated[int, Field(ge=0, le=15)]
    mirroring: Mirroring
    prg_rom: Annotated[int, Field(gt=0, le=MAX_PRG)]
    prg_ram: Annotated[int, Field(ge=0)]
    trainer: Annotated[str, Field(pattern=f"^([0-9a-f]{{{2 * TRAINER}}})?$")] = ""


@dataclass(frozen=True)
class Rom:
    """A parsed ROM file: the cartridge's data, board and timing."""

    name: str
    sha1: str
    """The hash of the PRG and CHR data, so that neither the header nor trailing bytes matter."""
    mapper: int
    submapper: int
    prg: bytes = field(repr=False)
    chr: bytes = field(repr=False)
    """Empty on a cartridge with CHR RAM."""
    trainer: bytes = field(repr=False)
    mirroring: Mirroring
    prg_ram: int
    """The size of cartridge RAM, in bytes."""
    timing: Timing
    """From the header or, unless that is NES 2.0, from a region tag in the file's name."""
    header_timing: Timing

    @property
    def chr_ram(self) -> int:
        """The size of the CHR RAM that it has if it has no CHR ROM, in bytes."""
        return _chr_ram_size(self.mapper)

    @property
    def board(self) -> dict[str, Any]:
        """Everything that affects emulation, other than the data and the timing, as plain JSON values."""
        return _Board(
            mapper=self.mapper,
            submapper=self.submapper,
            mirroring=self.mirroring,
            prg_rom=len(self.prg),
            prg_ram=self.prg_ram,
            trainer=self.trainer.hex(),
        ).model_dump(exclude_defaults=True)

    def with_board(self, board: dict[str, Any]) -> "Rom":
        """Return the same data on another board, described as the property `board` describes it."""
        try:
            given = _Board.model_validate(board)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, ("board", *problem["loc"])))
            raise RamcadeError(f"{where} is not valid for {self.name}: {problem['msg']}.") from error
        _check_mapper(given.mapper, self.name)
        data = self.prg + self.chr
        if not 0 <= len(data) - given.prg_rom <= MAX_CHR:
            raise RamcadeError(f"board.prg_rom is {given.prg_rom:,}, which does not fit the data of {self.name}.")
        if given.prg_ram <= PRG_RAM and given.prg_ram.bit_count() > 1:
            raise RamcadeError(f"board.prg_ram must be 0 or a power of two, not {given.prg_ram:,}.")
        return replace(
            self,
            mapper=given.mapper,
            submapper=given.submapper,
            mirroring=given.mirroring,
            prg=data[: given.prg_rom],
            chr=data[given.prg_rom :],
            prg_ram=given.prg_ram,
            trainer=bytes.fromhex(given.trainer),
        )

    def check_prg_ram(self) -> None:
        """Refuse a board with more cartridge RAM than its mapper can bank."""
        if self.prg_ram > PRG_RAM and not (self.mapper == MMC1 and self.prg_ram in (2 * PRG_RAM, MAX_PRG_RAM)):
            raise RamcadeError(
                f"{self.name} has {self.prg_ram // KIB} KiB of cartridge RAM, and the limit is 8 KiB, or 16 or 32 on "
                "MMC1. Use another game or, if this one needs only 8 KiB, a dump whose header says so."
            )


def read_rom(path: PathLike) -> Rom:
    """Read a .nes file, or a zip that holds one."""
    return parse_rom(read_bytes(path, "ROM", MAX_FILE), str(path))


def with_timing_in_header(path: PathLike, timing: str | None = None) -> bytes:
    """Return a ROM as a .nes file whose header states `timing` (by default its own), so that it can be renamed."""
    data, name, tagged_pal = _unpack(read_bytes(path, "ROM", MAX_FILE), str(path))
    rom = _parse(data, name, tagged_pal)
    rom.check_prg_ram()
    timing = timing or rom.timing
    if timing == rom.header_timing:
        return data
    header = bytearray(_header(data, name))
    header[12 if _is_nes2(bytes(header)) else 9] = choose("timing", timing, {"ntsc": 0, "pal": 1})
    return bytes(header) + data[HEADER:]


def parse_rom(data: bytes, name: str) -> Rom:
    """Return the ROM in a file's bytes. The file's `name` is used in messages, and for its region tag."""
    return _parse(*_unpack(data, name))


def _unpack(data: bytes, name: str) -> tuple[bytes, str, bool]:
    """Return the .nes file, a name for messages, and whether its own name, or failing that its zip's, says PAL."""
    regions = _tags(name)
    if data.startswith(_ZIP):
        data, member = _unzip(data, name)
        name = f"{member} in {name}"
        regions = _tags(member) or regions
    return data, name, any(tag <= PAL_TAGS for tag in regions)


def _tags(path: str) -> list[set[str]]:
    """Return the words of each bracketed tag in a file's name: "(USA, Europe)" has two."""
    return [set(re.split(", ?", tag)) for tag in re.findall(r"\(([^()]+)\)", PureWindowsPath(path).name)]


def _check_mapper(mapper: int, name: str) -> None:
    if mapper not in MAPPERS:
        supported = ", ".join(map(str, MAPPERS))
        raise RamcadeError(f"{name} needs mapper {mapper}, which is not supported. Use a game on mapper {supported}.")


def _parse(data: bytes, name: str, tagged_pal: bool) -> Rom:
    header = _header(data, name)
    nes2 = _is_nes2(header)
    mapper = (header[6] >> 4) | (header[7] & 0xF0) | ((header[8] & 0x0F) << 8 if nes2 else 0)
    _check_mapper(mapper, name)
    if header[7] & 1:
        raise RamcadeError(f"{name} is for an arcade or clone machine, not the NES. Use the game's home release.")

    prg_size = _size(header[4], header[9] & 0x0F if nes2 else 0, 16 * KIB)
    chr_size = _size(header[5], header[9] >> 4 if nes2 else 0, 8 * KIB)
    if not 0 < prg_size <= MAX_PRG or chr_size > MAX_CHR:
        raise RamcadeError(
            f"The header of {name} declares {prg_size:,} bytes of program and {chr_size:,} of graphics, but a "
            f"cartridge has 1 to {MAX_PRG:,} and at most {MAX_CHR:,}. Use another dump of the game."
        )
    if nes2 and not chr_size and _ram_size(header[11]) > _chr_ram_size(mapper):
        limit = _chr_ram_size(mapper) // KIB
        raise RamcadeError(f"{name} needs more than the {limit} KiB of CHR RAM that are supported. Use another game.")
    prg_start = HEADER + (TRAINER if header[6] & 4 else 0)
    chr_start = prg_start + prg_size
    end = chr_start + chr_size
    if len(data) < end:
        raise RamcadeError(
            f"{name} is truncated: its header promises {end:,} bytes and it has {len(data):,}. Copy or dump it again."
        )
    prg_ram = _ram_size(header[10]) if nes2 else PRG_RAM
    if prg_start > HEADER:  # A trainer is loaded into cartridge RAM.
        prg_ram = max(prg_ram, PRG_RAM)
    header_timing: Timing = "pal" if (header[12] & 3 if nes2 else header[9]) == 1 else "ntsc"
    submapper = header[8] >> 4 if nes2 else 0
    if mapper == UNROM_512 and header[6] & 2:  # On this board, the battery's flag stands for flash memory.
        submapper = submapper or cartridge.FLASH_SUBMAPPER
    return Rom(
        name=name,
        sha1=hashlib.sha1(data[prg_start:end], usedforsecurity=False).hexdigest(),
        mapper=mapper,
        submapper=submapper,
        prg=data[prg_start:chr_start],
        chr=data[chr_start:end],
        trainer=data[HEADER:prg_start],
        mirroring=_mirroring(header[6], mapper),
        prg_ram=prg_ram,
        timing="pal" if tagged_pal and not nes2 else header_timing,
        header_timing=header_timing,
    )


def _chr_ram_size(mapper: int) -> int:
    return MAX_CHR_RAM if mapper in (cartridge.ACTION_53, UNROM_512) else CHR_RAM


def _mirroring(flags: int, mapper: int) -> Mirroring:
    if flags & 8:
        return "one-screen" if mapper == UNROM_512 and not flags & 1 else "four-screen"
    return "vertical" if flags & 1 else "horizontal"


def _header(data: bytes, name: str) -> bytes:
    """Return a file's 16-byte header with any untrusted bytes zeroed, or refuse a file of another format."""
    for magic, problem in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise RamcadeError(f"{name} {problem}.")
    if not data.startswith(_NES):
        problem = "does not start with an iNES header" if data else "is empty"
        raise RamcadeError(f"{name} is not an NES ROM: it {problem}. Use a .nes file, or a zip that holds one.")
    header = data[:HEADER]
    if len(header) < HEADER:
        raise RamcadeError(f"{name} is truncated: it ends inside its header. Copy or dump it again.")
    return header[: _trusted_length(header)].ljust(HEADER, b"\0")


def _trusted_length(header: bytes) -> int:
    """Return how many of a header's bytes can be trusted.

    Old tools signed their name over the rest: "DiskDude!" from byte 7, which holds the mapper's upper half, but "Ni03"
    from byte 10, which leaves the mapper whole.
    """
    if all(byte == 0 or 0x20 <= byte < 0x7F for byte in header[7:]) and min(header[7:11]) >= 0x20:
        return 8 if header[7] == (cartridge.GXROM & 0xF0) else 7  # That would be "@", with which no name begins.
    if _is_nes2(header):
        return HEADER
    if header[7] & 0x0C:
        return 7
    if any(header[12:]):
        return 8 if header[8] <= 4 and header[9] <= 1 else 7  # a likely size of RAM, and the PAL flag
    return HEADER


def _is_nes2(header: bytes) -> bool:
    return (header[7] & 0x0C) == 8


def _size(low: int, high: int, unit: int) -> int:
    """Return a ROM size in bytes from its two header fields."""
    if high == 0x0F:  # NES 2.0's exponent and multiplier
        return (1 << (low >> 2)) * (2 * (low & 3) + 1)
    return ((high << 8) | low) * unit


def _ram_size(shifts: int) -> int:
    """Return the size of NES 2.0's plain and battery-backed RAM together, rounded up to a power of two."""
    size = sum(64 << shift for shift in divmod(shifts, 16) if shift)
    return 1 << (size - 1).bit_length() if size else 0


def _unzip(data: bytes, name: str) -> tuple[bytes, str]:
    """Return the one ROM in a zip, and its name there."""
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
                return file.read(MAX_FILE), roms[0].filename
    except ZIP_ERRORS as error:
        raise RamcadeError(f"Cannot unzip {name}: {error}. Unpack it yourself and use the .nes file.") from error


def _is_rom(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename.replace("\\", "/"))
    resource_fork = path.name.startswith("._")  # macOS adds one beside every file
    return not member.filename.endswith("/") and not resource_fork and path.suffix.lower() in _ROM_SUFFIXES
