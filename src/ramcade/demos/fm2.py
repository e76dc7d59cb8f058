"""Recordings as FCEUX's .fm2 movies, and back."""

import base64
import hashlib
import re
import uuid
from pathlib import Path

import numpy as np

from ramcade.consoles.nes.ram_init import fceux_ram_init
from ramcade.consoles.nes.rom import read_rom
from ramcade.demos.recordings import read_fm2
from ramcade.envs.playback import Replay
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.tasks.config import BOOT
from ramcade.tasks.fm2 import GAMEPAD, LEAD_FRAMES, MAKER_KEY, NOTHING, rom_checksum
from ramcade.tasks.recording import Recording
from ramcade.tasks.starts import button_starts, power_on_ram, state_file, writes_ram

__all__ = ["read_fm2", "write_fm2"]

COLUMNS = "RLDUTSBA"
"""The bits of a pad byte, highest first. T is Start."""
EMULATOR_VERSION = 20606

_FIELDS = ["".join(name if pad << i & 0x80 else "." for i, name in enumerate(COLUMNS)) for pad in range(256)]


def write_fm2(recording: Recording, out: PathLike, rom: PathLike | None = None) -> Path:
    """Write a recording as a movie, the buttons of its start included."""
    task = recording.task.settled()
    game = task.load_game() if task.on_console else None
    if game is None or game.file.console != "nes":
        raise RamcadeError(f"An .fm2 movie is of an NES game, and {task.game} is not one. Keep the recording as it is.")
    start = task.start[0]
    if state_file(task, game, start) or writes_ram(task, game, start):
        how = "writes to RAM" if writes_ram(task, game, start) else "loads a save state"
        pure = button_starts(task, game)
        raise RamcadeError(
            f"This recording cannot be an .fm2 movie: its start {start!r} {how}, and a movie holds only buttons from "
            f"power-on. Record from a start that needs no more: {', '.join([*pure[:10], BOOT])}."
        )
    replay = Replay(recording, None if rom is None else str(rom))
    for _ in replay:  # warns if the recording no longer plays as it did
        pass
    pads = np.concatenate([np.zeros((LEAD_FRAMES, 2), np.uint8), replay.start_pads, recording.pads])
    lines = [f"|0|{_FIELDS[first]}|{_FIELDS[second]}||" for first, second in pads.tolist()]
    checksum = rom_checksum(read_rom(replay.rom))
    ram_option, ram_seed = fceux_ram_init(power_on_ram(task, game, start))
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
        "RAMInitOption": ram_option,
        "RAMInitSeed": ram_seed,
        MAKER_KEY: recording.made_by,
    }
    write_bytes(out, "\n".join([*(f"{key} {value}" for key, value in header.items()), *lines, ""]).encode())
    return Path(out)
