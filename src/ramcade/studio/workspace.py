"""The requests that need no open game: listing the folders, adding and opening ROMs, and following jobs."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from pydantic import Base64Bytes

from ramcade.drafts.draft import draft
from ramcade.drafts.hardware import HARDWARE
from ramcade.errors import RamcadeError, choose
from ramcade.files import MIB, read_bytes, write_bytes, write_new
from ramcade.games import roms
from ramcade.games.game import library_game, names_a_rom
from ramcade.studio.adapters import Json
from ramcade.studio.document import library_copy, numbered, playable_library, working_copy
from ramcade.studio.folders import Folders
from ramcade.studio.jobs import TemporaryJobs

MAX_ROM_BYTES = 8 * MIB
MAX_NAME_LENGTH = 60


class Workspace:
    """`first` is what the page opens first, such as `{"rom": "game.nes"}`."""

    def __init__(self, folders: Folders, jobs: TemporaryJobs, first: dict[str, str]) -> None:
        self._folders = folders
        self._jobs = jobs
        self._first = first

    def first_to_open(self) -> dict[str, str]:
        """Return what the command line named, to the first page that asks."""
        first, self._first = self._first, {}
        return first

    def contents(self) -> Json:
        """Return the names of what can be opened. A library game's working copy stands in for it."""
        folders = self._folders
        return {
            "folder": folders.name(folders.roots[0]),
            "files": list(folders.find("game")),
            "roms": list(folders.find("rom")),
            "library": [name for name in playable_library() if not library_copy(folders, name)],
            "recordings": list(folders.find("recording")),
        }

    def add_rom(self, name: str, data: Base64Bytes) -> str:
        """Put a ROM into the first folder, unless it is there already, and return its name there."""
        given = PureWindowsPath(name)  # It accepts both kinds of slash.
        if not names_a_rom(given.name):
            raise RamcadeError(f"{given.name} is not a ROM. Choose one of {', '.join(roms.CONSOLE_BY_SUFFIX)} or .zip.")
        if len(data) > MAX_ROM_BYTES:
            raise RamcadeError(f"{given.name} is larger than the {MAX_ROM_BYTES // MIB} MiB that a ROM may be here.")
        # Brackets stay, since a region in them decides the timing.
        stem = re.sub(r"[^\w ()\[\],.!&'+-]+", "-", given.stem).strip(". _-")[:MAX_NAME_LENGTH] or "game"
        wanted = self._folders.output_path(stem + given.suffix.lower())
        _check_rom(wanted.name, data)
        for path in self._folders.find("rom").values():
            with suppress(RamcadeError):
                if path.name.startswith(stem) and read_bytes(path, "ROM", MAX_ROM_BYTES) == data:
                    return self._folders.name(path)
        return self._folders.name(write_new(lambda number: numbered(wanted, number), data))

    def game_for_rom(self, rom: str) -> Json:
        """Return the name of a ROM's game file and, if that is still being drafted, the key of the job."""
        source = choose("ROM", rom, self._folders.find("rom"))
        description = roms.describe(source)
        path = working_copy(self._folders, source.with_suffix(".toml"), [description["sha1"], f'"{source.name}"'])
        name = self._folders.name(path)
        key = draft_key(name)
        if path.exists() and not (key in self._jobs and self._jobs[key].is_running):
            return {"game": name}
        if library_game(description["sha1"]) or description["console"] not in HARDWARE:
            draft(source, path)  # This copies the library's file, or says that the ROM cannot be drafted.
            return {"game": name}
        return {"game": name, "job": self._jobs.start(key, "draft", {"rom": source, "out": path})}

    def job_status(self, job: str) -> Json:
        return self._jobs[job].status().model_dump()

    def stop_job(self, job: str) -> None:
        self._jobs[job].stop()


def draft_key(game: str) -> str:
    return f"draft of {game}"


def _check_rom(name: str, data: bytes) -> None:
    """Refuse data that no console here can run."""
    with tempfile.TemporaryDirectory() as folder:
        write_bytes(Path(folder, name), data)
        try:
            roms.describe(Path(folder, name))
        except RamcadeError as error:
            raise RamcadeError(str(error).replace(folder + os.sep, "")) from None
