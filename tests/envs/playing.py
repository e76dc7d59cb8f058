"""Envs that record, and replays that a test can look into."""

from dataclasses import dataclass

import numpy as np

from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.tasks.resolve import configure, resolve, resolve_recording


def recording_env(game, num_envs=1, **options):
    return make_env(resolve(configure(game, options)), num_envs, record="script")


def replay_env(recording, rom=None):
    return make_env(resolve_recording(recording, rom).without_observations())


@dataclass
class Replayed:
    ram: np.ndarray
    """After each number of frames, from 0."""
    save_state: bytes
    """At the end."""
    identity: tuple
    """The hash, the timing and the mapper of the console."""


def replayed(recording, rom=None, on_drift=None):
    """Replay an NES recording frame by frame."""
    with replay_env(recording, rom) as envs:
        console = envs.backend.console
        ram = [console.ram[0].copy() for _ in replay(recording, envs, frame_by_frame=True, on_drift=on_drift)]
        return Replayed(np.array(ram), console.save(), (console.sha1, console.timing, console.rom.mapper))
