"""`draft`, which writes a game file for a ROM."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, get_args

import tomlkit

from ramcade.demos.recordings import Recordings, read_recordings
from ramcade.drafts.branch_runner import Timing
from ramcade.drafts.experiments import run_experiments
from ramcade.drafts.game_file import game_file_text, list_missing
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
    """A game file that `draft` has written. It can be used wherever its path can."""

    path: Path
    variables: dict[str, dict[str, Any]]
    """Each variable's `expression` and `addresses`, with its `confidence` and `evidence` if an experiment found it."""
    missing: list[str] = field(default_factory=list)
    """What the experiments looked for and did not find."""
    library: str | None = None
    """The name of the library's game, if the file is a copy of one."""
    screenshot: Path | None = None
    """A picture of the frame where episodes begin."""

    def __fspath__(self) -> str:
        return str(self.path)


def draft(
    rom: PathLike,
    out: PathLike | None = None,
    *,
    demos: Recordings | None = None,
    use_library: bool = True,
    timing: Timing | None = None,
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    quiet: bool = False,
) -> Draft:
    """Write a game file for a ROM, and return it: a copy of the library's or, for the NES, one found by experiment.

    Args:
        out: the game file's path. The default is the ROM's name with `.toml`.
        demos: recordings of the game, which show the experiments what random play never reaches.
        use_library: if False, experiment even on a ROM that the library knows.
        timing: `ntsc` or `pal`, in place of what the ROM's header or name says.
        seed: for the random play.
        threads: for the emulator. The default is one for each core.
        force: replace existing files. An earlier draft's screenshot is replaced without it.
        quiet: print no progress.
    """
    source = Path(rom).expanduser()
    path = Path(out or f"{source.stem}.toml").expanduser()
    if path.suffix.lower() != ".toml" or path.is_dir():
        raise RamcadeError(f"A game file's name ends in .toml, and {path} does not name one. Use another --out.")
    check_output(path, force)
    if timing not in (None, *get_args(Timing)):
        raise RamcadeError(unknown("timing", str(timing), get_args(Timing)))
    if not isinstance(seed, int) or seed < 0:
        raise RamcadeError(f"The seed is a whole number from 0 up, not {seed!r}.")
    rom_info = roms.describe(source)
    recordings = read_recordings(demos, rom=source, timing=timing)
    rom_path = _portable_path(source, path.parent)
    if use_library:
        for game in map(load_game, library()):
            if rom_info["sha1"] in game.file.sha1:
                return _copy_library_game(game, path, rom_path, timing)
    if rom_info["console"] != "nes":
        raise RamcadeError(f"{source} is not an NES ROM, and only those can be drafted. See docs/game-files.md.")

    screenshot = path.with_name(f"{path.stem}-start.png")
    start_recording = path.with_name(f"{path.stem}-start{SUFFIX}")
    check_output(screenshot, force, signature=SIGNATURES[".png"])
    if recordings:  # One of them is copied if it is the only way past the title screen.
        check_output(start_recording, force)
    findings = run_experiments(source, recordings, seed, threads, timing, partial(say, quiet=quiet))
    check_output(path, force)  # The experiments take a while, and the file may have appeared since.
    if findings.demo_start:
        recordings[findings.demo_start.demo].save(start_recording)
    write_bytes(path, game_file_text(findings, source.stem, rom_info["sha1"], rom_path, start_recording.name).encode())
    assert findings.screenshot is not None
    save_png(screenshot, findings.screenshot)
    variables = {
        name: {
            "expression": variable.expression,
            "addresses": variable.addresses,
            "confidence": variable.confidence,
            "evidence": variable.evidence,
        }
        for name, variable in findings.variables.items()
    }
    return Draft(path, variables, list_missing(findings), screenshot=screenshot)


def _copy_library_game(game: Game, path: Path, rom: str, timing: Timing | None) -> Draft:
    document = tomlkit.parse(game.text)
    document["rom"] = rom
    if timing:
        document["timing"] = timing
    Game.parse(tomlkit.dumps(document), path.name, path.parent)  # This refuses a timing that the console lacks.
    write_bytes(path, tomlkit.dumps(document).encode())
    compiler = Compiler(game, next(iter(game.file.starts)))
    graph = compiler.graph
    variables = {}
    for name, node in compiler.variables().items():
        addresses = graph.addresses(graph.dependencies([node])).tolist()
        variables[name] = {"expression": game.file.variables.get(name), "addresses": addresses}
    return Draft(path, variables, library=game.name)


def _portable_path(file: Path, folder: Path) -> str:
    """Return a file's path from a folder that contains it, so that both can be moved, or else its absolute path."""
    file, folder = file.resolve(), folder.resolve()
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
