"""`train` and `resume`: rounds until a limit or a request to stop, with checkpoints on the way."""

import math
import os
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from ramcade.envs.approval import approve_named
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, file_stem, new_folder, remove_scratch
from ramcade.interrupts import deferred_interrupt
from ramcade.messages import suggested
from ramcade.runs.board import Board
from ramcade.runs.devices import steady_torch
from ramcade.runs.folder import PLAN, Plan, Run, check_vacant, locked
from ramcade.runs.loading import load
from ramcade.runs.materials import adopt, needs_search, sort_demos
from ramcade.runs.planning import make_plan, try_out
from ramcade.runs.progress import ProgressBar
from ramcade.runs.restoring import check_resumable, read_published, restore
from ramcade.runs.storage import drop_later_checkpoints
from ramcade.runs.trainer import Trainer
from ramcade.search.solving import solve

RUNS = "runs"
CHECKPOINT_SECONDS = 20.0
SAVING_SHARE = 0.03
"""Of the time. A checkpoint that is slow to write, as one with a large replay is, is written less often."""


def train(
    game: PathLike,
    agent: str | None = None,
    *,
    out: PathLike | None = None,
    preset: str | None = None,
    demos: Any = None,
    init: PathLike | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train an agent, PPO by default, in a new folder. The settings are those of `make` (`start`, `obs`, ...), of the
    run (`steps`, `minutes`, `seed`, `device`, ...) and of the agent; docs/training.md lists them.

    `demos` are recordings, their files or their folders, MineRL datasets, `scripted` or `solved`. `init` is a run whose
    weights this one begins from."""
    approve_named(game)
    for name, value in {"agent": agent, "preset": preset, "out": out, "init": init}.items():
        if not isinstance(value, str | os.PathLike | None):
            raise RamcadeError(f"{name} takes a name or a path, not {value!r:.60}.")
    if out is not None:
        check_vacant(Path(out).expanduser())
    check_output(Path(RUNS if out is None else out, PLAN), force=True)  # before any search or compiling
    if needs_search(demos):
        make_plan(game, agent, preset, settings | {"init": init}, demos_to_come=True)
    given = {key: value for key, value in settings.items() if value is not None}
    recordings, sources = sort_demos(demos, game, given, partial(solve, quiet=quiet))
    plan = try_out(make_plan(game, agent, preset, settings | sources | {"demos": recordings, "init": init}))
    with ExitStack() as cleanup, steady_torch():
        trainer = Trainer(plan, recordings, cleanup)
        if init:
            adopt(trainer.agent, load(init))
        folder = _new_run_folder(plan) if out is None else Path(out).expanduser()
        cleanup.enter_context(locked(folder))
        check_vacant(folder)
        run = Run.create(folder, plan, recordings)
        if init:
            trainer.save(run)
        _train(trainer, run, quiet)
    return run


def resume(
    run: PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    device: str | None = None,
    quiet: bool = False,
) -> Run:
    """Go on from a run's last checkpoint: to `steps` in all, or for `minutes` more, or else to its own limit."""
    run = Run.open(run)
    old = run.plan.run
    settings = old.but(device=device or old.device)
    if (steps, minutes) != (None, None):
        settings = settings.but(steps=steps, minutes=minutes, core_minutes=None, target=None)
    check_resumable(run, CHECKPOINT_SECONDS)
    with locked(run.path), ExitStack() as cleanup, steady_torch():
        published = read_published(run)
        trainer = Trainer(run.plan.but(run=settings), run.demos(), cleanup)
        checkpoint = restore(trainer, run, published)
        if steps is not None and steps < min(trainer.steps, old.steps or math.inf):
            raise RamcadeError(f"{run.path} has already taken {trainer.steps:,} steps. --steps is the total: raise it.")
        if minutes is not None:
            settings = settings.but(minutes=trainer.clock.seconds / 60 + minutes)
            trainer.clock.lap_seconds = 0  # New time buys a round, however long the last one took.
        # All has loaded. Only from here on is any file changed.
        run = run.with_settings(settings)
        run.rewind_logs(checkpoint.facts.logs if checkpoint else {})
        if checkpoint:
            drop_later_checkpoints(checkpoint)
        remove_scratch(run.path)
        del checkpoint, published  # a replay memory is large
        _train(trainer, run, quiet)
    return run


def _train(trainer: Trainer, run: Run, quiet: bool) -> None:
    limits, clock, woken = run.plan.run, trainer.clock, 0

    def going() -> bool:
        done = trainer.agent.finished or trainer.best_success_rate >= (limits.target or math.inf)
        return trainer.steps < (limits.steps or math.inf) and clock.left(limits) > 0 and not done

    winnable = not run.plan.task.on_console or run.plan.task.has_success
    with ProgressBar(quiet, winnable) as progress, deferred_interrupt() as stop, ExitStack() as cleanup:
        board = cleanup.enter_context(closing(Board(run.path))) if limits.tensorboard else None
        if going():
            progress.say(f"Training {run.plan.agent} on {run.plan.task.game} in {run.path}")
        else:
            progress.say(f"{run.path} has already reached its limit. Give --steps or --minutes to go on.")
        if (demos := trainer.demos).lessons.steps:
            progress.say(f"The demonstrations have {demos.lessons.steps:,} steps.")
        if demos.inexact:
            progress.say(f"{demos.inexact:,} had inputs outside the action set, and count as the nearest action.")
        first_step, began, next_save = trainer.steps, clock.seconds, clock.seconds + CHECKPOINT_SECONDS
        clock.start()
        while going() and not stop.interrupt:
            row = trainer.round(run)
            if board:
                board.log(row)
            rate = max(trainer.steps - first_step, 1) / (clock.seconds - began)
            left = min(clock.left(limits), ((limits.steps or math.inf) - trainer.steps) / rate)
            progress.update(row, rate, clock.seconds, max(left, 0))
            if clock.seconds >= next_save:
                saving = time.perf_counter()
                trainer.save(run)
                next_save = clock.seconds + max(CHECKPOINT_SECONDS, (time.perf_counter() - saving) / SAVING_SHARE)
                woken = _report_woken(trainer, woken, progress)
        saved = trainer.save(run)
        _report_woken(trainer, woken, progress)
        trainer.finish(run)
        if not saved:
            raise RamcadeError(
                f"The last checkpoint of {run.path} was not written. `resume` goes on from an older one."
            )
        if stop.interrupt:
            progress.say(f"Saved at step {trainer.steps:,}. Go on with {suggested('resume', run)}.")
            raise stop.interrupt


def _report_woken(trainer: Trainer, reported: int, progress: ProgressBar) -> int:
    woken = trainer.woken
    if len(woken) > reported:
        progress.say(f"By step {trainer.steps:,}, {len(woken)} bytes that the agent cannot see have woken up.")
    return len(woken)


def _new_run_folder(plan: Plan) -> Path:
    game = file_stem(Path(plan.task.game).name.removesuffix(".toml"))
    return new_folder(lambda number: Path(RUNS, f"{game}-{plan.agent}-{number}"))
