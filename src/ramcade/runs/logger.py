"""The Logger, by which a training loop of the user's own writes a run's folder for `report`."""

import json
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

from ramcade.config import Count, Model
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.runs.config import RunConfig, RunSettings
from ramcade.runs.evaluate import AnyPolicy, evaluate_player
from ramcade.runs.evaluation import MAX_STORED_EPISODES, Evaluation
from ramcade.runs.hooks import as_python_number, checked_metrics, loggable
from ramcade.runs.logs import RECENT_EPISODES
from ramcade.runs.players import open_player
from ramcade.runs.run import CONFIG, EPISODES, METRICS, Run, check_vacant, locked
from ramcade.tasks.config import AnyGame, TaskOptions
from ramcade.tasks.resolve import configure, resolve


class _Step(Model):
    steps: Count


class _Episode(_Step):
    episode_return: float
    length: Count
    success: bool | None
    score: float | None


class Logger:
    """Creates a run's folder. Each call writes at once, so there is nothing to close.

    Args:
        out: the run's folder.
        game: what the loop trains on, as `make` takes it.
        label: the algorithm's name. A report takes runs with one label and the same settings as seeds of one agent.
        seed: the loop's seed.
        settings: its hyperparameters. Leave out whatever differs from seed to seed, such as a run's name.
        options: those that the loop gave to `make` or `make_vec`.
    """

    def __init__(
        self,
        out: PathLike,
        game: AnyGame,
        label: str,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        **options: Unpack[TaskOptions],
    ) -> None:
        stored = json.loads(json.dumps(dict(settings or {}), default=_as_json))
        stored.pop("seed", None)
        task = resolve(configure(game, options)).config
        fields = {"agent": label, "run": RunSettings.parse({"seed": seed}, ""), "settings": stored, "task": task}
        config = RunConfig.parse(fields | {"external": True}, "")
        folder = Path(out).expanduser()
        if (folder / CONFIG).exists():
            raise RamcadeError(f"{folder} already holds a run. Give the Logger a new folder for each.")
        check_vacant(folder)
        with locked(folder):
            check_vacant(folder)
            self.run = Run.create(folder, config)
        self._recent: deque[_Episode] = deque(maxlen=RECENT_EPISODES)
        self._has_unlogged_episodes = False
        self._steps = 0
        self._start_times = time.perf_counter(), time.process_time()

    def __fspath__(self) -> str:
        return str(self.run.path)

    def log_episode(
        self, steps: int, episode_return: float, length: int, success: bool | None = None, score: float | None = None
    ) -> None:
        """Log a training episode that ended after `steps` env steps in all."""
        given = {"steps": steps, "episode_return": episode_return, "length": length, "success": success, "score": score}
        episode = _Episode.parse({name: as_python_number(value) for name, value in given.items()}, "log_episode")
        self._advance_to(episode.steps)
        self._recent.append(episode)
        self._has_unlogged_episodes = True
        ending = {True: "success", False: "failure", None: "terminated"}[episode.success]
        row = {"steps": episode.steps, "start": "", "return": episode.episode_return, "length": episode.length}
        self.run.log(EPISODES, [row | {"ending": ending, "score": episode.score, "terms": {}}])

    def log(self, steps: int, metrics: Mapping[str, float] | None = None, **more: float) -> None:
        """Log an iteration: your metrics, with the time so far and the means of the latest episodes."""
        own = loggable(checked_metrics({**(metrics or {}), **more}, "Your loop"))
        self._advance_to(_Step.parse({"steps": as_python_number(steps)}, "log").steps)
        recent = self._recent
        row = {
            "steps": self._steps,
            "seconds": round(time.perf_counter() - self._start_times[0], 3),
            "core_seconds": round(time.process_time() - self._start_times[1], 3),
            "recent_episodes": len(recent),
            "mean_return": fmean(each.episode_return for each in recent) if recent else None,
            "success_rate": fmean(bool(each.success) for each in recent) if recent else None,
        }
        self._has_unlogged_episodes = False
        self.run.log(METRICS, [row | own])

    def evaluate(self, policy: AnyPolicy, episodes: int | None = None) -> Evaluation:
        """Evaluate the trained policy as `ramcade.evaluate` would, and store the result for reports. Call it last."""
        if episodes is not None and episodes not in range(1, MAX_STORED_EPISODES + 1):
            raise RamcadeError(f"A run stores from 1 to {MAX_STORED_EPISODES:,} evaluation episodes, not {episodes}.")
        if self._has_unlogged_episodes:
            self.log(self._steps)
        evaluation = evaluate_player(open_player(policy), self.run.task.for_evaluation().config, episodes)
        evaluation.save(self.run)
        return evaluation

    def _advance_to(self, steps: int) -> None:
        if steps < self._steps:
            raise RamcadeError(
                f"`steps` counts all env steps so far, and it has gone from {self._steps:,} to {steps:,}."
            )
        self._steps = steps


def _as_json(value: Any) -> Any:
    """Return a setting that JSON lacks in a form that is the same in every process."""
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "__name__", None) or str(value)
