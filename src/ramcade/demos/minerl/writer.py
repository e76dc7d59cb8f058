"""Converting recordings of the block world to a MineRL dataset, and back."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np

from ramcade.blocks.commands import decode
from ramcade.blocks.world import TICK_RATE
from ramcade.demos.minerl.reader import (
    ARRAYS,
    METADATA,
    RECORDING_KEY,
    SUBTASKS_KEY,
    VIDEO,
    Trajectory,
    first_gains,
    skip_if_damaged,
    trajectory_folders,
)
from ramcade.envs.blocks import spaces as minerl
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.errors import RamcadeError
from ramcade.files import new_folder, write_bytes
from ramcade.games.blocks import MINERL
from ramcade.tasks.blocks import BlockTask
from ramcade.tasks.recording import Recording, pack
from ramcade.tasks.resolve import resolve_recording

VERSION = 4
ENCODER_OPTIONS = {"crf": "12", "preset": "veryfast", "threads": "1"}


def write_dataset(recordings: Sequence[Recording], root: Path) -> list[Path]:
    """Add a trajectory to a dataset for each recording, and return their folders. Nothing in it is replaced."""
    tasks = [resolve_recording(each).require_blocks("a MineRL dataset is of the block world") for each in recordings]
    if not all(recording.length for recording in recordings):
        raise RamcadeError("One of the recordings has no steps. Leave it out.")
    if not (root / "VERSION").exists():
        write_bytes(root / "VERSION", str(VERSION).encode())
    return [_write_trajectory(recording, task, root) for recording, task in zip(recordings, tasks, strict=True)]


def dataset_recordings(folder: Path) -> Iterator[Recording]:
    """Yield the recordings that `write_dataset` made a dataset from."""
    for path in trajectory_folders(folder):
        with skip_if_damaged(path):
            trajectory = Trajectory.read(path)
            stored = trajectory.metadata.get(RECORDING_KEY)
            if not isinstance(stored, dict):
                raise RamcadeError(
                    f"{path} was not played in ramcade's world, so it cannot be replayed there. `train --demos` takes "
                    "the dataset as it is."
                )
            yield Recording.parse(stored | {"inputs": pack(trajectory.commands().tolist())}, str(path / METADATA))


def _write_trajectory(recording: Recording, task: BlockTask, root: Path) -> Path:
    """Replay a recording with MineRL's observations, write it as one trajectory, and return its folder."""
    task = task.replace(obs=[MINERL], stack=1, frame_skip=1)
    observations: dict[str, list[Any]] = defaultdict(list)
    rewards = []
    success = False
    video = io.BytesIO()
    with make_env(task, threads=1) as envs, av.open(video, "w", format="mp4") as container:
        stream = container.add_stream("libx264", TICK_RATE, ENCODER_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        stream.width = stream.height = minerl.SIDE
        stream.pix_fmt = "yuv420p"
        for tick, step in enumerate(replay(recording, envs, name="A recording")):
            if tick > 0:  # The first is the reset.
                rewards.append(step.rewards[0])
            if step.episodes:
                success = step.episodes[0].outcome.success
            parts = minerl.flatten_keys(envs.observation(0))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(parts.pop(minerl.POV), format="rgb24")))
            for key, value in parts.items():
                observations[key].append(value)
        container.mux(stream.encode())

    steps = len(rewards)
    actions = decode(recording.actions[:steps], task.game.all_choices)
    arrays: dict[str, Any] = {"reward": np.array(rewards, np.float32)}
    arrays |= {f"observation${key}": np.array(values) for key, values in observations.items()}
    arrays |= {f"action${key}": values for key, values in actions.items()}
    npz = io.BytesIO()
    np.savez_compressed(npz, **arrays)

    stem = f"v{VERSION}_ramcade_{recording.made_by}"
    folder = new_folder(lambda number: root / task.game.minerl / f"{stem}-{number}_0-{steps}")
    metadata = {
        "success": success,
        "duration_ms": 1000 * steps // TICK_RATE,
        "duration_steps": steps,
        "total_reward": float(sum(rewards)),
        "stream_name": folder.name,
        "true_video_frame_count": steps + 1,
        SUBTASKS_KEY: first_gains(arrays, task.game),
        RECORDING_KEY: recording.model_dump(mode="json", exclude={"inputs"}),
    }
    write_bytes(folder / METADATA, json.dumps(metadata).encode())
    write_bytes(folder / VIDEO, video.getvalue())
    write_bytes(folder / ARRAYS, npz.getvalue())
    return folder
