"""Reading users' files within a limit, and writing ours whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError, check_format

PathLike = str | os.PathLike[str]

KIB = 1024
MIB = KIB * KIB


def read_bytes(path: PathLike, what: str, limit: int) -> bytes:
    """The bytes of a file that should be a `what` of at most `limit` bytes."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise RamcadeError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise RamcadeError(f"{path} is larger than the {limit // KIB:,} KiB that a {what} may be. Check the path.")
    return data


def read_text(path: PathLike, what: str, limit: int = MIB) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    try:
        return read_bytes(path, what, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RamcadeError(f"The {what} {path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: PathLike, what: str, limit: int = MIB, newest_format: int | None = None) -> Any:
    try:
        data = json.loads(read_text(path, what, limit))
    except (ValueError, RecursionError) as error:
        raise RamcadeError(f"The {what} {path} is not valid JSON: {error}. Correct it.") from None
    if newest_format and isinstance(data, dict):
        check_format(f"The {what} {path}", data.get("format"), newest_format)
    return data


def file_stem(text: str) -> str:
    """A user's words as part of a file's name, on any system."""
    return re.sub(r"[^\w-]+", "-", text)[:60]


def first_unused(path_for: Callable[[int], Path]) -> Path:
    """Of the paths for 1, 2, 3 and so on."""
    return next(path for path in map(path_for, count(1)) if not path.exists())


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole, so that a crash loses no old file.

    It has a folder to itself, which takes along whatever a writer that was killed had put beside it."""
    target = Path(path).expanduser()
    scratch = target.parent / f".{target.name}.partial" / target.name
    try:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            shutil.rmtree(scratch.parent, ignore_errors=True)
    except OSError as error:
        raise RamcadeError(f"Cannot write {target}: {error.strerror}. Check the path and the free space.") from error


def write_bytes(path: PathLike, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)
