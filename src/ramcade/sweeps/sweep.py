"""`sweep`: each run of a study that its folder lacks, on as many workers as there are cores."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import StrictInt

from ramcade import log as messages
from ramcade.config import Model
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.interrupts import terminating_as_interrupt
from ramcade.parallel import usable_cores
from ramcade.runs.run import CONFIG, Run, locked
from ramcade.sweeps.cluster import RayWorker
from ramcade.sweeps.folder import INDEX, Sweep
from ramcade.sweeps.job import Job
from ramcade.sweeps.nodes import connected
from ramcade.sweeps.planning import Planner, plan_grid
from ramcade.sweeps.study import read_study
from ramcade.sweeps.worker import LocalWorker, Worker
from ramcade.tasks.approval import check_approved
from ramcade.tasks.config import Text

MAX_WORKERS = 1024

Say = Callable[[str], None]


class _Request(Model):
    study: Text
    out: Text | None
    workers: StrictInt | None
    ray: str | None


def default_folder(study: PathLike) -> Path:
    """Return the folder of a sweep that is given none."""
    return Path("runs", Path(study).stem)


def sweep(
    study: PathLike,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Sweep:
    """Train and evaluate every run of a study file, in the folder `out`. Called again, it does only what is left.

    `ray` is a cluster's address. The settings take the place of the file's in every grid.
    """
    _Request.parse({"study": study, "out": out, "workers": workers, "ray": ray}, "")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise RamcadeError(f"The number of workers must be from 1 to {MAX_WORKERS:,}, not {workers}.")
    wanted = read_study(study, settings)
    folder = default_folder(study) if out is None else Path(out).expanduser()
    _stored_sweep(folder)  # refuses an unfit folder before planning, which may run a search
    attempts = [plan_grid(grid, on_cluster=ray is not None) for grid in wanted.grids]

    say = partial(messages.say, quiet=quiet)
    with terminating_as_interrupt(), ExitStack() as cleanup:
        cores = usable_cores() if ray is None else cleanup.enter_context(connected(ray))
        cleanup.enter_context(locked(folder))
        say(f"Checking the runs of {study}.")
        planner = Planner(folder, wanted)
        swept = Sweep(folder, planner.index(attempts))
        if (earlier := _stored_sweep(folder)) and (kept := earlier.keep_if_superseded(swept.index)):
            report = messages.suggested("report", kept)
            say(f"The last sweep in {folder} had runs that this one lacks. Its index is kept, for {report}.")
        swept.save()
        threads = max((job.config.run.threads or 1 for job in planner.jobs.values()), default=1)
        count = min(workers or max(1, cores // threads), len(planner.jobs))
        _announce(swept, count, say)
        team: list[Worker] = [LocalWorker() if ray is None else RayWorker(say) for _ in range(count)]
        _work(swept, planner.jobs, team, say)
    return swept


def _stored_sweep(folder: Path) -> Sweep | None:
    """Return the sweep that a folder holds, if any. Refuse a folder in which a sweep would overwrite something."""
    try:
        holds_run, holds_index = (folder / CONFIG).exists(), (folder / INDEX).exists()
    except OSError as error:
        raise RamcadeError(f"Cannot read {folder}: {error.strerror}. Use another --out.") from error
    if holds_run:
        raise RamcadeError(f"{folder} holds a run, and a sweep needs a folder of runs. Use another --out.")
    try:
        return Sweep.open(folder) if holds_index else None
    except RamcadeError as error:
        raise RamcadeError(
            f"{error} The sweep would overwrite that file: move it away, which loses no run, or use another --out."
        ) from None


def _announce(swept: Sweep, workers: int, say: Say) -> None:
    entries = swept.index.entries
    states = Counter(entry.state for entry in entries.values())
    for game, problem in swept.skipped_games.items():
        say(f"Skipping {game}. {problem}")
    for name in (name for name, entry in entries.items() if entry.state == "failed"):
        say(f"{name} cannot run. {entries[name].problem}")
    at_once = f", {workers} at a time" if workers else ""
    say(f"Sweeping in {swept.path}: {states['finished']} finished before, {states['waiting']} to do{at_once}.")


def _work(swept: Sweep, jobs: dict[str, Job], team: list[Worker], say: Say) -> None:
    # Seed by seed, so that a sweep which is cut short has something of every cell.
    waiting = deque(sorted(jobs, key=lambda name: jobs[name].config.run.seed))
    idle, ended = list(team), 0
    busy: dict[Future[str], tuple[Worker, str]] = {}
    with ExitStack() as cleanup:
        for worker in team:
            cleanup.callback(worker.close)
        threads = cleanup.enter_context(ThreadPoolExecutor(len(team) or 1))
        for worker in team:
            cleanup.callback(worker.stop)
        try:
            while waiting or busy:
                while waiting and idle:
                    worker, name = idle.pop(), waiting.popleft()
                    future = threads.submit(_finish, worker, swept.path / name, jobs[name], swept.index.episodes)
                    busy[future] = worker, name
                for future in wait(busy, 1, FIRST_COMPLETED).done:  # on Windows, Ctrl-C cannot end an endless wait
                    worker, name = busy.pop(future)
                    idle.append(worker)
                    swept.mark(name, "failed" if future.result() else "finished", future.result())
                    say(f"[{(ended := ended + 1)}/{len(jobs)}] {name} {_outcome(swept, name)}")
        except KeyboardInterrupt:
            say("Saving the runs under way. The same command goes on from here.")
            raise


def _finish(worker: Worker, folder: Path, job: Job, episodes: int) -> str:
    try:
        job.lay_out(folder)
        check_approved(Run.open(folder).config.task)
        return worker.finish(folder, episodes)
    except RamcadeError as error:
        return str(error)
    except OSError as error:
        return f"Cannot use {error.filename or folder}: {error.strerror}."


def _outcome(swept: Sweep, name: str) -> str:
    if result := swept.result(name):
        success = f"{result.success_rate:.0%} success, " if result.judged else ""
        return f"took {result.steps:,} steps: {success}mean return {result.mean_return:,.2f}"
    return f"failed. {swept.index.entries[name].problem}"
