"""The ROM store: users' ROMs, identified by the hash of their data, whatever their file names.

A file in the store is never replaced, since runs of the first release recorded no timing or board and depend on its
header. Another timing or header for the same data goes into the folder `preferred`, which those runs never use.
"""

import os
import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from glob import glob
from importlib.metadata import PackageNotFoundError, distribution
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

from platformdirs import user_data_path

from ramcade.consoles.libretro.systems import MAX_ROM, has_sega_header, is_markdown
from ramcade.consoles.specs import CONSOLES
from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import ZIP_ERRORS, read_bytes, reading, write_bytes
from ramcade.games.game import LIBRARY, Game
from ramcade.games.retro import integration

RomInfo = dict[str, Any]
"""A ROM's metadata, such as its `path`, `console` and `sha1`; or a `path` and an `error`."""
ScanResult = tuple[RomInfo, Path | None]
"""A ROM's metadata and its file, which may be a temporary one; or an error and None."""

CONSOLE_BY_SUFFIX = {suffix: name for name, spec in CONSOLES.items() for suffix in spec.suffixes}
SUFFIXES = {*CONSOLE_BY_SUFFIX, ".zip", ".7z", ".rar", ".fds", ".unf", ".unif"}
"""The suffixes of the files to scan. The last five are unsupported, and are scanned so that the user is told why."""
_REGION_TAG = re.compile(r"\([\w ,.-]+\)")


def store() -> Path:
    """Return the store's folder, which may not exist yet."""
    return Path(os.getenv("RAMCADE_HOME") or user_data_path("ramcade", appauthor=False)) / "roms"


def describe(path: Path) -> RomInfo:
    """Return the metadata of a ROM file, or of the one ROM in a zip."""
    found = [info for info, _ in _scan(path)]
    valid = [info for info in found if "error" not in info]
    if not valid:
        raise RamcadeError(found[0]["error"])
    if len(valid) > 1:
        raise RamcadeError(f"{path} holds {len(valid)} ROMs. `ramcade roms add` registers and names them all.")
    return {key: value for key, value in valid[0].items() if key != "path"}


def look_up(console: str, hashes: Sequence[str], preferred: bool = True) -> Path | None:
    """Return the first of these ROMs that is in the store, in ramcade itself, or in an installed package.

    `preferred=False` ignores the folder `preferred`, for runs of the first release.
    """
    for sha1 in hashes:
        if (stored := _stored_path(console, sha1)).is_file():
            override = _preferred_path(console, sha1)
            return override if preferred and override.is_file() else stored
        if sha1 in packaged_roms(console):
            return packaged_roms(console)[sha1]
    return None


def known_hashes(console: str) -> list[str]:
    """Return the hash of each ROM that `look_up` finds."""
    stored = sorted(store().glob(f"{'[0-9a-f]' * 40}{CONSOLES[console].suffixes[0]}"))
    return list(dict.fromkeys([*packaged_roms(console), *(path.stem for path in stored)]))


def find_rom(game: Game, path: str | None = None, any_rom: bool = False) -> Path:
    """Return a game's ROM: the one at `path`, the one that its file names, or one with a hash that it lists."""
    expected = game.file.sha1
    if path is None:
        named = rom_beside(game)
        sha1 = sha1_of(game, named)
        usable = sha1 is not None and (any_rom or sha1 in expected)
        if not usable and (known := look_up(game.file.console, expected)):
            return known
        if named and not named.exists() and expected:
            raise rom_not_found(game, expected, str(named))
        if named is None:
            raise _no_rom_error(game)
        path = str(named)
    found = _describe_for(game, Path(path).expanduser())["sha1"]
    if expected and found not in expected and not any_rom:
        raise RamcadeError(
            f"{path} is another game or revision: its SHA-1 is {found}, and {game.name} was written for "
            f"{' or '.join(expected)}. To try it all the same, add --set any_rom=true (any_rom=True in Python). "
            "For another game, write a game file: see docs/game-files.md."
        )
    return Path(path).expanduser()


def _describe_for(game: Game, path: Path) -> RomInfo:
    """Return the metadata of a game's ROM, or refuse one that is for another console."""
    if CONSOLE_BY_SUFFIX.get(path.suffix.lower(), game.file.console) != game.file.console:
        info, _ = _scan_file(path, str(path))
        if info.get("console", game.file.console) != game.file.console:
            raise RamcadeError(
                f"{path} is a ROM for {info['console']!r}, and {game.name} has console = {game.file.console!r}. Use "
                "its own ROM, or correct `console` in its game file."
            )
    return game.spec.describe(path)


