"""Reading and validating the rows of a run's logs, metrics.jsonl and episodes.jsonl."""

import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import MIB

Row = dict[str, Any]

RECENT_EPISODES = 100
"""The logged means are over this many training episodes."""
MAX_LINE_BYTES = MIB
MAX_MAGNITUDE = 1e300
"""A larger number is taken for damage, since sums of such numbers would overflow."""
METRIC_KEYS = {"steps", "seconds", "core_seconds", "recent_episodes", "mean_return", "success_rate"}
EPISODE_KEYS = {"steps", "start", "return", "length", "ending", "score", "terms"}


def read_rows(path: Path, is_valid: Callable[[Row], bool]) -> Iterator[Row]:
    """Yield the rows of a JSON Lines log. Damaged lines are left out, with one warning at the end."""
    damaged = first_damaged = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
                try:
                    row = json.loads(line)
                except (ValueError, RecursionError):
                    row = None
                if isinstance(row, dict) and is_valid(row):
                    yield row
                elif line.endswith(b"\n") and line.strip():  # A line with no end is still being written.
                    damaged += 1
                    first_damaged = first_damaged or number
    except (FileNotFoundError, IsADirectoryError):
        return
    except OSError as error:
        raise RamcadeError(f"Cannot read the log {path}: {error.strerror}.") from error
    if damaged:
        which = f"line {first_damaged:,}" + (f" and {damaged - 1:,} more" if damaged > 1 else "")
        warnings.warn(f"{path} is damaged. Leaving out {which}.", RamcadeWarning, stacklevel=2)


def is_metrics_row(row: Row) -> bool:
    """Return whether a row has every metric that readers rely on, and holds only numbers and nulls."""
    return (
        row.keys() >= METRIC_KEYS
        and _is_count(row["steps"])
        and _is_number(row["seconds"])
        and _is_number(row["core_seconds"])
        and all(value is None or _is_number(value) for value in row.values())
    )


def is_episode_row(row: Row) -> bool:
    """Return whether a row has every field of an episode, each of the right type."""
    return (
        row.keys() >= EPISODE_KEYS
        and _is_count(row["steps"])
        and _is_count(row["length"])
        and _is_number(row["return"])
        and (row["score"] is None or _is_number(row["score"]))
        and isinstance(row["start"], str)
        and isinstance(row["ending"], str)
        and isinstance(row["terms"], dict)
        and all(map(_is_number, row["terms"].values()))
    )


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -MAX_MAGNITUDE < value < MAX_MAGNITUDE
