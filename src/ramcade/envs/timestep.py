"""What an env's step returns, and the statistics of a finished episode."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramcade.envs.backend import EndReason, Inputs
from ramcade.tasks.recording import Outcome, Recording
from ramcade.types import Floats, Info, Mask

# These tables are indexed by EndReason. `ENDINGS` gives the string for `info["ending"]`.
TERMINATES = np.array([EndReason.NONE < reason < EndReason.TIME_LIMIT for reason in EndReason])
TRUNCATES = np.array([reason >= EndReason.TIME_LIMIT for reason in EndReason])
ENDINGS = np.array([reason.name.lower() for reason in EndReason], object)
ENDINGS[EndReason.NONE] = ""
ENDINGS[EndReason.SUCCESS_AT_LIMIT] = "success"


def outcome_signs(endings: NDArray[Any]) -> NDArray[np.int8]:
    """Return 1 for each of ENDINGS that is a success, -1 for a failure or a stall, and otherwise 0."""
    is_bad = (endings == "failure") | (endings == "stalled")
    return np.select([endings == "success", is_bad], [1, -1]).astype(np.int8)


@dataclass(frozen=True)
class Episode:
    """The statistics of one finished episode."""

    seed: int
    start: str
    outcome: Outcome
    terms: dict[str, float]
    """The episode's total of each reward term."""
    recording: Recording | None


@dataclass(frozen=True)
class TimeStep:
    """The result of a step of every env: Gymnasium's five values, and what they leave out."""

    observations: Any
    rewards: Floats
    terminated: Mask
    truncated: Mask
    info: Info
    inputs: Inputs
    """What was really played, after sticky actions, shape (num_envs, frames)."""
    reward_terms: Floats
    """Shape (num_envs, terms)."""
    episodes: dict[int, Episode]
    """The episodes that this step ended, by env id."""

    @property
    def dones(self) -> Mask:
        return self.terminated | self.truncated


def final_observations(info: Info, mask: Mask) -> Any:
    """Return the last observations of the masked envs' episodes as a batch, from the `info` of a same-step reset."""
    finals = list(info["final_obs"][mask])
    if isinstance(finals[0], dict):
        return {name: np.stack([final[name] for final in finals]) for name in finals[0]}
    return np.stack(finals)
