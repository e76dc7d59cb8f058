"""`resume`: going on from a run's last checkpoint. No file is changed until everything has loaded."""

import math
import warnings
from contextlib import ExitStack
from typing import Any, NamedTuple

from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import PathLike, remove_scratch
from ramcade.log import say, suggested
from ramcade.runs import train
from ramcade.runs.checkpoint import CHECKPOINTS, drop_later_checkpoints, load_checkpoint
from ramcade.runs.config import RunConfig
from ramcade.runs.hooks import with_new_code
from ramcade.runs.run import ACTIVITY, GAME, POLICY, Run, locked
from ramcade.runs.trainer import Trainer
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.portable import without_paths
from ramcade.tasks.user_code import refuse_while_loading
from ramcade.tensor_file import DamagedError, load_tensors
from ramcade.types import Arrays

COSMETIC = {"presets", "title", "verified"}
"""The parts of a game file that have no effect on a run once it has begun."""


class Published(NamedTuple):
    """The policy in a run's folder."""

    weights: Arrays
    steps: int


def resume(
    run: PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    device: str | None = None,
    quiet: bool = False,
    network: Any = None,
    agent: Any = None,
    wrap: Any = None,
    callback: Any = None,
    game: Any = None,
) -> Run:
    """Go on from a run's last checkpoint: to `steps` in all, or for `minutes` more, or else to its own limit.

    `network`, `agent`, `wrap`, `callback` and `game` give your code as it is now, in place of the run's.
    """
    refuse_while_loading("resume")
    run = Run.open(run)
    code = {"network": network, "agent": agent, "wrap": wrap, "callback": callback, "game": game}
    config = with_new_code(run.config, code)
    config = config.replace(run=config.run.replace(device=device or config.run.device))
    return continue_training(run, config, steps=steps, minutes=minutes, quiet=quiet)


def continue_training(
    run: Run,
    config: RunConfig,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    quiet: bool = False,
    share: float = 1,
) -> Run:
    """Resume a run under a config, which is then stored. A `share` below 1 pauses it that far towards its limit."""
    settings = old = config.run
    if (steps, minutes) != (None, None):
        settings = settings.replace(steps=steps, minutes=minutes, core_minutes=None, target=None, target_return=None)
    check_resumable(run)
    with locked(run.path), ExitStack() as cleanup:
        published = read_published(run)
        checkpoint = load_checkpoint(run.path)
        trainer = Trainer(config.replace(run=settings), run.demos(), cleanup, checkpoint=checkpoint)
        if published:
            _check_network(run, published.weights, trainer.agent.get_weights())
            say(f"Going on from step {trainer.steps:,}, once the run's policy has been checked.", quiet=quiet)
            trainer.keep_published(*published)
        if steps is not None and steps < min(trainer.steps, old.steps or math.inf):
            raise RamcadeError(f"{run.path} has already taken {trainer.steps:,} steps. --steps is the total: raise it.")
        if minutes is not None:
            settings = settings.replace(minutes=trainer.clock.seconds / 60 + minutes)
            trainer.clock.lap_seconds = 0  # New time buys an iteration, however long the last one took.

        # All has loaded. Only from here on is any file changed.
        run = run.with_config(config.replace(run=settings))
        run.truncate_logs(checkpoint.metadata.logs if checkpoint else {})
        if checkpoint:
            drop_later_checkpoints(checkpoint)
        remove_scratch(run.path)
        del checkpoint, published  # A replay buffer is large.
        train.run_training_loop(trainer, run, quiet, share)
    return run


def check_resumable(run: Run) -> None:
    """Refuse a run whose checkpoints are gone. One that never reached its first has nothing to lose, and may begin."""
    if run.config.external:
        raise RamcadeError(f"{run.path} was logged by your own training loop, so ramcade cannot resume it.")
    if any((run.path / name).exists() for name in CHECKPOINTS):
        return
    if (run.path / POLICY).exists():
        raise RamcadeError(
            f"{run.path} has no checkpoint, so it cannot be resumed. To train on from its policy, in a new run: "
            f"{_train_from_policy(run)}."
        )
    iterations_past_saving = sum(row["seconds"] >= run.config.run.save_seconds for row in run.iter_metrics())
    if iterations_past_saving > 1 or (run.path / ACTIVITY).exists():
        raise RamcadeError(f"{run.path} has lost its checkpoint and its policy. Train a new run, with another --out.")


def read_published(run: Run) -> Published | None:
    """Return the run's policy, if it has one that is sound. Refuse a run whose game file has been edited since."""
    if not (run.path / POLICY).exists():
        return None
    try:
        weights, metadata = load_tensors(run.path / POLICY)
        if type(metadata.get("steps")) is not int or not isinstance(metadata.get("task"), dict):
            raise DamagedError(f"{run.path / POLICY} is damaged: it does not say how it was trained.")
    except DamagedError as error:
        warnings.warn(f"{error} The checkpoint's best policy takes its place.", RamcadeWarning, stacklevel=3)
        return None
    _check_game_file(run, metadata["task"].get("source"))
    return Published(weights, metadata["steps"])


def _check_network(run: Run, published: Arrays, expected: Arrays) -> None:
    if any(name not in published or published[name].shape != array.shape for name, array in expected.items()):
        raise RamcadeError(f"{run.path / POLICY} is not this run's network. Move it away, and resume again.")


def _check_game_file(run: Run, trained_on: object) -> None:
    config = run.config.task
    if config.source is None or not isinstance(trained_on, str) or trained_on == config.source:
        return
    now, then = _game_rules(config), _game_rules(config.replace(source=trained_on))
    if changed := [key for key in now if repr(now[key]) != repr(then[key])]:  # The order of a table counts too.
        raise RamcadeError(
            f"{run.path / GAME} has been edited since the run was saved, in {', '.join(changed)}. Undo the edit, or "
            f"train on the edited game from the run's policy: {_train_from_policy(run, str(run.path / GAME))}."
        )


def _game_rules(config: TaskConfig) -> dict[str, Any]:
    """Return a task's game file without its paths, which a policy file does not keep."""
    return without_paths(config).load_game().file.model_dump(exclude=COSMETIC)


def _train_from_policy(run: Run, game: str | None = None) -> str:
    return suggested("train", game or run.config.task.game, "--agent", run.config.agent, "--init", run)
