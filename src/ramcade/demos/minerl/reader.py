"""Finding a MineRL dataset's trajectories, and reading one at a time."""

import json
import warnings
import zipfile
import zlib
from collections import defaultdict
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
from ramcade.types import Arrays, Bytes, Info

VIDEO, ARRAYS, METADATA = "recording.mp4", "rendered.npz", "metadata.json"
RECORDING_KEY = "ramcade"
"""Marks the metadata of a trajectory that was played in our block world. It holds the recording, less its inputs."""
SUBTASKS_KEY = "subtasks"
"""In the metadata: for each item, the number of ticks after which it was first gained."""
MAX_ARRAY_BYTES = 256 * MIB
"""The limit on a trajectory's uncompressed arrays. An hour of ObtainDiamond takes 45 MiB."""
MAX_SIDE = 1920

_PYTHON_ERRORS = OSError, EOFError, ValueError, TypeError, IndexError, AttributeError, MemoryError, RuntimeError
_GAMES = {game.minerl: game for game in BLOCK_GAMES.values()}


class DamagedTrajectoryError(RamcadeError):
    """One trajectory cannot be read. The rest of its dataset may be fine."""


def is_dataset(folder: Path) -> bool:
    return folder.is_dir() and next(_find_trajectories(folder), None) is not None


def trajectory_folders(folder: Path, game: BlockGame | None = None) -> list[Path]:
    """Return the trajectories in a dataset's root, in one env's folder, or in one trajectory's own folder.

    In a root, `game` selects one env.
    """
    found = sorted(set(_find_trajectories(folder)))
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


def describe_dataset(folder: Path) -> Info:
    """Return a dataset's envs, makers, totals, returns and subtasks, and the names of its damaged trajectories."""
    envs, makers = set(), set()
    successes = steps = 0
    returns: list[float] = []
    damaged: list[str] = []
    gains: dict[str, list[int]] = defaultdict(list)
    for path in trajectory_folders(folder):
        trajectory = None
        with skip_if_damaged(path):
            trajectory = Trajectory.read(path)
        if trajectory is None:
            damaged.append(path.name)
            continue
        recording = trajectory.metadata.get(RECORDING_KEY)
        makers.add(f"{recording.get('made_by')}, in ramcade's world" if isinstance(recording, dict) else "unknown")
        envs.add(trajectory.env)
        successes += int(trajectory.success)
        steps += len(trajectory.rewards)
        returns.append(float(trajectory.rewards.sum()))
        for item, tick in trajectory.first_gains.items():
            gains[item].append(tick)
    return {
        "envs": sorted(envs),
        "made_by": sorted(makers),
        "episodes": len(returns),
        "successes": successes,
        "steps": steps,
        "returns": returns,
        "subtasks": {item: len(ticks) for item, ticks in sorted(gains.items(), key=lambda each: np.median(each[1]))},
        "damaged": damaged,
    }


@contextmanager
def skip_if_damaged(folder: Path) -> Iterator[None]:
    """Turn a DamagedTrajectoryError into a warning that names the trajectory's folder."""
    try:
        yield
    except DamagedTrajectoryError as error:
        warnings.warn(f"Skipped the damaged trajectory {folder}. {error}", RamcadeWarning, stacklevel=3)


