"""`write_maps`: a run's or some recordings' maps, as files."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ramcade.agents.policy import Policy
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.recordings import SUFFIX, Recording, read_demos
from ramcade.report.maps.drawing import VIDEO_RATE, Atlas
from ramcade.report.maps.surveying import survey
from ramcade.report.video import encode, save_png
from ramcade.runs.evaluation import WeakEvidence, evaluate, find_policy

EPISODES = 16


@dataclass(frozen=True)
class Maps:
    world: Path
    visits: Path
    flow: Path
    walkers: Path | None
    episodes: int
    cells: int
    """How many were visited."""
    maps: list[list[int]]
    """The maps that were seen, in the groups that were joined."""


def write_maps(source: Any, out: PathLike, *, video: bool = True, rom: str | None = None, **choices: Any) -> Maps:
    """Write world.png, visits.png, flow.png and walkers.mp4 into a folder.

    The source is a recording, or a list or folder of them; or anything that `evaluate` takes, with its choices."""
    folder = Path(out).expanduser()
    if folder.is_file():
        raise RamcadeError(f"{folder} is a file, and the maps need a folder. Use another --out.")
    recordings = _episodes(source, rom, {key: value for key, value in choices.items() if value is not None})
    atlas = Atlas(survey(recordings, rom))
    for name, image in {"world": atlas.world(), "visits": atlas.heat(), "flow": atlas.flow()}.items():
        save_png(folder / f"{name}.png", np.asarray(image))
    if video:
        write_bytes(folder / "walkers.mp4", encode(atlas.walkers(), VIDEO_RATE, ".mp4").data)
    files = [folder / name for name in ("world.png", "visits.png", "flow.png")]
    groups = [maps for _, maps in atlas.sheet.labels]
    return Maps(
        files[0],
        files[1],
        files[2],
        folder / "walkers.mp4" if video else None,
        len(recordings),
        len(atlas.visits),
        groups,
    )


def _episodes(source: Any, rom: str | None, choices: dict[str, Any]) -> list[Recording]:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    recorded = path and (path.suffix.lower() == SUFFIX or any(path.glob(f"*{SUFFIX}")))
    if recorded or isinstance(source, Recording | list | tuple):
        if choices:
            raise RamcadeError(f"A recording plays as it was made, so {next(iter(choices))!r} cannot apply. Remove it.")
        if not (recordings := read_demos(source)):
            raise RamcadeError("There is nothing to map. Give a run, or some recordings.")
        return recordings
    policy = find_policy(source) if path else source
    if isinstance(policy, Policy) and policy.task.on_console and "game" not in choices:
        policy.task.load_game().needed_position("A map")  # before any long episodes are played
    with warnings.catch_warnings(action="ignore", category=WeakEvidence):  # a map claims no figure
        return evaluate(policy, choices.pop("episodes", EPISODES), rom=rom, **choices).recordings
