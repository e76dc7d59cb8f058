"""Recordings of the block world as a dataset, and back."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from ramcade.blocks.commands import decode
from ramcade.blocks.worlds import TICK_RATE
from ramcade.demos.minerl.reader import ARRAYS, METADATA, VIDEO, Trajectory, skipping_damage, trajectory_folders
from ramcade.envs.blocks import spaces as minerl
from ramcade.envs.blocks.backend import BlockEnv
from ramcade.envs.retracing import fitted, retraced
from ramcade.errors import RamcadeError
from ramcade.files import new_folder, write_bytes
from ramcade.games.blocks import MINERL
from ramcade.tasks.recording import Recording, pack

VERSION = 4
OURS = "ramcade"
"""The key of the metadata that says that this is not Minecraft, and holds the recording but for its inputs."""


def write_dataset(recordings: Sequence[Recording], root: Path) -> list[Path]:
    """Add a trajectory for each. Nothing that is there is replaced."""
    for recording in recordings:
        if not recording.task.in_blocks:
            raise RamcadeError(f"{recording.task.nature}, and a MineRL dataset is of the block world.")
        if not recording.length:
            raise RamcadeError("One of the recordings has no steps. Leave it out.")
    if not (root / "VERSION").exists():
        write_bytes(root / "VERSION", str(VERSION).encode())
    return [_write(recording, root) for recording in recordings]


def read_recordings(folder: Path) -> Iterator[Recording]:
    """Undoes `write_dataset`."""
    for path in trajectory_folders(folder):
        with skipping_damage(path):
            trajectory = Trajectory.read(path)
            if not isinstance(facts := trajectory.metadata.get(OURS), dict):
                raise RamcadeError(
                    f"{path} was not played in ramcade's world, so it cannot be replayed there. `train --demos` takes "
                    "the dataset as it is."
                )
            yield Recording.parse(facts | {"inputs": pack(trajectory.commands().tolist())}, str(path / METADATA))


def _write(recording: Recording, root: Path) -> Path:
    task = fitted(recording.task.replace(obs=[MINERL], stack=1, frame_skip=1), [recording]).settled()
    columns: dict[str, list[Any]] = defaultdict(list)
    video, rewards = io.BytesIO(), []
    with closing(BlockEnv(task, 1, 1)) as envs, av.open(video, "w", format="mp4") as container:
        envs.autoreset = False
        stream = container.add_stream("libx264", TICK_RATE, {"crf": "12", "preset": "veryfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = minerl.SIDE, minerl.SIDE, "yuv420p"
        for played in chain([None], retraced(envs, recording, "A recording")):
            rewards += [played[1][1][0]] if played else []
            seen = minerl.flatten_keys(envs.observation_of(0))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(seen.pop(minerl.POV), format="rgb24")))
            for key, value in seen.items():
                columns[f"observation${key}"].append(value)
        container.mux(stream.encode())
    game, steps = envs.game, len(rewards)
    arrays: dict[str, Any] = {key: np.array(column) for key, column in columns.items()}
    arrays |= {f"action${key}": part for key, part in decode(recording.actions[:steps], game.all_choices).items()}
    np.savez_compressed(packed := io.BytesIO(), reward=np.array(rewards, np.float32), **arrays)

    stem = f"v{VERSION}_{OURS}_{recording.made_by}"
    folder = new_folder(lambda number: root / game.minerl / f"{stem}-{number}_0-{steps}")
    metadata = {
        "success": any(episode.outcome.success for episode in envs.finished),
        "duration_ms": 1000 * steps // TICK_RATE,
        "duration_steps": steps,
        "total_reward": float(sum(rewards)),
        "stream_name": folder.name,
        "true_video_frame_count": steps + 1,
        OURS: recording.model_dump(mode="json", exclude={"inputs"}),
    }
    files = {METADATA: json.dumps(metadata).encode(), VIDEO: video.getvalue(), ARRAYS: packed.getvalue()}
    for name, data in files.items():
        write_bytes(folder / name, data)
    return folder
