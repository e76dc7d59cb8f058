"""Finding the game, ROM and start that an .fm2 movie plays."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ramcade.consoles.nes.ines import read_rom
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.game import games_by_hash
from ramcade.games.roms import known_hashes, look_up
from ramcade.tasks.config import BOOT, RomIdentity, TaskConfig
from ramcade.tasks.defaults import with_defaults
from ramcade.tasks.fm2 import LEAD_FRAMES, Movie, parse_movie, rom_checksum
from ramcade.tasks.recording import Maker, from_pads
from ramcade.tasks.roms import identify_rom, open_console
from ramcade.tasks.starts import StartError, button_starts, run_start
from ramcade.types import Indices


class UnknownRomError(RamcadeError):
    """A movie is sound, but nothing says which game it plays."""


class MatchedMovie(NamedTuple):
    config: TaskConfig
    inputs: Indices
    """Those that follow the config's start."""
    made_by: Maker


def match_movie(
    path: PathLike, game: PathLike | TaskConfig | None = None, rom: PathLike | None = None, timing: str | None = None
) -> MatchedMovie:
    """Read a movie, and return it from the start whose buttons it opens with, or else from `boot`.

    With no `game`, it is found by the movie's checksum. `timing` replaces the movie's own.
    """
    movie = parse_movie(path)
    config = with_defaults(_movie_config(path, movie, game, rom).replace(power_on_ram=movie.power_on_ram))
    identity = _movie_rom(path, movie, config.replace(timing=timing or movie.timing))
    config = config.replace(start=[BOOT], rom_identity=identity)
    loaded = config.load_game()
    pads = movie.pads[LEAD_FRAMES:]
    start, start_frames = BOOT, 0
    with closing(open_console(config)) as console:
        first = np.zeros(1, np.int64)
        power_on = console.snapshot(first)
        for name in button_starts(config, loaded):
            try:
                opening = run_start(console, config, loaded, name)
            except StartError:
                continue
            finally:
                console.restore(power_on, first)
            if len(opening) >= start_frames and np.array_equal(opening, pads[: len(opening)]):
                start, start_frames = name, len(opening)
    return MatchedMovie(config.replace(start=[start]), from_pads(pads[start_frames:]), movie.made_by)


def _movie_config(path: PathLike, movie: Movie, game: PathLike | TaskConfig | None, rom: PathLike | None) -> TaskConfig:
    """Return the movie's game and ROM as a config with no other options."""
    if game is None:
        return _find_game(path, movie, rom)
    if isinstance(game, TaskConfig):
        location = game.model_dump(include={"game", "source", "folder", "any_rom", "rom_identity"})
        config = TaskConfig.parse(location | {"rom": rom or game.rom}, "")
    else:
        config = TaskConfig.parse({"game": game, "rom": rom}, "")
    if config.kind != "console" or config.load_game().file.console != "nes":
        raise RamcadeError(f"An .fm2 movie is of an NES game, and {config.game} is not one. Name the movie's game.")
    return config


def _find_game(path: PathLike, movie: Movie, rom: PathLike | None) -> TaskConfig:
    """Return the game of `rom`, or of the known ROM with the movie's checksum. Any ROM has a game with no rules."""
    sha1 = read_rom(rom).sha1 if rom else _hash_with_checksum(movie, known_hashes("nes"))
    if sha1 is None and not movie.rom_checksum:
        raise UnknownRomError(f"{path} has no romChecksum. Say which game it plays, as in --game mario.")
    if sha1 is None:
        raise UnknownRomError(
            f"{_made_on(path, movie)}, which is not a known ROM. Register it with `ramcade roms add PATH`, or pass it "
            "as --rom, or say which game it plays with --game."
        )
    if games := games_by_hash().get(sha1):
        return TaskConfig.parse({"game": games[0], "rom": rom}, "")
    return TaskConfig.parse({"game": Path(path).stem, "source": f'sha1 = "{sha1}"\n', "rom": rom}, "")


def _movie_rom(path: PathLike, movie: Movie, config: TaskConfig) -> RomIdentity:
    """Return the identity of that revision of the game on which the movie was made."""
    game = config.load_game()
    file, identity = identify_rom(config)
    found = rom_checksum(read_rom(file))
    if movie.rom_checksum in (b"", found):
        return identity
    if config.rom is None and (revision := _hash_with_checksum(movie, game.file.sha1)):
        return identify_rom(config.replace(rom_identity=RomIdentity(sha1=revision)))[1]
    raise RamcadeError(
        f"{_made_on(path, movie)}, and the ROM of {game.name} at hand has {found.hex()}. Pass the movie's ROM as "
        "--rom. To try this one all the same, take the romChecksum line out of the movie."
    )


def _hash_with_checksum(movie: Movie, hashes: Iterable[str]) -> str | None:
    """Return the first of these hashes whose ROM is known and has the movie's checksum."""
    for sha1 in hashes:
        with suppress(RamcadeError):  # A file in the store may be damaged.
            if (file := look_up("nes", [sha1])) and rom_checksum(read_rom(file)) == movie.rom_checksum:
                return sha1
    return None


def _made_on(path: PathLike, movie: Movie) -> str:
    return f"{path} was made on {movie.rom_name or 'a ROM'!r:.80} with MD5 {movie.rom_checksum.hex():.32}"
