"""The ROM store: users' ROMs, known by the hash of their data whatever they are called.

A file in the store is never replaced, since runs of the first release kept no timing or board and depend on its header.
Another timing or header for the same data goes into the folder `preferred`, which those runs never see.
"""

import lzma
import os
import re
import tempfile
import warnings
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
from ramcade.consoles.nes.rom import PRG_RAM, read_rom
from ramcade.errors import RamcadeError, RamcadeWarning, missing_extra
from ramcade.files import MIB, read_bytes, reading, write_bytes
from ramcade.games.game import LIBRARY, Game
from ramcade.games.task import RomIdentity, Task

Facts = dict[str, Any]
Found = tuple[Facts, Path | None]
"""A ROM's facts and its file, which may be a temporary one; or an `error` and None."""

MAX_ROM = 16 * MIB
CONSOLE_BY_SUFFIX = {suffix: name for name, kind in KINDS.items() for suffix in kind.suffixes}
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
        if sha1 in _packaged(console):
            return _packaged(console)[sha1]
    return None


def known_hashes(console: str) -> list[str]:
    """Return the hash of each ROM that `look_up` finds."""
    stored = sorted(store().glob(f"{'[0-9a-f]' * 40}{KINDS[console].suffixes[0]}"))
    return list(dict.fromkeys([*_packaged(console), *(path.stem for path in stored)]))


def find_rom(game: Game, path: str | None = None, any_rom: bool = False) -> Path:
    """The ROM for a game: the one at `path`, the one that its file names, or one with a hash that it lists."""
    expected = game.file.sha1
    if path is None:
        beside = _beside(game)
        sha1 = _sha1(game, beside)
        usable = sha1 is not None and (any_rom or sha1 in expected)
        if not usable and (known := look_up(game.file.console, expected)):
            return known
        if beside and not beside.exists() and expected:
            raise _not_found(game, expected, str(beside))
        if beside is None:
            if game.file.console == "atari" and find_spec("ale_py") is None:  # which brings the ROMs too
                raise missing_extra("atari", game.name)
            if not expected:
                raise RamcadeError(
                    f"{game.name} does not say which ROM it is for. Pass --rom PATH, or give the game file a `sha1` "
                    "(`ramcade info ROM` prints it) or a `rom` path."
                )
            raise _not_found(game, expected, None)
        path = str(beside)
    found = game.kind.describe(Path(path).expanduser())["sha1"]
    if expected and found not in expected and not any_rom:
        raise RamcadeError(
            f"{path} is another game or revision: its SHA-1 is {found}, and {game.name} was written for "
            f"{' or '.join(expected)}. To try it all the same, add --set any_rom=true (any_rom=True in Python). "
            "For another game, write a game file: see docs/game-files.md."
        )
    return Path(path).expanduser()


def identify_rom(task: Task) -> tuple[Path, RomIdentity]:
    """Return a console task's ROM, and the hash, timing and board to run it with.

    A task that has been played before keeps those that it had, unless the user gives a `timing` or another ROM."""
    game, known = task.load_game(), task.rom_identity
    if known is None or task.rom not in (None, known.path):
        path = find_rom(game, task.rom, task.any_rom)
    else:
        path = _find_again(task, game, known)
    facts = game.kind.describe(path)
    if known is None or known.sha1 not in (None, facts["sha1"]):
        known = RomIdentity()
    if known.legacy and game.file.console == "nes":
        facts |= {"timing": read_rom(path).header_timing, "board": facts["board"] | {"prg_ram": PRG_RAM}}
    timing = task.timing or known.timing or game.file.timing or facts.get("timing")
    board = known.board or facts.get("board")
    return path, RomIdentity(sha1=facts["sha1"], timing=timing, board=board, path=task.rom or known.path)


def locate_rom(task: Task) -> Path:
    """Return the file of a console task's ROM."""
    return identify_rom(task)[0]


def with_rom_identity(task: Task, wanted: RomIdentity) -> Task:
    """Return a task that has no ROM identity yet with this one, if it is of a ROM that the task would run on."""
    if task.rom_identity is not None or not task.on_console:
        return task
    game, found = task.load_game(), None
    with suppress(RamcadeError):
        found = _sha1(game, find_rom(game, task.rom, task.any_rom))
    is_revision = task.rom is None and wanted.sha1 in game.file.sha1
    return task.but(rom_identity=wanted) if is_revision or (found and found == wanted.sha1) else task


