"""A parser for FCEUX's .fm2 movies: a header of keys and values, then a line of buttons for each frame."""

import base64
import codecs
import hashlib
import re
from typing import get_args

import numpy as np

from ramcade.consoles.nes.ines import Rom
from ramcade.consoles.nes.ram_init import fceux_power_on_ram
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.tasks.movie import Movie
from ramcade.tasks.recording import Maker
from ramcade.types import Bytes

LEAD_FRAMES = 1
"""FCEUX counts this many more frames since power-on than ramcade's NES does."""
NOTHING, GAMEPAD = "0", "1"
"""The devices that the header's `port0` and `port1` may name."""
RESET_OR_POWER = 3
"""The bits of a frame's command that press the reset and power buttons."""
MAKER_KEY = "comment made_by"
"""The header line in which ramcade stores who played."""

_LINE_START = r"(?:^|(?<=[\r\n]))[ \t]*"
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_FIRST_FRAME = re.compile(rf"{_LINE_START}\|")
_HEADER_LINE = re.compile(rf"{_LINE_START}({MAKER_KEY}|\S+)[ \t]+([^\r\n]*[^\s])")


def rom_checksum(rom: Rom) -> bytes:
    """Return a ROM's MD5 as FCEUX computes it: over PRG and CHR, each padded to a power of two."""
    parts = (data.ljust(1 << (len(data) - 1).bit_length(), b"\xff") for data in (rom.prg, rom.chr) if data)
    return hashlib.md5(b"".join(parts), usedforsecurity=False).digest()


def parse_fm2(data: bytes, path: str) -> Movie:
    """Return the movie in a file's bytes, which are in text or binary form. `path` is for messages."""
    # The format is ASCII. Authors' comments come in any encoding, and Latin-1 decodes every byte.
    text = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if not text.lstrip().startswith("version 3"):
        raise RamcadeError(f"{path} is not an .fm2 movie: it does not begin with `version 3`. Check the path.")
    header_text, input_log = text, ""
    if first_frame := _FIRST_FRAME.search(text):
        header_text, input_log = text[: first_frame.start()], text[first_frame.end() - 1 :]
    header = dict(_HEADER_LINE.findall(header_text))
    ports = _gamepad_ports(path, header)
    if header.get("binary", "0") != "0":
        rows = _parse_binary_log(input_log, ports)
    else:
        rows = _parse_text_log(path, input_log, ports, first_line=len(_LINE_BREAK.findall(header_text)) + 1)
    if (length := header.get("length", "")).isdecimal():
        rows = rows[: int(length[:18])]  # `int` refuses a text of thousands of digits.
    if not len(rows):
        raise RamcadeError(f"{path} holds no frames. Use another copy of the movie.")
    commands = rows[:, 0].copy()
    commands[0] &= ~np.uint8(RESET_OR_POWER)  # These do nothing to a console that was just switched on.
    if commands.any():
        raise RamcadeError(
            f"On frame {np.flatnonzero(commands)[0]:,}, {path} resets the console or works a disk or coin slot, and a "
            "recording holds only buttons. Cut the movie before that frame."
        )
    pads = np.zeros((len(rows), 2), np.uint8)
    pads[:, ports] = rows[:, 1:]
    return Movie(
        console="nes",
        pads=pads,
        lead_frames=LEAD_FRAMES,
        rom_name=header.get("romFilename", ""),
        rom_md5=_parse_checksum(path, header.get("romChecksum", "")),
        timing="pal" if _header_number(path, header, "palFlag") else "ntsc",
        power_on_ram=_power_on_ram(path, header),
        made_by=next((name for name in get_args(Maker) if name == header.get(MAKER_KEY)), "person"),
    )


def _parse_checksum(path: PathLike, text: str) -> bytes:
    try:
        return base64.b64decode(text[7:]) if text.startswith("base64:") else bytes.fromhex(text.removeprefix("0x"))
    except ValueError:
        raise RamcadeError(f"{path} is damaged: its romChecksum is neither base64 nor hexadecimal.") from None


def _header_number(path: PathLike, header: dict[str, str], key: str) -> int:
    """Return an integer from the header. As in FCEUX, a missing one is 0."""
    text = header.get(key, "0")
    if not re.fullmatch("[-+]?[0-9]{1,10}", text):
        raise RamcadeError(f"{path} is damaged: its {key} is {text!r:.40}, not a whole number.")
    return int(text)


def _power_on_ram(path: PathLike, header: dict[str, str]) -> str:
    """Return the task's `power_on_ram` for the pattern that the header names."""
    option = _header_number(path, header, "RAMInitOption")
    seed = _header_number(path, header, "RAMInitSeed")
    try:
        return fceux_power_on_ram(option, seed)
    except RamcadeError as error:
        raise RamcadeError(f"{path}: {error} Correct that line.") from None


def _gamepad_ports(path: PathLike, header: dict[str, str]) -> list[int]:
    """Return the ports that have a gamepad. Refuse a movie that needs another device, or does not start at power-on."""
    if "savestate" in header or "saveram" in header:
        raise RamcadeError(f"{path} begins from a save state or a saved game. Use a movie that begins at power-on.")
    devices = [header.get("port0", GAMEPAD), header.get("port1", GAMEPAD)]
    if {*devices} - {NOTHING, GAMEPAD} or any(header.get(key, "0") != "0" for key in ("fourscore", "port2", "FDS")):
        raise RamcadeError(f"{path} needs a Zapper, a Four Score or another add-on. Use a movie made with two pads.")
    return [port for port, device in enumerate(devices) if device == GAMEPAD]


def _parse_binary_log(log: str, ports: list[int]) -> Bytes:
    """Return each frame's command and pads, shape (frames, 1 + ports), from the bytes that follow the log's `|`."""
    data = np.frombuffer(log[1:].encode("latin-1"), np.uint8)
    width = 1 + len(ports)
    return data[: len(data) - len(data) % width].reshape(-1, width)


def _parse_text_log(path: PathLike, log: str, ports: list[int], first_line: int) -> Bytes:
    """Return each frame's command and pads, shape (frames, 1 + ports). `first_line` numbers the lines in errors."""
    fields = "".join(r"([^|]{8})\|" if port in ports else r"\|" for port in range(2))
    pattern = re.compile(rf"\|(\d{{1,3}})\|{fields}\|?")
    rows: list[list[int]] = []
    parsed: dict[str, list[int]] = {}  # Most lines are repeats.
    for number, line in enumerate(_LINE_BREAK.split(log), first_line):
        if line not in parsed:
            if not line.strip() or line.split()[0] in ("comment", "subtitle"):
                continue
            if not (match := pattern.match(line.strip())):
                raise RamcadeError(f"{path}, line {number}: expected a frame, such as |0|R......A|........||.")
            command, *pads = match.groups()
            parsed[line] = [min(int(command), 0xFF), *map(_parse_pad, pads)]
        rows.append(parsed[line])
    return np.array(rows, np.uint8).reshape(-1, 1 + len(ports))


def _parse_pad(field: str) -> int:
    """Return the byte of a field such as `R......A`, in which any mark but a dot or a space is a pressed button."""
    return sum(0x80 >> index for index, mark in enumerate(field) if mark not in ". ")
