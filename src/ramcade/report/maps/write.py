"""`write_maps`: the maps of a policy's episodes, or of recordings, as files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from ramcade.demos.recordings import Recordings
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.log import printable
from ramcade.report.maps.renderer import VIDEO_FPS, MapRenderer
from ramcade.report.maps.stitching import require_position, stitch
from ramcade.report.replays import RECORDING_OPTIONS, evaluate_for_display, recordings_as_made
from ramcade.report.video import SIGNATURES, encode, save_png
from ramcade.runs.evaluate import AnyPolicy, EvaluateOptions
from ramcade.runs.sources import PLAYERS, RECORDED, TRAINED_POLICIES, Source, open_source
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve

DEFAULT_EPISODES = 16


@dataclass(frozen=True)
class Maps:
    """The files that `write_maps` wrote, and what they show."""

    world: Path
    visits: Path
    flow: Path
    walkers: Path | None
    """The video of all the episodes' players, unless it was left out."""
    episodes: int
    cells: int
    """How many cells were visited."""
    maps: list[list[int]]
    """The ids of the maps that were seen, in the groups that were joined."""
    drifted: int = 0
    """How many of the replays differed from their recordings."""


def write_maps(
    source: AnyPolicy | Recordings,
    out: PathLike,
    *,
    beside: AnyPolicy | Recordings | None = None,
    video: bool = True,
    force: bool = False,
    **options: Unpack[EvaluateOptions],
) -> Maps:
    """Write world.png, visits.png, flow.png and walkers.mp4 into a folder, and return their paths.

    Args:
        source: a recording or a movie, or a list or folder of them; or any policy that `evaluate` takes.
        out: the folder.
        beside: a second source, such as an earlier policy. The video shows its episodes on the left.
        video: False leaves out walkers.mp4.
        force: replace files of those names even if they are not earlier maps.
        options: those of `evaluate`. A recording takes only `rom`, and a movie also `game` and `timing`.
    """
    folder = Path(out).expanduser()
    if folder.is_file():
        raise RamcadeError(f"{folder} is a file, and the maps need a folder. Use another --out.")
    world, visits, flow = (folder / name for name in ("world.png", "visits.png", "flow.png"))
    if beside is not None and not video:
        raise RamcadeError("`beside` is shown only in the video. Leave out one of --beside and --no-video.")
    walkers = folder / "walkers.mp4" if video else None
    for file in (world, visits, flow, walkers):
        if file:
            check_output(file, force, signature=SIGNATURES[file.suffix])

    sources = [open_source(each, *PLAYERS, *RECORDED) for each in (source, beside) if each is not None]
    # Beside a policy, which takes all the options, recordings take only those that say how to read them.
    has_policy = any(each.kind not in RECORDED for each in sources)
    reading: Any = {name: value for name, value in options.items() if name in RECORDING_OPTIONS}
    recordings, *second = (
        _episodes(each, reading if has_policy and each.kind in RECORDED else options) for each in sources
    )
    others = second[0] if second else []
    stitched = stitch(recordings + others, options.get("rom"))
    tracks, other_tracks = stitched.tracks[: len(recordings)], stitched.tracks[len(recordings) :]
    renderer = MapRenderer(stitched, tracks)
    save_png(world, renderer.world_image())
    save_png(visits, renderer.visits_image())
    save_png(flow, renderer.flow_image())
    if walkers:
        groups = [(_title(beside), other_tracks), (_title(source), tracks)] if others else [("", tracks)]
        write_bytes(walkers, encode(renderer.player_frames(groups), VIDEO_FPS, ".mp4").data)
    return Maps(
        world,
        visits,
        flow,
        walkers,
        episodes=len(recordings),
        cells=len(renderer.visit_counts),
        maps=[map_ids for _, map_ids in renderer.layout.groups],
        drifted=sum(track.has_drifted for track in tracks),
    )


def _title(source: object) -> str:
    return f"{printable(Path(source).name)}: " if isinstance(source, str | os.PathLike) else ""


def _episodes(source: Source, options: EvaluateOptions) -> list[Recording]:
    """Return a source's recordings, or those of the episodes that its policy plays."""
    if source.kind in RECORDED:
        if not (recordings := recordings_as_made(source, options)):
            raise RamcadeError("There is nothing to map. Give a run, or some recordings.")
        return recordings
    policy = source.value
    if source.kind in TRAINED_POLICIES:
        policy = source.policy()
        if options.get("game") is None:
            require_position(resolve(policy.task))  # Refuse before any long episodes are played.
    return evaluate_for_display(policy, DEFAULT_EPISODES, options).recordings
