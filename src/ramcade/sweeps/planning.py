"""From a study to the runs that it needs, and which of them its folder already holds."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.games.game import library
from ramcade.games.roms import find_rom
from ramcade.runs.evaluation import Result
from ramcade.runs.materials import needs_search, sort_demos
from ramcade.runs.options import make_run_config, probe
from ramcade.runs.run import CONFIG, Run
from ramcade.runs.sources import load
from ramcade.search.solve import solve
from ramcade.sweeps.folder import Cell, Entry, Index, IndexedGrid, State
from ramcade.sweeps.job import Job
from ramcade.sweeps.study import Grid, Study
from ramcade.tasks.approval import approve_named, check_approved
from ramcade.tasks.config import RECORDED_START, STATE_SUFFIX, TaskConfig

PATH_SETTINGS = ("game", "rom", "active", "demos", "init")
NAME_LENGTH = 80

Attempt = Job | RamcadeError


def plan_grid(grid: Grid, on_cluster: bool = False) -> list[Attempt]:
    """A job for each cell, or what is wrong with it. A grid in which every cell is wrong is refused."""
    attempts: list[Attempt] = []
    load_once, solve_once = cache(load), cache(solve)
    for cell in grid.cells():
        given = {"threads": 1} | {key: _located(key, value, grid.file.parent) for key, value in cell.items()}
        game, agent, preset, init = (_text(given.pop(key, None)) for key in ("game", "agent", "preset", "init"))
        approve_named(game)
        try:
            node_device = _node_device(given.get("device")) if on_cluster else None
            if node_device:
                given["device"] = "cpu"  # this machine need not have the nodes' GPUs
            if needs_search(given.get("demos")):  # a wrong setting is refused before the search
                make_run_config(
                    game, agent or None, preset or None, given | {"demos": None, "init": init}, demos_to_come=True
                )
            demos, sources = sort_demos(given.pop("demos", None) or None, game, given, solve_once)
            plan = make_run_config(
                game, agent or None, preset or None, sources | given | {"demos": demos, "init": init}
            )
            check_approved(plan.task)
            if node_device:
                plan = plan.replace(run=plan.run.replace(device=node_device))
            attempts.append(Job.planned(plan, demos, load_once(init) if init else None))
        except RamcadeError as error:
            attempts.append(error)
    if all(isinstance(attempt, RamcadeError) for attempt in attempts):
        raise RamcadeError(f"{grid.where}: {attempts[0]}")
    return attempts


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _node_device(device: Any) -> str | None:
    """Return the device if it is a GPU that Ray must provide."""
    if not isinstance(device, str) or not re.fullmatch(r"cuda(:\d+)?", device.lower()):
        return None
    if device.lower() not in ("cuda", "cuda:0"):
        raise RamcadeError(f'Ray chooses the GPU of each run, so it cannot use {device!r}. Write device = "cuda".')
    return device


class Planner:
    """Gives each distinct run one folder: the one that it has already, if any."""

    def __init__(self, folder: Path, study: Study) -> None:
        self.folder, self.study = folder, study
        self.jobs: dict[str, Job] = {}
        """The runs that have yet to finish, by name."""
        self._entries: dict[str, Entry] = {}
        self._names: dict[str, str] = {}
        self._skipped: dict[str, str] = {}
        self._tried: dict[str, TaskConfig] = {}
        for path in sorted(folder.glob(f"*/{CONFIG}")):
            try:
                self._names.setdefault(Job.of(Run.open(path.parent)).identity, path.parent.name)
            except RamcadeError as error:
                message = f"{path.parent} is left as it is, and does not count as a run of the study. {error}"
                warnings.warn(message, RamcadeWarning, stacklevel=3)

    def index(self, attempts: list[list[Attempt]]) -> Index:
        study, grids = self.study, []
        for grid, planned in zip(study.grids, attempts, strict=True):
            pairs = zip(grid.cells(), planned, strict=True)
            cells = [Cell(settings=cell, run=self._place(grid, cell, attempt)) for cell, attempt in pairs]
            texts = {"name": grid.name, "title": grid.title, "notes": grid.notes}
            grids.append(IndexedGrid(**texts, axes=grid.axes, published=grid.published, cells=cells))
        return Index(title=study.title, notes=study.notes, episodes=study.episodes, grids=grids, entries=self._entries)

    def _place(self, grid: Grid, cell: dict[str, Any], job: Attempt) -> str:
        if isinstance(job, RamcadeError):
            return self._without_run(grid, cell, "failed", job)
        try:
            if job.config.task.on_console and job.config.task.rom is None:
                find_rom(job.config.task.load_game(), None, any_rom=True)
        except RamcadeError as error:
            if (key := job.config.model_dump_json()) not in self._skipped:
                self._skipped[key] = self._without_run(grid, cell, "skipped", error)
            return self._skipped[key]
        try:
            if not self._known_name(job):  # a stored plan may list the bytes that trying out finds
                job = self._try_out(job)
            name = self._known_name(job) or self._new_name(grid, {"agent": job.config.agent} | cell)
            self._names[job.identity] = name
        except RamcadeError as error:
            return self._without_run(grid, cell, "failed", error)
        if name not in self._entries:
            folder = self.folder / name
            finished = (folder / CONFIG).exists() and Result.kept(Run.open(folder), self.study.episodes)
            self._entries[name] = Entry(settings=cell, state="finished" if finished else "waiting")
            if not finished:
                self.jobs[name] = job
        return name

    def _known_name(self, job: Job) -> str | None:
        return self._names.get(job.identity) or self._names.get(job.first_release_identity)

    def _try_out(self, job: Job) -> Job:
        """Once for each task, and here: workers then find the emulator compiled."""
        plan = job.config
        if (key := plan.task.model_dump_json()) not in self._tried:
            self._tried[key] = probe(plan.replace(run=plan.run.replace(threads=None))).task
        return replace(job, plan=plan.replace(task=self._tried[key]))

    def _without_run(self, grid: Grid, cell: dict[str, Any], state: State, error: RamcadeError) -> str:
        name = self._new_name(grid, cell)
        self._entries[name] = Entry(settings=cell, state=state, problem=str(error))
        return name

    def _new_name(self, grid: Grid, cell: dict[str, Any]) -> str:
        words = [Path(str(cell["game"])).name.removesuffix(".toml"), cell.get("agent", "")]
        axes = sorted((key for key in grid.axes if key not in ("game", "agent")), key=lambda key: key == "seed")
        words += [f"{key}-{cell[key]}" for key in axes]
        stem = re.sub(r"[^a-z0-9_.]+", "-", "-".join(map(str, words)).lower())[:NAME_LENGTH].strip("-.") or "run"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name not in self._entries and not (self.folder / name).exists())


def _located_start(name: str, folder: Path) -> str:
    if moment := RECORDED_START.fullmatch(name):
        return str(_located("demos", moment["path"], folder)) + name[moment.end("path") :]
    return str(_located("demos", name, folder)) if name.lower().endswith(STATE_SUFFIX) else name


def _located(key: str, value: Any, folder: Path) -> Any:
    """A path in a study file starts from that file's folder, if it leads anywhere from there."""
    if isinstance(value, list):
        return [_located(key, each, folder) for each in value]
    if key == "start" and isinstance(value, str):
        if (whole := _located_start(value, folder)) != value:  # a file's name may have commas
            return whole
        return re.sub(r"[^,\s][^,]*", lambda name: _located_start(name[0], folder), value)
    if key not in PATH_SETTINGS or not isinstance(value, str) or not value or (key == "game" and value in library()):
        return value
    with suppress(OSError, ValueError, RuntimeError):  # it is no path at all
        return str((folder / Path(value).expanduser()).resolve(strict=True))
    return value
