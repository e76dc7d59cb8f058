"""What the page is sent about a frame, and about a run."""

import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ramcade.errors import RamcadeError
from ramcade.runs.run import METRICS, Run
from ramcade.studio.adapters import Json
from ramcade.studio.timeline import Timeline

LIVE_SECONDS = 30
"""A run whose log has grown within this time is shown as training."""
MAX_CURVE_POINTS = 300


class FrameView(NamedTuple):
    data: bytes
    """The length of a JSON header in four big-endian bytes, the header, the picture as RGB, and the RAM regions."""


def frame_view(timeline: Timeline, policy_outputs: Json | None = None) -> FrameView:
    """Return the current frame's picture, RAM, variables and rewards."""
    backend, end = timeline.envs.backend, timeline.end
    picture = backend.render(0)
    height, width, _ = picture.shape
    regions = timeline.adapter.ram_regions()
    term_totals = zip(backend.reward_terms, timeline.envs.episode_terms[0], strict=True)
    header = {
        "frame": timeline.frame,
        "length": timeline.length,
        "size": (width, height),
        "regions": [(address, len(contents)) for address, contents in regions],
        "variables": [(name, _json_number(values[0])) for name, values in backend.variables().items()],
        "terms": [(name, _json_number(total)) for name, total in term_totals],
        "end": {"frame": end.frame, "ending": end.outcome.ending} if end else None,
        "drifted_at": timeline.drifted_at,
        "agent": policy_outputs,
    }
    encoded = json.dumps(header).encode()
    ram = b"".join(contents.tobytes() for _, contents in regions)
    return FrameView(len(encoded).to_bytes(4) + encoded + picture.tobytes() + ram)


def describe_run(name: str, path: Path, with_curve: bool = False) -> Json:
    """Return a run's game, agent, state and perhaps learning curve, or else why it cannot be read."""
    try:
        run = Run.open(path)
    except RamcadeError as error:
        return {"name": name, "problem": str(error)}
    log = path / METRICS
    live = log.is_file() and time.time() - log.stat().st_mtime < LIVE_SECONDS
    description = {"name": name, "game": Path(run.config.task.game).name, "agent": run.config.agent, "live": live}
    return description | _learning_curve(run) if with_curve else description


def _learning_curve(run: Run) -> Json:
    rows = [row for row in run.metrics() if row.get("mean_return") is not None]
    if len(rows) > MAX_CURVE_POINTS:
        rows = [rows[index] for index in np.linspace(0, len(rows) - 1, MAX_CURVE_POINTS, dtype=int)]
    return {key: [row[key] for row in rows] for key in ("steps", "mean_return", "success_rate")}


def _json_number(number: Any) -> float | None:
    """Return a number as a float, or None if it is NaN or infinite, which JSON cannot hold."""
    return float(number) if math.isfinite(number) else None
