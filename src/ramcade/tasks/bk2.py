"""A parser for the .bk2 movies of BizHawk and stable-retro.

One is a zip. `Header.txt` has a key and a value on each line. `Input Log.txt` has a line that names its columns, and
then a line for each frame, in which any mark but a dot is a pressed button. stable-retro adds its state as `Core.bin`.
"""

import re
from typing import get_args

import numpy as np

from ramcade.consoles.specs import CONSOLES
from ramcade.errors import RamcadeError
from ramcade.tasks.movie import Movie, unzip
from ramcade.tasks.recording import MAX_INPUTS, Maker, to_pads
from ramcade.types import Indices

HEADER, INPUT_LOG, STATE = "Header.txt", "Input Log.txt", "Core.bin"
RETRO_VERSION = "Retro"
"""The `MovieVersion` of stable-retro's."""
PLATFORMS = {
    **dict.fromkeys(("gb", "gbc", "gameboy", "gbcolor"), "gameboy"),
    **dict.fromkeys(("gba", "gbadvance"), "gba"),
    "nes": "nes",
    "snes": "snes",
    "gen": "genesis",
    "sms": "sms",
}
BUTTON_NAMES = {"b1": "b", "b2": "a"}
"""BizHawk's, for the Master System's buttons."""
AXES = ("Tilt X", "Tilt Y", "Tilt Z", "Light Sensor")
"""BizHawk logs these numbers for every Game Boy Advance game. Few cartridges have the sensors."""
SWITCHES = ("Reset", "Power")
MAKER_KEY = "made_by"

_NUMBER = re.compile(r" *-?\d+,")
_COLUMN = re.compile(r"(?:P(\d) )?(.*)")


def parse_bk2(data: bytes, path: str) -> Movie:
    """Return the movie in a file's bytes. `path` is for messages."""
    wanted = {name.lower() for name in (HEADER, INPUT_LOG, STATE)}
    found = unzip(data, path, lambda member: member.name.lower() in wanted)
    members = {name.lower(): contents for name, contents in found.items()}
    for name in (HEADER, INPUT_LOG):
        if name.lower() not in members:
            raise RamcadeError(f"{path} is not a .bk2 movie: it holds no {name}. Check the path.")
    header_lines, log = (
        members[name.lower()].decode("utf-8-sig", "replace").splitlines() for name in (HEADER, INPUT_LOG)
    )
    header = {key.lower(): value.strip() for key, _, value in (line.strip().partition(" ") for line in header_lines)}
    if (console := PLATFORMS.get(header.get("platform", "").lower())) is None:
        raise RamcadeError(
            f"{path} is of the platform {header.get('platform', '')!r:.40}, whose movies do not play here."
        )
    if any(header.get(key, "").lower() in ("true", "1") for key in ("startsfromsavestate", "startsfromsaveram")):
        raise RamcadeError(f"{path} begins from one of BizHawk's saves. Use a movie that begins at power-on.")

    is_retro = header.get("movieversion") == RETRO_VERSION
    digest = header.get("sha1", "").lower().removeprefix("sha1:")
    is_nes = console == "nes"
    power_on_ram = "ff" if "quick" in header.get("core", "").lower() else "fceux"  # NesHawk's is FCEUX's.
    return Movie(
        console=console,
        pads=to_pads(_parse_log(path, log, console, is_retro), CONSOLES[console].pad_bits),
        rom_name=header.get("gamename", ""),
        made_by=next((name for name in get_args(Maker) if name == header.get(MAKER_KEY)), "person"),
        rom_sha1=digest if re.fullmatch("[0-9a-f]{40}", digest) else "",
        timing=("pal" if header.get("pal", "").lower() in ("true", "1") else "ntsc") if is_nes else None,
        power_on_ram=header.get("power_on_ram", power_on_ram) if is_nes and not is_retro else None,
        state=members.get(STATE.lower(), b"") if is_retro else b"",
    )


def _parse_log(path: str, lines: list[str], console: str, is_retro: bool) -> Indices:
    """Return the input of each frame, as a recording has it."""
    lines = [line.strip() for line in lines]
    key = next((line for line in lines if line.startswith(("LogKey:", "P1 "))), "")
    columns = [name for name in re.split("[#|]", key.removeprefix("LogKey:")) if name and name not in AXES]
    if is_retro:  # Its key leaves out the first two columns.
        columns = [*SWITCHES, *(name for name in columns if name not in SWITCHES)]
    frames = [(number, line) for number, line in enumerate(lines, 1) if line.startswith("|")]
    if not frames or not key:
        raise RamcadeError(f"{path} holds no {'key to its columns' if frames else 'frames'}. Use another copy of it.")
    if len(frames) > MAX_INPUTS:
        raise RamcadeError(f"{path} has more than the {MAX_INPUTS:,} frames that a recording may have.")

    bits = [_bit_of(name, console) for name in columns]
    parsed: dict[str, int] = {}  # Most lines are repeats.
    inputs = []
    for frame, (number, line) in enumerate(frames):
        if frame == 1:
            parsed.clear()  # The first frame may press what no other may.
        if line not in parsed:
            marks = _NUMBER.sub("", line).replace("|", "")
            if len(marks) != len(columns):
                raise RamcadeError(
                    f"{path}, line {number} of its input log: expected {len(columns)} buttons. The movie is damaged, "
                    "or needs a mouse, a light gun or another add-on."
                )
            pressed = [index for index, mark in enumerate(marks) if mark != "."]
            others = [columns[index] for index in pressed if bits[index] is None]
            if others and (
                frame or not set(others) <= set(SWITCHES)
            ):  # A console that was just switched on ignores those.
                raise RamcadeError(
                    f"On frame {frame:,}, {path} presses {others[0]!r:.40}, and a recording holds only the buttons of "
                    "two pads. Cut the movie before that frame."
                )
            parsed[line] = sum({1 << bit for index in pressed if (bit := bits[index]) is not None})
        inputs.append(parsed[line])
    return np.array(inputs, np.int64)


def _bit_of(column: str, console: str) -> int | None:
    """Return the bit of an input that a column such as `P2 Start` stands for, or None if it is no button of a pad."""
    spec, match = CONSOLES[console], _COLUMN.fullmatch(column)
    assert match
    player, name = int(match[1] or 1) - 1, match[2].lower()
    bit = {button.lower(): bit for button, bit in spec.buttons.items()}.get(BUTTON_NAMES.get(name, name))
    return bit + player * spec.pad_bits if bit is not None and 0 <= player < spec.players else None
