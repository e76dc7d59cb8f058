"""The folders that the studio was started on. The page names things by what is listed here, and never by a path."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ramcade.demos.recordings import SUFFIXES
from ramcade.errors import RamcadeError
from ramcade.runs.run import CONFIG

DEPTH, MAX_FOLDERS, MAX_LISTED = 3, 2000, 500
AUTOSAVES = "autosaves"
KINDS = {".toml": "game"} | dict.fromkeys(SUFFIXES, "recording")
_GAME_FILE = re.compile(rb"(?m)^\W{0,3}(sha1|rom|\[variables\]|\[rewards)")


class Folders:
    def __init__(self, roots: list[Path]) -> None:
        """What is saved goes into the first."""
        self.roots = list(dict.fromkeys(root.resolve() for root in roots))

    def holds(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(root) for root in self.roots)

    def inside(self, path: Path) -> Path:
        if not self.holds(path):
            raise RamcadeError(f"{path} is outside the studio's folders. Start the studio on its folder too.")
        return path

    def place(self, *parts: str) -> Path:
        """For something to be saved."""
        return self.inside(self.roots[0].joinpath(*parts))

    def name(self, path: Path) -> str:
        inner = path.is_relative_to(self.roots[0]) and path != self.roots[0]
        return os.fsencode((path.relative_to(self.roots[0]) if inner else path).as_posix()).decode(errors="replace")

    def listed(self, kind: str) -> dict[str, Path]:
        """The `game` files, `run`s or `recording`s, by name."""
        paths = (path for found, path in self._walk() if found == kind and self.holds(path))
        return {
            self.name(path): path for path in islice(filter(_is_game if kind == "game" else bool, paths), MAX_LISTED)
        }

    def _walk(self) -> Iterator[tuple[str, Path]]:
        for root in self.roots:
            for folder, inner, files in islice(os.walk(root), MAX_FOLDERS):
                deep = len(Path(folder).relative_to(root).parts) >= DEPTH
                inner[:] = [] if deep or CONFIG in files else sorted(name for name in inner if name[0] not in "._")
                inner.sort(key=lambda name: name == AUTOSAVES)  # last, so that they crowd nothing else out of a list
                if CONFIG in files:
                    yield "run", Path(folder)
                    continue
                files.sort(reverse=Path(folder).name == AUTOSAVES)
                for path in (Path(folder, name) for name in files if name[0] != "."):
                    yield KINDS.get(path.suffix.lower(), ""), path


def _is_game(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(_GAME_FILE.search(file.read(65536)))
    except OSError:
        return False
