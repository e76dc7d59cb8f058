"""Reading recordings from .rec files, and from .fm2 movies, which have to be played first."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ramcade.consoles.nes.rom import read_rom
from ramcade.envs.movies import LEAD_FRAMES, MOVIE_SUFFIX, Movie, parse_movie, rom_checksum
from ramcade.envs.replay import record
from ramcade.envs.starts import StartError, open_console, pinned, run_start
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.game import Game, games_by_hash
from ramcade.games.roms import identify_rom, known_hashes, look_up
from ramcade.games.task import BOOT, RomIdentity, Task
from ramcade.recordings import SUFFIX, Recording

SUFFIXES = (SUFFIX, MOVIE_SUFFIX)


class UnknownRomError(RamcadeError):
    """A movie is sound, but nothing says which game it plays."""


def read_demos(
    given: Any, game: PathLike | Task | None = None, rom: PathLike | None = None, timing: str | None = None
) -> list[Recording]:
    """Return the recordings in a Recording, a file, a folder of files, or a list of these. The other arguments are
    those of `read_recording`."""
    if given is None:
        return []
    if isinstance(given, Recording):
        return [_at_timing(given, timing, "The recording")]
    if isinstance(given, list | tuple):
        return [recording for each in given for recording in read_demos(each, game, rom, timing)]
    if not isinstance(given, str | os.PathLike):
        raise RamcadeError(f"Demonstrations are recordings, their files or their folders, not {given!r:.60}.")
    path = Path(given).expanduser()
    if not path.is_dir():
        return [read_recording(path, game, rom, timing)]
    if not (files := recording_files(path)):
        raise RamcadeError(f"The folder {path} holds no recordings ({', '.join(SUFFIXES)}). Check the path.")
    return read_demos(files, game, rom, timing)


def recording_files(folder: Path) -> list[Path]:
    """Return a folder's recordings and movies. A movie beside a recording of the same name is taken for its copy."""
    files = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
    recorded = {file.stem for file in files if file.suffix.lower() == SUFFIX}
    return [file for file in files if file.suffix.lower() == SUFFIX or file.stem not in recorded]


def read_recording(
    path: PathLike, game: PathLike | Task | None = None, rom: PathLike | None = None, timing: str | None = None
) -> Recording:
    """Return the recording in a .rec or .fm2 file. A movie is read as by `read_fm2`. A .rec has its own game, and its
    own timing, which `timing` may not contradict."""
    if Path(path).suffix.lower() == MOVIE_SUFFIX:
        return read_fm2(path, game, rom, timing)
    return _at_timing(Recording.load(path), timing, os.fspath(path))


def read_fm2(
    path: PathLike, game: PathLike | Task | None = None, rom: PathLike | None = None, timing: str | None = None
) -> Recording:
    """Play a movie, and return its recording: from the start whose buttons it opens with, or else from `boot`.

    With no `game`, it is found by the movie's checksum. `timing` replaces the movie's own."""
    movie = parse_movie(path)
    task = _movie_task(path, movie, game, rom).but(power_on_ram=movie.power_on_ram).settled()
    chosen = task.but(timing=timing or movie.timing)
    task = task.but(start=[BOOT], rom_identity=_movie_rom(path, movie, chosen))
    loaded, pads = task.load_game(), movie.pads[LEAD_FRAMES:]
    with closing(open_console(task, loaded)) as console:
        only, start, skipped = np.zeros(1, np.int64), BOOT, 0
        power_on = console.snapshot(only)
        for name in button_starts(task, loaded):
            try:
                opening = run_start(console, task, loaded, name)
            except StartError:
                continue
            finally:
                console.restore(power_on, only)
            if len(opening) >= skipped and np.array_equal(opening, pads[: len(opening)]):
                start, skipped = name, len(opening)
        return record(console, pinned(task.but(start=[start])), pads[skipped:], movie.made_by)


def button_starts(task: Task, game: Game) -> list[str]:
    """Return the starts of a game file that are only a script of buttons."""
    return [
        name
        for name, start in game.file.starts.items()
        if name != BOOT and name not in task.moments and start.state is None and start.recording is None
        if not any(step.write for step in start.script)
    ]


def _at_timing(recording: Recording, timing: str | None, name: str) -> Recording:
    if recording.emulation and timing not in (None, recording.emulation.timing):
        raise RamcadeError(f"{name} was made at {recording.emulation.timing} timing, not {timing}. Remove --timing.")
    return recording


def _movie_task(path: PathLike, movie: Movie, game: PathLike | Task | None, rom: PathLike | None) -> Task:
    """Return the movie's game and ROM as a task with no other choices."""
    if game is None:
        return _find_game(path, movie, rom)
    if isinstance(game, Task):
        place = game.model_dump(include={"game", "source", "folder", "any_rom", "rom_identity"})
        task = Task.parse(place | {"rom": rom or game.rom}, "")
    else:
        task = Task.parse({"game": game, "rom": rom}, "")
    if not task.on_console or task.load_game().file.console != "nes":
        raise RamcadeError(f"An .fm2 movie is of an NES game, and {task.game} is not one. Name the movie's game.")
    return task


def _find_game(path: PathLike, movie: Movie, rom: PathLike | None) -> Task:
    """Return the game of `rom`, or of the known ROM with the movie's checksum. Any ROM has a game with no rules."""
    sha1 = read_rom(rom).sha1 if rom else _with_checksum(movie, known_hashes("nes"))
    if sha1 is None and not movie.rom_checksum:
        raise UnknownRomError(f"{path} has no romChecksum. Say which game it plays, as in --game mario.")
    if sha1 is None:
        raise UnknownRomError(
            f"{_made_on(path, movie)}, which is not a known ROM. Register it with `ramcade roms add PATH`, or pass it "
            "as --rom, or say which game it plays with --game."
        )
    if games := games_by_hash().get(sha1):
        return Task.parse({"game": games[0], "rom": rom}, "")
    return Task.parse({"game": Path(path).stem, "source": f'sha1 = "{sha1}"\n', "rom": rom}, "")


def _movie_rom(path: PathLike, movie: Movie, task: Task) -> RomIdentity:
    """Return the identity of that revision of the task's game on which the movie was made."""
    game = task.load_game()
    file, identity = identify_rom(task)
    found = rom_checksum(read_rom(file))
    if movie.rom_checksum in (b"", found):
        return identity
    if task.rom is None and (revision := _with_checksum(movie, game.file.sha1)):
        return identify_rom(task.but(rom_identity=RomIdentity(sha1=revision)))[1]
    raise RamcadeError(
        f"{_made_on(path, movie)}, and the ROM of {game.name} at hand has {found.hex()}. Pass the movie's ROM as "
        "--rom. To try this one all the same, take the romChecksum line out of the movie."
    )


def _with_checksum(movie: Movie, hashes: Iterable[str]) -> str | None:
    """Return the first of these hashes whose ROM is known and has the movie's checksum."""
    for sha1 in hashes:
        with suppress(RamcadeError):  # a damaged file in the store
            if (file := look_up("nes", [sha1])) and rom_checksum(read_rom(file)) == movie.rom_checksum:
                return sha1
    return None


def _made_on(path: PathLike, movie: Movie) -> str:
    return f"{path} was made on {movie.rom_name or 'a ROM'!r:.80} with MD5 {movie.rom_checksum.hex():.32}"
