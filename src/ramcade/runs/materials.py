"""Earlier work that a run builds on: demonstrations, and another run's weights."""

import os
from pathlib import Path
from typing import Any

from ramcade.agents.base import Agent
from ramcade.agents.policy import Policy
from ramcade.demos.datasets.reading import is_dataset
from ramcade.demos.scripted.actor import SCRIPTED, SCRIPTED_EPISODES
from ramcade.errors import RamcadeError
from ramcade.recordings import Recording, read_demos


def sort_demos(given: Any) -> tuple[list[Recording], dict[str, Any]]:
    """The recordings among what a user gave as demonstrations, and the run's settings that stand for the rest."""
    recordings, settings = [], dict[str, Any]()
    for each in given if isinstance(given, list | tuple) else [given]:
        path = Path(each).expanduser() if isinstance(each, str | os.PathLike) else None
        if path and not path.exists() and str(path).partition(":")[0] == SCRIPTED:
            settings["scripted_demos"] = str(path).partition(":")[2] or SCRIPTED_EPISODES
        elif path and is_dataset(path):
            settings.setdefault("datasets", []).append(str(path.resolve()))
        else:
            recordings += read_demos(each)
    return recordings, settings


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
