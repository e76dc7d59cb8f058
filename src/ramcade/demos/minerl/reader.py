"""Finding a dataset's trajectories, and reading one at a time."""

import json
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from ramcade.blocks import commands
from ramcade.envs.blocks import spaces as minerl
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import MIB, read_text
from ramcade.games.blocks import BLOCK_GAMES, BlockGame
from ramcade.types import Arrays, Bytes

VIDEO, ARRAYS, METADATA = "recording.mp4", "rendered.npz", "metadata.json"
MAX_ARRAYS = 256 * MIB
"""Unpacked. An hour of ObtainDiamond takes 45 MiB."""
MAX_SIDE = 1920

_PYTHON_ERRORS = OSError, EOFError, ValueError, TypeError, IndexError, AttributeError, MemoryError, RuntimeError
_GAMES = {game.minerl: game for game in BLOCK_GAMES.values()}


class Damage(RamcadeError):
    """Of one trajectory, which can be skipped."""


def is_dataset(folder: Path) -> bool:
    return folder.is_dir() and next(_trajectories(folder), None) is not None


def trajectory_folders(folder: Path, game: BlockGame | None = None) -> list[Path]:
    """Of a dataset's root, one env's folder, or one trajectory. In a root, only those of `game`, if it is given."""
    found = sorted(set(_trajectories(folder)))
    if not found:
        raise RamcadeError(f"{folder} holds no MineRL trajectories. Check the path.")
    envs = sorted({path.parent.name for path in found if path.parent.parent == folder})
    if game is None or not envs:
        return found
    if game.minerl not in envs:
        raise RamcadeError(
            f"{folder} has no {game.minerl}, only {', '.join(envs)}. To use one of those, name its folder."
        )
    return [path for path in found if path.parent == folder / game.minerl]


@contextmanager
def skipping_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except Damage as error:
        warnings.warn(f"Skipped the damaged trajectory {folder}. {error}", RamcadeWarning, stacklevel=3)


@dataclass(frozen=True)
class Trajectory:
    folder: Path
    metadata: dict[str, Any]
    rewards: NDArray[np.float64]
    arrays: Arrays
    """Under joined keys, spelt as in version 4."""
    frame_count: int

    @classmethod
    def read(cls, folder: Path) -> "Trajectory":
        """All but the video's pictures."""
        with _blamed(METADATA):
            metadata = json.loads(read_text(folder / METADATA, "metadata"))
            if not isinstance(metadata, dict):
                raise ValueError("it is not an object")
        with _blamed(ARRAYS):
            arrays = _arrays(folder / ARRAYS)
            rewards = arrays["reward"].astype(np.float64)
            if rewards.ndim != 1 or not len(rewards) or not np.isfinite(rewards).all():
                raise ValueError("its rewards are not a list of numbers")
            for key, array in arrays.items():
                rows = {"action": len(rewards), "observation": len(rewards) + 1}.get(key.partition("$")[0])
                if rows and array.shape[:1] != (rows,):
                    raise ValueError(f"{key} has the shape {array.shape}, where {rows:,} rows are due")
        with _blamed(VIDEO), _video(folder) as (container, stream):
            # MineRL cuts videos without re-encoding them, which leaves pre-roll packets that are decoded but not shown.
            frame_count = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(stream))
            if frame_count <= len(rewards):
                raise ValueError(f"it has {frame_count:,} frames for {len(rewards):,} steps")
        return cls(folder, metadata, rewards, arrays, frame_count)

    @property
    def env(self) -> str:
        return self.folder.resolve().parent.name

    @property
    def success(self) -> bool:
        """MineRL's own flag is wrong for the Obtain games, and in version 3 it is text."""
        if (game := _GAMES.get(self.env)) and game.once:
            return bool(self.rewards.max() >= game.once[game.wanted])
        return str(self.metadata.get("success")).lower() == "true"

    def commands(self) -> commands.Commands:
        """One for each tick. A choice that this world lacks, such as holding some other item, counts as none."""
        actions = self._under("action")
        if "vector" in actions:
            raise RamcadeError(f"{self.env} is obfuscated: its actions name no keys. Use a dataset without VectorObf.")
        with _blamed(ARRAYS):
            parts = {key: actions[key] for key in commands.KEYS} | {"camera": np.clip(actions["camera"], -180, 180)}
            for name in actions.keys() & commands.CHOICES.keys():
                parts[name] = np.where(np.isin(actions[name], commands.CHOICES[name]), actions[name], "none")
            return commands.encode(parts, len(self.rewards))

    def status(self, game: BlockGame) -> Arrays:
        with _blamed(ARRAYS):
            status = minerl.status(game, self._under("observation"))
            if not all(part.ndim == 2 and np.isfinite(part).all() for part in status.values()):
                raise ValueError("an observation is not a number")
        return status

    def frames(self, every: int = 1) -> Iterator[Bytes]:
        """What was seen before every so many ticks, and after the last. The video may begin early, but ends with it."""
        last = len(self.rewards)
        tick = last - self.frame_count
        with _blamed(VIDEO), _video(self.folder) as (container, stream):
            for frame in container.decode(stream):
                tick += 1
                if 0 <= tick <= last and (tick % every == 0 or tick == last):
                    yield frame.to_ndarray(width=minerl.SIDE, height=minerl.SIDE, format="rgb24").copy()
            if tick != last:
                raise ValueError("some of its frames are lost")

    def _under(self, prefix: str) -> Arrays:
        return {key.partition("$")[2]: a for key, a in self.arrays.items() if key.startswith(f"{prefix}$")}


def _trajectories(folder: Path) -> Iterator[Path]:
    """A folder that has lost some of its files is still found, so that it can be named."""
    patterns = ("*/" * depth + name for depth in range(3) for name in (ARRAYS, VIDEO))
    return (file.parent for pattern in patterns for file in folder.glob(pattern) if "__MACOSX" not in file.parts)


def _arrays(path: Path) -> Arrays:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARRAYS:
            raise ValueError(f"it unpacks to more than {MAX_ARRAYS // MIB} MiB")
    with np.load(path, allow_pickle=False) as stored:
        arrays = {key: np.asarray(array) for key, array in minerl.flatten_keys(stored).items()}
    return {key: array.astype(str) if array.dtype.kind == "S" else array for key, array in arrays.items()}


@contextmanager
def _video(folder: Path) -> Iterator[tuple[Any, Any]]:
    # Naming the format keeps FFmpeg from taking the file for a playlist, and fetching what that names.
    with (folder / VIDEO).open("rb") as file, av.open(file, "r", format="mp4") as container:
        stream = container.streams.video[0]
        if max(stream.width, stream.height) > MAX_SIDE:
            raise ValueError(f"it is more than {MAX_SIDE:,} pixels a side")
        yield container, stream


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise Damage(f"Its {name} lacks {error}.") from None
    except (RamcadeError, *_PYTHON_ERRORS, zipfile.BadZipFile, zlib.error, av.FFmpegError) as error:
        raise Damage(f"Its {name} cannot be used: {str(getattr(error, 'strerror', 0) or error).rstrip('.')}.") from None
