"""From a study to the runs that it needs, and which of them its folder already holds."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.game import library
from ramcade.games.roms import find_rom
from ramcade.policies.policy import Policy
from ramcade.runs.config import RunConfig, RunSettings
from ramcade.runs.demonstrations import Solver, demo_sources, open_demos
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.options import make_run_config, probe
from ramcade.runs.run import CONFIG, Run
from ramcade.runs.sources import SourceKind, load
from ramcade.search.solve import solve
from ramcade.sweeps.folder import Cell, Entry, Index, IndexedGrid, State
from ramcade.sweeps.job import Job
from ramcade.sweeps.study import Grid, Study
from ramcade.tasks.approval import approve_named, check_approved
from ramcade.tasks.config import RECORDED_START, STATE_SUFFIX, TaskConfig
from ramcade.tasks.resolve import task_type
from ramcade.tasks.user_code import code_name, names_a_file

PATH_SETTINGS = ("game", "rom", "active", "demos", "init")
CODE_SETTINGS = ("game", "agent", "network", "wrap", "callback")
MAX_NAME_LENGTH = 80

JobOrError = Job | RamcadeError


class GridPlanner:
    """Makes the jobs of a grid's cells. What they share, such as a search for demonstrations, is done once."""

    def __init__(self, grid: Grid, on_cluster: bool = False) -> None:
        self.grid = grid
        self._on_cluster = on_cluster
        self._load_once = cache(load)
        self._solve_once = cache(solve)

    def job(self, cell: dict[str, Any]) -> JobOrError:
        """Return the job of a cell, or the error in its settings."""
        resolved = {key: _resolve_paths(key, value, self.grid.file.parent) for key, value in cell.items()}
        try:
            return _make_job({"threads": 1} | resolved, self._on_cluster, self._load_once, self._solve_once)
        except RamcadeError as error:
            return error

    def jobs(self) -> list[JobOrError]:
        """Return the job of each cell. Refuse a grid in which every cell has an error."""
        jobs = [self.job(cell) for cell in self.grid.cells()]
        if all(isinstance(job, RamcadeError) for job in jobs):
            raise RamcadeError(f"{self.grid.where}: {jobs[0]}")
        return jobs


def _make_job(options: dict[str, Any], on_cluster: bool, load_policy: Callable[[str], Policy], solver: Solver) -> Job:
    """Return the job for one cell's settings, which are checked as `train` checks its arguments."""
    game = _pop_name(options, "game") or ""
    agent = _pop_name(options, "agent")
    preset = _pop_name(options, "preset")
    init_path = _pop_name(options, "init")
    game = approve_named(game)
    node_device = _node_device(options.get("device")) if on_cluster else None
    if node_device:
        options["device"] = "cpu"  # This machine need not have the nodes' GPUs.

    init = load_policy(init_path) if init_path else None
    sources = demo_sources(options.pop("demos", None) or None)
    if any(source.kind is SourceKind.SOLVED for source in sources):  # A wrong setting is refused before the search.
        make_run_config(game, agent, preset, options, init=init, demos_to_come=True)
    demos, demo_options = open_demos(sources, game, options, solver)
    config = make_run_config(game, agent, preset, demo_options | options, demos=demos, init=init)
    check_approved(config.task)
    if node_device:
        config = config.replace(run=config.run.replace(device=node_device))
    return Job.new(config, demos, init)


def _pop_name(options: dict[str, Any], key: str) -> str | None:
    """Remove a setting, and return it as text. TOML has no null, so "" stands for None."""
    value = options.pop(key, None)
    return None if value in (None, "") else str(value)


def _node_device(device: Any) -> str | None:
    """Return the device if it is a GPU that Ray must provide."""
    if not isinstance(device, str) or not re.fullmatch(r"cuda(:\d+)?", device.lower()):
        return None
    if device.lower() not in ("cuda", "cuda:0"):
        raise RamcadeError(f'Ray chooses the GPU of each run, so it cannot use {device!r}. Write device = "cuda".')
    return device


