"""Writing a recording as a .bk2 movie, for stable-retro or for BizHawk. `read_recording` reads one.

Neither reads the other's. A movie is written for stable-retro if that can load the state from which it begins: on one
of its own cores, or from one of its own save states. Otherwise it begins at power-on, and is for BizHawk.
"""

import io
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np

from ramcade.consoles.libretro.console import LibretroConsole
from ramcade.consoles.savestate import GZIP, core_state
from ramcade.envs.playback import check_replay
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, read_bytes, write_bytes
from ramcade.games.retro import integration
from ramcade.tasks.bk2 import HEADER, INPUT_LOG, MAKER_KEY, RETRO_VERSION, STATE
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve_recording
from ramcade.tasks.starts import power_on_ram, run_start, state_file, writes_ram
from ramcade.tasks.states import MAX_STATE
from ramcade.types import Bytes

RETRO_PLATFORMS = {
    "nes": "NES",
    "snes": "SNES",
    "genesis": "GEN",
    "sms": "Sms",
    "gba": "GbAdvance",
    "gameboy": "GameBoy",
}
BIZHAWK_BUTTONS = ("up", "down", "left", "right", "start", "select", "B", "A")
"""In the order of its columns, on the NES and the Game Boy."""
LETTERS = {"select": "s", "L": "l", "R": "r"}
"""Any other button is marked by its first letter, as a capital."""


def write_bk2(recording: Recording, out: PathLike, rom: PathLike | None = None) -> Path:
    """Write a recording as a movie, and return the movie's path."""
    task = resolve_recording(recording, rom).require_console("a .bk2 movie is of a console game")
    if task.game.file.console not in RETRO_PLATFORMS:
        raise RamcadeError(f"No other emulator has ALE's start, so a game of {task.name} cannot be a .bk2 movie.")
    state, opening = _beginning(task)
    check_replay(recording, task)
    pads = np.concatenate([opening, recording.pads])
    header, log = _for_retro(task, pads) if state else _for_bizhawk(task, pads, recording)
    assert recording.emulation
    header["SHA1"] = recording.emulation.sha1.upper()
    header_text = "".join(
        f"{key} {' '.join(value.split())}\n" for key, value in (header | {MAKER_KEY: recording.made_by}).items()
    )
    members = {HEADER: header_text.encode(), INPUT_LOG: "\n".join(["[Input]", *log, "[/Input]", ""]).encode()}
    if state:
        members[STATE] = state
    movie = io.BytesIO()
    with zipfile.ZipFile(movie, "w") as archive:
        for name, contents in members.items():
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    write_bytes(out, movie.getvalue())
    return Path(out)


def _beginning(task: ConsoleTask) -> tuple[bytes, Bytes]:
    """Return the state with which the movie begins, empty for power-on, and the pads from there to the task's start."""
    config, game, start = task.config, task.game, task.starts[0]
    path = state_file(config, game, start)
    saved = read_bytes(path, "save state", MAX_STATE) if path else b""
    only_presses_buttons = not writes_ram(config, game, start)
    with closing(task.open_console()) as console:
        opening = run_start(console, config, game, start)
        if only_presses_buttons and saved.startswith(GZIP):  # It is stable-retro's.
            return core_state(saved), opening
        if isinstance(console, LibretroConsole):
            return console.core_state(), opening[:0]
    if saved or not only_presses_buttons:
        problem = "loads a save state that is not stable-retro's" if only_presses_buttons else "writes to RAM"
        raise RamcadeError(
            f"This recording cannot be a .bk2 movie: its start {start!r} {problem}. Record from another."
        )
    return b"", opening


def _for_retro(task: ConsoleTask, pads: Bytes) -> tuple[dict[str, str], list[str]]:
    """Return the header, and the lines of the input log."""
    console, buttons = task.game.file.console, list(task.game.spec.buttons)
    header = {
        "MovieVersion": RETRO_VERSION,
        "Platform": RETRO_PLATFORMS[console],
        "GameName": task.game.folder.name if integration.is_retro(task.name) else task.title,
    }
    players = 2 if pads[:, 1].any() else 1
    key = "".join(_key(buttons, f"P{player + 1} ") for player in range(players))
    return header, [key, *_rows(task, pads[:, :players], buttons, "|..|{}|")]


def _for_bizhawk(task: ConsoleTask, pads: Bytes, recording: Recording) -> tuple[dict[str, str], list[str]]:
    """Return the header, and the lines of the input log."""
    assert recording.emulation
    buttons = list(BIZHAWK_BUTTONS)
    header = {"MovieVersion": "BizHawk v2.0.0", "GameName": task.title}
    if task.game.file.console == "gameboy":
        log = [f"LogKey:#{_key(buttons, '')}Power|", *_rows(task, pads[:, :1], buttons, "|{}.|")]
        return header | {"Platform": "GB", "Core": "Gambatte"}, log
    header |= {"Platform": "NES", "Core": "NesHawk", "power_on_ram": power_on_ram(task.config, task.starts[0])}
    if recording.emulation.timing == "pal":
        header["PAL"] = "True"
    key = f"LogKey:#Reset|Power|#{_key(buttons, 'P1 ')}#{_key(buttons, 'P2 ')}"
    return header, [key, *_rows(task, pads, buttons, "|..|{}|")]


def _key(buttons: list[str], prefix: str) -> str:
    return "".join(f"{prefix}{button.title()}|" for button in buttons)


def _rows(task: ConsoleTask, pads: Bytes, buttons: list[str], template: str) -> list[str]:
    """Return a line for each frame of `pads`, shape (frames, players)."""
    bits = task.game.spec.buttons
    marks = {
        pad: "".join(LETTERS.get(name, name[0].upper()) if pad >> bits[name] & 1 else "." for name in buttons)
        for pad in np.unique(pads).tolist()
    }
    return [template.format("|".join(marks[pad] for pad in frame)) for frame in pads.tolist()]
