"""From a user's choices to a Plan: defaults, then presets, then what earlier work implies, then what the user gave."""

import os
import tomllib
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from pydantic.fields import FieldInfo

from ramcade.agents.catalogue import AGENTS
from ramcade.agents.policy import Policy
from ramcade.demos.scripted.actor import SCRIPTED_EPISODES
from ramcade.envs.opening import refuse_bare_arguments
from ramcade.envs.random_play import random_play
from ramcade.envs.reading import read_demos
from ramcade.envs.starts import following, pinned
from ramcade.errors import RamcadeError, RamcadeWarning, choose, missing_extra, unknown
from ramcade.files import PathLike
from ramcade.games.arguments import encode_arguments
from ramcade.games.blocks import DEFAULT_ACTIONS, DEFAULT_SKIP, MINERL
from ramcade.games.compiler import Compiler
from ramcade.games.functions import single
from ramcade.games.roms import inherit_rom
from ramcade.games.task import EVALUATION_NOISE, SETTINGS, Task, env_gathered
from ramcade.messages import suggested
from ramcade.recordings import Recording
from ramcade.runs.devices import pick_device
from ramcade.runs.folder import Plan, Run, RunSettings
from ramcade.runs.loading import load
from ramcade.runs.unused import check_demos_used, warn_of_unused

Values = dict[str, Any]

PRESETS = Path(__file__).parent / "presets"
_AGENT_TABLES = {*AGENTS, *(entry.family for entry in AGENTS.values())}


def make_plan(
    game: PathLike, agent: str | None, preset: str | None, given: Values, demos_to_come: bool = False
) -> Plan:
    """Check everything that can be checked without running the game, and return the plan.

    `demos_to_come` checks the choices ahead of a search, as if its demonstrations were there already."""
    task, given = Task.parse({"game": game}, ""), dict(given)
    tables = _presets(task, preset)
    for table in tables:
        for key in _AGENT_TABLES & set(table):
            if not isinstance(table[key], dict):
                raise RamcadeError(
                    f"In a preset of {task.game}, {key} must be a table, such as {key} = {{ envs = 8 }}."
                )
    agent = agent or next((str(table["agent"]) for table in reversed(tables) if "agent" in table), "ppo")
    entry, values = choose("agent", agent, AGENTS), Values()
    for table in tables:
        values |= {key: value for key, value in table.items() if key not in _AGENT_TABLES and key != "agent"}
        values |= table.get(entry.family, {}) | table.get(agent, {})
    groups = [list(SETTINGS), list(RunSettings.model_fields), list(entry.agent.Settings.model_fields)]
    known = [key for group in groups[::-1] for key in group]
    fields = Task.model_fields | RunSettings.model_fields | entry.agent.Settings.model_fields
    optional = {key for key in known if _is_optional_number(fields[key])}
    # None lifts a limit. For any other setting, and for the frame skip that demonstrations imply, it is the default.
    defaulted = set(known) - optional | {"frame_skip"}
    given = {key: value for key, value in given.items() if value is not None or key not in defaulted}
    demos = read_demos(given.pop("demos", None))
    has_demos = bool(demos or demos_to_come or given.get("datasets") or given.get("scripted_demos"))
    if demos:
        values |= {} if task.in_blocks and preset else _suiting_demos(demos, task)
    elif entry.agent.needs_demonstrations and not has_demos:
        if not task.in_blocks:
            raise RamcadeError(f"{agent} learns from demonstrations. Give recordings, or a folder of them, as --demos.")
        given["scripted_demos"] = SCRIPTED_EPISODES
    if given.get("datasets") and task.in_blocks:
        values["obs"] = "pixels"
    parent = load(init) if (init := given.pop("init", None)) else None
    if parent is not None:
        values |= {key: value for key, value in _suiting_policy(parent).items() if key in groups[0] + groups[2]}
    values = _spelt_out(values | entry.switches | given, optional)

    if strangers := [key for key in values if key not in known]:
        refuse_bare_arguments(task, strangers)
        raise RamcadeError(unknown(f"{agent} setting", strangers[0], known))
    for_task, for_run, for_agent = ({key: values[key] for key in group if key in values} for group in groups)
    run, settings = RunSettings.parse(for_run, ""), entry.agent.Settings.parse(for_agent, "")
    pick_device(run.device)
    if run.target and not run.validation_episodes:
        raise RamcadeError("The target is judged in validation, which is off. Set validation_episodes above 0.")
    if run.tensorboard and find_spec("tensorboard") is None:
        raise missing_extra("tensorboard", "Logging for TensorBoard")
    if not (run.steps or run.minutes or run.core_minutes):
        run = run.but(steps=settings.schedule_steps)
    task = following(task.but(**for_task), demos)
    if parent is not None:
        task = inherit_rom(task, parent.task)
    task = pinned(task.settled())
    encode_arguments(task.env)  # refuses what could not be stored
    if task.in_blocks and MINERL in (*task.obs, *task.actions):
        raise RamcadeError("ramcade's agents cannot use MineRL's dictionaries. Use --obs pixels and --actions basic.")
    plan = Plan(agent=agent, run=run, settings=settings.model_dump(mode="json"), task=task)
    has_demos = bool(demos or demos_to_come or run.datasets or run.scripted_demos)
    if has_demos:
        check_demos_used(plan)
    if not demos_to_come:
        warn_of_unused(plan, given, has_demos)
    return plan


