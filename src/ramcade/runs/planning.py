"""From a user's choices to a Plan: defaults, then the game's presets, then what the user gave."""

import warnings
from typing import Any

from ramcade.agents.catalogue import AGENTS
from ramcade.envs.random_play import random_play
from ramcade.errors import RamcadeError, RamcadeWarning, choose, unknown
from ramcade.files import PathLike
from ramcade.games.task import EVALUATION_NOISE, Task
from ramcade.runs.devices import pick_device
from ramcade.runs.folder import Plan, RunSettings

TASK_KEYS = [key for key in Task.model_fields if key not in ("game", "source", "folder", "states")]
_AGENT_TABLES = {*AGENTS, *(entry.family for entry in AGENTS.values())}


def make_plan(game: PathLike, agent: str, preset: str | None, given: dict[str, Any]) -> Plan:
    """Check everything that can be checked without running the game."""
    entry, task = choose("agent", agent, AGENTS), Task.parse({"game": game}, "")
    values: dict[str, Any] = {}
    presets: dict[str, dict[str, Any]] = {}
    if task.on_console:
        file = task.load_game().file
        values, presets = {"obs": "features" if file.features else "active", **EVALUATION_NOISE}, file.presets
    for table in (presets.get("default", {}), choose("preset", preset, presets) if preset else {}):
        values |= {key: value for key, value in table.items() if key not in _AGENT_TABLES}
        values |= table.get(entry.family, {}) | table.get(agent, {})
    values |= entry.switches | given
    if arguments := {key.removeprefix("env."): values.pop(key) for key in list(values) if key.startswith("env.")}:
        values["env"] = values.get("env", {}) | arguments

    groups = [TASK_KEYS, list(RunSettings.model_fields), list(entry.agent.Settings.model_fields)]
    for key in values:
        if not any(key in group for group in groups):
            raise RamcadeError(unknown(f"{agent} setting", key, [key for group in groups[::-1] for key in group]))
    for_task, for_run, for_agent = ({key: values[key] for key in group if key in values} for group in groups)
    run, settings = RunSettings.parse(for_run, ""), entry.agent.Settings.parse(for_agent, "")
    pick_device(run.device)
    if run.steps is None and run.minutes is None:
        run = run.but(steps=settings.schedule_steps)
    return Plan(agent=agent, run=run, settings=settings.model_dump(mode="json"), task=task.but(**for_task).settled())


def try_out(plan: Plan) -> Plan:
    """Play at random before training: to find the active bytes, and to warn of a reward that is never paid."""
    task = plan.task
    if not task.on_console:
        return plan
    found = random_play(task, plan.run.threads)
    terms = task.load_game().file.rewards.get(task.reward or "", {})
    silent = [name for name in terms if name not in found.paying]
    if found.paying:  # events are often too rare for random play, but a quantity should move
        silent = [name for name in silent if terms[name].kind in ("change", "gain", "record")]
    if silent or not found.paying:
        what = f"the reward term {', '.join(map(repr, silent))}" if found.paying else "the reward"
        message = f"In random play, {what} of {task.game} paid nothing. Check it with `ramcade check {task.game}`."
        warnings.warn(message, RamcadeWarning, stacklevel=3)
    return plan.but(task=task.but(active=found.changed)) if "active" in task.obs and task.active is None else plan
