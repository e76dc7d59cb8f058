"""Arrays and facts in one safetensors file, with a version and a checksum."""

import json
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ramcade.envs.base import Arrays
from ramcade.errors import RamcadeError, RamcadeWarning, check_format
from ramcade.files import replacing

FORMAT = 1
CHECKPOINTS = ("checkpoint.safetensors", "checkpoint.previous.safetensors")

Facts = dict[str, Any]


class DamagedError(RamcadeError):
    pass


def store(path: Path, arrays: Arrays, facts: Facts, keep_old_as: Path | None = None) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "facts": facts, "crc32": _checksum(arrays, facts)}
    with replacing(path) as scratch:
        scratch.touch()
        usual = scratch.stat().st_mode  # safetensors would let nobody else read it
        try:
            save_file(arrays, scratch, {"ramcade": json.dumps(header)})
        except SafetensorError as error:
            raise RamcadeError(f"Cannot write {path}: {error}. Check the free space.") from error
        scratch.chmod(usual)
        if keep_old_as and path.exists():
            path.replace(keep_old_as)


def fetch(path: Path) -> tuple[Arrays, Facts]:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["ramcade"])
            check_format(str(path), header["format"], FORMAT)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a mapping)
        if header["crc32"] != _checksum(arrays, header["facts"]):
            raise ValueError("its checksum is wrong")
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{path} is damaged, or is not a file of ramcade's: {error}.") from error
    return arrays, header["facts"]


def store_checkpoint(folder: Path, arrays: Arrays, facts: Facts) -> None:
    latest, previous = (folder / name for name in CHECKPOINTS)
    store(latest, arrays, facts, keep_old_as=previous)


def fetch_checkpoint(folder: Path) -> tuple[Arrays, Facts] | None:
    """The latest whole checkpoint, or None if the run has not reached its first."""
    present = [folder / name for name in CHECKPOINTS if (folder / name).exists()]
    for path in present:
        try:
            return fetch(path)
        except DamagedError as error:
            if path == present[-1]:
                raise
            warnings.warn(f"{error} Using the checkpoint before it.", RamcadeWarning, stacklevel=2)
    return None


def _checksum(arrays: Arrays, facts: Facts) -> int:
    crc = zlib.crc32(json.dumps(facts).encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, zlib.crc32(name.encode(), crc))
    return crc
