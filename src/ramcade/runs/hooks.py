"""A user's code in the training loop: its references, its random numbers, and the callback."""

import math
import random
import sys
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from gymnasium import Space

from ramcade.errors import RamcadeError, wrap_user_errors
from ramcade.runs.config import RunConfig
from ramcade.runs.logs import MAX_MAGNITUDE, METRIC_KEYS, Row
from ramcade.tasks import user_code
from ramcade.tasks.approval import approve_named

CODE_OPTIONS = ("network", "wrap", "callback")


def with_references(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return a user's options with each piece of code replaced by its reference. An empty name or `none` is no code."""
    if isinstance(options.get("wrap"), list | tuple):
        raise RamcadeError("wrap takes one function. Combine wrappers in it, as in `lambda envs: Outer(Inner(envs))`.")
    references = {
        name: None if options[name] in (None, "", "none") else user_code.reference_to(options[name], name)
        for name in CODE_OPTIONS
        if name in options
    }
    return {**options, **references}


def agent_reference(agent: Any) -> str | None:
    """Return an agent's name as it is, and a user's class or `FILE.py:NAME` as its reference."""
    if agent is None or (isinstance(agent, str) and ":" not in agent and not user_code.names_a_file(agent)):
        return agent
    return user_code.reference_to(agent, "agent")


def with_new_code(config: RunConfig, given: Mapping[str, Any]) -> RunConfig:
    """Return a run's config with the code that the user gives now in place of what it was trained with."""
    stored = {"agent": config.agent, "game": config.task.game, "network": config.settings.get("network")}
    stored |= {"wrap": config.run.wrap, "callback": config.run.callback}
    new = {}
    for name, value in given.items():
        if value is not None:
            if name != "callback" and not user_code.is_reference(stored[name]):
                raise RamcadeError(f"The run was not trained with your own {name}, so it cannot take one now.")
            new[name] = approve_named(value) if name == "game" else user_code.reference_to(value, name)
    code = stored | new
    return config.replace(
        agent=code["agent"],
        settings=config.settings | ({"network": new["network"]} if "network" in new else {}),
        run=config.run.replace(wrap=code["wrap"], callback=code["callback"]),
        task=config.task.replace(game=code["game"]),
    )


def seed_global_generators(seed: int, steps: int, spaces: Iterable[Space[Any]] = ()) -> None:
    """Seed Python's, NumPy's, torch's and some spaces' generators, so that a user's code repeats after a resume."""
    value = int(np.random.SeedSequence([seed, steps]).generate_state(1)[0])
    for offset, space in enumerate(spaces):
        space.seed(value + offset)
    random.seed(value)
    np.random.seed(value)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(value)


def as_python_number(value: Any) -> Any:
    """Return a NumPy or torch value of one element as a Python number, and anything else as it is."""
    return value.item() if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1 else value


def checked_metrics(metrics: Any, who: str) -> dict[str, float]:
    """Return a user's metrics as plain numbers, or refuse them. A NaN or an infinity stays, for the caller to judge."""
    if not isinstance(metrics, Mapping | None):
        raise RamcadeError(f"{who} must give a dictionary of metrics, not {metrics!r:.60}.")
    checked: dict[str, float] = {}
    for name, value in (metrics or {}).items():
        number = as_python_number(value)
        if not isinstance(name, str) or not isinstance(number, Real):
            raise RamcadeError(f"{who} gave the metric {name!r} as {value!r:.40}. A metric has a name and one number.")
        if name in METRIC_KEYS:
            raise RamcadeError(f"{who} gave the metric {name!r}, which ramcade logs itself. Use another name.")
        checked[name] = int(number) if isinstance(number, Integral) else float(number)
    return checked


def loggable(metrics: Mapping[str, float]) -> Row:
    """Return metrics with None in place of any that a log cannot hold, such as NaN."""
    return {name: value if abs(value) < MAX_MAGNITUDE else None for name, value in metrics.items()}


def call_callback(reference: str, row: Row) -> bool:
    """Show a row of metrics to a user's callback, and add to it what the callback adds. Return whether to go on."""
    who = f"The callback {user_code.short_name(reference)}"
    shown = dict(row)
    callback = user_code.load(reference)
    with wrap_user_errors(who, "It must take one argument: a dictionary of metrics."):
        result = callback(shown)
    added = {name: value for name, value in shown.items() if name not in row and value is not None}
    row |= loggable(checked_metrics(added, who))
    return not (isinstance(result, bool | np.bool_) and not result)
