"""`sweep`: training and evaluating the runs of a study that are not finished yet, on a pool of workers."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import StrictInt

from ramcade import log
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
from ramcade.tasks.config import PathText

MAX_WORKERS = 1024

Say = Callable[[str], None]


class _Arguments(Model):
    study: PathText
    out: PathText | None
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
    """Train and evaluate every run of a study file, and return the sweep. Called again, it does only what is left.

    Args:
        study: a TOML file of settings, in which each list is an axis of a grid search.
        out: the sweep's folder. The default is runs/ and the study's name.
        workers: the number of parallel runs. The default is one for each core.
        ray: the address of a Ray cluster to train on: `HOST:PORT`, or `auto`.
        settings: any of `train`'s, or a list of values for one. They replace the file's in every grid.
    """
    _Arguments.parse({"study": study, "out": out, "workers": workers, "ray": ray}, "")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise RamcadeError(f"The number of workers must be from 1 to {MAX_WORKERS:,}, not {workers}.")
    parsed = read_study(study, settings)
    folder = default_folder(study) if out is None else Path(out).expanduser()
    _stored_sweep(folder)  # An unusable folder is refused before planning, which may run a search.
    jobs_by_grid = [plan_grid(grid, on_cluster=ray is not None) for grid in parsed.grids]

    say = partial(log.say, quiet=quiet)
    with terminating_as_interrupt(), ExitStack() as cleanup:
        cores = usable_cores() if ray is None else cleanup.enter_context(connected(ray))
        cleanup.enter_context(locked(folder))
        say(f"Checking the runs of {study}.")
        planner = Planner(folder, parsed)
        earlier = _stored_sweep(folder)
        swept = Sweep(folder, planner.index(jobs_by_grid, earlier.index if earlier else None))
        if earlier and (kept := earlier.keep_if_superseded(swept.index)):
            report = log.suggested("report", kept)
            say(f"The last sweep in {folder} had runs that this one lacks. Its index is kept, for {report}.")
        swept.save()
        threads = max((job.config.run.threads or 1 for job in planner.jobs.values()), default=1)
        num_workers = min(workers or max(1, cores // threads), len(planner.jobs))
        _announce(swept, num_workers, say)
        pool: list[Worker] = [LocalWorker() if ray is None else RayWorker(say) for _ in range(num_workers)]
        _run_jobs(swept, planner.jobs, pool, say)
    return swept


def _stored_sweep(folder: Path) -> Sweep | None:
    """Return the sweep that a folder holds, if any. Refuse a folder in which a sweep would overwrite something."""
    try:
        holds_run = (folder / CONFIG).exists()
        holds_index = (folder / INDEX).exists()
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
    for name, entry in entries.items():
        if entry.state == "failed":
            say(f"{name} cannot run. {entry.problem}")
    at_once = f", {workers} at a time" if workers else ""
    say(f"Sweeping in {swept.path}: {states['finished']} finished before, {states['waiting']} to do{at_once}.")


def _run_jobs(swept: Sweep, jobs: dict[str, Job], pool: list[Worker], say: Say) -> None:
    """Give each job to the next idle worker, and update the index as each one ends."""
    # Lower seeds go first, so that a sweep which is interrupted has a run for every configuration.
    waiting = deque(sorted(jobs, key=lambda name: jobs[name].config.run.seed))
    idle = list(pool)
    busy: dict[Future[str], tuple[Worker, str]] = {}
    num_ended = 0
    with ExitStack() as cleanup:
        # On exit, in this order: the workers are told to stop, their threads are joined, and they are closed.
        for worker in pool:
            cleanup.callback(worker.close)
        threads = cleanup.enter_context(ThreadPoolExecutor(len(pool) or 1))
        for worker in pool:
            cleanup.callback(worker.stop)
        try:
            while waiting or busy:
                while waiting and idle:
                    worker = idle.pop()
                    name = waiting.popleft()
                    future = threads.submit(_run_job, worker, swept.path / name, jobs[name], swept.index.episodes)
                    busy[future] = worker, name
                # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
                for future in wait(busy, timeout=1, return_when=FIRST_COMPLETED).done:
                    worker, name = busy.pop(future)
                    idle.append(worker)
                    problem = future.result()
                    swept.set_state(name, "failed" if problem else "finished", problem)
                    num_ended += 1
                    say(f"[{num_ended}/{len(jobs)}] {name} {_describe_outcome(swept, name)}")
        except KeyboardInterrupt:
            say("Saving the runs under way. The same command goes on from here.")
            raise


def _run_job(worker: Worker, folder: Path, job: Job, episodes: int) -> str:
    """Create a job's run and have a worker finish it. Return what went wrong, or "" if nothing did."""
    try:
        job.create_run(folder)
        check_approved(Run.open(folder).config.task)
        return worker.finish(folder, episodes)
    except RamcadeError as error:
        return str(error)
    except OSError as error:
        return f"Cannot use {error.filename or folder}: {error.strerror}."


def _describe_outcome(swept: Sweep, name: str) -> str:
    evaluation = swept.evaluation(name)
    if evaluation is None:
        return f"failed. {swept.index.entries[name].problem}"
    success = f"{evaluation.success_rate:.0%} success, " if evaluation.has_success else ""
    return f"took {Run.open(swept.path / name).steps:,} steps: {success}mean return {evaluation.mean_return:,.2f}"
