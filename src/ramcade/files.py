"""Reading files with a size limit, and writing them atomically."""

import json
import lzma
import os
import re
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ramcade.errors import RamcadeError, check_format

PathLike = str | os.PathLike[str]

KIB = 1024
MIB = KIB * KIB
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, OSError, ValueError)
"""What reading a zip may raise. RuntimeError is for a password, or an unknown compression method."""
SIGNATURE_WITHIN = 4 * KIB
SCRATCH_SUFFIX = ".partial"
RETRY_DELAYS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 0.0)
"""Seconds to wait after each attempt to replace a file that is open."""


class InUseError(RamcadeError):
    """A file cannot be replaced now, but a retry may succeed."""


def read_bytes(path: PathLike, what: str, limit: int) -> bytes:
    """Return a file's bytes, refusing more than `limit`. `what` names the kind of file in error messages."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise RamcadeError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise RamcadeError(f"{path} is larger than the {limit // KIB:,} KiB that a {what} may be. Check the path.")
    return data


def read_text(path: PathLike, what: str, limit: int = MIB) -> str:
    """Return the text of a UTF-8 file, with or without a byte-order mark."""
    try:
        return read_bytes(path, what, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RamcadeError(f"The {what} {path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: PathLike, what: str, limit: int = MIB, newest_format: int | None = None) -> Any:
    """Return the contents of a JSON file, refusing one whose `format` is later than `newest_format`."""
    try:
        data = json.loads(read_text(path, what, limit))
    except (ValueError, RecursionError) as error:
        raise RamcadeError(f"The {what} {path} is not valid JSON: {error}. Correct it.") from None
    if newest_format and isinstance(data, dict):
        check_format(f"The {what} {path}", data.get("format"), newest_format)
    return data


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Raise a RamcadeError in place of an OSError, as when a folder may not be listed or entered."""
    try:
        yield
    except OSError as error:
        raise RamcadeError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


def cache_folder() -> Path:
    """Return the folder for what can be made again: RAMCADE_CACHE, or the user's usual one. It may not exist."""
    return Path(os.getenv("RAMCADE_CACHE") or user_cache_path("ramcade"))


def file_stem(text: str) -> str:
    """Return a user's text in a form that is safe in a file name on any system."""
    return re.sub(r"[^\w-]+", "-", text)[:60]


def check_output(path: PathLike, force: bool = False, *, signature: bytes | None = None) -> Path:
    """Return the path of a file that a command is about to write, or refuse it. Call it before any long work.

    A file that exists is replaced only with `force`, or if it is empty. A derived output, which can be made again,
    gives a `signature`: bytes that are near the start of every earlier output of its kind, which it may replace too.
    """
    target = Path(path).expanduser()
    try:
        real = _real_file(target)
        if real.exists() and real.stat().st_size and not force:
            with real.open("rb") as file:
                earlier_output = signature is not None and signature in file.read(SIGNATURE_WITHIN)
            if not earlier_output:
                raise RamcadeError(f"{target} already exists. Use another name, or add --force to replace it.")
        tempfile.TemporaryFile(dir=next(folder for folder in real.parents if folder.exists())).close()
    except OSError as error:
        raise _cannot_write(target, error) from error
    return target


def first_unused(path_for: Callable[[int], Path]) -> Path:
    """Return the first of the paths for 1, 2, 3 and so on that does not exist.

    Another process may still take it. `new_folder` and `write_new` have no such race.
    """
    return next(path for path in map(path_for, count(1)) if not os.path.lexists(path))


def new_folder(path_for: Callable[[int], Path]) -> Path:
    """Create the first of the folders for 1, 2, 3 and so on that does not exist, and return it."""
    return _create_unused(path_for, Path.mkdir)


def write_new(path_for: Callable[[int], Path], data: bytes) -> Path:
    """Write the first of the files for 1, 2, 3 and so on that does not exist, and return its path."""
    path = _create_unused(path_for, partial(Path.touch, exist_ok=False))
    try:
        write_bytes(path, data)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield an empty scratch file that atomically replaces `path` on exit, so that a crash keeps the old file.

    The old file's mode is kept, and a symbolic link goes on pointing at the new file. Each writer has a scratch folder
    to itself, since some libraries put temporary files beside the one that they write.
    """
    target = Path(path).expanduser()
    try:
        real = _real_file(target)
        real.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(SCRATCH_SUFFIX, ".", real.parent))
        try:
            scratch = folder / real.name
            scratch.touch()
            mode = (real if real.exists() else scratch).stat().st_mode
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.chmod(stat.S_IMODE(mode))
            move(scratch, real)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise _cannot_write(target, error) from error


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write a file atomically."""
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def move(source: Path, target: Path) -> None:
    """Rename a file over another. Windows refuses while either is open, so this retries for two seconds."""
    for delay in RETRY_DELAYS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(delay)
    raise InUseError(f"Cannot replace {target}: it is read-only, or another program has it open. Close that program.")


def remove_scratch(folder: Path) -> None:
    """Delete the scratch files that killed processes left in a folder. No other process may be writing there."""
    for leftover in folder.glob(f".*{SCRATCH_SUFFIX}"):
        shutil.rmtree(leftover, ignore_errors=True)


def _create_unused(path_for: Callable[[int], Path], create: Callable[[Path], None]) -> Path:
    """Create the first unused path. `create` must raise FileExistsError if another process has just taken it."""
    while True:
        path = first_unused(path_for)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                create(path)
                return path
        except OSError as error:
            raise _cannot_write(path, error) from error


def _real_file(path: Path) -> Path:
    """Follow symbolic links, and refuse a folder, a device or a pipe."""
    real = Path(os.path.realpath(path))
    if os.path.lexists(real) and not real.is_file():
        raise RamcadeError(f"Cannot write {path}: it is {'a folder' if real.is_dir() else 'no file'}. Name a file.")
    return real


def _cannot_write(path: Path, error: OSError) -> RamcadeError:
    return RamcadeError(f"Cannot write {path}: {error.strerror}. Check the path and the free space.")
