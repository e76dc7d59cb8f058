"""The folders that the studio may read and write. The page refers to files by the names listed here, never by path."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from ramcade.demos.recordings import SUFFIXES as RECORDING_SUFFIXES
from ramcade.errors import RamcadeError
from ramcade.games.game import names_a_rom
from ramcade.runs.run import CONFIG
from ramcade.runs.sources import SWEEP_INDEX
from ramcade.runs.train import RUNS
from ramcade.tasks.movies import is_movie

EntryKind = Literal["game", "recording", "rom", "run"]

MAX_DEPTH = 3
MAX_FOLDERS = 2000
MAX_LISTED = 500
AUTOSAVES = "autosaves"
JOB = ".job"
"""The folder of the job that trains a run, within the run's."""
_GAME_FILE_KEYS = re.compile(rb"(?m)^\W{0,3}(sha1|rom|\[variables\]|\[rewards)")


class Folders:
    def __init__(self, roots: list[Path]) -> None:
        self.roots = list(dict.fromkeys(root.resolve() for root in roots))
        """New files are saved in the first."""

    def contains(self, path: Path) -> bool:
        """Return whether a path, with its links followed, is within the folders."""
        return any(path.resolve().is_relative_to(root) for root in self.roots)

    def require_inside(self, path: Path) -> Path:
        """Return a path, or refuse it if it is outside the folders."""
        if not self.contains(path):
            raise RamcadeError(f"{path} is outside the studio's folders. Start the studio on its folder too.")
        return path

    def output_path(self, *parts: str) -> Path:
        """Return a path within the first folder, to save something at."""
        return self.require_inside(self.roots[0].joinpath(*parts))

    def name(self, path: Path) -> str:
        """Return the page's name for a path: relative to the first folder if it is within it, and valid Unicode."""
        if self.roots[0] in path.parents:
            path = path.relative_to(self.roots[0])
        return os.fsencode(path.as_posix()).decode(errors="replace")

    def find(self, kind: EntryKind) -> dict[str, Path]:
        """Return the game files, recordings, ROMs or runs in the folders, by name."""
        paths = (path for found, path in self._walk() if found == kind and self.contains(path))
        if kind == "game":
            paths = (path for path in paths if _looks_like_game_file(path))
        return {self.name(path): path for path in islice(paths, MAX_LISTED)}

    def _walk(self) -> Iterator[tuple[EntryKind, Path]]:
        for root in self.roots:
            for folder_name, subfolders, files in islice(os.walk(root), MAX_FOLDERS):
                folder = Path(folder_name)
                if CONFIG in files or JOB in subfolders:
                    subfolders.clear()
                    yield "run", folder
                    continue
                if len(folder.relative_to(root).parts) >= MAX_DEPTH:
                    subfolders.clear()
                # Autosaves come last, and the newest of them first, so that they crowd nothing else out of a list.
                visible = [name for name in subfolders if not (name.startswith((".", "_")) or name.endswith("-hints"))]
                subfolders[:] = sorted(visible, key=lambda name: (name == AUTOSAVES, name))
                for name in sorted(files, key=lambda name: Path(name).stem, reverse=folder.name == AUTOSAVES):
                    if kind := kind_of_file(folder / name):
                        yield kind, folder / name


def enclosing_run(path: Path) -> Path | None:
    """Return the run that a path is, or is in."""
    return next((folder for folder in (path, *path.parents) if (folder / CONFIG).is_file()), None)


def working_folder(path: Path) -> Path:
    """Return the folder to work in for a file or a folder. Nothing is saved inside a run or a sweep."""
    path = path.resolve()
    folder = path if path.is_dir() else path.parent
    stored = [each for each in (folder, *folder.parents) if (each / CONFIG).is_file() or (each / SWEEP_INDEX).is_file()]
    if not stored:
        return folder
    outside = stored[-1].parent
    return outside.parent if outside.name == RUNS else outside


def kind_of_file(path: Path) -> EntryKind | None:
    if path.name.startswith("."):
        return None
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return "game"
    if suffix in RECORDING_SUFFIXES or is_movie(path):
        return "recording"
    return "rom" if names_a_rom(path) else None


def _looks_like_game_file(path: Path) -> bool:
    """Return whether a TOML file has a game file's keys. One with a mistake in it should still be listed."""
    try:
        with path.open("rb") as file:
            return bool(_GAME_FILE_KEYS.search(file.read(65536)))
    except OSError:
        return False
