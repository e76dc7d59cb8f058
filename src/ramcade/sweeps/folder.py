"""The Sweep: a folder of runs, and an index that says which cell of which grid each one is."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ramcade.config import Model
from ramcade.files import MIB, PathLike, read_bytes, read_json, write_bytes, write_new
from ramcade.runs.evaluation import MAX_STORED_EPISODES, Result
from ramcade.runs.run import Run
from ramcade.sweeps.study import Published, Values

FORMAT = 1
INDEX = "sweep.json"
MAX_INDEX = 64 * MIB

State = Literal["waiting", "finished", "failed", "skipped"]


class Entry(Model):
    """One run, however many grids ask for it."""

    settings: Values
    """As the first of them gave them."""
    state: State = "waiting"
    problem: str = ""
    """Why it failed, or was skipped."""


class Cell(Model):
    settings: Values
    run: str


class IndexedGrid(Model):
    name: str
    title: str
    notes: str
    axes: list[str]
    published: list[Published]
    cells: list[Cell]


class Index(Model):
    format: Literal[1] = 1
    title: str
    notes: str
    episodes: int = Field(ge=1, le=MAX_STORED_EPISODES)
    """Of each run's evaluation."""
    grids: list[IndexedGrid]
    entries: dict[str, Entry]
    """By the name of the run's folder."""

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
                if missing := {"game", *grid.axes} - cell.settings.keys():
                    raise ValueError(f"In the grid {grid.name!r}, the run {cell.run!r} has no {min(missing)}.")
        return self


@dataclass(frozen=True)
class Sweep:
    path: Path
    index: Index

    @classmethod
    def open(cls, path: PathLike) -> "Sweep":
        """Open a sweep's folder, or an earlier index that is kept in it."""
        file = Path(path).expanduser()
        if not (file.suffix == ".json" and file.is_file()):
            file = file / INDEX
        return cls(file.parent, Index.parse(read_json(file, "sweep's index", MAX_INDEX, FORMAT), str(file)))

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    @property
    def runs(self) -> list[Run]:
        """Those that have finished."""
        return [Run.open(self.path / name) for name, entry in self.index.entries.items() if entry.state == "finished"]

    @property
    def skipped_games(self) -> dict[str, str]:
        """The games that have no ROM, each with its remedy."""
        return {str(e.settings["game"]): e.problem for e in self.index.entries.values() if e.state == "skipped"}

    def rows(self) -> list[dict[str, Any]]:
        """For each run: its folder, settings and state, and how it did in evaluation."""
        rows = []
        for name, entry in self.index.entries.items():
            result = self.result(name)
            figures = {key: result and getattr(result, key) for key in ("steps", "mean_return", "success_rate")}
            rows.append({"run": str(self.path / name), **entry.model_dump(), **figures})
        return rows

    def result(self, name: str) -> Result | None:
        finished = self.index.entries[name].state == "finished"
        return Result.kept(Run.open(self.path / name), self.index.episodes) if finished else None

    def mark(self, name: str, state: State, problem: str = "") -> None:
        self.index.entries[name] = self.index.entries[name].replace(state=state, problem=problem)
        self.save()

    def keep_if_superseded(self, new: Index) -> Path | None:
        """Copy the stored index to a new file if it lists runs on disk that `new` does not. Return that file."""
        if not any((self.path / name).is_dir() for name in self.index.entries.keys() - new.entries.keys()):
            return None
        stored = read_bytes(self.path / INDEX, "sweep's index", MAX_INDEX)
        return write_new(lambda number: self.path / f"sweep-{number}.json", stored)

    def save(self) -> None:
        write_bytes(self.path / INDEX, self.index.model_dump_json(indent=1).encode())
