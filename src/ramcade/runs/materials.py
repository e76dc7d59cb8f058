"""Earlier work that a run builds on: demonstrations, and another run's weights."""

import os
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from ramcade.agents.base import Agent
from ramcade.agents.policy import Policy
from ramcade.demos.datasets.reading import is_dataset
from ramcade.demos.scripted.actor import SCRIPTED, SCRIPTED_EPISODES
from ramcade.envs.reading import read_demos
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.games.task import Task
from ramcade.messages import suggested
from ramcade.recordings import Recording
from ramcade.search.solving import TASK_KEYS

SOLVED, MOST_SOLVED = "solved", 100


def sort_demos(
    given: Any, game: PathLike, choices: dict[str, Any], solver: Callable[..., Recording]
) -> tuple[list[Recording], dict[str, Any]]:
    """The recordings among what a user gave as demonstrations, and the run's settings that stand for the rest.
    `choices` are the run's other settings."""
    recordings, settings = list[Recording](), dict[str, Any]()
    for each in _listed(given):
        path = Path(each).expanduser() if isinstance(each, str | os.PathLike) else None
        word, number = _keyword(each)
        if word == SCRIPTED:
            settings["scripted_demos"] = number or SCRIPTED_EPISODES
        elif word == SOLVED:
            recordings += _solved(game, number or "1", choices, solver)
        elif path and is_dataset(path):
            settings.setdefault("datasets", []).append(str(path.resolve()))
        else:
            recordings += read_demos(each, game, choices.get("rom"), choices.get("timing"))
    return recordings, settings


def needs_search(given: Any) -> bool:
    """Return whether any of these demonstrations has yet to be found by `solve`."""
    return any(_keyword(each)[0] == SOLVED for each in _listed(given))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _keyword(given: Any) -> tuple[str, str]:
    """Split `WORD:NUMBER`. A recording, or a path that exists, gives neither."""
    if not isinstance(given, str | os.PathLike) or Path(given).expanduser().exists():
        return "", ""
    word, _, number = os.fspath(given).partition(":")
    return word, number


def _solved(
    game: PathLike, number: str, choices: dict[str, Any], solver: Callable[..., Recording]
) -> Iterator[Recording]:
    """So many ways through each start. They do not depend on the run's seed, so its seeds all learn from the same."""
    if number not in map(str, range(1, MOST_SOLVED + 1)):
        raise RamcadeError(f"After {SOLVED}: comes a number of searches from 1 to {MOST_SOLVED}, not {number!r}.")
    given = {key: choices[key] for key in TASK_KEYS if key in choices}
    task = Task.parse({"game": game, **given}, "").settled()
    # A sweep caches its searches, so each argument must be hashable.
    shared = {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}
    threads = None if choices.get("threads") == "none" else choices.get("threads")
    starts = [(name,) for name in task.start] if "start" in given else [None]
    for start, seed in product(starts, range(int(number))):
        recording = solver(game, **shared | {"start": start}, seed=seed, threads=threads)
        if task.has_success and not (recording.outcome and recording.outcome.success):
            name = recording.task.start[0]
            longer = suggested("solve", game, "--start", name, "--seconds", "3600", "--out", "way.rec")
            raise RamcadeError(
                f"The search found no way through {name}, so there is no demonstration to train on. Search for longer "
                f"with {longer}, or record one in the studio, and give that file as --demos."
            )
        yield recording


def adopt(agent: Agent, policy: Policy) -> None:
    """Give an agent another run's weights, if its network is the same."""
    ours, theirs = agent.policy.blueprint.design(), policy.blueprint.design()
    for key, value in ours.items():
        if value != theirs[key]:
            raise RamcadeError(
                f"--init needs the same network, and the two differ in {key}: {theirs[key]} there, and {value} here. "
                "Use the same kind of agent, observation and actions."
            )
    agent.adopt(policy)
