"""`train` and `resume`: rounds until a limit or Ctrl-C, with checkpoints on the way."""

import math
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.runs.devices import steady_torch
from ramcade.runs.folder import Plan, Run, check_vacant, locked
from ramcade.runs.planning import make_plan, try_out
from ramcade.runs.progress import ProgressBar
from ramcade.runs.trainer import Trainer

CHECKPOINT_SECONDS = 20.0


def train(
    game: PathLike,
    agent: str = "ppo",
    *,
    out: PathLike | None = None,
    preset: str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train an agent in a new folder. The settings are those of `make` (`start`, `obs`, ...), of the run (`steps`,
    `minutes`, `seed`, `device`, ...) and of the agent; docs/training.md lists them."""
    plan = make_plan(game, agent, preset, {key: value for key, value in settings.items() if value is not None})
    folder = _unused_folder(plan) if out is None else Path(out).expanduser()
    check_vacant(folder)
    plan = try_out(plan)
    with ExitStack() as cleanup, steady_torch():
        trainer = Trainer(plan, cleanup)
        cleanup.enter_context(locked(folder))
        check_vacant(folder)
        run = Run.create(folder, plan)
        _train(trainer, run, plan.run.minutes, quiet)
    return run


def resume(
    run: PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    device: str | None = None,
    quiet: bool = False,
) -> Run:
    """Go on from a run's last checkpoint: to `steps` in all, or for `minutes` more, or else as it was started."""
    run = Run.open(run)
    old = run.plan.run
    limits = {"steps": steps, "minutes": minutes} if (steps, minutes) != (None, None) else {}
    settings = old.but(device=device or old.device, **limits)
    with locked(run.path), ExitStack() as cleanup, steady_torch():
        trainer = Trainer(run.plan.but(run=settings), cleanup)
        trainer.restore(run)
        if steps is not None and steps < min(trainer.steps, old.steps or math.inf):
            raise RamcadeError(f"{run.path} has already taken {trainer.steps:,} steps. --steps is the total: raise it.")
        run = run.with_settings(settings)
        _train(trainer, run, settings.minutes, quiet)
    return run


def _train(trainer: Trainer, run: Run, minutes: float | None, quiet: bool) -> None:
    total, allowed = run.plan.run.steps or math.inf, 60 * (minutes or math.inf)
    first_step, woken = trainer.steps, 0
    with ProgressBar(quiet) as progress, _deferred_interrupt() as interrupted:
        if first_step >= total:
            progress.say(f"{run.path} has already taken its {total:,} steps. Raise --steps to go on.")
        else:
            progress.say(f"Training {run.plan.agent} on {run.plan.task.game} in {run.path}")
        began = saved = time.perf_counter()
        elapsed = round_seconds = 0.0
        while trainer.steps < total and elapsed + round_seconds < allowed and not interrupted.is_set():
            row = trainer.round(run)
            round_seconds, elapsed = time.perf_counter() - began - elapsed, time.perf_counter() - began
            rate = (trainer.steps - first_step) / elapsed
            progress.update(row, rate, elapsed, max(0, min(allowed - elapsed, (total - trainer.steps) / rate)))
            if began + elapsed - saved >= CHECKPOINT_SECONDS:
                trainer.save(run)
                saved = time.perf_counter()
                woken = _report_woken(trainer, woken, progress)
        trainer.save(run)
        _report_woken(trainer, woken, progress)
        trainer.finish(run)
        if interrupted.is_set():
            progress.say(f"Saved at step {trainer.steps:,}. Go on with `ramcade resume {run.path}`.")
            raise KeyboardInterrupt


def _report_woken(trainer: Trainer, reported: int, progress: ProgressBar) -> int:
    woken = trainer.woken
    if len(woken) > reported:
        progress.say(f"By step {trainer.steps:,}, {len(woken)} bytes that the agent cannot see have woken up.")
    return len(woken)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets a flag, so that the round ends whole. A second one interrupts."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, before)


def _unused_folder(plan: Plan) -> Path:
    game = re.sub(r"[^\w-]+", "-", Path(plan.task.game).name.removesuffix(".toml"))
    return next(path for number in count(1) if not (path := Path("runs", f"{game}-{plan.agent}-{number}")).exists())
