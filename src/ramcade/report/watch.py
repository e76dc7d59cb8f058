"""`watch`: a video of a recording, or of episodes that a policy plays."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Unpack

import numpy as np

from ramcade.demos.recordings import Recordings
from ramcade.envs.playback import render_sound
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.report.replays import RenderedReplay, evaluate_for_display, recordings_as_made
from ramcade.report.video import SIGNATURES, Video, encode, video_suffix
from ramcade.runs.evaluate import AnyPolicy, EvaluateOptions
from ramcade.runs.sources import PLAYERS, RECORDED, Source, SourceKind, open_source
from ramcade.tasks.recording import Recording
from ramcade.types import Bytes

DEFAULT_EPISODES = 10
DEFAULT_GRID_EPISODES = 16
MAX_GRID_EPISODES = 100
MAX_SPEED = 1000
MAX_GRID_WIDTH = 2560
TILE_BORDER = 2


def watch(
    source: AnyPolicy | Recordings,
    out: PathLike | None = None,
    *,
    grid: bool = False,
    speed: int = 1,
    force: bool = False,
    **options: Unpack[EvaluateOptions],
) -> Video:
    """Return a video of a recording, or of the best episode that a policy plays. It shows inline in a notebook.

    Args:
        source: a Recording, its file or a movie; or any policy that `evaluate` takes.
        out: an .mp4 or .gif file to write it to.
        grid: tile all the episodes. The source may then be a list or a folder of recordings.
        speed: show one frame in so many. At 1, an .mp4 of one NES episode has sound.
        force: replace `out` even if it is not an earlier video of ramcade's.
        options: those of `evaluate`. A recording takes only `rom`, and a movie also `game` and `timing`.
    """
    suffix = video_suffix(out)
    if not isinstance(speed, int) or not 1 <= speed <= MAX_SPEED:
        raise RamcadeError(f"The speed is a whole number from 1 to {MAX_SPEED:,}, not {speed!r}.")
    if out is not None:
        check_output(out, force, signature=SIGNATURES[suffix])
    opened = open_source(source, *PLAYERS, *RECORDED)
    if opened.kind in RECORDED:
        recordings, caption = _recorded_episodes(opened, grid, options)
    else:
        recordings, caption = _played_episodes(opened, grid, options)

    every = speed
    if grid and recordings[0].emulation:
        every *= 2  # In a grid, half of a console's frames are enough.
    replays = [RenderedReplay(recording, options.get("rom"), every) for recording in recordings]
    frames = _tile([replay.frames for replay in replays]) if grid else replays[0].frames
    sound = render_sound(recordings[0], options.get("rom")) if speed == 1 and not grid else ()
    video = encode(frames, replays[0].fps * speed, suffix, sound)

    results = [replay.finish() for replay in replays]
    num_drifted = sum(result.drifted for result in results)
    if not grid:
        caption += results[0].caption
    elif num_drifted:
        caption += f", of which the replay differs in {num_drifted}"
    video = replace(video, caption=caption, drifted=num_drifted > 0)
    if out is None:
        return video
    write_bytes(out, video.data)
    return replace(video, path=Path(out).expanduser())


def _recorded_episodes(source: Source, grid: bool, options: EvaluateOptions) -> tuple[list[Recording], str]:
    """Return a source's recordings, and the start of their caption."""
    if source.kind is SourceKind.RECORDING:
        recordings = recordings_as_made(source, options)
        return recordings, f"a recording ({recordings[0].made_by})"
    if not grid:
        raise RamcadeError("Several recordings are shown as a grid. Add --grid (grid=True), or give one of them.")
    recordings = recordings_as_made(source, options)
    _check_grid_size(len(recordings))
    return recordings, f"{len(recordings)} recordings"


def _played_episodes(source: Source, grid: bool, options: EvaluateOptions) -> tuple[list[Recording], str]:
    """Evaluate a policy, and return the recordings to show and the start of their caption."""
    if grid:
        if (episodes := options.get("episodes")) is not None:
            _check_grid_size(episodes)
        recordings = evaluate_for_display(source.value, DEFAULT_GRID_EPISODES, options).recordings
        return recordings, f"{len(recordings)} episodes"
    evaluation = evaluate_for_display(source.value, DEFAULT_EPISODES, options)
    count = len(evaluation.episodes)
    return [evaluation.best], f"the best of {count:,} episodes" if count > 1 else "one episode"


def _check_grid_size(count: int) -> None:
    if count not in range(1, MAX_GRID_EPISODES + 1):
        raise RamcadeError(f"A grid shows from 1 to {MAX_GRID_EPISODES} episodes, not {count}.")


def _tile(episodes: list[Iterator[Bytes]]) -> Iterator[Bytes]:
    """Yield frames that show all the episodes in a grid. An episode that has ended keeps its last frame, dimmed."""
    columns = math.ceil(math.sqrt(len(episodes)))
    rows = math.ceil(len(episodes) / columns)
    grid = None
    ended = set()
    for frames in zip_longest(*episodes):
        if grid is None:
            shape = next(frame for frame in frames if frame is not None).shape
            stride = math.ceil(columns * shape[1] / MAX_GRID_WIDTH)
            height, width = (math.ceil(side / stride) + TILE_BORDER for side in shape[:2])
            grid = np.zeros((rows * height + TILE_BORDER, columns * width + TILE_BORDER, 3), np.uint8)
        for index, frame in enumerate(frames):
            row, column = divmod(index, columns)
            top, left = row * height, column * width
            tile = grid[top + TILE_BORDER : top + height, left + TILE_BORDER : left + width]
            if frame is not None:
                if frame.shape != shape:
                    raise RamcadeError("These recordings have screens of different sizes. Tile those of one console.")
                tile[:] = frame[::stride, ::stride]
            elif index not in ended:
                tile //= 3
                ended.add(index)
        yield grid.copy()
