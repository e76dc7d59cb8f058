"""`watch`: a recording, or an episode of a policy, as a video."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from ramcade.envs.replay import pictures
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, write_bytes
from ramcade.recordings import SUFFIX, Recording
from ramcade.report.video import Video, encode, video_suffix

EPISODES = 10


def watch(source: Any, out: PathLike | None = None, *, rom: str | None = None, **choices: Any) -> Video:
    """Draw a Recording or its file. Given anything that `evaluate` takes, with its choices, draw the best episode.

    The result shows inline in a notebook. `out` also writes it to an .mp4 or .gif file.
    """
    suffix = video_suffix(out)
    if isinstance(source, str | os.PathLike) and is_recording(Path(source).expanduser()):
        source = Recording.load(source)
    if isinstance(source, Recording):
        if given := [key for key, value in choices.items() if value is not None]:
            raise RamcadeError(f"A recording plays as it was made, so {given[0]!r} cannot apply. Remove it.")
        recording, caption = source, f"a recording ({source.made_by})"
    else:
        from ramcade.runs.evaluation import WeakEvidence, evaluate  # a recording alone needs no torch

        with warnings.catch_warnings(action="ignore", category=WeakEvidence):  # a video claims no figure
            result = evaluate(source, choices.pop("episodes", EPISODES), rom=rom, **choices)
        count = len(result.episodes)
        recording, caption = result.best, f"the best of {count:,} episodes" if count > 1 else "one episode"
    if recording.outcome:
        caption += f": {recording.outcome.ending}, return {recording.outcome.total_reward:,.2f}"
    video = replace(encode(*pictures(recording, rom), suffix), caption=caption)
    if out is None:
        return video
    write_bytes(out, video.data)
    return replace(video, path=Path(out))


def is_recording(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX or (path.is_file() and path.suffix.lower() not in (".safetensors", ".py"))
