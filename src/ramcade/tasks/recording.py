"""The Recording: a task, a seed and the inputs that were really played. All else comes from replaying it.

It is stored as gzipped JSON, and holds no game data and none of this computer's paths.
"""

import gzip
import io
import json
import zlib
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ramcade.blocks.commands import are_valid
from ramcade.config import Count, Model
from ramcade.consoles.base import Console
from ramcade.errors import RamcadeError, check_format
from ramcade.files import MIB, PathLike, read_bytes, write_bytes, write_new
from ramcade.tasks.config import RomIdentity, StoredTaskConfig, TaskConfig
from ramcade.tasks.portable import to_stored, with_local_paths
from ramcade.types import Bytes, Indices

FORMAT = 2
PAD_BITS = {1: 8, 2: 16}
"""All that differs between the formats: the bits of each pad. Only a console that needs it writes the second."""
SUFFIX = ".rec"
MAX_BYTES = 32 * MIB
MAX_INPUTS = 20_000_000
UNFINISHED = "unfinished"
"""The ending of a recording that stops while its episode is still under way."""

Maker = Literal["person", "solver", "script", "agent"]


class Emulation(Model):
    """What a replay of a console game needs in order to notice that it drifts."""

    sha1: str = Field(pattern="^[0-9a-f]{40}$")
    core: str
    """The emulator's version."""
    timing: Literal["ntsc", "pal"]
    idle: Count = 0
    """How many of the first frames are the no-op start."""
    checksums: list[tuple[Count, Count]] = Field([])
    """A number of frames, and the CRC-32 of console RAM after that many."""

    @classmethod
    def on(cls, console: Console, **others: Any) -> Self:
        return cls.model_validate({"sha1": console.sha1, "core": console.core, "timing": console.timing, **others})


class Outcome(Model):
    ending: str
    steps: Count
    total_reward: float
    """The episode's return."""
    score: float | None = None
    """The game's own score."""

    @property
    def success(self) -> bool:
        return self.ending == "success"


class Recording(Model):
    format: Literal[1, 2] = 1
    made_by: Maker
    task: StoredTaskConfig
    seed: Count = 0
    inputs: list[tuple[Annotated[int, Field(ge=-(2**31), lt=2**63)] | tuple[float, ...], Count]] = Field(repr=False)
    """Run-length coded: each input, and how many times it repeats. On a console an input is one frame of
    `pad 1 + (pad 2 << PAD_BITS[format])`; in the block world, one tick's command; and in a Gymnasium env, one step's
    action, which is a number or a flat array."""
    emulation: Emulation | None = None
    outcome: Outcome | None = None

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if self.length > MAX_INPUTS:
            raise ValueError(f"A recording may have {MAX_INPUTS:,} inputs.")
        kind = self.task.kind
        if (kind == "console") != (self.emulation is not None):
            raise ValueError("A recording has `emulation` if, and only if, its game is on a console.")
        sizes = {len(value) if isinstance(value, tuple) else None for value, _ in self.inputs}
        if sizes - {None} and (kind != "gymnasium" or len(sizes) > 1):
            raise ValueError("Only a Gymnasium env's inputs may be arrays, and then all of one size.")
        if kind == "blocks" and not are_valid(np.array([value for value, _ in self.inputs], np.int64)):
            raise ValueError("One of its inputs is no command of the block world.")
        return self

    @property
    def replay_config(self) -> TaskConfig:
        """The task's config, on the very ROM and at the timing that this was recorded with."""
        if self.emulation is None:
            return self.task
        identity = self.task.rom_identity or RomIdentity(path=self.task.rom)
        identity = identity.replace(sha1=self.emulation.sha1, timing=self.emulation.timing)
        return self.task.replace(timing=None, rom_identity=identity)

    @property
    def length(self) -> int:
        """The number of inputs: frames, ticks or steps."""
        return sum(repeats for _, repeats in self.inputs)

    @property
    def noops(self) -> int:
        """How many of the first inputs are the no-op start."""
        return self.emulation.idle if self.emulation else 0

    @property
    def actions(self) -> Indices:
        """The inputs one by one, shape (length,) or, if they are arrays, (length, entries)."""
        return unpack(self.inputs)

    @property
    def pads(self) -> Bytes:
        """Both pads' buttons on each frame of a console game, shape (length, 2)."""
        return to_pads(self.actions, PAD_BITS[self.format])

    def to_bytes(self) -> bytes:
        """Return the contents of this recording's file."""
        task = to_stored(self.task)
        data = self.model_dump(mode="json", exclude={"task"}) | {"task": task}
        return gzip.compress(json.dumps(data, separators=(",", ":")).encode(), mtime=0)

    def save(self, path: PathLike) -> Path:
        write_bytes(path, self.to_bytes())
        return Path(path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            with gzip.open(io.BytesIO(read_bytes(path, "recording", MAX_BYTES))) as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise RamcadeError(f"{path} unpacks to more than the {MAX_BYTES // MIB} MiB that a recording may be.")
            data = json.loads(text)
        except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
            raise RamcadeError(f"{path} is not a recording, or is damaged: {error}. Check the path.") from None
        if isinstance(data, dict):
            check_format(f"The recording {path}", data.get("format"), FORMAT)
            if "task" in data:
                data["task"] = with_local_paths(data["task"])
        return cls.parse(data, f"The recording {path} is damaged")


def save_all(recordings: Iterable[Recording], folder: Path) -> list[Path]:
    """Save recordings in a folder under numbers that it does not hold yet, and return their paths."""
    return [write_new(lambda number: folder / f"episode-{number:03}{SUFFIX}", each.to_bytes()) for each in recordings]


def pack(inputs: Iterable[Any]) -> list[tuple[Any, int]]:
    """Return inputs run-length coded."""
    return [(tuple(value) if isinstance(value, list) else int(value), len(list(run))) for value, run in groupby(inputs)]


def unpack(inputs: list[tuple[Any, int]]) -> Indices:
    if not inputs:
        return np.zeros(0, np.int64)
    values, repeats = zip(*inputs, strict=True)
    return np.repeat(np.array(values), repeats, axis=0)


def to_pads(inputs: Indices, pad_bits: int) -> Bytes:
    """Return a console's inputs, of any shape, as the two pads, shape (..., 2), with a dtype of so many bits."""
    pad_bytes = pad_bits // 8
    return inputs.astype(f"<u{2 * pad_bytes}", order="C").view(f"<u{pad_bytes}").reshape(*inputs.shape, 2)


def from_pads(pads: Bytes) -> Indices:
    """Return the inputs of pads, shape (..., 2). It is the inverse of `to_pads`."""
    return np.ascontiguousarray(pads).view(f"<u{2 * pads.itemsize}")[..., 0].astype(np.int64)


def checksum(ram: Bytes) -> int:
    return zlib.crc32(ram.tobytes())
