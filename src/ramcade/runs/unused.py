"""Finding what a user gave to `train` that the run would not use."""

import warnings
from collections.abc import Iterator
from typing import Any

from ramcade.agents.catalogue import AGENTS
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.runs.folder import Plan


def check_demos_used(plan: Plan) -> None:
    """Refuse a plan that has demonstrations, if they would have no effect on what it learns."""
    entry, task, run = AGENTS[plan.agent], plan.task, plan.run
    if entry.agent.needs_demonstrations:
        return
    if entry.family in ("random", "planners"):
        reason = "it does not learn from play"
    elif not task.on_console:
        reason = f"{task.nature}, and episodes can begin along a demonstration only on a console"
    elif not run.backward and not run.guide:
        reason = "backward is false and guide is 0"
    elif not run.backward and not task.load_game().file.search.cell:
        reason = "backward is false, and the game file has no [search] cell for a guide to follow"
    else:
        return
    raise RamcadeError(
        f"{plan.agent} would not use the demonstrations: {reason}. Use --agent bc or --agent predqn, which learn from "
        "them. ppo and a2c can then go on from bc's run, with --init RUN and no --demos."
    )


def warn_of_unused(plan: Plan, given: dict[str, Any], has_demos: bool) -> None:
    """Warn of each given setting that the others leave with no effect. It is no error, since a study gives one setting
    to many runs."""
    for keys, reason in _unused(plan, has_demos):
        for key in (key for key in keys if given.get(key) is not None):
            warnings.warn(f"{key} has no effect {reason}.", RamcadeWarning, stacklevel=4)


def _unused(plan: Plan, has_demos: bool) -> Iterator[tuple[list[str], str]]:
    """Yield the settings that have no effect in this plan, and why."""
    task, settings = plan.task, plan.settings
    if not has_demos:
        yield ["backward", "guide", "only_successes", "shortest_demo", "longest_demo"], "without --demos"
    elif not task.on_console:
        yield ["backward", "guide"], "outside console games"
    elif not AGENTS[plan.agent].agent.learns_by_playing:
        yield ["backward", "guide"], f"on {plan.agent}, which does not learn from play"
    elif plan.run.guide and not task.load_game().file.search.cell:
        yield ["guide"], "when the game file has no [search] cell"
    if not plan.run.validation_episodes:
        yield ["validate_every"], "while validation_episodes is 0"
    if "active" not in task.obs:
        yield ["active"], "unless obs includes active"
    if not settings.get("recurrent"):
        yield ["core_size", "unroll"], "unless recurrent is true"
    if not settings.get("prioritised"):
        yield ["priority_exponent", "importance_exponent"], "unless prioritised is true"
    if not settings.get("margin"):
        yield ["margin_weight"], "while margin is 0"
