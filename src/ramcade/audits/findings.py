"""The result of an audit."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ramcade.tasks.recording import Recording

FindingKind = Literal["spike", "windfall", "never_pays", "first_step", "wrap", "farming", "stalling"]


@dataclass(frozen=True)
class Finding:
    """One fault of one reward term."""

    kind: FindingKind
    term: str
    message: str
    suggestion: str
    """A change to try in the game file."""
    recording: Recording = field(repr=False)
    """An episode that ends where the fault shows."""
    files: list[Path] = field(default_factory=list)
    """The recording and a video clip of its end, if they were written."""


@dataclass(frozen=True)
class Share:
    """The statistics of one reward term."""

    term: str
    share: float
    """Its fraction of the sum of all terms' absolute rewards."""
    mean: float
    """Its mean total for an episode."""
    steps: int
    """The number of steps on which it was not 0."""
    least: float
    """Its lowest reward on those steps."""
    most: float
    """Its highest."""


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    shares: list[Share]
    shares_of: str
    """Which episodes the shares were measured on, in words."""
    steps: int
    """The number of steps that were examined."""
    notes: list[str]
    """What could not be checked."""
