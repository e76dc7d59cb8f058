"""What the audit reports."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ramcade.tasks.recording import Recording

Kind = Literal["spike", "never_pays", "first_step", "wrap", "farming", "stalling"]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    term: str
    message: str
    suggestion: str
    """A change to the game file."""
    recording: Recording = field(repr=False)
    """Play that ends with the moment."""
    files: list[Path] = field(default_factory=list)
    """The recording and a clip of its end, if they were written."""


@dataclass(frozen=True)
class Share:
    term: str
    share: float
    """Of all that was paid or taken."""
    mean: float
    """For an episode."""
    steps: int
    """On how many it paid."""
    least: float
    most: float


@dataclass(frozen=True)
class Audit:
    findings: list[Finding]
    shares: list[Share]
    shares_of: str
    """Whose play the shares are of."""
    steps: int
    """How many were looked at."""
    notes: list[str]
    """What could not be checked."""
