"""Reading users' files within a limit, and writing ours whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ramcade.errors import RamcadeError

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
