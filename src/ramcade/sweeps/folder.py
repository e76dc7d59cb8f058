"""The Sweep: a folder of runs, and an index that says which cell of which grid each one is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ramcade.config import Model
from ramcade.files import MIB, PathLike, read_bytes, read_json, write_bytes, write_new
from ramcade.runs.evaluation import MAX_STORED_EPISODES, Evaluation
from ramcade.runs.run import Run
from ramcade.sweeps.objectives import COSTS, Objective
from ramcade.sweeps.study import Published, Values

FORMAT = 1
INDEX = "sweep.json"
MAX_INDEX_BYTES = 64 * MIB

State = Literal["waiting", "finished", "failed", "skipped", "pruned"]


class Entry(Model):
    """One run, however many grids ask for it."""

    settings: Values
    """The settings of the first cell that asks for it."""
    state: State = "waiting"
    problem: str = ""
    """Why it failed, or was skipped."""


class Cell(Model):
    """One combination of a grid's settings."""

    settings: Values
    run: str
    """The name of its entry."""


class IndexedGrid(Model):
    name: str
    title: str
    notes: str
    axes: list[str]
    published: list[Published]
    cells: list[Cell]


class Trial(Model):
    """One choice of a search's settings, with a run for each seed."""

    settings: Values
    """Those that were searched."""
    state: Literal["running", "finished", "pruned", "failed"] = "running"
    intermediate: list[float] = Field([])
    """The mean return or success rate at each point where it could be pruned, and at its end."""
    value: float | None = None
    """The objective, averaged over the seeds. For a cost, it is None if any seed missed the target."""


class SearchState(Model):
    """All that it takes to go on with a search."""

    objective: Objective
    definition: str
    """A digest of the study, apart from its budget. The trials of another study are not comparable."""
    seconds: float = 0
    """How much of the time budget has been used."""
    trials: list[Trial] = Field([])

    @property
    def best(self) -> Trial | None:
        sign = -1 if self.objective in COSTS else 1
        valued = [(sign * trial.value, trial) for trial in self.trials if trial.value is not None]
        return max(valued, key=lambda pair: pair[0])[1] if valued else None


class Index(Model):
    """The contents of sweep.json."""

    format: Literal[1] = 1
    title: str
    notes: str
    episodes: int = Field(ge=1, le=MAX_STORED_EPISODES)
    """The number of episodes in each run's evaluation."""
    grids: list[IndexedGrid]
    entries: dict[str, Entry]
    """Each run, by the name of its folder."""
    search: SearchState | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for name, entry in self.entries.items():
            if name in ("", "..") or "\0" in name or Path(name).name != name:
                raise ValueError(f"The run {name!r} is not a folder of the sweep.")
            if "game" not in entry.settings:
                raise ValueError(f"The run {name!r} has no game.")
        for grid in self.grids:
            for cell in grid.cells:
                if cell.run not in self.entries:
                    raise ValueError(f"The grid {grid.name!r} has the run {cell.run!r}, which the entries lack.")
                if "game" not in cell.settings:
                    raise ValueError(f"In the grid {grid.name!r}, the run {cell.run!r} has no game.")
            # A variant may leave out a setting that another has.
            if grid.cells and (unset := set(grid.axes).difference(*(cell.settings for cell in grid.cells))):
                raise ValueError(f"In the grid {grid.name!r}, no run has {min(unset)}.")
        return self


@dataclass(frozen=True)
class Sweep:
    """A sweep's folder, as `sweep` returns it. It can be passed wherever a path can."""

    path: Path
    index: Index

    @classmethod
    def open(cls, path: PathLike) -> "Sweep":
        """Open a sweep's folder, or an earlier index that is kept in it."""
        file = Path(path).expanduser()
        if not (file.suffix == ".json" and file.is_file()):
            file = file / INDEX
        return cls(file.parent, Index.parse(read_json(file, "sweep's index", MAX_INDEX_BYTES, FORMAT), str(file)))

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    @property
    def runs(self) -> list[Run]:
        """The runs that have finished."""
        return [Run.open(self.path / name) for name, entry in self.index.entries.items() if entry.state == "finished"]

    @property
    def trials(self) -> list[Trial]:
        """A search's trials, in the order in which they began."""
        return self.index.search.trials if self.index.search else []

    @property
    def best(self) -> Trial | None:
        """A search's best trial, with its `settings` and its `value`, if any has one."""
        return self.index.search.best if self.index.search else None

    @property
    def skipped_games(self) -> dict[str, str]:
        """The games whose ROM was not found, each with its error message."""
        entries = self.index.entries.values()
        return {str(entry.settings["game"]): entry.problem for entry in entries if entry.state == "skipped"}

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each run: `run`, `settings`, `state`, `problem`, `steps`, `mean_return`, `success_rate`.

        The last three are None unless the run has finished.
        """
        rows = []
        for name, entry in self.index.entries.items():
            row = {"run": str(self.path / name), **entry.model_dump()}
            row |= dict.fromkeys(("steps", "mean_return", "success_rate"))
            if evaluation := self.evaluation(name):
                row["steps"] = Run.open(self.path / name).steps
                row["mean_return"] = evaluation.mean_return
                row["success_rate"] = evaluation.success_rate
            rows.append(row)
        return rows

    def evaluation(self, name: str) -> Evaluation | None:
        """Return a run's stored evaluation, or None if the run has not finished or has changed since."""
        if self.index.entries[name].state != "finished":
            return None
        return Evaluation.load(Run.open(self.path / name), self.index.episodes)

    def set_state(self, name: str, state: State, problem: str = "") -> None:
        self.index.entries[name] = self.index.entries[name].replace(state=state, problem=problem)
        self.save()

    def keep_if_superseded(self, new: Index) -> Path | None:
        """Copy the stored index to a new file if it lists runs on disk that `new` does not. Return that file."""
        if not any((self.path / name).is_dir() for name in self.index.entries.keys() - new.entries.keys()):
            return None
        stored = read_bytes(self.path / INDEX, "sweep's index", MAX_INDEX_BYTES)
        return write_new(lambda number: self.path / f"sweep-{number}.json", stored)

    def save(self) -> None:
        write_bytes(self.path / INDEX, self.index.model_dump_json(indent=1).encode())
