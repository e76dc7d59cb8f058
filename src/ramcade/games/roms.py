"""The ROM store: users' ROMs, known by the hash of their data whatever they are called."""

import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from ramcade.consoles.kinds import KINDS
from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import MIB, read_bytes, write_bytes
from ramcade.games.game import LIBRARY, Game

MAX_ROM = 16 * MIB
CONSOLE_BY_SUFFIX = {suffix: name for name, kind in KINDS.items() for suffix in kind.suffixes}
# RuntimeError is how zipfile reports a password or an unknown compression method.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, ValueError)


def store() -> Path:
    return Path(os.getenv("RAMCADE_HOME") or user_data_path("ramcade", appauthor=False)) / "roms"


def describe(path: Path) -> dict[str, Any]:
    """Facts about a ROM file. One with an unknown suffix is taken for the NES's, whose reader names other formats."""
    headed = read_bytes(path, "ROM", MAX_ROM).startswith(b"NES\x1a")
    console = "nes" if headed else CONSOLE_BY_SUFFIX.get(path.suffix.lower(), "nes")
    return {"console": console, **KINDS[console].describe(path)}


def look_up(console: str, hashes: Sequence[str]) -> Path | None:
    """The first of these ROMs that is in the store, in ramcade itself, or in an installed package."""
    for sha1 in hashes:
        if (stored := _stored(console, sha1)).is_file():
            return stored
        if sha1 in _packaged(console):
            return _packaged(console)[sha1]
    return None


def find_rom(game: Game, path: str | None = None, any_rom: bool = False) -> Path:
    """The ROM for a game: the one at `path`, the one that its file names, or one with a hash that it lists."""
    expected = game.file.sha1
    if path is None:
        beside = None if game.file.rom is None else game.folder / Path(game.file.rom).expanduser()
        known = None if beside and beside.is_file() else look_up(game.file.console, expected)
        if known:
            return known
        if beside is None:
            if game.file.console == "atari" and find_spec("ale_py") is None:  # which brings the ROMs too
                raise missing_extra("atari", game.name)
            wanted = f" (SHA-1 {' or '.join(expected)})" if expected else ""
            raise RamcadeError(
                f"No ROM was found for {game.file.title or game.name}{wanted}. "
                "Register your copy with `ramcade roms add PATH`, or pass --rom PATH."
            )
        path = str(beside)
    found = game.kind.describe(Path(path).expanduser())["sha1"]
    if expected and found not in expected and not any_rom:
        raise RamcadeError(
            f"{path} is another game or revision: its SHA-1 is {found}, and {game.name} was written for "
            f"{' or '.join(expected)}. To try it all the same, add --set any_rom=true (any_rom=True in Python). "
            "For another game, write a game file: see docs/game-files.md."
        )
    return Path(path).expanduser()


def add_roms(paths: Sequence[Path]) -> list[dict[str, Any]]:
    """Copy ROMs from files, zips and folders into the store. Each gets its facts, or an `error`."""
    for path in paths:
        if not path.exists():
            raise RamcadeError(f"There is no file or folder {path}. Check the path.")
    results = []
    for file in (file for path in paths for file in _files(path)):
        results += _add_zip(file) if file.suffix.lower() == ".zip" else [_add(file, str(file))]
    return results


def _stored(console: str, sha1: str) -> Path:
    return store() / f"{sha1}{KINDS[console].suffixes[0]}"


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        if file.is_file() and (_is_rom(file) or file.suffix.lower() == ".zip"):
            yield file


def _is_rom(path: Path) -> bool:
    return path.suffix.lower() in CONSOLE_BY_SUFFIX and not path.name.startswith("._")  # macOS leaves ._ twins


def _add(path: Path, label: str) -> dict[str, Any]:
    try:
        facts = describe(path)
    except RamcadeError as error:
        return {"path": label, "error": str(error).replace(str(path), label)}
    write_bytes(_stored(facts["console"], facts["sha1"]), read_bytes(path, "ROM", MAX_ROM))
    return {"path": label, **facts}


def _add_zip(path: Path) -> list[dict[str, Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            results = [
                _add_member(archive, name, f"{path}:{name}") for name in archive.namelist() if _is_rom(Path(name))
            ]
    except _ZIP_ERRORS as error:
        return [_not_unpacked(str(path), error)]
    return results or [{"path": str(path), "error": f"{path} holds no ROM ({', '.join(CONSOLE_BY_SUFFIX)})."}]


def _add_member(archive: zipfile.ZipFile, name: str, label: str) -> dict[str, Any]:
    try:
        with archive.open(name) as member, tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "rom" + Path(name).suffix)).write_bytes(member.read(MAX_ROM + 1))
            return _add(copy, label)
    except _ZIP_ERRORS as error:
        return _not_unpacked(label, error)


def _not_unpacked(label: str, error: Exception) -> dict[str, Any]:
    return {"path": label, "error": f"Cannot unpack {label}: {error}. Unpack it yourself."}


@cache
def _packaged(console: str) -> dict[str, Path]:
    kind, found = KINDS[console], {}
    paths = sorted(LIBRARY.glob(f"*{kind.suffixes[0]}"))
    for package, pattern in kind.packages.items():
        with suppress(PackageNotFoundError):
            paths += sorted(Path(str(distribution(package).locate_file(""))).glob(pattern))
    for path in paths:
        with suppress(RamcadeError):  # a package may hold ROMs that we cannot run
            found[kind.describe(path)["sha1"]] = path
    return found
