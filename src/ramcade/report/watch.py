"""`watch`: a recording, or episodes of a policy, as a video."""

import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.report.replays import Playback, given_choices, holds_recordings, read_recordings
from ramcade.report.video import SIGNATURES, Video, encode, video_suffix
from ramcade.tasks.recording import Recording
from ramcade.types import Bytes

EPISODES, GRID_EPISODES, MAX_GRID = 10, 16, 100
MAX_SPEED = 1000
GRID_WIDTH, BORDER = 2560, 2


def watch(
    source: Any,
    out: PathLike | None = None,
    *,
    rom: str | None = None,
    grid: bool = False,
    speed: int = 1,
    force: bool = False,
    **choices: Any,
) -> Video:
    """Draw a Recording, its file or an .fm2 movie; or the best episode of what `evaluate` takes, with its choices.

    `grid` tiles all the episodes instead, and also takes a list or a folder of recordings. `speed` shows one frame in
    so many. The result shows inline in a notebook. `out` also writes it to an .mp4 or .gif file, which may
    replace an earlier video of ramcade's, and any other file only with `force`.
    """
    suffix = video_suffix(out)
    if not isinstance(speed, int) or not 1 <= speed <= MAX_SPEED:
        raise RamcadeError(f"The speed is a whole number from 1 to {MAX_SPEED:,}, not {speed!r}.")
    if out is not None:
        check_output(out, force, signature=SIGNATURES[suffix])
    recordings, caption = _episodes(source, rom, grid, given_choices(choices))
    every = speed * (2 if grid and recordings[0].emulation else 1)  # in a grid, half of a console's frames are enough
    playbacks = [Playback(recording, rom, every) for recording in recordings]
    frames = _tiled([playback.frames for playback in playbacks]) if grid else playbacks[0].frames
    video = encode(frames, playbacks[0].rate * speed, suffix)
    endings = [playback.finish() for playback in playbacks]
    drifted = sum(differs for differs, _ in endings)
    if not grid:
        caption += endings[0][1]
    elif drifted:
        caption += f", of which the replay differs in {drifted}"
    video = replace(video, caption=caption, drifted=bool(drifted))
    if out is None:
        return video
    write_bytes(out, video.data)
    return replace(video, path=Path(out).expanduser())


def _episodes(source: Any, rom: str | None, grid: bool, choices: dict[str, Any]) -> tuple[list[Recording], str]:
    if holds_recordings(source):
        several = isinstance(source, list | tuple) or (
            isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
        )
        if several and not grid:
            raise RamcadeError("Several recordings are shown as a grid. Add --grid (grid=True), or give one of them.")
        recordings = read_recordings(source, rom, choices)
        _check_grid(len(recordings))
        return recordings, f"{len(recordings)} recordings" if several else f"a recording ({recordings[0].made_by})"
    from ramcade.runs.evaluate import (
        WeakEvidence,  # a recording alone needs no torch
        evaluate,  # a recording alone needs no torch
    )

    episodes = choices.pop("episodes", GRID_EPISODES if grid else EPISODES)
    if grid:
        _check_grid(episodes)
    with warnings.catch_warnings(action="ignore", category=WeakEvidence):  # a video claims no figure
        result = evaluate(source, episodes, rom=rom, **choices)
    count = len(result.episodes)
    if grid:
        return result.recordings, f"{count} episodes"
    return [result.best], f"the best of {count:,} episodes" if count > 1 else "one episode"


def _check_grid(count: int) -> None:
    if count not in range(1, MAX_GRID + 1):
        raise RamcadeError(f"A grid shows from 1 to {MAX_GRID} episodes, not {count}.")


def _tiled(streams: list[Iterator[Bytes]]) -> Iterator[Bytes]:
    """An episode that has ended stays, dimmed."""
    columns, sheet, ended = math.ceil(math.sqrt(len(streams))), None, set()
    for frames in zip_longest(*streams):
        if sheet is None:
            full = next(frame for frame in frames if frame is not None).shape
            thinning = math.ceil(columns * full[1] / GRID_WIDTH)
            height, width = (math.ceil(side / thinning) + BORDER for side in full[:2])
            sheet = np.zeros(
                (math.ceil(len(streams) / columns) * height + BORDER, columns * width + BORDER, 3), np.uint8
            )
        for number, frame in enumerate(frames):
            row, column = divmod(number, columns)
            tile = sheet[row * height + BORDER : (row + 1) * height, column * width + BORDER : (column + 1) * width]
            if frame is not None and frame.shape != full:
                raise RamcadeError("These recordings have screens of different sizes. Tile those of one console.")
            if frame is not None:
                tile[:] = frame[::thinning, ::thinning]
            elif number not in ended:
                tile //= 3
                ended.add(number)
        yield sheet.copy()
