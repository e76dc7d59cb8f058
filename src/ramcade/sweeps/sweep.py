"""`sweep`: training and evaluating the runs of a study that are not finished yet, on a pool of workers."""

from collections import Counter, deque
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
from ramcade.sweeps.planning import GridPlanner, Planner
from ramcade.sweeps.pool import Say, WorkerPool, worker_pool
from ramcade.sweeps.search import Search
from ramcade.sweeps.search_space import SearchSpace
from ramcade.sweeps.study import read_study
from ramcade.sweeps.worker import LocalWorker, Worker
from ramcade.tasks.config import PathText
from ramcade.tasks.user_code import reference_to, refuse_while_loading, short_name

MAX_WORKERS = 1024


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
        study: a TOML file of settings, in which each list is an axis of a grid search. With a [search] table, Optuna
            chooses among its lists and ranges.
        out: the sweep's folder. The default is runs/ and the study's name.
        workers: the number of parallel runs. The default is one for each core.
        ray: the address of a Ray cluster to train on: `HOST:PORT`, or `auto`.
        settings: any of `train`'s, or a list of values for one. They replace the file's in every grid.
    """
    _Arguments.parse({"study": study, "out": out, "workers": workers, "ray": ray}, "")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise RamcadeError(f"The number of workers must be from 1 to {MAX_WORKERS:,}, not {workers}.")
    refuse_while_loading("sweep")
    parsed = read_study(study, _with_code_named(settings))
    folder = default_folder(study) if out is None else Path(out).expanduser()
    _stored_sweep(folder)  # An unusable folder is refused before planning, which may run a search.
    grid_planners = [GridPlanner(grid, on_cluster=ray is not None) for grid in parsed.grids]
    space = SearchSpace(grid_planners[0], parsed.search) if parsed.search else None
    jobs_by_grid = [] if space else [each.jobs() for each in grid_planners]

    say = partial(log.say, quiet=quiet)
    with terminating_as_interrupt(), ExitStack() as cleanup:
        cores = usable_cores() if ray is None else cleanup.enter_context(connected(ray))
        cleanup.enter_context(locked(folder))
        say(f"Checking the runs of {study}.")
        planner = Planner(folder, parsed)
        earlier = _stored_sweep(folder)
        earlier_index = earlier.index if earlier else None
        search = Search(space, planner, earlier_index) if space else None
        swept = search.swept if search else Sweep(folder, planner.index(jobs_by_grid, earlier_index))
        if earlier and (kept := earlier.keep_if_superseded(swept.index)):
            report = log.suggested("report", kept)
            say(f"The last sweep in {folder} had runs that this one lacks. Its index is kept, for {report}.")
        swept.save()

        jobs = [space.example] if space else list(planner.jobs.values())
        threads = max((job.config.run.threads or 1 for job in jobs), default=1)
        num_workers = min(workers or max(1, cores // threads), MAX_WORKERS if search else len(jobs))
        members: list[Worker] = [LocalWorker() if ray is None else RayWorker(say) for _ in range(num_workers)]
        pool = cleanup.enter_context(worker_pool(members, parsed.episodes, say))
        if search:
            return search.run(pool, say)
        _announce(swept, num_workers, say)
        _run_jobs(swept, planner.jobs, pool, say)
    return swept


def _with_code_named(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a sweep's settings with each function or class replaced by its reference, which workers can load."""

    def named(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [named(name, each) for each in value]
        if not callable(value):
            return value
        if ":" not in (reference := reference_to(value, name)):
            raise RamcadeError(
                f"A sweep's runs train in other processes, which cannot see {short_name(reference)}. Define it at the "
                f"top level of a file, and give {name} as FILE.py:NAME. In a notebook, %%writefile writes one."
            )
        return reference

    return {name: named(name, value) for name, value in settings.items()}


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


def _run_jobs(swept: Sweep, jobs: dict[str, Job], pool: WorkerPool, say: Say) -> None:
    """Give each job to the next idle worker, and update the index as each one ends."""
    # Lower seeds go first, so that a sweep which is interrupted has a run for every configuration.
    waiting = deque(sorted(jobs, key=lambda name: jobs[name].config.run.seed))
    num_ended = 0
    while waiting or pool.busy:
        while waiting and pool.idle:
            name = waiting.popleft()
            pool.start(swept.path / name, jobs[name])
        for name, problem in pool.wait():
            swept.set_state(name, "failed" if problem else "finished", problem)
            num_ended += 1
            say(f"[{num_ended}/{len(jobs)}] {name} {_describe_outcome(swept, name)}")


def _describe_outcome(swept: Sweep, name: str) -> str:
    evaluation = swept.evaluation(name)
    if evaluation is None:
        return f"failed. {swept.index.entries[name].problem}"
    success = f"{evaluation.success_rate:.0%} success, " if evaluation.has_success else ""
    return f"took {Run.open(swept.path / name).steps:,} steps: {success}mean return {evaluation.mean_return:,.2f}"
