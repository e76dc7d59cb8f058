"""`write_maps`: a run's or some recordings' maps, as files."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.policies.policy import Policy
from ramcade.report.maps.drawing import VIDEO_RATE, Atlas
from ramcade.report.maps.surveying import survey
from ramcade.report.replays import given_choices, holds_recordings, read_recordings
from ramcade.report.video import SIGNATURES, encode, save_png
from ramcade.runs.evaluate import WeakEvidence, evaluate, find_policy
from ramcade.tasks.recording import Recording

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
    drifted: int = 0
    """How many of the replays differed from their recordings."""


def write_maps(
    source: Any, out: PathLike, *, video: bool = True, rom: str | None = None, force: bool = False, **choices: Any
) -> Maps:
    """Write world.png, visits.png, flow.png and walkers.mp4 into a folder.

    The source is a recording or a movie, or a list or folder of them; or anything that `evaluate` takes, with its
    choices. Earlier maps are replaced, and other files of those names only with `force`."""
    folder = Path(out).expanduser()
    if folder.is_file():
        raise RamcadeError(f"{folder} is a file, and the maps need a folder. Use another --out.")
    files = [folder / name for name in ("world.png", "visits.png", "flow.png")]
    walkers = folder / "walkers.mp4" if video else None
    for file in filter(None, [*files, walkers]):
        check_output(file, force, signature=SIGNATURES[file.suffix])
    recordings = _episodes(source, rom, given_choices(choices))
    atlas = Atlas(survey(recordings, rom))
    for file, image in zip(files, (atlas.world(), atlas.heat(), atlas.flow()), strict=True):
        save_png(file, np.asarray(image))
    if walkers:
        write_bytes(walkers, encode(atlas.walkers(), VIDEO_RATE, ".mp4").data)
    world, visits, flow = files
    groups = [maps for _, maps in atlas.sheet.labels]
    return Maps(world, visits, flow, walkers, len(recordings), len(atlas.visits), groups, atlas.survey.drifted)


def _episodes(source: Any, rom: str | None, choices: dict[str, Any]) -> list[Recording]:
    if holds_recordings(source):
        if not (recordings := read_recordings(source, rom, choices)):
            raise RamcadeError("There is nothing to map. Give a run, or some recordings.")
        return recordings
    policy = find_policy(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(policy, Policy) and policy.task.on_console and "game" not in choices:
        policy.task.load_game().require_position("A map")  # before any long episodes are played
    with warnings.catch_warnings(action="ignore", category=WeakEvidence):  # a map claims no figure
        return evaluate(policy, choices.pop("episodes", EPISODES), rom=rom, **choices).recordings
