"""What a hyperparameter search optimises, and how it is read from a run's folder."""

from pathlib import Path
from typing import Literal, Self

from ramcade.config import Model
from ramcade.files import read_json, write_bytes
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.run import Run

Objective = Literal["return", "success", "seconds", "core_seconds", "steps"]
"""The first two are maximised. The others are the cost of reaching the run's target, and are minimised."""
COSTS = ("seconds", "core_seconds", "steps")
SEARCH_SEED = 2**31
"""Trials are compared on other episodes than those that a report shows, which the choice would flatter."""


class Scores(Model):
    """How a run's policy did on the search's episodes, at some share of its training."""

    mean_return: float
    success_rate: float

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        return cls(mean_return=evaluation.mean_return, success_rate=evaluation.success_rate)

    def save(self, folder: Path, share: float) -> None:
        write_bytes(scores_file(folder, share), self.model_dump_json().encode())

    @classmethod
    def load(cls, folder: Path, share: float) -> Self:
        path = scores_file(folder, share)
        return cls.parse(read_json(path, "search's scores"), str(path))


def scores_file(folder: Path, share: float) -> Path:
    return folder / f"search-{share:.0%}.json".replace("%", "")


def cost_of_target(run: Run, objective: Objective) -> float | None:
    """Return the seconds or the steps after which a validation first reached the run's target, if one did."""
    for row in run.iter_metrics():
        if run.config.run.reaches_target(row.get("validation_success_rate"), row.get("validation_return")):
            return float(row[objective])
    return None
