"""Writing a recording as an .fm2 movie, FCEUX's format. `read_recording` reads one."""

import base64
import hashlib
import re
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np

from ramcade.consoles.nes.ines import read_rom
from ramcade.consoles.nes.ram_init import fceux_ram_init
from ramcade.envs.playback import check_replay
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.tasks.config import BOOT
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.fm2 import GAMEPAD, LEAD_FRAMES, MAKER_KEY, NOTHING, rom_checksum
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.tasks.roms import locate_rom
from ramcade.tasks.starts import button_starts, power_on_ram, run_start, state_file, writes_ram

BUTTON_LETTERS = "RLDUTSBA"
"""The bits of a pad's byte, highest first. T is Start."""
EMULATOR_VERSION = 20606

_PAD_TEXT = [
    "".join(letter if pad & (0x80 >> index) else "." for index, letter in enumerate(BUTTON_LETTERS))
    for pad in range(256)
]


def write_fm2(recording: Recording, out: PathLike, rom: PathLike | None = None) -> Path:
    """Write a recording as a movie from power-on, with the buttons of its start, and return the movie's path."""
    task = resolve_recording(recording, rom).require_console("an .fm2 movie is of an NES game")
    _check_exportable(task)
    start = task.starts[0]
    check_replay(recording, task)
    with closing(task.open_console()) as console:
        start_pads = run_start(console, task.config, task.game, start)
        timing = console.timing
    pads = np.concatenate([np.zeros((LEAD_FRAMES, 2), np.uint8), start_pads, recording.pads])

    rom_path = locate_rom(task.config)
    checksum = rom_checksum(read_rom(rom_path))
    ram_option, ram_seed = fceux_ram_init(power_on_ram(task.config, start))
    header = {
        "version": 3,
        "emuVersion": EMULATOR_VERSION,
        "rerecordCount": 0,
        "palFlag": int(timing == "pal"),
        "romFilename": re.sub(r"[^ -~]", "_", task.game.file.title or rom_path.stem),
        "romChecksum": "base64:" + base64.b64encode(checksum).decode(),
        "guid": str(uuid.UUID(bytes=hashlib.sha256(checksum + pads.tobytes()).digest()[:16])).upper(),
        "fourscore": 0,
        "port0": GAMEPAD,
        "port1": GAMEPAD,
        "port2": NOTHING,
        "RAMInitOption": ram_option,
        "RAMInitSeed": ram_seed,
        MAKER_KEY: recording.made_by,
    }
    lines = [f"{key} {value}\n" for key, value in header.items()]
    lines += [f"|0|{_PAD_TEXT[first]}|{_PAD_TEXT[second]}||\n" for first, second in pads.tolist()]
    write_bytes(out, "".join(lines).encode())
    return Path(out)


def _check_exportable(task: ConsoleTask) -> None:
    """Refuse a task on another console, or whose start takes more than buttons from power-on."""
    config, game, start = task.config, task.game, task.starts[0]
    if game.file.console != "nes":
        raise RamcadeError(f"An .fm2 movie is of an NES game, and {task.name} is not one. Write a .bk2 instead.")
    if writes_ram(config, game, start):
        problem = "writes to RAM"
    elif state_file(config, game, start):
        problem = "loads a save state"
    else:
        return
    usable_starts = [*button_starts(config, game)[:10], BOOT]
    raise RamcadeError(
        f"This recording cannot be an .fm2 movie: its start {start!r} {problem}, and a movie holds only buttons from "
        f"power-on. Record from a start that needs no more: {', '.join(usable_starts)}."
    )