def add_roms(paths: Sequence[Path], timing: str | None = None, force: bool = False) -> list[RomInfo]:
    """Copy ROMs from files, zips and folders into the store. Return each one's metadata, or an `error`.

    Data that is already known under another timing or board keeps those, and its metadata lists them under `kept`. With
    `force`, or a `timing` on the same board, new runs get the new ones, and the old are listed under `replaced`.
    """
    results = []
    files = [file for path in paths for file in _candidate_files(path)]  # A wrong path is refused before any copying.
    for file in files:
        for info, rom in _scan(file):
            results.append(info if rom is None else _add(info, rom, timing, force))
    return results


def _add(info: RomInfo, rom: Path, timing: str | None, force: bool) -> RomInfo:
    """Put one ROM into the store, and return its metadata as `add_roms` describes it."""
    console, sha1 = info["console"], info["sha1"]
    try:
        if timing and console != "nes":
            raise RamcadeError(f"{rom} is no NES ROM, so the store cannot keep its timing. Add it without --timing.")
        data = CONSOLES[console].to_store(rom, timing)
    except RamcadeError as error:
        return _error_result(info["path"], str(error).replace(str(rom), info["path"]))[0]
    info = dict(info)
    if timing:
        info["timing"] = timing
    current = _read_header(console, sha1, look_up(console, [sha1]))
    if current is not None and current != _header_fields(info):
        if not (force or (timing and current["board"] == info["board"])):
            return info | {"kept": current}
        info |= {"replaced": current}

    stored = _stored_path(console, sha1)
    packaged = packaged_roms(console).get(sha1)
    if _read_header(console, sha1, stored) is None:
        if not stored.exists():
            write_bytes(added_mark(sha1), b"")
        write_bytes(stored, read_bytes(packaged or rom, "ROM", MAX_ROM))
    if _read_header(console, sha1, stored) == _header_fields(info):
        _preferred_path(console, sha1).unlink(missing_ok=True)
    else:
        write_bytes(_preferred_path(console, sha1), data)
    return info


def _read_header(console: str, sha1: str, path: Path | None) -> RomInfo | None:
    """Return the timing and board of a file, or None if it does not hold this ROM."""
    with suppress(RamcadeError):
        if path and (info := CONSOLES[console].describe(path))["sha1"] == sha1:
            return _header_fields(info)
    return None


def _header_fields(info: RomInfo) -> RomInfo:
    return {"timing": info.get("timing"), "board": info.get("board")}


def rom_not_found(game: Game, hashes: Sequence[str], path: str | None) -> RamcadeError:
    """Return the error for a missing ROM. `path` is where it was expected, if anywhere."""
    problem = f"No ROM was found for {game.file.title or game.name}"
    if hashes:
        problem += f" (SHA-1 {' or '.join(hashes)})"
    if path:
        problem += f": {path} {'now holds something else' if os.path.lexists(path) else 'is not there'}"
    remedy = "Register your copy with `ramcade roms add PATH`, or pass" if hashes else "Pass"
    return RamcadeError(f"{problem}. {remedy} --rom PATH.")


def _no_rom_error(game: Game) -> RamcadeError:
    """Return the error for a game file that names no ROM's path, and whose hashes match no known ROM."""
    if game.file.console == "atari" and find_spec("ale_py") is None:  # ale-py includes the ROMs.
        return missing_extra("atari", game.name)
    if game.file.console == "atari" and integration.is_retro(game.name):
        return RamcadeError(
            f"ale-py runs only its own dumps, and {game.name} fits none. If it has the game, `ramcade games` lists it."
        )
    if game.file.sha1:
        return rom_not_found(game, game.file.sha1, None)
    return RamcadeError(
        f"{game.name} does not say which ROM it is for. Pass --rom PATH, or give the game file a `sha1` "
        "(`ramcade info ROM` prints it) or a `rom` path."
    )


def rom_beside(game: Game) -> Path | None:
    """Return the path that a game file gives under `rom`, if it gives one."""
    return None if game.file.rom is None else game.folder / Path(game.file.rom).expanduser()


def sha1_of(game: Game, path: Path | None) -> str | None:
    """Return the hash of a file, or None if there is no ROM of the game's console there."""
    with suppress(RamcadeError, OSError):
        if path and path.is_file():
            return str(game.spec.describe(path)["sha1"])
    return None


