"""Earlier work that a run builds on: demonstrations, and another run's weights."""

import os
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from ramcade.agents.base import Agent
from ramcade.agents.policy import Policy
from ramcade.demos.datasets.reading import is_dataset
from ramcade.demos.scripted.actor import SCRIPTED, SCRIPTED_EPISODES
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike
from ramcade.games.task import Task
from ramcade.recordings import Recording, read_demos
from ramcade.search.solving import TASK_KEYS

SOLVED, MOST_SOLVED = "solved", 100


def sort_demos(
    given: Any, game: PathLike, choices: dict[str, Any], solver: Callable[..., Recording]
) -> tuple[list[Recording], dict[str, Any]]:
    """The recordings among what a user gave as demonstrations, and the run's settings that stand for the rest.
    `choices` are the run's other settings."""
    recordings, settings = list[Recording](), dict[str, Any]()
    for each in given if isinstance(given, list | tuple) else [given]:
        path = Path(each).expanduser() if isinstance(each, str | os.PathLike) else None
        word, _, number = (str(path) if path and not path.exists() else "").partition(":")
        if word == SCRIPTED:
            settings["scripted_demos"] = number or SCRIPTED_EPISODES
        elif word == SOLVED:
            recordings += _solved(game, number or "1", choices, solver)
        elif path and is_dataset(path):
            settings.setdefault("datasets", []).append(str(path.resolve()))
        else:
            recordings += read_demos(each)
    return recordings, settings


def _solved(
    game: PathLike, number: str, choices: dict[str, Any], solver: Callable[..., Recording]
) -> Iterator[Recording]:
    """So many ways through each start. They do not depend on the run's seed, so its seeds all learn from the same."""
    if number not in map(str, range(1, MOST_SOLVED + 1)):
        raise RamcadeError(f"After {SOLVED}: comes a number of searches from 1 to {MOST_SOLVED}, not {number!r}.")
    given = {key: choices[key] for key in TASK_KEYS if key in choices}
    task = Task.parse({"game": game, **given}, "").settled()
    shared = {key: ",".join(value) if isinstance(value, list) else value for key, value in given.items()}
    for start, seed in product(task.start if "start" in given else [None], range(int(number))):
        recording = solver(game, **shared | {"start": start}, seed=seed, threads=choices.get("threads"))
        if recording.outcome and not recording.outcome.success:
            message = f"The search did not finish {recording.task.start[0]}. Its best attempt is used."
            warnings.warn(message, RamcadeWarning, stacklevel=4)
        yield recording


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
