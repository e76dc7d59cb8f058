"""`draft`: from a ROM to a game file."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, get_args

import tomlkit

from ramcade.demos.recordings import read_recordings
from ramcade.drafts.bench import Timing
from ramcade.drafts.investigating import investigate
from ramcade.drafts.writing import game_file, missing
from ramcade.errors import RamcadeError, unknown
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.games import roms
from ramcade.games.game import Game, library, load_game
from ramcade.games.rules.compiler import Compiler
from ramcade.log import say
from ramcade.report.video import SIGNATURES, save_png
from ramcade.tasks.recording import SUFFIX


@dataclass(frozen=True)
class Draft:
    path: Path
    variables: dict[str, dict[str, Any]]
    """For each: its `expression` and `addresses`, and the `confidence` and `evidence` of one that was found."""
    missing: list[str] = field(default_factory=list)
    library: str | None = None
    """The library's game that it is a copy of."""
    screenshot: Path | None = None
    """Of where episodes begin."""

    def __fspath__(self) -> str:
        return str(self.path)


def draft(
    rom: PathLike,
    out: PathLike | None = None,
    *,
    demos: Any = None,
    use_library: bool = True,
    timing: Timing | None = None,
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Draft:
    """Write a game file for a ROM: the library's if it has one, or else one found by experiment, for an NES ROM.

    `demos` are recordings of it, which show what random play never reaches. `timing` replaces the one that the ROM's
    header or name gives. Existing files are replaced only with `force`, except for an earlier draft's screenshot."""
    source = Path(rom).expanduser()
    path = Path(out or f"{source.stem}.toml").expanduser()
    if path.suffix.lower() != ".toml" or path.is_dir():
        raise RamcadeError(f"A game file's name ends in .toml, and {path} does not name one. Use another --out.")
    check_output(path, force)
    if timing not in (None, *get_args(Timing)):
        raise RamcadeError(unknown("timing", str(timing), get_args(Timing)))
    if not isinstance(seed, int) or seed < 0:
        raise RamcadeError(f"The seed is a whole number from 0 up, not {seed!r}.")
    facts, recordings = roms.describe(source), read_recordings(demos, rom=source, timing=timing)
    near = _from(path.parent, source)
    for game in map(load_game, library() if use_library else ()):
        if facts["sha1"] in game.file.sha1:
            return _copy(game, path, near, timing)
    if facts["console"] != "nes":
        raise RamcadeError(f"{source} is not an NES ROM, and only those can be drafted. See docs/game-files.md.")

    screenshot, start = (path.with_name(f"{path.stem}-start{suffix}") for suffix in (".png", SUFFIX))
    check_output(screenshot, force, signature=SIGNATURES[".png"])
    if recordings:  # One of them is copied if it is the only way into play.
        check_output(start, force)
    found = investigate(source, recordings, seed, threads, timing, partial(say, quiet=quiet))
    check_output(path, force)  # again, since the experiments take a while
    if found.moment:
        recordings[found.moment[0]].save(start)
    write_bytes(path, game_file(found, source.stem, facts["sha1"], near, start.name).encode())
    assert found.screen is not None
    save_png(screenshot, found.screen)
    variables = {
        name: {"expression": n.expression, "addresses": n.addresses, "confidence": n.confidence, "evidence": n.evidence}
        for name, n in found.variables.items()
    }
    return Draft(path, variables, missing(found), screenshot=screenshot)


def _copy(game: Game, path: Path, rom: str, timing: Timing | None) -> Draft:
    document = tomlkit.parse(game.text)
    document["rom"] = rom
    if timing:
        document["timing"] = timing
    Game.parse(tomlkit.dumps(document), path.name, path.parent)  # A console may lack the timing.
    write_bytes(path, tomlkit.dumps(document).encode())
    compiler = Compiler(game, next(iter(game.file.starts)))
    graph, variables = compiler.graph, {}
    for name, node in compiler.variables().items():
        addresses = graph.addresses(graph.needed([node])).tolist()
        variables[name] = {"expression": game.file.variables.get(name), "addresses": addresses}
    return Draft(path, variables, library=game.name)


def _from(folder: Path, file: Path) -> str:
    """A path that still holds when a folder with both is moved."""
    inside = file.resolve().is_relative_to(folder.resolve())
    return Path(os.path.relpath(file.resolve(), folder.resolve()) if inside else file.resolve()).as_posix()
