"""Earlier work that a run builds on: demonstrations, and another run's weights."""

import os
from pathlib import Path
from typing import Any

from ramcade.agents.base import Agent
from ramcade.agents.policy import Policy
from ramcade.errors import RamcadeError
from ramcade.recordings import SUFFIX, Recording


def read_demos(given: Any) -> list[Recording]:
    """From a Recording, a file, a folder of files, or a list of these."""
    if given is None:
        return []
    if isinstance(given, Recording):
        return [given]
    if isinstance(given, list | tuple):
        return [recording for each in given for recording in read_demos(each)]
    if not isinstance(given, str | os.PathLike):
        raise RamcadeError(f"Demonstrations are recordings, their files or their folders, not {given!r:.60}.")
    path = Path(given).expanduser()
    if not path.is_dir():
        return [Recording.load(path)]
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() == SUFFIX and file.name[0] != "."]
    if not files:
        raise RamcadeError(f"The folder {path} holds no recordings ({SUFFIX}). Check the path.")
    return read_demos(files)


def adopt(agent: Agent, policy: Policy) -> None:
    """Give an agent another run's weights, if its network is the same."""
    ours, theirs = agent.policy.blueprint.model_dump(exclude={"rule"}), policy.blueprint.model_dump(exclude={"rule"})
    for key, value in ours.items():
        if value != theirs[key]:
            raise RamcadeError(
                f"--init needs the same network, and the two differ in {key}: {theirs[key]} there, and {value} here. "
                "Use the same kind of agent, observation and actions."
            )
    agent.adopt(policy)
