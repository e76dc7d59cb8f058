"""`train`, and the training loop: iterations until a limit or a request to stop, with checkpoints on the way."""

import math
import os
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ramcade.demos.recordings import Recordings
from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, file_stem, new_folder
from ramcade.interrupts import deferred_interrupt
from ramcade.log import suggested
from ramcade.runs.config import RunConfig
from ramcade.runs.demonstrations import demo_sources, open_demos
from ramcade.runs.options import TrainOptions, make_run_config, probe
from ramcade.runs.progress import ProgressBar
from ramcade.runs.run import CONFIG, Run, check_vacant, locked
from ramcade.runs.sources import SourceKind, load
from ramcade.runs.speed import measure_speed
from ramcade.runs.tensorboard import TensorBoardWriter
from ramcade.runs.trainer import Trainer
from ramcade.tasks.approval import approve_named
from ramcade.tasks.config import AnyGame
from ramcade.tasks.recording import Recording
from ramcade.tasks.user_code import refuse_while_loading, short_name

RUNS = "runs"
MAX_SAVING_SHARE = 0.03
"""Of the time. A checkpoint that is slow to write, as one with a large replay buffer is, is written less often."""


def train(
    game: AnyGame,
    agent: PathLike | type | None = None,
    *,
    out: PathLike | None = None,
    preset: str | None = None,
    demos: Recordings | None = None,
    init: PathLike | None = None,
    quiet: bool = False,
    **options: Unpack[TrainOptions],
) -> Run:
    """Train an agent on a game, and return its run. `ramcade.train` explains the arguments, and takes a ROM too."""
    refuse_while_loading("train")
    name_of_game = approve_named(game)
    for name, value in {"preset": preset, "out": out, "init": init}.items():
        if not isinstance(value, str | os.PathLike | None):
            raise RamcadeError(f"{name} takes a name or a path, not {value!r:.60}.")
    # Whatever can be refused is refused before any search or compiling.
    if out is not None:
        check_vacant(Path(out).expanduser())
    check_output(Path(RUNS if out is None else out, CONFIG), force=True)
    initial_policy = load(init) if init else None
    sources = demo_sources(demos)
    if any(source.kind is SourceKind.SOLVED for source in sources):
        make_run_config(name_of_game, agent, preset, options, init=initial_policy, demos_to_come=True)

    recordings, demo_options = open_demos(sources, name_of_game, options, partial(_solve, quiet=quiet))
    config = make_run_config(
        name_of_game,
        agent,
        preset,
        {**options, **demo_options},
        demos=recordings,
        init=initial_policy,
        measure=measure_speed,
    )
    config = probe(config)
    with ExitStack() as cleanup:
        trainer = Trainer(config, recordings, cleanup, init=initial_policy)
        folder = _new_run_folder(config) if out is None else Path(out).expanduser()
        cleanup.enter_context(locked(folder))
        check_vacant(folder)
        run = Run.create(folder, config, recordings)
        if initial_policy:
            trainer.save(run)
        run_training_loop(trainer, run, quiet)
    return run


def run_training_loop(trainer: Trainer, run: Run, quiet: bool, share: float = 1) -> None:
    """Train until a `share` of one of the run's limits, or until the process is asked to stop, and then save."""
    limits, clock = run.config.run.with_share_of_limits(share), trainer.clock
    max_steps = limits.steps or math.inf

    def is_done() -> bool:
        reached_limit = trainer.steps >= max_steps or clock.seconds_left(limits) <= 0
        return reached_limit or trainer.reached_target or trainer.agent.finished or trainer.stop_requested

    with ProgressBar(quiet) as progress, deferred_interrupt() as stop, ExitStack() as cleanup:
        tensorboard = cleanup.enter_context(closing(TensorBoardWriter(run.path))) if limits.tensorboard else None
        _announce(trainer, run, progress, is_done())
        first_step, first_second = trainer.steps, clock.seconds
        next_save = clock.seconds + limits.save_seconds
        unobserved = 0
        clock.start()
        while not is_done() and not stop.interrupt:
            row = trainer.train_iteration(run)
            if tensorboard:
                tensorboard.log(row)
            rate = max(trainer.steps - first_step, 1) / (clock.seconds - first_second)
            seconds_left = max(min(clock.seconds_left(limits), (max_steps - trainer.steps) / rate), 0)
            progress.update(row, trainer.envs.backend.has_success, rate, clock.seconds, seconds_left)
            if clock.seconds >= next_save:
                save_started = time.perf_counter()
                trainer.save(run)
                next_save = clock.seconds + max(
                    limits.save_seconds, (time.perf_counter() - save_started) / MAX_SAVING_SHARE
                )
                unobserved = _report_unobserved_bytes(trainer, unobserved, progress)
        saved = trainer.save(run)
        _report_unobserved_bytes(trainer, unobserved, progress)
        trainer.validate_last(run)
        if not saved:
            raise RamcadeError(
                f"The last checkpoint of {run.path} was not written. `resume` goes on from an older one."
            )
        if stop.interrupt:
            progress.say(f"Saved at step {trainer.steps:,}. Go on with {suggested('resume', run)}.")
            raise stop.interrupt


def _announce(trainer: Trainer, run: Run, progress: ProgressBar, is_done: bool) -> None:
    if is_done:
        progress.say(f"{run.path} has already reached its limit. Give --steps or --minutes to go on.")
    else:
        progress.say(f"Training {short_name(run.config.agent)} on {short_name(run.config.task.game)} in {run.path}")
    demos = trainer.demos
    if demos.dataset.num_steps:
        progress.say(f"The demonstrations have {demos.dataset.num_steps:,} steps.")
    if demos.inexact_steps:
        progress.say(f"{demos.inexact_steps:,} had inputs outside the action set, and count as the nearest action.")


def _report_unobserved_bytes(trainer: Trainer, reported: int, progress: ProgressBar) -> int:
    """Say if more bytes outside the `active` observation have changed than were `reported`, and return the count."""
    count = len(trainer.unobserved_bytes)
    if count > reported:
        noun, verb = ("byte", "has") if count == 1 else ("bytes", "have")
        progress.say(f"By step {trainer.steps:,}, {count} {noun} that the agent does not observe {verb} changed.")
    return count


def _solve(game: PathLike, **options: Any) -> Recording:
    from ramcade.search.solve import solve  # It loads the emulator, which most Gymnasium runs never need.

    return solve(game, **options)


def _new_run_folder(config: RunConfig) -> Path:
    game = file_stem(Path(short_name(config.task.game)).name.removesuffix(".toml"))
    return new_folder(lambda number: Path(RUNS, f"{game}-{file_stem(short_name(config.agent))}-{number}"))