def try_out(plan: Plan) -> Plan:
    """Play at random before training: to find the active bytes, and to warn of a reward that is never paid."""
    task = plan.task
    if not task.on_console:
        return plan
    found = random_play(task, plan.run.threads)
    dead = [name for name in _on_constant_bytes(task, found.changed) if name not in found.paying]
    if dead or not found.paying:
        what = f"the reward term {', '.join(map(repr, dead))}" if found.paying else "the reward"
        message = f"In random play, {what} of {task.game} paid nothing. Check it with {suggested('check', task.game)}."
        warnings.warn(message, RamcadeWarning, stacklevel=3)
    return plan.but(task=task.but(active=found.changed)) if "active" in task.obs and task.active is None else plan


def _on_constant_bytes(task: Task, changed: list[int]) -> Iterator[str]:
    """The terms whose quantity never had a chance to move. Events are left out: many are too rare for random play.
    So is all of a reward with novelty, which is there to find what random play does not."""
    game = task.load_game()
    compiler, terms = Compiler(game, task.start[0]), game.file.rewards.get(task.reward or "", {})
    for name, term in () if any(term.kind == "novelty" for term in terms.values()) else terms.items():
        if term.kind in ("change", "gain", "record"):
            nodes = compiler.graph.needed([single(compiler.translate(getattr(term, term.kind)))])
            if set(changed).isdisjoint(compiler.graph.addresses(nodes).tolist()):
                yield name


def _presets(task: Task, preset: str | None) -> list[Values]:
    """The tables that apply, the weakest first."""
    kind = "consoles" if task.on_console else "blocks" if task.in_blocks else "gymnasium"
    ours = tomllib.loads((PRESETS / f"{kind}.toml").read_text("utf-8"))
    tables: list[Values] = [{"actions": DEFAULT_ACTIONS, "frame_skip": DEFAULT_SKIP}] * task.in_blocks
    games = ours.pop("games", {}).get(task.game.lower(), {})
    if task.on_console:
        file = task.load_game().file
        tables, games = [{"obs": "features" if file.features else "active", **EVALUATION_NOISE}], file.presets
    names = ["default"]
    if preset:
        choose("preset", preset, {"default": {}} | games | ours)
        names.append(preset)
    return tables + [source[name] for name in names for source in (ours, games) if name in source]


def _suiting_demos(demos: list[Recording], task: Task) -> Values:
    """A run begins where its demonstrations do, and can act as they did."""
    tasks = [demo.task.settled() for demo in demos]
    if task.in_blocks and tasks[0].in_blocks and tasks[0].actions != [MINERL]:
        return {"actions": tasks[0].actions, "frame_skip": tasks[0].frame_skip}
    if not (task.on_console and all(each.on_console for each in tasks)):
        return {"env": tasks[0].env} if task.in_gymnasium else {}
    actions = list(dict.fromkeys(action for each in tasks for action in each.actions))
    starts = list(dict.fromkeys(each.start[0] for each in tasks))
    return {"start": starts, "actions": actions, "frame_skip": tasks[0].frame_skip}


def _suiting_policy(policy: Policy) -> Values:
    """A run sees and acts as the policy that it begins from."""
    seeing = {"stack"} if policy.task.in_gymnasium else {"stack", "obs", "active", "actions", "frame_skip"}
    network = policy.blueprint.model_dump(include={"hidden", "activation", "scaling"})
    core = {"recurrent": True, "core_size": policy.blueprint.core} if policy.blueprint.core else {"recurrent": False}
    return policy.task.model_dump(include=seeing) | network | core


def _is_optional_number(field: FieldInfo) -> bool:
    return set(get_args(field.annotation)) in ({int, type(None)}, {float, type(None)})


def _spelt_out(values: Values, optional: set[str]) -> Values:
    """Expand the short ways of giving a setting."""
    values = env_gathered(values)
    values |= {key: None for key in optional if values.get(key) == "none"}  # TOML has no null
    if isinstance(values.get("active"), str | os.PathLike):
        run = Run.open(values["active"])
        values["active"] = list(run.activity())
        if not values["active"]:
            raise RamcadeError(f"The run {run.path} has recorded no active bytes. Name a run of a console game.")
    return values