def _stored_path(console: str, sha1: str) -> Path:
    return store() / f"{sha1}{CONSOLES[console].suffixes[0]}"


def _preferred_path(console: str, sha1: str) -> Path:
    return store() / "preferred" / _stored_path(console, sha1).name


def added_mark(sha1: str) -> Path:
    """Return the path of the empty marker file of a ROM that was added to the store after the first release."""
    return store().with_name("added-roms") / sha1


def _candidate_files(path: Path) -> list[Path]:
    """Return the files to scan for a file, a folder or a glob pattern."""
    if path.is_dir():
        with reading(path):
            next(path.iterdir(), None)  # rglob would take a folder that may not be listed for an empty one.
        files = [file for file in sorted(path.rglob("*")) if file.is_file() and _may_hold_rom(file.name)]
        return [file for file in files if not is_markdown(file)]
    if path.exists():
        return [path]
    matches = [Path(match) for match in sorted(glob(str(path)))]  # noqa: PTH207 (Windows shells do not expand *.nes)
    if not matches:
        raise RamcadeError(f"There is no file or folder {path}. Check the path.")
    return [file for match in matches for file in _candidate_files(match)]


def _may_hold_rom(name: str) -> bool:
    path = PureWindowsPath(name)  # It accepts either slash, and zips use both.
    return path.suffix.lower() in SUFFIXES and not path.name.startswith("._")  # macOS's AppleDouble files


def _scan(path: Path) -> Iterator[ScanResult]:
    """Yield a result for each ROM in a file or a zip."""
    if path.suffix.lower() != ".zip":
        yield _scan_file(path, str(path))
        return
    try:
        with zipfile.ZipFile(path) as archive:
            files = [member.filename for member in archive.infolist() if not member.is_dir()]
            found = False
            for name in filter(_may_hold_rom, files):
                for result in _scan_member(archive, name, f"{path}:{name}"):
                    found = True
                    yield result
            if not found:
                yield _error_result(str(path), f"{path} holds no ROM ({', '.join(CONSOLE_BY_SUFFIX)}). Check the path.")
    except ZIP_ERRORS as error:
        yield _unzip_error(str(path), error)


def _scan_file(path: Path, label: str) -> ScanResult:
    try:
        data = read_bytes(path, "ROM", MAX_ROM)
        console = _console_of(data, path.suffix.lower())
        return {"path": label, "console": console, **CONSOLES[console].describe(path)}, path
    except RamcadeError as error:
        return _error_result(label, str(error).replace(str(path), label))


def _console_of(data: bytes, suffix: str) -> str:
    if data.startswith(b"NES\x1a"):
        return "nes"
    if suffix == ".bin" and has_sega_header(data):  # The Atari's ROMs have that suffix too.
        return "genesis"
    return CONSOLE_BY_SUFFIX.get(suffix, "nes")  # The NES's reader names other formats.


def _scan_member(archive: zipfile.ZipFile, name: str, label: str) -> Iterator[ScanResult]:
    with tempfile.TemporaryDirectory() as folder:
        member_name = PureWindowsPath(name)
        # The copy keeps the region tags of the member's name or, if that has none, of the zip's.
        tags = _REGION_TAG.findall(member_name.name) or _REGION_TAG.findall(Path(archive.filename or "").name)
        copy = Path(folder, f"rom{''.join(tags)[:100]}{member_name.suffix}")
        try:
            with archive.open(name) as member:
                copy.write_bytes(member.read(MAX_ROM + 1))
        except ZIP_ERRORS as error:
            yield _unzip_error(label, error)
        else:
            if not is_markdown(copy):
                yield _scan_file(copy, label)


def _unzip_error(label: str, error: Exception) -> ScanResult:
    return _error_result(label, f"Cannot unpack {label}: {error}. Unpack it yourself.")


def _error_result(label: str, message: str) -> ScanResult:
    return {"path": label, "error": message}, None


@cache
def packaged_roms(console: str) -> dict[str, Path]:
    """Return the ROMs in ramcade itself and in installed packages, by hash."""
    spec = CONSOLES[console]
    found = {}
    paths = sorted(LIBRARY.glob(f"*{spec.suffixes[0]}"))
    for package, pattern in spec.packages.items():
        with suppress(PackageNotFoundError):
            paths += sorted(Path(str(distribution(package).locate_file(""))).glob(pattern))
    for path in paths:
        with suppress(RamcadeError):  # A package may hold unsupported ROMs.
            found[spec.describe(path)["sha1"]] = path
    return found
