"""The ROM store: users' ROMs, known by the hash of their data whatever they are called.

A file in the store is never replaced, since runs of the first release kept no timing or board and depend on its header.
Another timing or header for the same data goes into the folder `preferred`, which those runs never see.
"""

import lzma
import os
import re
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

from ramcade.consoles.specs import CONSOLES
from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import MIB, read_bytes, reading, write_bytes
from ramcade.games.game import LIBRARY, Game

Facts = dict[str, Any]
Found = tuple[Facts, Path | None]
"""A ROM's facts and its file, which may be a temporary one; or an `error` and None."""

MAX_ROM = 16 * MIB
CONSOLE_BY_SUFFIX = {suffix: name for name, kind in CONSOLES.items() for suffix in kind.suffixes}
SUFFIXES = {*CONSOLE_BY_SUFFIX, ".zip", ".7z", ".rar", ".fds", ".unf", ".unif"}
"""Of files worth a look. The last five cannot be used, but their owner should hear why."""
_TAG = re.compile(r"\([\w ,.-]+\)")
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


def look_up(console: str, hashes: Sequence[str], preferred: bool = True) -> Path | None:
    """Return the first of these ROMs that is in the store, in ramcade itself, or in an installed package."""
    for sha1 in hashes:
        if (stored := _stored(console, sha1)).is_file():
            return _preferred(console, sha1) if preferred and _preferred(console, sha1).is_file() else stored
        if sha1 in packaged_roms(console):
            return packaged_roms(console)[sha1]
    return None


def known_hashes(console: str) -> list[str]:
    """Return the hash of each ROM that `look_up` finds."""
    stored = sorted(store().glob(f"{'[0-9a-f]' * 40}{CONSOLES[console].suffixes[0]}"))
    return list(dict.fromkeys([*packaged_roms(console), *(path.stem for path in stored)]))


def find_rom(game: Game, path: str | None = None, any_rom: bool = False) -> Path:
    """The ROM for a game: the one at `path`, the one that its file names, or one with a hash that it lists."""
    expected = game.file.sha1
    if path is None:
        beside = rom_beside(game)
        sha1 = sha1_of(game, beside)
        usable = sha1 is not None and (any_rom or sha1 in expected)
        if not usable and (known := look_up(game.file.console, expected)):
            return known
        if beside and not beside.exists() and expected:
            raise rom_not_found(game, expected, str(beside))
        if beside is None:
            if game.file.console == "atari" and find_spec("ale_py") is None:  # which brings the ROMs too
                raise missing_extra("atari", game.name)
            if not expected:
                raise RamcadeError(
                    f"{game.name} does not say which ROM it is for. Pass --rom PATH, or give the game file a `sha1` "
                    "(`ramcade info ROM` prints it) or a `rom` path."
                )
            raise rom_not_found(game, expected, None)
        path = str(beside)
    found = game.spec.describe(Path(path).expanduser())["sha1"]
    if expected and found not in expected and not any_rom:
        raise RamcadeError(
            f"{path} is another game or revision: its SHA-1 is {found}, and {game.name} was written for "
            f"{' or '.join(expected)}. To try it all the same, add --set any_rom=true (any_rom=True in Python). "
            "For another game, write a game file: see docs/game-files.md."
        )
    return Path(path).expanduser()


def add_roms(paths: Sequence[Path], timing: str | None = None, force: bool = False) -> list[Facts]:
    """Copy ROMs from files, zips and folders into the store. Return each one's facts, or an `error`.

    Data that is already known under another timing or board keeps those, and its facts list them under `kept`. With
    `force`, or a `timing` on the same board, new runs get the new ones, and the old are listed under `replaced`."""
    results = []
    for file in [file for path in paths for file in _files(path)]:
        for facts, rom in _contents(file):
            results.append(facts if rom is None else _add(facts, rom, timing, force))
    return results


def _add(facts: Facts, rom: Path, timing: str | None, force: bool) -> Facts:
    console, sha1 = facts["console"], facts["sha1"]
    kind = CONSOLES[console]
    try:
        if timing and console != "nes":
            raise RamcadeError(f"{rom} is no NES ROM, so the store cannot keep its timing. Add it without --timing.")
        data = kind.to_store(rom, timing)
    except RamcadeError as error:
        return _refusal(facts["path"], str(error).replace(str(rom), facts["path"]))[0]
    facts = facts | ({"timing": timing} if timing else {})
    current = _header(console, sha1, look_up(console, [sha1]))
    if current is not None and current != _header_in(facts):
        if not (force or (timing and current["board"] == facts["board"])):
            return facts | {"kept": current}
        facts |= {"replaced": current}

    stored, packaged = _stored(console, sha1), packaged_roms(console).get(sha1)
    if _header(console, sha1, stored) is None:
        if not stored.exists():
            write_bytes(added_mark(sha1), b"")
        write_bytes(stored, read_bytes(packaged or rom, "ROM", MAX_ROM))
    if _header(console, sha1, stored) == _header_in(facts):
        _preferred(console, sha1).unlink(missing_ok=True)
    else:
        write_bytes(_preferred(console, sha1), data)
    return facts


