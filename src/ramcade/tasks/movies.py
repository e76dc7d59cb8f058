"""Reading a movie of any format, and finding the game, ROM and start that it plays."""

import gzip
import hashlib
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from ramcade.consoles.base import Console
from ramcade.consoles.libretro.systems import MAX_ROM
from ramcade.consoles.nes.ines import read_rom
from ramcade.consoles.savestate import core_state
from ramcade.consoles.specs import CONSOLES
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike, read_bytes
from ramcade.games.game import games_by_hash
from ramcade.games.retro import integration
from ramcade.games.roms import known_hashes, look_up
from ramcade.tasks.bk2 import parse_bk2
from ramcade.tasks.config import BOOT, RomIdentity, TaskConfig
from ramcade.tasks.defaults import with_defaults
from ramcade.tasks.fm2 import parse_fm2, rom_checksum
from ramcade.tasks.movie import MAX_BYTES, Movie, unzip
from ramcade.tasks.recording import Maker, from_pads
from ramcade.tasks.roms import identify_rom, open_console
from ramcade.tasks.starts import StartError, button_starts, run_start, state_file, writes_ram
from ramcade.tasks.states import MAX_STATE, store_state
from ramcade.types import Indices

PARSERS = {".fm2": parse_fm2, ".bk2": parse_bk2}
MOVIE_START = "movie.state"
"""The start of a movie whose save state is none of its game's."""


class UnknownRomError(RamcadeError):
    """A movie is sound, but nothing says which game it plays."""


class MatchedMovie(NamedTuple):
    config: TaskConfig
    inputs: Indices
    """Those that follow the config's start."""
    made_by: Maker


def is_movie(path: PathLike) -> bool:
    """Return whether a file has the suffix of a movie, or is a zip that holds one."""
    if Path(path).suffix.lower() == ".zip":
        with (
            suppress(OSError, ValueError, zipfile.BadZipFile, NotImplementedError),
            zipfile.ZipFile(Path(path).expanduser()) as archive,
        ):
            return any(_has_movie_suffix(PureWindowsPath(name)) for name in archive.namelist())
    return _has_movie_suffix(PureWindowsPath(path))


def _has_movie_suffix(path: PureWindowsPath) -> bool:
    return path.suffix.lower() in PARSERS


def parse_movie(path: PathLike) -> Movie:
    """Return the contents of a file that `is_movie`. It is not played."""
    data, name = read_bytes(path, "movie", MAX_BYTES), str(path)
    suffix = Path(path).suffix.lower()
    if suffix not in PARSERS:
        members = unzip(data, name, _has_movie_suffix)
        if len(members) != 1:
            raise RamcadeError(f"{path} holds {len(members)} movies. Unpack it, and name the one that you want.")
        ((member, data),) = members.items()
        name, suffix = f"{member} in {path}", PureWindowsPath(member).suffix.lower()
    return PARSERS[suffix](data, name)


def match_movie(
    path: PathLike, game: PathLike | TaskConfig | None = None, rom: PathLike | None = None, timing: str | None = None
) -> MatchedMovie:
    """Read a movie, and return it from the start whose state and buttons it opens with, or else from its beginning.

    With no `game`, it is found by the movie's hash or name. `timing` replaces the movie's own.
    """
    movie = parse_movie(path)
    config = with_defaults(_movie_config(path, movie, game, rom).replace(power_on_ram=movie.power_on_ram))
    identity = _movie_rom(path, movie, config.replace(timing=timing or movie.timing))
    config = config.replace(start=[BOOT], rom_identity=identity)
    pads = movie.pads[movie.lead_frames :]
    with closing(open_console(config)) as console:
        config = config.replace(rom_identity=identity.replace(timing=console.timing))
        start, start_frames = _longest_opening(console, config, movie)
    if start is None and movie.state:
        config = config.replace(
            start=[MOVIE_START], states={MOVIE_START: store_state(gzip.compress(movie.state, mtime=0))}
        )
    return MatchedMovie(
        config.replace(start=[start]) if start else config, from_pads(pads[start_frames:]), movie.made_by
    )


def _longest_opening(console: Console, config: TaskConfig, movie: Movie) -> tuple[str | None, int]:
    """Return the game's start that covers most of a movie's beginning, if one does, and how many frames that is."""
    game, first = config.load_game(), np.zeros(1, np.int64)
    pads = movie.pads[movie.lead_frames :]
    power_on = console.snapshot(first)
    start, start_frames = None, 0
    for name in _starts_from_state(config, movie.state) if movie.state else button_starts(config, game):
        try:
            opening = run_start(console, config, game, name)
        except StartError:
            continue
        finally:
            console.restore(power_on, first)
        if len(opening) >= start_frames and np.array_equal(opening, pads[: len(opening)]):
            start, start_frames = name, len(opening)
    return start, start_frames


