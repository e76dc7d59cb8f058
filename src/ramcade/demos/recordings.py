"""Reading recordings: from .rec files, from movies, which have to be played first, and from folders of either."""

import os
from collections.abc import Sequence
from pathlib import Path

from ramcade.envs.playback import record
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.movies import PARSERS, is_movie, match_movie
from ramcade.tasks.recording import SUFFIX, Recording
from ramcade.tasks.resolve import resolve

SUFFIXES = (SUFFIX, *PARSERS)

Recordings = Recording | PathLike | Sequence[Recording | PathLike]
"""A recording, a file, a folder of files, or a list of these."""


def read_recordings(
    given: Recordings | None,
    game: PathLike | TaskConfig | None = None,
    rom: PathLike | None = None,
    timing: str | None = None,
) -> list[Recording]:
    """Return all the recordings in `given`. The other arguments are those of `read_recording`."""
    if given is None:
        return []
    if isinstance(given, Recording):
        return [_check_timing(given, timing, "The recording")]
    if isinstance(given, list | tuple):
        return [recording for each in given for recording in read_recordings(each, game, rom, timing)]
    if not isinstance(given, str | os.PathLike):
        raise RamcadeError(f"Demonstrations are recordings, their files or their folders, not {given!r:.60}.")
    path = Path(given).expanduser()
    if not path.is_dir():
        return [read_recording(path, game, rom, timing)]
    if not (files := recording_files(path)):
        raise RamcadeError(f"The folder {path} holds no recordings ({', '.join(SUFFIXES)}). Check the path.")
    return read_recordings(files, game, rom, timing)


def recording_files(folder: Path) -> list[Path]:
    """Return a folder's recordings and movies. A movie beside a recording of the same name is taken for its copy."""
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.name[0] != "." and (file.suffix.lower() == SUFFIX or is_movie(file))
    ]
    recorded = {file.stem for file in files if file.suffix.lower() == SUFFIX}
    return [file for file in files if file.suffix.lower() == SUFFIX or file.stem not in recorded]


def read_recording(
    path: PathLike, game: PathLike | TaskConfig | None = None, rom: PathLike | None = None, timing: str | None = None
) -> Recording:
    """Return the recording in a .rec file, in an .fm2 or .bk2 movie, or in a zip that holds one movie.

    A movie plays `game`, or else the game that its checksum names, and `timing` replaces its own. A .rec has its own
    game, and its own timing, which `timing` may not contradict.
    """
    if not is_movie(path):
        return _check_timing(Recording.load(path), timing, os.fspath(path))
    config, inputs, made_by = match_movie(path, game, rom, timing)
    return record(resolve(config), inputs, made_by)


def _check_timing(recording: Recording, timing: str | None, name: str) -> Recording:
    if recording.emulation and timing not in (None, recording.emulation.timing):
        raise RamcadeError(f"{name} was made at {recording.emulation.timing} timing, not {timing}. Remove --timing.")
    return recording
