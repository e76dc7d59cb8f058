"""Taking one run of a sweep to its end, without training it a second time."""

from collections import deque
from pathlib import Path

from ramcade.agents.registry import AGENTS
from ramcade.errors import RamcadeError
from ramcade.files import MIB, read_json
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.clock import Clock
from ramcade.runs.evaluate import evaluate
from ramcade.runs.evaluation import EVALUATION, Result
from ramcade.runs.resume import resume
from ramcade.runs.run import POLICY, Run
from ramcade.tasks.approval import approve_named

LOG_ROUNDING_SECONDS = 0.002


def finish(folder: Path, episodes: int) -> None:
    """Train a run to its limit unless it is there already, then evaluate its policy and store the result."""
    run = Run.open(folder)
    approve_named(run.config.task.game)  # the sweep has checked it, but a Ray node has its own list of approvals
    if _needs_training(run):
        run = resume(run)
        (run.path / CHECKPOINTS[-1]).unlink(missing_ok=True)  # the spare copy of a replay memory is large
    Result.of(evaluate(run, episodes, threads=run.config.run.threads), run.steps).keep(run)


def _needs_training(run: Run) -> bool:
    """Return whether to resume a run. Refuse one that could only start again, over its own policy or logs."""
    has_policy = (run.path / POLICY).exists()
    if any((run.path / name).exists() for name in CHECKPOINTS):
        return not (has_policy and _was_evaluated(run))
    finished = _was_evaluated(run) or _reached_limit(run)
    if has_policy != finished:
        state = "stopped before its limit" if has_policy else "has lost its policy"
        raise RamcadeError(
            f"It {state}, and has no checkpoint to go on from. To train it again, move its folder out of the sweep."
        )
    return not finished


def _was_evaluated(run: Run) -> bool:
    """Return whether a sweep has evaluated the run, on any number of episodes, since it last trained."""
    try:
        return Result.parse(read_json(run.path / EVALUATION, "result", 64 * MIB), "").steps >= run.steps
    except RamcadeError:
        return False


def _reached_limit(run: Run) -> bool:
    """Return whether the run's metrics show that training came to its end."""
    limits = run.config.run
    rows = deque([{"steps": 0, "seconds": 0.0, "core_seconds": 0.0}], maxlen=2)
    for row in run.iter_metrics():
        if limits.target and (row.get("validation_success_rate") or 0) >= limits.target:
            return True
        rows.append(row)
    if len(rows) == 1:
        return False
    before, last = rows
    if AGENTS[run.config.agent].family == "planners" or (limits.steps and last["steps"] >= limits.steps):
        return True
    clock = Clock(
        seconds=last["seconds"],
        core_seconds=last["core_seconds"],
        lap_seconds=last["seconds"] - before["seconds"],
        lap_core_seconds=last["core_seconds"] - before["core_seconds"],
    )
    return clock.left(limits) <= LOG_ROUNDING_SECONDS