def _starts_from_state(config: TaskConfig, state: bytes) -> list[str]:
    """Return the game's starts that load this very state, and then only press buttons."""
    game, names = config.load_game(), []
    for name, start in game.file.starts.items():
        with suppress(RamcadeError):  # A state that is missing is not this one.
            path = state_file(config, game, name) if start.state and not writes_ram(config, game, name) else None
            if path and core_state(read_bytes(path, "save state", MAX_STATE)) == state:
                names.append(name)
    return names


def _movie_config(path: PathLike, movie: Movie, game: PathLike | TaskConfig | None, rom: PathLike | None) -> TaskConfig:
    """Return the movie's game and ROM as a config with no other options."""
    if game is None:
        return _find_game(path, movie, rom)
    if isinstance(game, TaskConfig):
        location = game.model_dump(include={"game", "source", "folder", "any_rom", "rom_identity"})
        config = TaskConfig.parse(location | {"rom": rom or game.rom}, "")
    else:
        config = TaskConfig.parse({"game": game, "rom": rom}, "")
    if config.kind != "console" or config.load_game().file.console != movie.console:
        raise RamcadeError(
            f"{path} is for {movie.console!r}, and {config.game} is for another console. Name the movie's game."
        )
    return config


def _find_game(path: PathLike, movie: Movie, rom: PathLike | None) -> TaskConfig:
    """Return the integration that a movie names, or the game of `rom`, or of the known ROM with the movie's hash.

    Any ROM has a game with no rules.
    """
    if movie.state and integration.title_of(movie.rom_name) != movie.rom_name:
        with suppress(RamcadeError):
            name = integration.PREFIX + integration.find(integration.PREFIX + movie.rom_name).name
            return _movie_config(path, movie, name, rom)
    if rom:
        sha1: str | None = CONSOLES[movie.console].describe(Path(rom).expanduser())["sha1"]
    elif movie.rom_md5 or movie.rom_sha1:
        sha1 = _find_revision(movie, known_hashes(movie.console))
    else:
        raise UnknownRomError(f"{path} has no checksum of its ROM. Say which game it plays, with --game.")
    if sha1 is None:
        raise UnknownRomError(
            f"{_made_on(path, movie)}, which is not a known ROM. Register it with `ramcade roms add PATH`, or pass it "
            "as --rom, or say which game it plays with --game."
        )
    if games := games_by_hash().get(sha1):
        return TaskConfig.parse({"game": games[0], "rom": rom}, "")
    source = f'console = "{movie.console}"\nsha1 = "{sha1}"\n'
    return TaskConfig.parse({"game": Path(path).stem, "source": source, "rom": rom}, "")


def _movie_rom(path: PathLike, movie: Movie, config: TaskConfig) -> RomIdentity:
    """Return the identity of that revision of the game on which the movie was made."""
    game = config.load_game()
    file, identity = identify_rom(config)
    if _was_made_on(movie, file):
        return identity
    if config.rom is None and (revision := _find_revision(movie, game.file.sha1)):
        return identify_rom(config.replace(rom_identity=RomIdentity(sha1=revision)))[1]
    if movie.rom_md5:
        raise RamcadeError(
            f"{_made_on(path, movie)}, and the ROM of {game.name} at hand has {rom_checksum(read_rom(file)).hex()}. "
            "Pass the movie's ROM as --rom. To try this one all the same, take the romChecksum line out of the movie."
        )
    mismatch = f"{_made_on(path, movie)}, and the ROM of {game.name} at hand has {identity.sha1}."
    if config.rom is None:
        raise RamcadeError(f"{mismatch} Pass the movie's ROM as --rom, or this one, to try it all the same.")
    warnings.warn(f"{mismatch} It may play differently.", RamcadeWarning, stacklevel=2)
    return identity


def _was_made_on(movie: Movie, file: Path) -> bool:
    """Return whether a ROM has the movie's hash, if that gives one. BizHawk's is of the data or of the whole file."""
    if movie.rom_md5:
        return rom_checksum(read_rom(file)) == movie.rom_md5
    whole_file = hashlib.sha1(read_bytes(file, "ROM", MAX_ROM), usedforsecurity=False).hexdigest()
    return movie.rom_sha1 in ("", whole_file, CONSOLES[movie.console].describe(file)["sha1"])


def _find_revision(movie: Movie, hashes: Iterable[str]) -> str | None:
    """Return the first of these hashes whose ROM is known, and is the movie's."""
    for sha1 in hashes:
        with suppress(RamcadeError):  # A file in the store may be damaged.
            if (file := look_up(movie.console, [sha1])) and _was_made_on(movie, file):
                return sha1
    return None


def _made_on(path: PathLike, movie: Movie) -> str:
    digest = f"MD5 {movie.rom_md5.hex():.32}" if movie.rom_md5 else f"SHA-1 {movie.rom_sha1}"
    return f"{path} was made on {movie.rom_name or 'a ROM'!r:.80} with {digest}"
