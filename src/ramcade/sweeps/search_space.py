"""The SearchSpace: a study's ranges and lists, as Optuna's distributions."""

import hashlib
import json
import math
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pydantic import StrictBool, StrictFloat, StrictInt

from ramcade.config import Model
from ramcade.errors import RamcadeError, missing_extra
from ramcade.sweeps.job import Job, task_identity
from ramcade.sweeps.objectives import COSTS
from ramcade.sweeps.planning import CODE_SETTINGS, GridPlanner
from ramcade.sweeps.study import SearchTable, Values

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


class Range(Model):
    low: StrictInt | StrictFloat
    high: StrictInt | StrictFloat
    log: StrictBool = False
    """Sample uniformly in the logarithm."""


class SearchSpace:
    """Each range is sampled, and each list is a choice, except for `seed`: every trial trains all the seeds."""

    def __init__(self, planner: GridPlanner, table: SearchTable) -> None:
        if find_spec("optuna") is None:
            raise missing_extra("optuna", "A hyperparameter search")
        self.planner = planner
        self.table = table
        self.grid = grid = planner.grid
        self.seeds = grid.choices.get("seed", [0])
        self._ranges = {key: Range.parse(value, f"{grid.where}: {key}") for key, value in grid.ranges.items()}
        self._lists = {key: grid.choices[key] for key in grid.axes if key != "seed"}
        self.names = [key for key in grid.choices if key in self._ranges or key in self._lists]
        self._check_names()
        self.example = self._job_at("low")
        self._job_at("high")
        self._check_objective()

    def _check_names(self) -> None:
        where = self.grid.where
        if not self.names:
            raise RamcadeError(
                f"{where} has nothing to search. Give a range: learning_rate = {{ low = 1e-4, high = 1e-2 }}"
            )
        if "seed" in self._ranges or "game" in self.names:
            raise RamcadeError(f"{where}: a search takes one game, and one seed or a list of seeds.")
        for key, bounds in self._ranges.items():
            if bounds.low >= bounds.high or (bounds.log and bounds.low <= 0):
                raise RamcadeError(f"{where}: in {key}, low must be below high, and above 0 if log is true.")

    def _job_at(self, end: str) -> Job:
        """Return the job at one end of every range, or refuse bounds that a setting cannot take."""
        settings = {key: getattr(bounds, end) for key, bounds in self._ranges.items()}
        job = self.planner.job(self.cells(settings)[0])
        if isinstance(job, RamcadeError):
            raise RamcadeError(f"{self.grid.where}: {job}")
        return job

    def _check_objective(self) -> None:
        run = self.example.config.run
        if self.table.objective in COSTS and not run.target and run.target_return is None:
            raise RamcadeError(
                f"{self.grid.where}: the objective {self.table.objective!r} is the cost of reaching a target. Set "
                "`target`, a success rate, or `target_return`."
            )

    @property
    def definition(self) -> str:
        """A digest of all that makes trials comparable. The user's code counts through the jobs' references."""
        codes = [self.example.config.code]
        for key in self._lists.keys() & CODE_SETTINGS:
            jobs = (self.planner.job(self.cells(self._lows | {key: value})[0]) for value in self._lists[key])
            codes += [job.config.code for job in jobs if isinstance(job, Job)]
        facts = [
            self.grid.choices,
            self.table.objective,
            self.table.prune,
            sorted(codes),
            task_identity(self.example.config.task),
        ]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    @property
    def _lows(self) -> Values:
        return {key: bounds.low for key, bounds in self._ranges.items()}

    def cells(self, settings: Values) -> list[Values]:
        """Return the cell of each seed, given the searched settings."""
        fixed = {key: values[0] for key, values in self.grid.choices.items()}
        return [fixed | settings | {"seed": seed} for seed in self.seeds]

    # Optuna's parameters are the same, but that a list's value is its index

    def distributions(self) -> "dict[str, BaseDistribution]":
        from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

        distributions: dict[str, BaseDistribution] = {}
        for key in self.names:
            if key in self._lists:
                distributions[key] = CategoricalDistribution(range(len(self._lists[key])))
            elif self._is_whole(key):
                bounds = self._ranges[key]
                distributions[key] = IntDistribution(int(bounds.low), int(bounds.high), bounds.log)
            else:
                distributions[key] = FloatDistribution(**self._ranges[key].model_dump())
        return distributions

    def _is_whole(self, key: str) -> bool:
        """Return whether a setting takes whole numbers. For an env's argument, the bounds as written say."""
        config = self.example.config
        values: dict[str, Any] = config.task.model_dump() | config.run.model_dump() | config.settings
        if key.startswith("env."):
            return isinstance(self._ranges[key].low, int) and isinstance(self._ranges[key].high, int)
        return not isinstance(values[key], float)

    def settings_of(self, parameters: dict[str, Any]) -> Values:
        """Return a trial's settings. A sampled float is rounded, so that it can be read and typed."""
        settings: Values = {}
        for key, value in parameters.items():
            if key in self._lists:
                settings[key] = self._lists[key][value]
            elif isinstance(value, float):
                settings[key] = _rounded(value, self._ranges[key])
            else:
                settings[key] = value
        return settings

    def parameters_of(self, settings: Values) -> dict[str, Any]:
        return {key: self._lists[key].index(value) if key in self._lists else value for key, value in settings.items()}


def _rounded(value: float, bounds: Range) -> float:
    """Return a value to about a thousandth of its range or, on a log scale, of itself if that is finer."""
    scale = min(value, bounds.high - bounds.low) if bounds.log else bounds.high - bounds.low
    digits = 2 - math.floor(math.log10(scale))
    return float(min(max(round(value, digits), bounds.low), bounds.high))
