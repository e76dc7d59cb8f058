"""Loading a stopped run into a Trainer. Nothing here writes a file, so a run that is refused stays as it was."""

import warnings
from typing import Any

from ramcade.envs.base import Arrays
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.portable import without_paths
from ramcade.games.task import Task
from ramcade.messages import suggested
from ramcade.runs.folder import ACTIVITY, GAME, POLICY, Run
from ramcade.runs.storage import CHECKPOINTS, Checkpoint, DamagedError, Facts, fetch, fetch_checkpoint
from ramcade.runs.trainer import Trainer

COSMETIC = {"presets", "title", "verified"}
"""The parts of a game file that have no effect on a run once it has begun."""


def check_resumable(run: Run, first_checkpoint_seconds: float) -> None:
    """Refuse a run whose checkpoints are gone. One that never reached its first has nothing to lose, and may begin."""
    if any((run.path / name).exists() for name in CHECKPOINTS):
        return
    if (run.path / POLICY).exists():
        raise RamcadeError(
            f"{run.path} has no checkpoint, so it cannot be resumed. To train on from its policy, in a new run: "
            f"{_from_policy(run)}."
        )
    rounds_past_saving = sum(row["seconds"] >= first_checkpoint_seconds for row in run.iter_metrics())
    if rounds_past_saving > 1 or (run.path / ACTIVITY).exists():
        raise RamcadeError(f"{run.path} has lost its checkpoint and its policy. Train a new run, with another --out.")


def read_published(run: Run) -> tuple[Arrays, Facts] | None:
    """Return what the run's policy file holds, if it is sound. Refuse a run whose game has changed since."""
    if not (run.path / POLICY).exists():
        return None
    try:
        weights, facts = fetch(run.path / POLICY)
        if type(facts.get("steps")) is not int or not isinstance(facts.get("task"), dict):
            raise DamagedError(f"{run.path / POLICY} is damaged: it does not say how it was trained.")
    except DamagedError as error:
        warnings.warn(f"{error} The checkpoint's best policy takes its place.", RamcadeWarning, stacklevel=3)
        return None
    _check_game(run, facts["task"].get("source"))
    return weights, facts


def restore(trainer: Trainer, run: Run, published: tuple[Arrays, Facts] | None) -> Checkpoint | None:
    """Bring a trainer to the run's last whole checkpoint, and return that."""
    checkpoint = fetch_checkpoint(run.path)
    if checkpoint:
        trainer.restore(run, checkpoint)
    if published:
        weights, facts = published
        if _shapes(weights) != _shapes(trainer.agent.policy.weights()):
            raise RamcadeError(f"{run.path / POLICY} is not this run's network. Move it away, and resume again.")
        trainer.defend(weights, facts["steps"])
    return checkpoint


def _check_game(run: Run, trained_on: object) -> None:
    task = run.plan.task
    if not task.on_console or not isinstance(trained_on, str) or trained_on == task.source:
        return
    now, then = _rules(task), _rules(task.but(source=trained_on))
    if changed := [key for key in now if repr(now[key]) != repr(then[key])]:  # the order of a table counts too
        raise RamcadeError(
            f"{run.path / GAME} has been edited since the run was saved, in {', '.join(changed)}. Undo the edit, or "
            f"train on the edited game from the run's policy: {_from_policy(run, str(run.path / GAME))}."
        )


def _rules(task: Task) -> dict[str, Any]:
    """Return a task's game file without its paths, which a policy file does not keep."""
    return without_paths(task).load_game().file.model_dump(exclude=COSMETIC)


def _from_policy(run: Run, game: str | None = None) -> str:
    return suggested("train", game or run.plan.task.game, "--agent", run.plan.agent, "--init", run)


def _shapes(weights: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}
