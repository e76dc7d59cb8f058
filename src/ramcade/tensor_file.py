"""Arrays and JSON metadata in one safetensors file, with a format version and a checksum."""

import json
import shutil
import textwrap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ramcade.errors import RamcadeError, check_format
from ramcade.files import move, replacing
from ramcade.types import Arrays

FORMAT = 1

Metadata = dict[str, Any]


class DamagedError(RamcadeError):
    """A stored file cannot be used."""


def save_tensors(path: Path, arrays: Arrays, metadata: Metadata, keep_old_as: Path | None = None) -> None:
    """Write the file atomically. `keep_old_as` is where the file that it replaces is moved to."""
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "facts": metadata, "crc32": _checksum(arrays, metadata)}
    with replacing(path) as scratch:
        try:
            save_file(arrays, scratch, {"ramcade": json.dumps(header)})
        except SafetensorError as error:
            raise RamcadeError(f"Cannot write {path}: {error}. Check the free space.") from error
        if keep_old_as and path.exists():
            _set_aside(path, keep_old_as)


def load_tensors(path: Path) -> tuple[Arrays, Metadata]:
    try:
        path.open("rb").close()  # safetensors calls every file that it cannot open missing.
    except OSError as error:
        raise RamcadeError(f"Cannot read {path}: {error.strerror}.") from error
    with reported_as_damage(f"{path} is damaged, or is not a file of ramcade's"):
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["ramcade"])
            check_format(str(path), header["format"], FORMAT)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a mapping)
        if header["crc32"] != _checksum(arrays, header["facts"]):
            raise ValueError("its checksum is wrong")
        if not isinstance(header["facts"], dict):
            raise ValueError("its metadata is not a table")
    return arrays, header["facts"]


@contextmanager
def reported_as_damage(problem: str, remedy: str = "") -> Iterator[None]:
    """Raise a DamagedError in place of what NumPy, torch and safetensors raise for stored data of the wrong form."""
    try:
        yield
    except (SafetensorError, OSError, ValueError, LookupError, TypeError, RuntimeError, ArithmeticError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        detail = textwrap.shorten(detail, 200, placeholder=" and more")
        raise DamagedError(f"{problem}: {detail}".rstrip(".") + f". {remedy}".rstrip()) from error


def _set_aside(path: Path, target: Path) -> None:
    if path.is_symlink() or target.is_symlink():  # Renaming would move the link, and not its file.
        with replacing(target) as scratch:
            shutil.copyfile(path, scratch)
    else:
        move(path, target)


def _checksum(arrays: Arrays, metadata: Metadata) -> int:
    crc = zlib.crc32(json.dumps(metadata).encode())
    for name in sorted(arrays):
        crc = zlib.crc32(name.encode(), crc)
        crc = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, crc)
    return crc
