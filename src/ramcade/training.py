"""`ramcade.train`, which finds or drafts the game file for a ROM, and then begins a run."""

import os
from pathlib import Path
from typing import Any, Unpack

from ramcade.demos.recordings import Recordings
from ramcade.drafts.hardware import HARDWARE
from ramcade.errors import RamcadeError, UnfitDraftError
from ramcade.files import PathLike
from ramcade.games import roms
from ramcade.games.game import games_by_hash, library_game, load_game, names_a_rom
from ramcade.log import say, suggested
from ramcade.runs.options import TrainOptions
from ramcade.runs.run import Run, check_vacant
from ramcade.runs.train import train as train_on_game
from ramcade.tasks.config import AnyGame


def train(
    game: AnyGame,
    agent: PathLike | type | None = None,
    *,
    out: PathLike | None = None,
    preset: str | None = None,
    demos: Recordings | None = None,
    init: PathLike | None = None,
    quiet: bool = False,
    **options: Unpack[TrainOptions],
) -> Run:
    """Train an agent, and return its run.

    Args:
        game: a library name, a game file, a Gymnasium id, a function that makes a Gymnasium env, or a ROM. A ROM is
            played by the game file of its name in the working folder, or else by the library's, or else by a draft.
        agent: the algorithm's name, `ppo` by default, or your own subclass of `ramcade.Agent`.
        out: the run's folder. The default is a new one in runs/.
        preset: a named group of settings.
        demos: recordings, their files or their folders, MineRL datasets, `scripted` or `solved`.
        init: a run or a policy whose weights this run starts from.
        options: the settings of the task (`start`, `obs` ...), of the run (`steps`, `minutes`, `seed` ...) and of the
            agent (`learning_rate` ...). docs/training.md lists them. `network`, `wrap` and `callback` take your own
            code, as docs/extending.md explains.
    """
    if isinstance(game, str | os.PathLike) and names_a_rom(game):
        if options.get("rom") is not None:
            raise RamcadeError(f"{game} is a ROM already. Leave out --rom.")
        if isinstance(out, str | os.PathLike):
            check_vacant(Path(out).expanduser())
        options["rom"] = game
        game = _game_for(Path(game).expanduser(), options.get("timing"), quiet)
    return train_on_game(game, agent, out=out, preset=preset, demos=demos, init=init, quiet=quiet, **options)


def _game_for(rom: Path, timing: Any, quiet: bool) -> str:
    """Return the name of the game that plays a ROM, drafting one if need be."""
    found = roms.describe(rom)
    sha1 = found["sha1"]
    path = Path(f"{rom.stem}.toml")
    if path.is_file():
        hashes = load_game(str(path)).file.sha1
        if hashes and sha1 not in hashes:
            raise RamcadeError(
                f"{path} is for another ROM than {rom}. Write this one's under another name, with "
                f"{suggested('new', rom, '--out', 'NAME.toml')}, and train on that file."
            )
        say(f"Using {path}.", quiet=quiet)
        return str(path)
    if known := library_game(sha1):
        say(f"The library knows this ROM as {known.name}.", quiet=quiet)
        return known.name
    if found["console"] not in HARDWARE:
        if not (others := games_by_hash().get(sha1)):
            raise RamcadeError(
                f"No game is known for {rom}, and it cannot be drafted: only NES and Game Boy ROMs can. Write {path} "
                f"with console = {found['console']!r}, as docs/game-files.md explains."
            )
        say(f"This ROM is that of {others[0]}.", quiet=quiet)
        return others[0]

    from ramcade.drafts.draft import draft  # Most runs never need it.

    say(f"The library does not know {rom.name}, so a game file is drafted.", quiet=quiet)
    drafted = draft(rom, path, timing=timing, quiet=quiet)
    if drafted.problems:
        raise UnfitDraftError(drafted.verdict)
    say(f"Wrote {path}. Check it against {drafted.contact_sheet}. {drafted.verdict}", quiet=quiet)
    return str(path)
