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

from ramcade.consoles.base import Bytes
from ramcade.envs.replay import pictures
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.recordings import SUFFIX, Recording, read_demos
from ramcade.report.video import Video, encode, video_suffix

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
    **choices: Any,
) -> Video:
    """Draw a Recording or its file. Given anything that `evaluate` takes, with its choices, draw the best episode.

    `grid` tiles all the episodes instead, and also takes a list or a folder of recordings. `speed` shows one frame in
    so many. The result shows inline in a notebook. `out` also writes it to an .mp4 or .gif file.
    """
    suffix = video_suffix(out)
    if not isinstance(speed, int) or not 1 <= speed <= MAX_SPEED:
        raise RamcadeError(f"The speed is a whole number from 1 to {MAX_SPEED:,}, not {speed!r}.")
    recordings, caption = _episodes(source, rom, grid, {k: value for k, value in choices.items() if value is not None})
    if grid:
        every = speed * (2 if recordings[0].emulation else 1)  # half of a console's frames are enough
        streams = [pictures(recording, rom, every=every) for recording in recordings]
        frames, rate = _tiled([frames for frames, _ in streams]), streams[0][1]
    else:
        frames, rate = pictures(recordings[0], rom, every=speed)
        if outcome := recordings[0].outcome:
            caption += f": {outcome.ending}, return {outcome.total_reward:,.2f}"
    video = replace(encode(frames, rate * speed, suffix), caption=caption)
    if out is None:
        return video
    write_bytes(out, video.data)
    return replace(video, path=Path(out))


def is_recording(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX or (path.is_file() and path.suffix.lower() not in (".safetensors", ".py"))


def _episodes(source: Any, rom: str | None, grid: bool, choices: dict[str, Any]) -> tuple[list[Recording], str]:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and is_recording(path):
        source = Recording.load(path)
    elif grid and (isinstance(source, list | tuple) or (path and any(path.glob(f"*{SUFFIX}")))):
        source = read_demos(source)
    if isinstance(source, Recording | list):
        if choices:
            raise RamcadeError(f"A recording plays as it was made, so {next(iter(choices))!r} cannot apply. Remove it.")
        if isinstance(source, Recording):
            return [source], f"a recording ({source.made_by})"
        if not grid:
            raise RamcadeError("A list of recordings is shown as a grid. Add grid=True, or give one of them.")
        _check_grid(len(source))
        return source, f"{len(source)} recordings"
    from ramcade.runs.evaluation import WeakEvidence, evaluate  # a recording alone needs no torch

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
