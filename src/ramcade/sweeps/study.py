"""The study file: grids of settings, in which each list is an axis."""

import math
import re
import tomllib
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, JsonValue

from ramcade.config import Model
from ramcade.errors import RamcadeError, check_format
from ramcade.files import PathLike, read_text
from ramcade.runs.evaluation import MAX_STORED_EPISODES
from ramcade.sweeps.objectives import Objective

FORMAT = 1
MAX_RUNS = 5_000
LISTS_OF_NUMBERS = ("hidden", "active")
"""Settings whose single value is a list of numbers, which could be mistaken for an axis."""
VARIANTS = "variants"
"""An axis whose values are tables of settings, for settings that change together."""

Values = dict[str, JsonValue]


class Published(Model):
    """Training returns from a publication, for a report to show beside ours."""

    at: Values
    """The values of the axes."""
    mean: float | None = None
    best: float | None = None


class GridTable(Model):
    """A [grids.NAME] table of the file."""

    title: str = ""
    notes: str = ""
    published: list[Published] = Field([])
    settings: Values = Field(default={})
    """All the other keys of the table."""


class SearchTable(Model):
    """The [search] table, which makes a study a hyperparameter search."""

    trials: int | None = Field(None, ge=1, le=MAX_RUNS)
    """The budget in trials. Each trains one run for each seed."""
    minutes: float | None = Field(None, gt=0)
    """The budget in time. No trial begins after it."""
    objective: Objective = "return"
    prune: bool = True
    """Stop a trial that is below the median of the finished ones, at a quarter or at half of its training."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Of the sampler."""


class StudyFile(GridTable):
    format: Literal[1] = 1
    evaluation_episodes: int = Field(30, ge=1, le=MAX_STORED_EPISODES)
    search: SearchTable | None = None
    include: list[str] = Field([])
    grids: dict[str, GridTable] = Field({})


@dataclass(frozen=True)
class Grid:
    """A grid search: there is one run for each combination of `choices`."""

    name: str
    title: str
    notes: str
    published: list[Published]
    choices: dict[str, list[Any]]
    """Each setting's values. A setting with several is an axis."""
    file: Path

    @property
    def where(self) -> str:
        """The file and the grid's name, for messages."""
        return f"{self.file}, grid {self.name!r}"

    @property
    def axes(self) -> list[str]:
        axes = [key for key, values in self.choices.items() if len(values) > 1 and key != VARIANTS]
        return list(dict.fromkeys([*(key for variant in self.choices.get(VARIANTS, ()) for key in variant), *axes]))

    @property
    def ranges(self) -> dict[str, Any]:
        """The settings that are given as a range, for a search."""
        return {key: values[0] for key, values in self.choices.items() if len(values) == 1 and is_range(values[0])}

    @property
    def size(self) -> int:
        return math.prod(map(len, self.choices.values()))

    def cells(self) -> list[dict[str, Any]]:
        """Return the settings of each combination."""
        cells = [dict(zip(self.choices, values, strict=True)) for values in product(*self.choices.values())]
        variants = [cell.pop(VARIANTS, {}) for cell in cells]
        return [cell | variant for cell, variant in zip(cells, variants, strict=True)]


@dataclass(frozen=True)
class Study:
    title: str
    notes: str
    episodes: int
    """The number of episodes in each run's evaluation."""
    grids: list[Grid]
    search: SearchTable | None = None


def read_study(path: PathLike, overrides: dict[str, Any] | None = None) -> Study:
    """Return the study in a file and in those that it includes. `overrides` replace settings in every grid."""
    settings = {key: value for key, value in (overrides or {}).items() if key.partition(".")[0] != "search"}
    overriding_choices = _choices(GridTable.parse({"settings": settings}, ""), "")
    study = _read(Path(path).expanduser(), overriding_choices, seen=set())
    study = replace(study, search=_search_with_overrides(study.search, overrides or {}))
    if not study.grids:
        raise RamcadeError(f"{path} has no grid, and includes none. Add a table such as [grids.first].")
    if study.search:
        if len(study.grids) > 1:
            raise RamcadeError(f"{path} has {len(study.grids)} grids, and a search takes one. Split the file.")
        if VARIANTS in study.grids[0].choices:
            raise RamcadeError(f"{path}: a search cannot have {VARIANTS}. Give each setting a list or a range.")
        if not (study.search.trials or study.search.minutes):
            raise RamcadeError(f"{path}: [search] needs a budget. Add a line such as: trials = 40")
        return study
    for grid in study.grids:
        if ranged := [key for key in grid.ranges if not key.startswith("env.")]:
            raise RamcadeError(f"{grid.where}: {ranged[0]} is a range, which needs a [search] table. Add one.")
    if (size := sum(grid.size for grid in study.grids)) > MAX_RUNS:
        raise RamcadeError(f"{path} asks for {size:,} runs, and a sweep may have {MAX_RUNS:,}. Shorten some lists.")
    return study


def _search_with_overrides(search: SearchTable | None, overrides: dict[str, Any]) -> SearchTable | None:
    """Return the [search] table, changed by any `search` dictionary or `search.NAME` among the overrides."""
    changes = {key.removeprefix("search."): value for key, value in overrides.items() if key.startswith("search.")}
    if not isinstance(table := overrides.get("search") or {}, dict):
        raise RamcadeError("search is a table. Write --set search.trials=40, or in Python, search={'trials': 40}.")
    changes = table | changes
    return SearchTable.parse(dict(search or {}) | changes, "search") if changes else search