class Planner:
    """Assigns one folder to each distinct run: the one that it has already, if any."""

    def __init__(self, folder: Path, study: Study) -> None:
        self.folder = folder
        self.study = study
        self.jobs: dict[str, Job] = {}
        """The runs that have yet to finish, by name."""
        self.entries: dict[str, Entry] = {}
        self._names_by_identity: dict[str, str] = {}
        self._configs: dict[str | None, RunConfig] = {}
        self._skipped_names: dict[str, str] = {}
        self._probed_tasks: dict[str, TaskConfig] = {}
        for path in sorted(folder.glob(f"*/{CONFIG}")):
            try:
                job = Job.from_run(Run.open(path.parent))
                self._names_by_identity.setdefault(job.identity, path.parent.name)
                self._configs[path.parent.name] = job.config
            except RamcadeError as error:
                message = f"{path.parent} is left as it is, and does not count as a run of the study. {error}"
                warnings.warn(message, RamcadeWarning, stacklevel=3)

    def index(self, jobs_by_grid: list[list[JobOrError]], earlier: Index | None = None) -> Index:
        """Return the sweep's index, given the jobs of each grid. This fills `jobs`.

        `earlier` is the index that the folder holds, if any.
        """
        study = self.study
        earlier_runs = self._runs_of_same_study(earlier)
        grids = []
        for grid, jobs in zip(study.grids, jobs_by_grid, strict=True):
            cells = [
                Cell(settings=cell, run=self.add(grid, cell, self._as_it_began(job, next(earlier_runs, None))))
                for cell, job in zip(grid.cells(), jobs, strict=True)
            ]
            texts = {"name": grid.name, "title": grid.title, "notes": grid.notes}
            grids.append(IndexedGrid(**texts, axes=grid.axes, published=grid.published, cells=cells))
        return Index(title=study.title, notes=study.notes, episodes=study.episodes, grids=grids, entries=self.entries)

    def _runs_of_same_study(self, earlier: Index | None) -> Iterator[str]:
        """Yield the run of each cell of an earlier index, if its cells are exactly this study's."""
        cells = [cell for grid in earlier.grids for cell in grid.cells] if earlier else []
        if [cell.settings for cell in cells] == [cell for grid in self.study.grids for cell in grid.cells()]:
            yield from (cell.run for cell in cells)

    def _as_it_began(self, job: JobOrError, run_name: str | None) -> JobOrError:
        """Return a job with the defaults that its run had, if that run is from a release with other ones.

        An upgrade then does not make an unchanged study train again.
        """
        if isinstance(job, RamcadeError) or run_name not in self._configs:
            return job
        stored = self._configs[run_name]
        has_every_setting = stored.run.model_fields_set == RunSettings.model_fields.keys()
        if stored.agent != job.config.agent or (
            has_every_setting and stored.settings.keys() == job.config.settings.keys()
        ):
            return job
        # The study is the same, so only a file that it names can have been changed by the user.
        task = job.config.task.replace(**stored.task.model_dump(include={"obs", "active"}))
        if task.game in library():
            task = task.replace(**stored.task.model_dump(include={"source", "folder", "actions"}))
        return replace(job, config=stored.replace(task=task))

    def add(self, grid: Grid, cell: dict[str, Any], job: JobOrError, stem: str | None = None) -> str:
        """Add a cell's entry, unless an earlier cell is the same run, and return the run's name.

        `stem` names a new run, in place of the cell's settings.
        """
        if isinstance(job, RamcadeError):
            return self._add_problem(grid, cell, "failed", job)
        try:
            _check_rom_found(job.config.task)
        except RamcadeError as error:
            key = job.config.model_dump_json()
            if key not in self._skipped_names:
                self._skipped_names[key] = self._add_problem(grid, cell, "skipped", error)
            return self._skipped_names[key]
        try:
            if not self._known_name(job):  # A stored config may list the active bytes, which only a probe finds.
                job = self._probe(job)
            name = self._known_name(job) or self._new_name(grid, {"agent": job.config.agent} | cell, stem)
            self._names_by_identity[job.identity] = name
        except RamcadeError as error:
            return self._add_problem(grid, cell, "failed", error)
        if name not in self.entries:
            folder = self.folder / name
            finished = (folder / CONFIG).exists() and Evaluation.load(Run.open(folder), self.study.episodes)
            self.entries[name] = Entry(settings=cell, state="finished" if finished else "waiting")
            if not finished:
                self.jobs[name] = job
        return name

    def _add_problem(self, grid: Grid, cell: dict[str, Any], state: State, error: RamcadeError) -> str:
        """Add the entry of a cell that cannot be run, and return its name."""
        name = self._new_name(grid, cell)
        self.entries[name] = Entry(settings=cell, state=state, problem=str(error))
        return name

    def _known_name(self, job: Job) -> str | None:
        return self._names_by_identity.get(job.identity) or self._names_by_identity.get(job.first_release_identity)

    def _probe(self, job: Job) -> Job:
        """Return the job with its task probed. Doing so here also compiles the emulator once, for all the workers."""
        config = job.config
        key = config.task.model_dump_json()
        if key not in self._probed_tasks:
            self._probed_tasks[key] = probe(config.replace(run=config.run.replace(threads=None))).task
        return job.with_task(self._probed_tasks[key])

    def _new_name(self, grid: Grid, cell: dict[str, Any], stem: str | None = None) -> str:
        """Return an unused folder name made of the cell's game, its agent and its other axes, with the seed last."""
        cell = {key: code_name(value) for key, value in cell.items()}
        words = [Path(str(cell["game"])).name.removesuffix(".toml"), cell.get("agent", "")]
        axes = sorted((key for key in grid.axes if key not in ("game", "agent")), key=lambda key: key == "seed")
        words += [f"{key}-{cell[key]}" for key in axes if key in cell]
        stem = (
            stem
            or re.sub(r"[^a-z0-9_.]+", "-", "-".join(map(str, words)).lower())[:MAX_NAME_LENGTH].strip("-.")
            or "run"
        )
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in self.entries and not (self.folder / name).exists())


