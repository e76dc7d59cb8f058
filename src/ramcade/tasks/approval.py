"""Which Python modules an env id, such as `maze:Maze-v0`, may import.

Runs, policies, recordings and sweeps store their env id, and may come from anyone. So a module is imported only after
the user has named or approved it. An approval is for one file, and does not cover another module of the same name.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium

from ramcade.errors import RamcadeError
from ramcade.files import write_bytes
from ramcade.games import roms
from ramcade.log import suggested
from ramcade.tasks import user_code
from ramcade.tasks.config import TaskConfig

ATARI_MODULE = "ale_py"
"""This module comes with the `atari` extra, so it needs no approval. It is never imported from the working folder."""

_approved_in_process: set[Path] = set()
"""The approvals given in this process, so that naming a module works even if the ramcade home is read-only."""


def approve_module(module: str) -> Path:
    """Let stored runs, policies, recordings and sweeps import this module from now on. Return the module's file.

    Args:
        module: a module's name, or an env id that names one, such as `maze:Maze-v0`. It is not imported here.
    """
    module = module.partition(":")[0].removesuffix(".py")
    if (file := _locate(module)) is None:
        raise RamcadeError(f"There is no module {module!r}. Install it, or add its folder to PYTHONPATH.")
    approval = _approval_file(module, file)
    _approved_in_process.add(approval)
    if not approval.exists():
        write_bytes(approval, os.fsencode(f"{module}\n{file}\n"))
    return file


def approve_named(game: Any) -> Any:
    """Approve the code, if any, of a game that the user gave, and return the game as a TaskConfig takes it.

    Never pass a game that was read from a stored file.
    """
    if isinstance(game, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise RamcadeError(
            "Training and evaluation need many instances of an env, so give a function that makes one: "
            "`lambda: MyEnv(size=5)`, or the env's class."
        )
    if callable(game) or user_code.names_a_file(game):
        return user_code.reference_to(game, "the game")
    if isinstance(game, str):
        approve_module_of(game)
    return game


def approve_module_of(game: str) -> None:
    """Approve the module, if any, that an env id names."""
    if module := module_of(game):
        with suppress(RamcadeError):  # A missing module is reported when the env is made.
            approve_module(module)


def check_approved(config: TaskConfig) -> None:
    """Refuse a task that could import a module that the user has not named, through its id or its env's arguments."""
    if user_code.is_reference(config.game):
        user_code.check_approved(config.game)
    for game in (config.game, *_strings(config.env)):
        module = module_of(game)
        if not module or module == ATARI_MODULE or module in sys.modules or (file := _locate(module)) is None:
            continue
        approval = _approval_file(module, file)
        if approval not in _approved_in_process and not approval.exists():
            raise RamcadeError(
                f"{game} would run the Python module {module} ({file}), which you have not named or approved. "
                f"If you trust that code, run {suggested('approve', module)} and try again."
            )


def import_approved(module: str) -> None:
    """Import a module of a task that passed `check_approved`."""
    if module not in sys.modules:
        if _locate(module) is None:
            raise ModuleNotFoundError(f"No module named {module!r}", name=module)
        if module != ATARI_MODULE and _find_installed(module.partition(".")[0]) is None:
            sys.path.append(str(Path.cwd()))
    import_module(module)


def module_of(game: str) -> str:
    """Return the module that an env id names, or "" if `game` is no such id."""
    if ":" in game and not user_code.is_reference(game) and TaskConfig(game=game).kind == "gymnasium":
        return game.rpartition(":")[0]
    return ""


def _strings(value: Any) -> Iterator[str]:
    """Yield each string in an env's arguments, however deeply it is nested."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)


def _find_installed(package: str) -> ModuleSpec | None:
    """Return the spec of a top-level package on `sys.path`, or None."""
    try:
        return find_spec(package)
    except ValueError:  # The name is empty, or is a script's `__main__`.
        return None


def _locate(module: str) -> Path | None:
    """Return the file that importing a module would run, looking last in the working folder. Run no code.

    `find_spec` imports the packages above a dotted name, so they are walked here instead. If a package does not hold
    the submodule as a file, the package's own file is returned.
    """
    package, *submodules = module.split(".")
    if not package:
        return None
    spec = _find_installed(package) or PathFinder.find_spec(package, [str(Path.cwd())])
    if spec is None:
        return None
    for name in submodules:
        inner = PathFinder.find_spec(name, list(spec.submodule_search_locations or [])) if name else None
        if inner is None:
            break
        spec = inner
    location = Path(spec.origin or next(iter(spec.submodule_search_locations or []), module))
    return location.resolve() if location.is_absolute() else location  # A built-in module's origin is no path.


def _approval_file(module: str, file: Path) -> Path:
    """Return the file that records one approval. With a file for each, processes can approve concurrently."""
    digest = hashlib.sha256(os.fsencode(f"{module} {file}")).hexdigest()[:32]
    return roms.store().with_name("approved") / f"{digest}.txt"