def inherit_rom(task: Task, other: Task) -> Task:
    """Return `task` with the timing, board and power-on RAM of `other`, if it is for the same ROM."""
    if task.rom_identity is not None or not (task.on_console and other.on_console):
        return task
    identity = other.rom_identity or RomIdentity()
    with suppress(RamcadeError):
        identity = identify_rom(other)[1]
    if (timing := task.load_game().file.timing) not in (None, other.load_game().file.timing):
        identity = identity.but(timing=timing)  # The user has edited the game file's.
    task = with_rom_identity(task, identity)
    return task.but(power_on_ram=task.power_on_ram or other.power_on_ram) if task.rom_identity else task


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
    kind = KINDS[console]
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

    stored, packaged = _stored(console, sha1), _packaged(console).get(sha1)
    if _header(console, sha1, stored) is None:
        if not stored.exists():
            write_bytes(_added_mark(sha1), b"")
        write_bytes(stored, read_bytes(packaged or rom, "ROM", MAX_ROM))
    if _header(console, sha1, stored) == _header_in(facts):
        _preferred(console, sha1).unlink(missing_ok=True)
    else:
        write_bytes(_preferred(console, sha1), data)
    return facts


def _header(console: str, sha1: str, path: Path | None) -> Facts | None:
    """Return the timing and board of a file, or None if it does not hold this ROM."""
    with suppress(RamcadeError):
        if path and (facts := KINDS[console].describe(path))["sha1"] == sha1:
            return _header_in(facts)
    return None


def _header_in(facts: Facts) -> Facts:
    return {"timing": facts.get("timing"), "board": facts.get("board")}


def _find_again(task: Task, game: Game, known: RomIdentity) -> Path:
    """Return the ROM of a task that has been played before: where it was, or else by its hash."""
    hashes = [known.sha1] if known.sha1 else [] if task.any_rom else game.file.sha1
    named = Path(known.path).expanduser() if known.path else None
    for path in [named, _beside(game)] if hashes else [named or _beside(game)]:
        if path and (sha1 := _sha1(game, path)) and (sha1 in hashes or not hashes):
            return path
    console = game.file.console
    if named is None and known.sha1 is None:  # It took the first revision that was there at the time.
        hashes = sorted(game.file.sha1, key=lambda sha1: _added_mark(sha1).exists() and sha1 not in _packaged(console))
    if (found := look_up(console, hashes, preferred=not known.legacy)) is None:
        if console == "atari" and named is None and find_spec("ale_py") is None:
            raise missing_extra("atari", game.name)
        raise _not_found(game, hashes, known.path)
    if named and len(hashes) > 1:
        warnings.warn(
            f"{named} is gone or has changed, and its hash was not stored. {found} is used, which may be another "
            f"revision of {game.name}. To choose, pass --rom PATH.",
            RamcadeWarning,
            stacklevel=1,
        )
    return found


def _not_found(game: Game, hashes: Sequence[str], path: str | None) -> RamcadeError:
    problem = f"No ROM was found for {game.file.title or game.name}"
    if hashes:
        problem += f" (SHA-1 {' or '.join(hashes)})"
    if path:
        problem += f": {path} {'now holds something else' if os.path.lexists(path) else 'is not there'}"
    remedy = "Register your copy with `ramcade roms add PATH`, or pass" if hashes else "Pass"
    return RamcadeError(f"{problem}. {remedy} --rom PATH.")


def _beside(game: Game) -> Path | None:
    return None if game.file.rom is None else game.folder / Path(game.file.rom).expanduser()


def _sha1(game: Game, path: Path | None) -> str | None:
    """Return the hash of a file, or None if there is no ROM of the game's console there."""
    with suppress(RamcadeError, OSError):
        if path and path.is_file():
            return str(game.kind.describe(path)["sha1"])
    return None


def _stored(console: str, sha1: str) -> Path:
    return store() / f"{sha1}{KINDS[console].suffixes[0]}"


def _preferred(console: str, sha1: str) -> Path:
    return store() / "preferred" / _stored(console, sha1).name


def _added_mark(sha1: str) -> Path:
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
        return {"path": label, "console": console, **KINDS[console].describe(path)}, path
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
