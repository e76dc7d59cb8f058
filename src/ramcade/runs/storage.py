"""Arrays and facts in one safetensors file, with a version and a checksum."""

import json
import shutil
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ramcade.envs.base import Arrays
from ramcade.errors import RamcadeError, RamcadeWarning, check_format
from ramcade.files import move, replacing
from ramcade.models import Model
from ramcade.recordings import Count

FORMAT = 1
CHECKPOINTS = ("checkpoint.safetensors", "checkpoint.previous.safetensors")

Facts = dict[str, Any]
AnyFloat = Annotated[float, Field(allow_inf_nan=True)]


class DamagedError(RamcadeError):
    pass


class CheckpointFacts(Model):
    """What a checkpoint holds beside its arrays."""

    clock: dict[str, Annotated[float, Field(ge=0, le=1e12)]]
    recent: list[tuple[AnyFloat, bool, AnyFloat | None]]
    """The return, success and score of the latest episodes."""
    best_merit: tuple[float, AnyFloat]
    best_steps: Count
    logs: dict[str, Count]
    """The size of each log, in bytes."""


class Checkpoint(NamedTuple):
    arrays: Arrays
    facts: CheckpointFacts
    path: Path


def store(path: Path, arrays: Arrays, facts: Facts, keep_old_as: Path | None = None) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "facts": facts, "crc32": _checksum(arrays, facts)}
    with replacing(path) as scratch:
        try:
            save_file(arrays, scratch, {"ramcade": json.dumps(header)})
        except SafetensorError as error:
            raise RamcadeError(f"Cannot write {path}: {error}. Check the free space.") from error
        if keep_old_as and path.exists():
            _set_aside(path, keep_old_as)


def fetch(path: Path) -> tuple[Arrays, Facts]:
    try:
        path.open("rb").close()  # safetensors calls every file that it cannot open missing
    except OSError as error:
        raise RamcadeError(f"Cannot read {path}: {error.strerror}.") from error
    with blamed_on(f"{path} is damaged, or is not a file of ramcade's"):
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["ramcade"])
            check_format(str(path), header["format"], FORMAT)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a mapping)
        if header["crc32"] != _checksum(arrays, header["facts"]):
            raise ValueError("its checksum is wrong")
        if not isinstance(header["facts"], dict):
            raise ValueError("its facts are not a table")
    return arrays, header["facts"]


@contextmanager
def blamed_on(problem: str, remedy: str = "") -> Iterator[None]:
    """Raise a DamagedError in place of what numpy, torch and safetensors raise for stored data of the wrong form."""
    try:
        yield
    except (SafetensorError, OSError, ValueError, LookupError, TypeError, RuntimeError, ArithmeticError) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise DamagedError(f"{problem}: {detail:.200}".rstrip(".") + f". {remedy}".rstrip()) from error


def store_checkpoint(folder: Path, arrays: Arrays, facts: Facts) -> None:
    latest, previous = (folder / name for name in CHECKPOINTS)
    store(latest, arrays, facts, keep_old_as=previous)


def fetch_checkpoint(folder: Path) -> Checkpoint | None:
    """Return the latest whole checkpoint, or None if the folder has none."""
    present = [folder / name for name in CHECKPOINTS if (folder / name).exists()]
    for path in present:
        try:
            return _read_checkpoint(path)
        except DamagedError as error:
            if path == present[-1]:
                raise
            warnings.warn(f"{error} Using the checkpoint before it.", RamcadeWarning, stacklevel=2)
    return None


def drop_later_checkpoints(checkpoint: Checkpoint) -> None:
    """Delete the damaged checkpoint that was passed over for this one, or the next save would keep it in its place."""
    for name in CHECKPOINTS[: CHECKPOINTS.index(checkpoint.path.name)]:
        checkpoint.path.with_name(name).unlink(missing_ok=True)


def _read_checkpoint(path: Path) -> Checkpoint:
    arrays, facts = fetch(path)
    try:
        return Checkpoint(arrays, CheckpointFacts.parse(facts, f"{path} is damaged"), path)
    except RamcadeError as error:
        raise DamagedError(str(error).rstrip(".") + ".") from None


def _set_aside(path: Path, target: Path) -> None:
    if path.is_symlink() or target.is_symlink():  # renaming would move the link, and not its file
        with replacing(target) as scratch:
            shutil.copyfile(path, scratch)
    else:
        move(path, target)


def _checksum(arrays: Arrays, facts: Facts) -> int:
    crc = zlib.crc32(json.dumps(facts).encode())
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, zlib.crc32(name.encode(), crc))
    return crc
