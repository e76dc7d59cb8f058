"""`approve`: letting stored files run a user's code."""

import os
from pathlib import Path

from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.log import say
from ramcade.runs.run import CONFIG, Run
from ramcade.tasks import user_code
from ramcade.tasks.approval import approve_module, module_of


def approve(module: PathLike) -> Path:
    """Let stored runs, policies, recordings and sweeps run some code from now on, and return where it is.

    Args:
        module: a run, for all the code that it holds; `FILE.py:NAME`; or a module's name, or an env id that names one,
            such as `maze:Maze-v0`. None of it is run here.
    """
    given = os.fspath(module)
    if Path(given, CONFIG).expanduser().is_file():
        run = Run.open(given)
        approved = user_code.approve_copies(run.config.code, run.path)
        for reference in approved:
            say(f"It may now run {reference.rpartition('@')[0]}.")
        if env_module := module_of(run.config.task.game):
            return approve_module(env_module)
        if not approved:
            reason = "was defined in a notebook or a function: give it again" if run.config.code else "is ramcade's own"
            raise RamcadeError(f"{run.path} has nothing to approve. Its code {reason}.")
        return run.path / user_code.CODE
    if ":" in given and user_code.names_a_file(given):
        user_code.reference_to(given, "code")
        return Path(user_code.read_named_file(given, "code")[0].path)
    return approve_module(given)