@dataclass(frozen=True)
class Trajectory:
    folder: Path
    metadata: dict[str, Any]
    rewards: NDArray[np.float64]
    """Shape (ticks,)."""
    arrays: Arrays
    """The contents of the .npz, under flat keys as in version 4 of the format, such as `action$forward`."""
    frame_count: int
    first_gains: dict[str, int]
    """As the metadata's subtasks give them or, if it has none, as the arrays show."""

    @classmethod
    def read(cls, folder: Path) -> "Trajectory":
        """Read and validate a trajectory. The video's frames are counted, but not decoded."""
        with _reading(METADATA):
            metadata = json.loads(read_text(folder / METADATA, "metadata"))
            if not isinstance(metadata, dict):
                raise ValueError("it is not an object")
        with _reading(ARRAYS):
            arrays = _read_arrays(folder / ARRAYS)
            rewards = arrays["reward"].astype(np.float64)
            if rewards.ndim != 1 or not len(rewards) or not np.isfinite(rewards).all():
                raise ValueError("its rewards are not a list of numbers")
            for key, array in arrays.items():
                rows = {"action": len(rewards), "observation": len(rewards) + 1}.get(key.partition("$")[0])
                if rows and array.shape[:1] != (rows,):
                    raise ValueError(f"{key} has the shape {array.shape}, where {rows:,} rows are expected")
        with _reading(VIDEO), _open_video(folder) as (container, stream):
            # MineRL cuts videos without re-encoding them, which leaves pre-roll packets that are decoded but not shown.
            frame_count = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(stream))
            if frame_count <= len(rewards):
                raise ValueError(f"it has {frame_count:,} frames for {len(rewards):,} steps")
        with _reading(ARRAYS):
            found = first_gains(arrays, _GAMES.get(folder.resolve().parent.name))
        with _reading(METADATA):
            gains = metadata.get(SUBTASKS_KEY, found)
            if not all(type(tick) is int and 0 < tick <= len(rewards) for tick in gains.values()):
                raise ValueError(f"its {SUBTASKS_KEY} are not ticks from 1 to {len(rewards):,}")
        return cls(folder, metadata, rewards, arrays, frame_count, gains)

    @property
    def env(self) -> str:
        return self.folder.resolve().parent.name

    @property
    def success(self) -> bool:
        """Whether it reached its goal. MineRL's flag is wrong for the Obtain games, and in version 3 is text."""
        if (game := _GAMES.get(self.env)) and game.once:
            return bool(self.rewards.max() >= game.once[game.wanted])
        return str(self.metadata.get("success")).lower() == "true"

    def commands(self) -> commands.Commands:
        """Return each tick's action as a command, shape (ticks,). A choice that our world lacks counts as `none`."""
        actions = self._arrays_under("action")
        if "vector" in actions:
            raise RamcadeError(f"{self.env} is obfuscated: its actions name no keys. Use a dataset without VectorObf.")
        with _reading(ARRAYS):
            parts = {key: actions[key] for key in commands.KEYS} | {"camera": np.clip(actions["camera"], -180, 180)}
            for name in actions.keys() & commands.CHOICES.keys():
                parts[name] = np.where(np.isin(actions[name], commands.CHOICES[name]), actions[name], "none")
            return commands.encode(parts, len(self.rewards))

    def status(self, game: BlockGame) -> Arrays:
        """Return the parts of the observation other than the image, each of shape (ticks + 1, features)."""
        with _reading(ARRAYS):
            status = minerl.status(game, self._arrays_under("observation"))
            if not all(part.ndim == 2 and np.isfinite(part).all() for part in status.values()):
                raise ValueError("an observation is not a number")
        return status

    def frames(self, every: int = 1) -> Iterator[Bytes]:
        """Yield the frame before one in `every` ticks, and the frame after the last tick.

        The video may begin before the trajectory does, so the two are aligned by their ends.
        """
        last = len(self.rewards)
        tick = last - self.frame_count
        with _reading(VIDEO), _open_video(self.folder) as (container, stream):
            for frame in container.decode(stream):
                tick += 1
                if 0 <= tick <= last and (tick % every == 0 or tick == last):
                    yield frame.to_ndarray(width=minerl.SIDE, height=minerl.SIDE, format="rgb24").copy()
            if tick != last:
                raise ValueError("some of its frames are lost")

    def _arrays_under(self, prefix: str) -> Arrays:
        return {key.partition("$")[2]: array for key, array in self.arrays.items() if key.startswith(f"{prefix}$")}


def first_gains(arrays: Arrays, game: BlockGame | None) -> dict[str, int]:
    """Return after how many ticks each item was first gained, the earliest first.

    Treechop's logs and the diamond are in no inventory, so their rewards stand for them.
    """
    prefix = "observation$inventory$"
    gained = {key.removeprefix(prefix): np.diff(counts) > 0 for key, counts in arrays.items() if key.startswith(prefix)}
    if game and game.wanted in game.rewarded_items and game.wanted not in gained:
        gained[game.wanted] = arrays["reward"] >= (game.each | game.once)[game.wanted]
    ticks = {item: int(each.argmax()) + 1 for item, each in gained.items() if each.any()}
    return dict(sorted(ticks.items(), key=lambda entry: entry[1]))


def _find_trajectories(folder: Path) -> Iterator[Path]:
    """Yield each folder, up to two levels down, with arrays or a video. If it lacks one, reading it will say so."""
    patterns = ("*/" * depth + name for depth in range(3) for name in (ARRAYS, VIDEO))
    return (file.parent for pattern in patterns for file in folder.glob(pattern) if "__MACOSX" not in file.parts)


def _read_arrays(path: Path) -> Arrays:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_ARRAY_BYTES // MIB} MiB")
    with np.load(path, allow_pickle=False) as stored:
        arrays = {key: np.asarray(array) for key, array in minerl.flatten_keys(stored).items()}
    return {key: array.astype(str) if array.dtype.kind == "S" else array for key, array in arrays.items()}


@contextmanager
def _open_video(folder: Path) -> Iterator[tuple[Any, Any]]:
    # Naming the format keeps FFmpeg from taking the file for a playlist, and fetching what that names.
    with (folder / VIDEO).open("rb") as file, av.open(file, "r", format="mp4") as container:
        stream = container.streams.video[0]
        if max(stream.width, stream.height) > MAX_SIDE:
            raise ValueError(f"it is more than {MAX_SIDE:,} pixels a side")
        yield container, stream


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn any error in reading one of a trajectory's files into a DamagedTrajectoryError."""
    try:
        yield
    except KeyError as error:
        raise DamagedTrajectoryError(f"Its {name} lacks {error}.") from None
    except (RamcadeError, *_PYTHON_ERRORS, zipfile.BadZipFile, zlib.error, av.FFmpegError) as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise DamagedTrajectoryError(f"Its {name} cannot be used: {cause}.") from None