def _read(path: Path, overrides: dict[str, list[Any]], seen: set[Path]) -> Study:
    seen.add(path.resolve())
    file = _parse(path)
    shared = _choices(file, f"{path}: ")
    episodes = file.evaluation_episodes
    grids: list[Grid] = []
    if file.include and not file.grids and shared:
        raise RamcadeError(f"{path}: {next(iter(shared))} would not reach the included files. Move it, or use --set.")
    if file.published and (file.grids or file.include):
        raise RamcadeError(f"{path}: `published` belongs to one grid. Move it under that grid's [grids.NAME].")
    for other in (path.parent / Path(name).expanduser() for name in file.include):
        if other.resolve() not in seen:
            included = _read(other, overrides, seen)
            if included.search:
                raise RamcadeError(f"{other} is a search, so it cannot be included. Sweep it by itself.")
            grids += included.grids
            episodes = max(episodes, included.episodes)
    tables = file.grids
    if not tables and not file.include:  # The top of the file is its only grid.
        tables = {path.stem: GridTable(title=file.title, notes=file.notes, published=file.published)}
    for name, table in tables.items():
        choices = shared | _choices(table, f"{path}, grid {name!r}: ") | overrides
        if VARIANTS in choices:  # An override replaces a variant's own value too.
            choices[VARIANTS] = [{key: each[key] for key in each if key not in overrides} for each in choices[VARIANTS]]
        grid = Grid(name, table.title or name, table.notes, table.published, choices, path)
        _check_grid(grid)
        grids.append(grid)
    return Study(file.title or path.stem, file.notes, episodes, grids, file.search)


def _check_grid(grid: Grid) -> None:
    if "game" not in grid.choices:
        raise RamcadeError(f'{grid.where} names no game. Add a line such as: game = "mario"')
    if unset := [key for row in grid.published for key in row.at if key not in {*grid.choices, *grid.axes}]:
        raise RamcadeError(f"{grid.where}: `published` names {unset[0]!r}, which the grid does not set. Correct it.")


def _parse(path: Path) -> StudyFile:
    text = read_text(path, "study file")
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))  # Its repr shows characters that an editor hides.
        line = repr(text.split("\n")[int(place[1]) - 1].strip()[:80]) if place else "it"
        raise RamcadeError(f"{path} is not valid TOML: {error}. Correct {line}.") from None
    check_format(str(path), data.get("format"), FORMAT)
    if isinstance(data.get("grids"), dict):
        data["grids"] = {name: _nest_settings(table, GridTable) for name, table in data["grids"].items()}
    return StudyFile.parse(_nest_settings(data, StudyFile), str(path))


def _nest_settings(table: Any, model: type[GridTable]) -> Any:
    """Return a table with the keys that are not the model's own moved under `settings`."""
    if not isinstance(table, dict):
        return table
    own = {key: value for key, value in table.items() if key in model.model_fields and key != "settings"}
    return own | {"settings": {key: value for key, value in table.items() if key not in own}}


def _choices(table: GridTable, where: str) -> dict[str, list[Any]]:
    """Return the list of values of each of a table's settings. `where` begins each error message."""
    flat: dict[str, Any] = {}
    for key, value in table.settings.items():
        settings: dict[str, Any]
        if key == VARIANTS:
            settings = {key: _variants(value, where)}
        elif not isinstance(value, dict) or (key != "env" and is_range(value)):
            settings = {key.replace("-", "_"): value}
        elif key == "env":
            settings = {f"env.{name}": argument for name, argument in value.items()}
        else:
            raise RamcadeError(
                f"{where}[{key}] is not a table of a study. Put settings at the top, or in [grids.NAME]. "
                "A search's range has the keys `low` and `high`."
            )
        if repeated := settings.keys() & flat.keys():
            raise RamcadeError(f"{where}{min(repeated)} is given twice. Remove one.")
        flat |= settings
    choices = {key: value if isinstance(value, list) else [value] for key, value in flat.items()}
    for key, values in choices.items():
        _check_values(key, values, where)
    return choices


def _variants(value: Any, where: str) -> list[dict[str, Any]]:
    """Return the settings of each variant, each of which has one value."""
    if not isinstance(value, list) or not all(isinstance(each, dict) and VARIANTS not in each for each in value):
        raise RamcadeError(
            f'{where}{VARIANTS} is a list of tables, such as [{{ agent = "ppo" }}, {{ agent = "dqn" }}].'
        )
    variants = []
    for table in value:
        variant = {key.replace("-", "_"): each for key, each in table.items()}
        arguments = variant.pop("env") if isinstance(variant.get("env"), dict) else {}
        variants.append(variant | {f"env.{name}": each for name, each in arguments.items()})
    return variants


def is_range(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint({"low", "high"})


def _check_values(key: str, values: list[Any], where: str) -> None:
    if not 1 <= len(values) <= MAX_RUNS:
        raise RamcadeError(f"{where}{key} lists {len(values):,} values. Give from 1 to {MAX_RUNS:,}.")
    if key in LISTS_OF_NUMBERS and len(values) > 1 and all(isinstance(value, int) for value in values):
        raise RamcadeError(
            f"{where}{key} = {values} could be one value or {len(values)}. Write [{values}] for one, "
            f"or {[[value] for value in values]} for {len(values)}."
        )
    for index, value in enumerate(values):
        if value in values[:index]:
            raise RamcadeError(f"{where}{key} lists {value!r} twice. Remove one.")