def _header(console: str, sha1: str, path: Path | None) -> Facts | None:
    """Return the timing and board of a file, or None if it does not hold this ROM."""
    with suppress(RamcadeError):
        if path and (facts := CONSOLES[console].describe(path))["sha1"] == sha1:
            return _header_in(facts)
    return None


def _header_in(facts: Facts) -> Facts:
    return {"timing": facts.get("timing"), "board": facts.get("board")}


def rom_not_found(game: Game, hashes: Sequence[str], path: str | None) -> RamcadeError:
    problem = f"No ROM was found for {game.file.title or game.name}"
    if hashes:
        problem += f" (SHA-1 {' or '.join(hashes)})"
    if path:
        problem += f": {path} {'now holds something else' if os.path.lexists(path) else 'is not there'}"
    remedy = "Register your copy with `ramcade roms add PATH`, or pass" if hashes else "Pass"
    return RamcadeError(f"{problem}. {remedy} --rom PATH.")


def rom_beside(game: Game) -> Path | None:
    return None if game.file.rom is None else game.folder / Path(game.file.rom).expanduser()


def sha1_of(game: Game, path: Path | None) -> str | None:
    """Return the hash of a file, or None if there is no ROM of the game's console there."""
    with suppress(RamcadeError, OSError):
        if path and path.is_file():
            return str(game.spec.describe(path)["sha1"])
    return None


def _stored(console: str, sha1: str) -> Path:
    return store() / f"{sha1}{CONSOLES[console].suffixes[0]}"


def _preferred(console: str, sha1: str) -> Path:
    return store() / "preferred" / _stored(console, sha1).name


def added_mark(sha1: str) -> Path:
    """Return the empty file that says that a ROM came into the store after the first release."""
    return store().with_name("added-roms") / sha1


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        with reading(path):
            next(path.iterdir(), None)  # rglob would take a folder that may not be listed for an empty one.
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
                yield from _read_member(archive, name, f"{path}:{name}")
    except _ZIP_ERRORS as error:
        yield _not_unpacked(str(path), error)


def _read(path: Path, label: str) -> Found:
    try:
        data = read_bytes(path, "ROM", MAX_ROM)
        # An unknown suffix goes to the NES's reader, which names other formats.
        console = "nes" if data.startswith(b"NES\x1a") else CONSOLE_BY_SUFFIX.get(path.suffix.lower(), "nes")
        return {"path": label, "console": console, **CONSOLES[console].describe(path)}, path
    except RamcadeError as error:
        return _refusal(label, str(error).replace(str(path), label))


def _read_member(archive: zipfile.ZipFile, name: str, label: str) -> Iterator[Found]:
    with tempfile.TemporaryDirectory() as folder:
        member_name = PureWindowsPath(name)
        # The copy keeps the region tags of the member's name or, if that has none, of the zip's.
        tags = _TAG.findall(member_name.name) or _TAG.findall(Path(archive.filename or "").name)
        copy = Path(folder, f"rom{''.join(tags)[:100]}{member_name.suffix}")
        try:
            with archive.open(name) as member:
                copy.write_bytes(member.read(MAX_ROM + 1))
        except _ZIP_ERRORS as error:
            yield _not_unpacked(label, error)
        else:
            yield _read(copy, label)


def _not_unpacked(label: str, error: Exception) -> Found:
    return _refusal(label, f"Cannot unpack {label}: {error}. Unpack it yourself.")


def _refusal(label: str, message: str) -> Found:
    return {"path": label, "error": message}, None


@cache
def packaged_roms(console: str) -> dict[str, Path]:
    kind, found = CONSOLES[console], {}
    paths = sorted(LIBRARY.glob(f"*{kind.suffixes[0]}"))
    for package, pattern in kind.packages.items():
        with suppress(PackageNotFoundError):
            paths += sorted(Path(str(distribution(package).locate_file(""))).glob(pattern))
    for path in paths:
        with suppress(RamcadeError):  # a package may hold ROMs that we cannot run
            found[kind.describe(path)["sha1"]] = path
    return found
