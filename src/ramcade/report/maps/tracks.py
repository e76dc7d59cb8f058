"""The player's track through each episode, found by replaying many recordings at once with nothing drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ramcade.envs.make import make_env
from ramcade.tasks.console import ConsoleTask
from ramcade.tasks.recording import Recording
from ramcade.types import Indices, Mask

BATCH = 128


@dataclass(frozen=True)
class Track:
    """The player's positions in one episode: at the reset, and then after each step."""

    known: Mask
    map: Indices
    xy: Indices
    """Shape (steps + 1, 2)."""
    has_drifted: bool = False
    """Whether the replay differed from its recording."""

    def cells(self, size: int) -> set[tuple[int, ...]]:
        """Return the map, column and row of each cell that it visits."""
        return set(map(tuple, np.column_stack([self.map, self.xy // size])[self.known].tolist()))


def find_tracks(task: ConsoleTask, recordings: Sequence[Recording]) -> list[Track]:
    """Return the track of each recording. `task` must be `for_replay` of them all."""
    task = task.with_probes({}, novelty=False)
    by_length = sorted(range(len(recordings)), key=lambda index: recordings[index].length)
    tracks: dict[int, Track] = {}
    for first in range(0, len(recordings), BATCH):
        batch = {index: recordings[index] for index in by_length[first : first + BATCH]}
        tracks |= dict(zip(batch, _replay_together(task, batch), strict=True))
    return [tracks[index] for index in range(len(recordings))]


def _replay_together(task: ConsoleTask, batch: dict[int, Recording]) -> list[Track]:
    count, frame_skip = len(batch), task.frame_skip
    played = [recording.actions[recording.noops :] for recording in batch.values()]
    lengths = np.array([-(-len(inputs) // frame_skip) for inputs in played])
    inputs = np.array([np.pad(each, (0, lengths.max() * frame_skip - len(each))) for each in played])
    checksums: dict[int, list[tuple[int, int]]] = {}  # by frame: an env, and what its RAM should give
    with make_env(task, count) as envs:
        backend = envs.backend
        for env_id, (index, recording) in enumerate(batch.items()):
            options = task.reset_options(recording, f"Recording {index + 1}", skip_noops=True)
            backend.reset(np.array([env_id]), np.array([recording.seed]), options)
            for frame, checksum in recording.emulation.checksums if recording.emulation else []:
                checksums.setdefault(frame - recording.noops, []).append((env_id, checksum))
        has_drifted = np.zeros(count, bool)
        positions = []
        for step in range(lengths.max() + 1):
            frame = step * frame_skip
            if step:
                _, end_reasons = backend.advance(inputs[:, frame - frame_skip : frame], None, np.ones(count, bool))
                lengths = np.where(end_reasons, np.minimum(lengths, step), lengths)
            positions.append(backend.positions())
            for env_id, checksum in checksums.get(frame, []):
                has_drifted[env_id] |= checksum != backend.checksum(env_id)
    known, maps, xy = (np.stack([getattr(each, name) for each in positions], 1) for name in ("known", "map", "xy"))
    return [
        Track(known[env_id, :end], maps[env_id, :end], xy[env_id, :end], bool(has_drifted[env_id]))
        for env_id, end in enumerate(lengths + 1)
    ]
