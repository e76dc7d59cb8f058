"""The ROM store: users' ROMs, known by the hash of their data whatever they are called."""

import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from glob import glob
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

from platformdirs import user_data_path

from ramcade.consoles.kinds import KINDS
from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import MIB, read_bytes, write_bytes
from ramcade.games.game import LIBRARY, Game

Facts = dict[str, Any]
Found = tuple[Facts, bytes]

MAX_ROM = 16 * MIB
CONSOLE_BY_SUFFIX = {suffix: name for name, kind in KINDS.items() for suffix in kind.suffixes}
SUFFIXES = {*CONSOLE_BY_SUFFIX, ".zip", ".7z", ".rar", ".fds", ".unf", ".unif"}
"""Of files worth a look. The last five cannot be used, but their owner should hear why."""
# RuntimeError is how zipfile reports a password or an unknown compression method.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError, ValueError)


def store() -> Path:
    return Path(os.getenv("RAMCADE_HOME") or user_data_path("ramcade", appauthor=False)) / "roms"


def describe(path: Path) -> Facts:
    """Facts about a ROM file, or the one ROM in a zip."""
    found = [facts for facts, _ in _contents(path)]
    good = [facts for facts in found if "error" not in facts]
    if not good:
        raise RamcadeError(found[0]["error"])
    if len(good) > 1:
        raise RamcadeError(f"{path} holds {len(good)} ROMs. `ramcade roms add` registers and names them all.")
    return {key: value for key, value in good[0].items() if key != "path"}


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
            if not expected:
                raise RamcadeError(
                    f"{game.name} does not say which ROM it is for. Pass --rom PATH, or give the game file a `sha1` "
                    "(`ramcade info ROM` prints it) or a `rom` path."
                )
            raise RamcadeError(
                f"No ROM was found for {game.file.title or game.name} (SHA-1 {' or '.join(expected)}). "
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


def add_roms(paths: Sequence[Path]) -> list[Facts]:
    """Copy ROMs from files, zips and folders into the store. Each gets its facts, or an `error`."""
    results = []
    for file in [file for path in paths for file in _files(path)]:
        for facts, data in _contents(file):
            if "error" not in facts:
                write_bytes(_stored(facts["console"], facts["sha1"]), data)
            results.append(facts)
    return results


def _stored(console: str, sha1: str) -> Path:
    return store() / f"{sha1}{KINDS[console].suffixes[0]}"


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for file in sorted(path.rglob("*")) if file.is_file() and _may_hold_rom(file.name)]
    if path.exists():
        return [path]
    matches = [Path(match) for match in sorted(glob(str(path)))]  # noqa: PTH207 (Windows leaves *.nes to us)
    if not matches:
        raise RamcadeError(f"There is no file or folder {path}. Check the path.")
    return [file for match in matches for file in _files(match)]


def _may_hold_rom(name: str) -> bool:
    path = PureWindowsPath(name)  # which takes either slash, as zips do
    return path.suffix.lower() in SUFFIXES and not path.name.startswith("._")  # macOS leaves ._ twins


def _contents(path: Path) -> Iterator[Found]:
    """Each ROM of a file or a zip."""
    if path.suffix.lower() != ".zip":
        yield _read(path, str(path))
        return
    try:
        with zipfile.ZipFile(path) as archive:
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
            if not (names := list(filter(_may_hold_rom, names))):
                yield _refusal(str(path), f"{path} holds no ROM ({', '.join(CONSOLE_BY_SUFFIX)}). Check the path.")
            for name in names:
                yield _read_member(archive, name, f"{path}:{name}")
    except _ZIP_ERRORS as error:
        yield _not_unpacked(str(path), error)


def _read(path: Path, label: str) -> Found:
    try:
        data = read_bytes(path, "ROM", MAX_ROM)
        # An unknown suffix goes to the NES's reader, which names other formats.
        console = "nes" if data.startswith(b"NES\x1a") else CONSOLE_BY_SUFFIX.get(path.suffix.lower(), "nes")
        return {"path": label, "console": console, **KINDS[console].describe(path)}, data
    except RamcadeError as error:
        return _refusal(label, str(error).replace(str(path), label))


def _read_member(archive: zipfile.ZipFile, name: str, label: str) -> Found:
    try:
        with archive.open(name) as member, tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "rom" + Path(name).suffix)).write_bytes(member.read(MAX_ROM + 1))
            return _read(copy, label)
    except _ZIP_ERRORS as error:
        return _not_unpacked(label, error)


def _not_unpacked(label: str, error: Exception) -> Found:
    return _refusal(label, f"Cannot unpack {label}: {error}. Unpack it yourself.")


def _refusal(label: str, message: str) -> Found:
    return {"path": label, "error": message}, b""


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
