"""FCEUX's .fm2 format: a header of keys and values, then a line of buttons for each frame since power-on."""

import base64
import codecs
import hashlib
import re
from dataclasses import dataclass
from typing import get_args

import numpy as np

from ramcade.consoles.nes.ram_init import fceux_power_on_ram
from ramcade.consoles.nes.rom import Rom
from ramcade.errors import RamcadeError
from ramcade.files import MIB, PathLike, read_bytes
from ramcade.tasks.config import Timing
from ramcade.tasks.recording import Maker
from ramcade.types import Bytes

MOVIE_SUFFIX = ".fm2"
MAX_BYTES = 64 * MIB
LEAD_FRAMES = 1
"""FCEUX counts this many more frames than we do between power-on and any later moment."""
NOTHING, GAMEPAD = "0", "1"
RESET_OR_POWER = 3
MAKER_KEY = "comment made_by"


@dataclass(frozen=True)
class Movie:
    pads: Bytes
    """Both pads on each frame, (frames, 2)."""
    rom_name: str
    rom_checksum: bytes
    """Empty if the movie has none."""
    timing: Timing
    power_on_ram: str
    made_by: Maker


def rom_checksum(rom: Rom) -> bytes:
    """Return a ROM's MD5 as FCEUX works it out: over PRG and CHR, each filled up to a power of two."""
    parts = (data.ljust(1 << (len(data) - 1).bit_length(), b"\xff") for data in (rom.prg, rom.chr) if data)
    return hashlib.md5(b"".join(parts), usedforsecurity=False).digest()


def parse_movie(path: PathLike) -> Movie:
    """Read a movie's file, in text or binary form, without playing it."""
    # The format is ASCII. Authors' comments come in any encoding, and Latin-1 lets each byte through.
    text = read_bytes(path, "movie", MAX_BYTES).removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if not text.lstrip().startswith("version 3"):
        raise RamcadeError(f"{path} is not an .fm2 movie: it does not begin with `version 3`. Check the path.")
    first = re.search(r"(?:^|(?<=[\r\n]))[ \t]*\|", text)
    head, log = (text[: first.start()], text[first.end() - 1 :]) if first else (text, "")
    header = dict(re.findall(rf"(?:^|(?<=[\r\n]))[ \t]*({MAKER_KEY}|\S+)[ \t]+([^\r\n]*[^\s])", head))
    ports = _ports(path, header)
    if header.get("binary", "0") != "0":
        width = 1 + len(ports)
        rows = np.frombuffer(log[1:].encode("latin-1"), np.uint8, max(len(log) - 1, 0) // width * width)
        rows = rows.reshape(-1, width)
    else:
        rows = _text_rows(path, log, ports, len(re.findall(r"\r\n|\r|\n", head)) + 1)
    if (length := header.get("length", "")).isdecimal():
        rows = rows[: int(length[:18])]
    if not len(rows):
        raise RamcadeError(f"{path} holds no frames. Use another copy of the movie.")
    commands = rows[:, 0].copy()
    commands[0] &= ~np.uint8(RESET_OR_POWER)  # the console has only just been switched on
    if commands.any():
        raise RamcadeError(
            f"On frame {np.flatnonzero(commands)[0]:,}, {path} resets the console or works a disk or coin slot, and a "
            "recording holds only buttons. Cut the movie before that frame."
        )
    pads = np.zeros((len(rows), 2), np.uint8)
    pads[:, ports] = rows[:, 1:]
    return Movie(
        pads=pads,
        rom_name=header.get("romFilename", ""),
        rom_checksum=_checksum(path, header.get("romChecksum", "")),
        timing="pal" if _number(path, header, "palFlag") else "ntsc",
        power_on_ram=_power_on_ram(path, header),
        made_by=next((name for name in get_args(Maker) if name == header.get(MAKER_KEY)), "person"),
    )


def _checksum(path: PathLike, text: str) -> bytes:
    try:
        return base64.b64decode(text[7:]) if text.startswith("base64:") else bytes.fromhex(text.removeprefix("0x"))
    except ValueError:
        raise RamcadeError(f"{path} is damaged: its romChecksum is neither base64 nor hexadecimal.") from None


def _number(path: PathLike, header: dict[str, str], key: str) -> int:
    """Return a number of the header. FCEUX takes a missing one for 0."""
    text = header.get(key, "0")
    if not re.fullmatch("[-+]?[0-9]{1,10}", text):
        raise RamcadeError(f"{path} is damaged: its {key} is {text!r:.40}, not a whole number.")
    return int(text)


def _power_on_ram(path: PathLike, header: dict[str, str]) -> str:
    option, seed = _number(path, header, "RAMInitOption"), _number(path, header, "RAMInitSeed")
    try:
        return fceux_power_on_ram(option, seed)
    except RamcadeError as error:
        raise RamcadeError(f"{path}: {error} Correct that line.") from None


def _ports(path: PathLike, header: dict[str, str]) -> list[int]:
    """Which ports have a pad. Movies that need more than pads from power-on are refused."""
    if "savestate" in header or "saveram" in header:
        raise RamcadeError(f"{path} begins from a save state or a saved game. Use a movie that begins at power-on.")
    devices = [header.get("port0", GAMEPAD), header.get("port1", GAMEPAD)]
    if {*devices} - {NOTHING, GAMEPAD} or any(header.get(key, "0") != "0" for key in ("fourscore", "port2", "FDS")):
        raise RamcadeError(f"{path} needs a Zapper, a Four Score or another add-on. Use a movie made with two pads.")
    return [port for port, device in enumerate(devices) if device == GAMEPAD]


def _text_rows(path: PathLike, log: str, ports: list[int], first_line: int) -> Bytes:
    """For each frame, its command and the byte of each pad."""
    fields = "".join(r"([^|]{8})\|" if port in ports else r"\|" for port in range(2))
    pattern = re.compile(rf"\|(\d{{1,3}})\|{fields}\|?")
    rows: list[list[int]] = []
    seen: dict[str, list[int]] = {}
    for number, line in enumerate(re.split(r"\r\n|\r|\n", log), first_line):
        if line not in seen:
            if not line.strip() or line.split()[0] in ("comment", "subtitle"):
                continue
            if not (match := pattern.match(line.strip())):
                raise RamcadeError(f"{path}, line {number}: expected a frame, such as |0|R......A|........||.")
            held = [sum(0x80 >> i for i, mark in enumerate(field) if mark not in ". ") for field in match.groups()[1:]]
            seen[line] = [min(int(match[1]), 0xFF), *held]
        rows.append(seen[line])
    return np.array(rows, np.uint8).reshape(-1, 1 + len(ports))
