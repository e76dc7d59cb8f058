"""The arrays that the rollout kernel works on, in groups. Unless it says otherwise, each has a row for each env."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ramcade.types import Bytes, Floats, Floats32, Indices


class Consoles(NamedTuple):
    memory: Bytes
    """Each machine as raw bytes. Its console RAM comes first."""
    run_frame: int
    cartridge: int
    start_states: Bytes
    """Shape (starts, no-ops + 1, bytes)."""
    progress: NDArray[Any]
    previous_ram: Bytes


class Activity(NamedTuple):
    """The arrays of `RamActivity`. They are empty if it is not being counted."""

    previous_ram: Bytes
    previous_wram: Bytes
    wram_offset: int
    counts: NDArray[np.int32]
    """For the calling thread alone, one for each byte."""


class Controls(NamedTuple):
    """How actions become buttons, and when an episode is cut short."""

    buttons: Indices
    """For each action."""
    press_frames: int
    sticky: float
    max_frames: int
    frozen_frames: int


class Program(NamedTuple):
    """A program of the rules, and where the bytes that it reads are in a machine."""

    code: Indices
    columns: Indices
    offsets: Indices
    trace: Bytes
    """Those bytes after each frame of a step, shape (envs, frames, bytes)."""


class RuleRows(NamedTuple):
    """The rules' table, with a column for each env, and which of its rows hold what."""

    values: Floats
    terms: Indices
    ending: int
    first_frame: int
    score: int
    novelty: Indices
    """The rows of the cell novelty term, as `novelty` orders them. Empty if there is none."""
    novelty_term: int


class Observations(NamedTuple):
    """The observation's two parts, each with its stack flattened. Either may be empty."""

    floats: Floats32
    feature_rows: Indices
    bytes: Bytes
    byte_offsets: Indices


class Steps(NamedTuple):
    """What the kernel returns, shape (steps, envs, ...). See `Rollout`."""

    floats: Floats32
    bytes: Bytes
    final_floats: Floats32
    final_bytes: Bytes
    scores: Floats32
    actions: Indices
    inputs: Indices
    reward_terms: Floats
    rewards: Floats
    end_reasons: Indices
    episodes: NDArray[Any]
    """Of EPISODE. This and the next are filled in only where an env was reset."""
    episode_terms: Floats
    lengths: Indices


EPISODE = np.dtype([("seed", np.int64), ("start", np.int64), ("frames", np.int64), ("score", np.float64)])
