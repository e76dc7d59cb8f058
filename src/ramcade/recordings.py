"""The Recording: a task, a seed and the inputs really applied. All else comes from replaying it.

It is stored as gzipped JSON and holds no game data, and none of this computer's paths.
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
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ramcade.blocks.commands import are_valid
from ramcade.consoles.base import Console
from ramcade.errors import RamcadeError, check_format
from ramcade.files import MIB, PathLike, read_bytes, write_bytes, write_new
from ramcade.games.portable import to_stored, with_local_paths
from ramcade.games.task import RomIdentity, StoredTask, Task
from ramcade.models import Model

FORMAT = 1
SUFFIX = ".rec"
MAX_BYTES = 32 * MIB
MAX_INPUTS = 20_000_000

Maker = Literal["person", "solver", "script", "agent"]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Emulation(Model):
    """What a replay needs in order to notice that it differs."""

    sha1: str = Field(pattern="^[0-9a-f]{40}$")
    core: str
    timing: Literal["ntsc", "pal"]
    idle: Count = 0
    """How many of the frames come before the episode's first step."""
    checksums: list[tuple[Count, Count]] = Field([])
    """A number of frames, and the CRC-32 of console RAM after that many."""

    @classmethod
    def on(cls, console: Console, **others: Any) -> Self:
        return cls.model_validate({"sha1": console.sha1, "core": console.core, "timing": console.timing, **others})


class Outcome(Model):
    ending: str
    steps: Count
    total_reward: float
    score: float | None = None
    """The game's own."""

    @property
    def success(self) -> bool:
        return self.ending == "success"


class Recording(Model):
    format: Literal[1] = 1
    made_by: Maker
    task: StoredTask
    seed: Count = 0
    inputs: list[tuple[Annotated[int, Field(ge=-(2**31), lt=2**63)], Count]] = Field(repr=False)
    """Each input, and how many times it repeats. On a console an input is one frame of `pad 1 + 256 * pad 2`;
    in the block world, one tick's command; and in a Gymnasium env, one step's action."""
    emulation: Emulation | None = None
    outcome: Outcome | None = None

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if self.length > MAX_INPUTS:
            raise ValueError(f"A recording may have {MAX_INPUTS:,} inputs.")
        if self.task.on_console != (self.emulation is not None):
            raise ValueError("A recording has `emulation` if, and only if, its game is on a console.")
        if self.task.in_blocks and not are_valid(np.array([value for value, _ in self.inputs], np.int64)):
            raise ValueError("One of its inputs is no command of the block world.")
        return self

    @property
    def replay_task(self) -> Task:
        """The task, on the very ROM and at the timing that this was recorded with."""
        if self.emulation is None:
            return self.task
        known = self.task.rom_identity or RomIdentity(path=self.task.rom)
        return self.task.but(
            timing=None, rom_identity=known.but(sha1=self.emulation.sha1, timing=self.emulation.timing)
        )

    @property
    def length(self) -> int:
        """In inputs: frames, ticks or steps."""
        return sum(repeats for _, repeats in self.inputs)

    @property
    def actions(self) -> NDArray[np.int64]:
        """The inputs, one by one."""
        return unpack(self.inputs)

    @property
    def pads(self) -> NDArray[np.uint8]:
        """Both pads' buttons on each frame, (frames, 2)."""
        return unpack_pads(self.inputs)

    def steps(self, frame_skip: int) -> NDArray[np.uint8]:
        """The pads after the idle frames, (steps, frame_skip, 2). The last frame's fill out the last step."""
        played = self.pads[self.emulation.idle if self.emulation else 0 :]
        filling = np.repeat(played[-1:], -len(played) % frame_skip, axis=0)
        return np.concatenate([played, filling]).reshape(-1, frame_skip, 2)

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
        check_format(f"The recording {path}", data.get("format") if isinstance(data, dict) else None, FORMAT)
        if isinstance(data, dict) and "task" in data:
            data["task"] = with_local_paths(data["task"])
        return cls.parse(data, f"The recording {path} is damaged")


def save_all(recordings: Iterable[Recording], folder: Path) -> list[Path]:
    """Under numbers that the folder does not hold yet."""
    return [write_new(lambda number: folder / f"episode-{number:03}{SUFFIX}", each.to_bytes()) for each in recordings]


def pack(inputs: Iterable[int]) -> list[tuple[int, int]]:
    """Inputs as a recording holds them."""
    return [(int(value), len(list(run))) for value, run in groupby(inputs)]


def pack_pads(pads: NDArray[np.uint8]) -> list[tuple[int, int]]:
    return pack(np.ascontiguousarray(pads).view("<u2").ravel().tolist())


def unpack(inputs: list[tuple[int, int]]) -> NDArray[np.int64]:
    values, repeats = np.array(inputs, np.int64).reshape(-1, 2).T
    return np.repeat(values, repeats)


def unpack_pads(inputs: list[tuple[int, int]]) -> NDArray[np.uint8]:
    return unpack(inputs).astype("<u2").view(np.uint8).reshape(-1, 2)


def checksum(ram: NDArray[np.uint8]) -> int:
    return zlib.crc32(ram.tobytes())
