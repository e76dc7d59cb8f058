"""FCEUX's .fm2 movies: a header of keys and values, then a line of buttons for each frame since power-on."""

import base64
import codecs
import hashlib
import re
import uuid
from contextlib import closing
from pathlib import Path
from typing import get_args

import numpy as np

from ramcade.consoles.base import Bytes
from ramcade.consoles.nes.rom import Rom, read_rom
from ramcade.envs.replay import Replay, record
from ramcade.envs.starts import StartError, run_start, state_file, writes_ram
from ramcade.errors import RamcadeError
from ramcade.files import MIB, PathLike, read_bytes, write_bytes
from ramcade.games.game import Game
from ramcade.games.roms import find_rom, look_up
from ramcade.games.task import BOOT, Task
from ramcade.recordings import Maker, Recording

MAX_BYTES = 64 * MIB
COLUMNS = "RLDUTSBA"
"""The bits of a pad byte, highest first. T is Start."""
LEAD_FRAMES = 1
"""FCEUX counts this many more frames than we do between power-on and any later moment."""
EMULATOR_VERSION = 20606
ZEROED_RAM = 2
NOTHING, GAMEPAD = "0", "1"
RESET_OR_POWER = 3

_FIELDS = ["".join(name if pad << i & 0x80 else "." for i, name in enumerate(COLUMNS)) for pad in range(256)]
_MAKER = "comment made_by"


def write_fm2(recording: Recording, out: PathLike, rom: PathLike | None = None) -> Path:
    """Write a recording as a movie, the buttons of its start included."""
    task = recording.task.settled()
    game = task.load_game() if task.on_console else None
    if game is None or game.file.console != "nes":
        raise RamcadeError(f"An .fm2 movie is of an NES game, and {task.game} is not one. Keep the recording as it is.")
    start = task.start[0]
    if state_file(task, game, start) or writes_ram(task, game, start):
        how = "writes to RAM" if writes_ram(task, game, start) else "loads a save state"
        pure = _button_starts(task, game)
        raise RamcadeError(
            f"This recording cannot be an .fm2 movie: its start {start!r} {how}, and a movie holds only buttons from "
            f"power-on. Record from a start that needs no more: {', '.join([*pure[:10], BOOT])}."
        )
    replay = Replay(recording, None if rom is None else str(rom))
    for _ in replay:  # warns if the recording no longer plays as it did
        pass
    pads = np.concatenate([np.zeros((LEAD_FRAMES, 2), np.uint8), replay.start_pads, recording.pads])
    lines = [f"|0|{_FIELDS[first]}|{_FIELDS[second]}||" for first, second in pads.tolist()]
    checksum = _md5(read_rom(replay.rom))
    header = {
        "version": 3,
        "emuVersion": EMULATOR_VERSION,
        "rerecordCount": 0,
        "palFlag": int(replay.emulation.timing == "pal"),
        "romFilename": re.sub(r"[^ -~]", "_", game.file.title or replay.rom.stem),
        "romChecksum": "base64:" + base64.b64encode(checksum).decode(),
        "guid": str(uuid.UUID(bytes=hashlib.sha256(checksum + pads.tobytes()).digest()[:16])).upper(),
        "fourscore": 0,
        "port0": GAMEPAD,
        "port1": GAMEPAD,
        "port2": NOTHING,
        "RAMInitOption": ZEROED_RAM,
        _MAKER: recording.made_by,
    }
    write_bytes(out, "\n".join([*(f"{key} {value}" for key, value in header.items()), *lines, ""]).encode())
    return Path(out)


def read_fm2(path: PathLike, game: PathLike, rom: PathLike | None = None) -> Recording:
    """Play a movie, and record it: from the start whose buttons it opens with, or else from `boot`."""
    header, pads = _parse(path)
    task = Task.parse({"game": game, "rom": rom}, "")
    if not task.on_console or task.load_game().file.console != "nes":
        raise RamcadeError(f"An .fm2 movie is of an NES game, and {task.game} is not one. Name the movie's game.")
    task = task.settled()
    loaded, pads = task.load_game(), pads[LEAD_FRAMES:]
    cartridge = _find_rom(path, header, task, loaded)
    timing = "pal" if header.get("palFlag", "0") != "0" else "ntsc"
    maker: Maker = next((name for name in get_args(Maker) if name == header.get(_MAKER)), "person")
    with closing(loaded.kind.open(cartridge, 1, None, timing)) as console:
        only, start, skipped = np.zeros(1, np.int64), BOOT, 0
        power_on = console.snapshot(only)
        for name in _button_starts(task, loaded):
            try:
                opening = run_start(console, task, loaded, name)
            except StartError:
                continue
            finally:
                console.restore(power_on, only)
            if len(opening) >= skipped and np.array_equal(opening, pads[: len(opening)]):
                start, skipped = name, len(opening)
        return record(console, task.but(start=[start]), pads[skipped:], maker)


def _button_starts(task: Task, game: Game) -> list[str]:
    """The starts of a game file that are only a script of buttons."""
    return [
        name
        for name, start in game.file.starts.items()
        if name != BOOT and name not in task.moments and start.state is None and start.recording is None
        if not any(step.write for step in start.script)
    ]


def _md5(rom: Rom) -> bytes:
    """As FCEUX works it out: over PRG and CHR, each filled up to a power of two."""
    parts = (data.ljust(1 << (len(data) - 1).bit_length(), b"\xff") for data in (rom.prg, rom.chr) if data)
    return hashlib.md5(b"".join(parts), usedforsecurity=False).digest()


def _find_rom(path: PathLike, header: dict[str, str], task: Task, game: Game) -> Path:
    """Of a game's revisions, the one that the movie was made on."""
    text = header.get("romChecksum", "")
    try:
        wanted = base64.b64decode(text[7:]) if text.startswith("base64:") else bytes.fromhex(text.removeprefix("0x"))
    except ValueError:
        raise RamcadeError(f"{path} is damaged: its romChecksum is neither base64 nor hexadecimal.") from None
    candidates = [find_rom(game, task.rom)]
    candidates += [] if task.rom else filter(None, (look_up("nes", [sha1]) for sha1 in game.file.sha1))
    for candidate in candidates:
        if not wanted or _md5(read_rom(candidate)) == wanted:
            return candidate
    raise RamcadeError(
        f"{path} was made on {header.get('romFilename', 'a ROM')!r:.80} with MD5 {wanted.hex():.32}, and the ROM of "
        f"{game.name} at hand has {_md5(read_rom(candidates[0])).hex()}. Pass the movie's ROM as --rom. To try this "
        "one all the same, take the romChecksum line out of the movie."
    )


def _parse(path: PathLike) -> tuple[dict[str, str], Bytes]:
    """The header, and both pads on each frame."""
    # The format is ASCII. Authors' comments come in any encoding, and Latin-1 lets each byte through.
    text = read_bytes(path, "movie", MAX_BYTES).removeprefix(codecs.BOM_UTF8).decode("latin-1")
    if not text.lstrip().startswith("version 3"):
        raise RamcadeError(f"{path} is not an .fm2 movie: it does not begin with `version 3`. Check the path.")
    first = re.search(r"(?:^|(?<=[\r\n]))[ \t]*\|", text)
    head, log = (text[: first.start()], text[first.end() - 1 :]) if first else (text, "")
    header = dict(re.findall(rf"(?:^|(?<=[\r\n]))[ \t]*({_MAKER}|\S+)[ \t]+([^\r\n]*[^\s])", head))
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
    return header, pads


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
