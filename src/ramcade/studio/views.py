"""What the page is shown of a frame, and of a run."""

import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ramcade.envs.console.backend import ConsoleEnv
from ramcade.errors import RamcadeError
from ramcade.runs.run import METRICS, Run
from ramcade.studio.timeline import Timeline

Facts = dict[str, Any]

LIVE_SECONDS = 30
"""A run whose log grew this lately is taken to be training."""
CURVE_POINTS = 300
PAGE = 256


class View(NamedTuple):
    data: bytes
    """The length of some JSON in four bytes, the JSON, the picture as RGB, and the RAM."""


def view(timeline: Timeline, agent: Facts | None = None) -> View:
    envs, picture, info = timeline.envs, timeline.envs.screen(), timeline.info
    regions = []
    if isinstance(envs, ConsoleEnv):
        kind, console = envs.game.spec, envs.console
        used = np.flatnonzero(console.wram[0]) // PAGE  # most of cartridge RAM is often blank
        pages = [(kind.wram.start + at, console.wram[0, at : at + PAGE]) for at in (PAGE * np.unique(used)).tolist()]
        regions = [(kind.ram.start, console.ram[0]), *pages]
    facts = {
        "frame": timeline.frame,
        "length": len(timeline.inputs),
        "size": picture.shape[1::-1],
        "regions": [(first, len(memory)) for first, memory in regions],
        "variables": [
            (k, _finite(v[0])) for k, v in info.items() if f"_{k}" in info and k not in ("ending", "success")
        ],
        "terms": list(zip(envs.term_names, map(_finite, envs.paid[0]), strict=True)),
        "ending": timeline.outcome and (timeline.outcome.ending, timeline.outcome.steps),
        "drifted_at": timeline.drifted_at,
        "agent": agent,
    }
    text = json.dumps(facts).encode()
    return View(
        b"".join([len(text).to_bytes(4), text, picture.tobytes(), *(memory.tobytes() for _, memory in regions)])
    )


def run_facts(name: str, path: Path, curve: bool = False) -> Facts:
    try:
        run = Run.open(path)
    except RamcadeError as error:
        return {"name": name, "problem": str(error)}
    log = path / METRICS
    live = log.is_file() and time.time() - log.stat().st_mtime < LIVE_SECONDS
    facts = {"name": name, "game": Path(run.config.task.game).name, "agent": run.config.agent, "live": live}
    if not curve:
        return facts
    rows = [row for row in run.metrics() if row.get("mean_return") is not None]
    kept = [rows[i] for i in np.unique(np.linspace(0, len(rows) - 1, CURVE_POINTS, dtype=int))] if rows else []
    return facts | {key: [row[key] for row in kept] for key in ("steps", "mean_return", "success_rate")}


def _finite(number: Any) -> float | None:
    return float(number) if math.isfinite(number) else None