def _check_rom_found(config: TaskConfig) -> None:
    """Refuse a task whose game file needs a ROM that is not registered."""
    if task_type(config).has_game_file and config.rom is None:
        find_rom(config.load_game(), None, any_rom=True)


# Paths in a study file are relative to that file's folder


def _resolve_paths(key: str, value: Any, folder: Path) -> Any:
    """Return a setting's value with each path that exists under `folder` made absolute."""
    if isinstance(value, list):
        return [_resolve_paths(key, each, folder) for each in value]
    if not isinstance(value, str) or not value or (key == "game" and value in library()):
        return value
    if key in CODE_SETTINGS and names_a_file(value):
        file, colon, name = value.rpartition(":")
        return _resolve_path(file, folder) + colon + name if file else _resolve_path(value, folder)
    if key == "start":
        as_one_file = _resolve_start(value, folder)  # A file's name may have commas.
        if as_one_file != value:
            return as_one_file
        return re.sub(r"[^,\s][^,]*", lambda name: _resolve_start(name[0], folder), value)
    return _resolve_path(value, folder) if key in PATH_SETTINGS else value


def _resolve_start(name: str, folder: Path) -> str:
    if recorded := RECORDED_START.fullmatch(name):
        return _resolve_path(recorded["path"], folder) + name[recorded.end("path") :]
    return _resolve_path(name, folder) if name.lower().endswith(STATE_SUFFIX) else name


def _resolve_path(text: str, folder: Path) -> str:
    with suppress(OSError, ValueError, RuntimeError):  # It may be no path at all.
        return str((folder / Path(text).expanduser()).resolve(strict=True))
    return text
