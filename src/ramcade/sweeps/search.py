"""Hyperparameter search: Optuna's TPE sampler proposes trials, and its median rule prunes them.

The sweep's index holds every trial, and Optuna's study is rebuilt from that, so a search resumes like any sweep.
"""

import json
import math
import time
import warnings
from collections import deque
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from ramcade.runs.run import Run
from ramcade.sweeps.folder import Cell, Index, IndexedGrid, SearchState, Sweep, Trial
from ramcade.sweeps.job import Job
from ramcade.sweeps.objectives import COSTS, Scores, cost_of_target, scores_file
from ramcade.sweeps.planning import Planner
from ramcade.sweeps.pool import Say, WorkerPool
from ramcade.sweeps.search_space import SearchSpace
from ramcade.sweeps.study import MAX_RUNS, Values

RUNGS = (0.25, 0.5, 1.0)
"""The shares of its limit at which a trial is scored. It may be pruned at all but the last."""
MAX_REPEATS = 200
"""If the sampler proposes only old trials this many times in a row, the space is exhausted."""
MAX_FAILURES = 5
"""If this many trials fail before any has worked, the study is at fault."""
MISSED_TARGET = -1e12
"""What Optuna is told of a trial that missed its target, with the trial's own result added to rank it."""


@dataclass
class _RunningTrial:
    number: int
    optuna_trial: Any
    runs: list[str]
    waiting_for: set[str] = field(default_factory=set)
    """Its runs that have yet to reach the rung."""


class Search:
    def __init__(self, space: SearchSpace, planner: Planner, earlier: Index | None) -> None:
        import optuna

        self._space = space
        self._planner = planner
        self._rungs = RUNGS if space.table.prune else RUNGS[-1:]
        state = SearchState(objective=space.table.objective, definition=space.definition)
        if earlier and earlier.search and earlier.search.definition == state.definition:
            state = earlier.search
        self._trials = list(state.trials)
        self._state = state
        self._started = time.monotonic() - state.seconds
        self._cells: list[Cell] = []
        self._running: list[_RunningTrial] = []
        self._queue: deque[tuple[str, float]] = deque()
        self._jobs: dict[str, Job] = {}

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore"):  # It calls `constant_liar` experimental.
            seed = (space.table.seed + len(self._trials)) % 2**32
            sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        self._study = optuna.create_study(direction="maximize", sampler=sampler, pruner=optuna.pruners.MedianPruner())
        self._distributions = space.distributions()
        for number, trial in enumerate(self._trials):
            self._study.enqueue_trial(space.parameters_of(trial.settings))
            self._begin(number, self._study.ask(self._distributions))

    @property
    def swept(self) -> Sweep:
        """The sweep as it stands."""
        study, grid = self._planner.study, self._space.grid
        texts = {"name": grid.name, "title": grid.title, "notes": grid.notes}
        indexed = IndexedGrid(**texts, axes=[*self._space.names, "seed"], published=grid.published, cells=self._cells)
        state = self._state.replace(trials=self._trials, seconds=time.monotonic() - self._started)
        fields = {"title": study.title, "notes": study.notes, "episodes": study.episodes}
        return Sweep(
            self._planner.folder, Index(**fields, grids=[indexed], entries=self._planner.entries, search=state)
        )

    def run(self, pool: WorkerPool, say: Say) -> Sweep:
        """Run trials until the budget is spent, and return the sweep."""
        say(f"Searching in {self._planner.folder}: {len(self._trials)} trials so far, {len(pool.idle)} runs at a time.")
        try:
            while True:
                self._advance_trials(say)
                while pool.idle and self._queue:
                    name, share = self._queue.popleft()
                    pool.start(self._planner.folder / name, self._jobs[name], share)
                if pool.idle and self._propose():
                    self.swept.save()
                elif not pool.busy:
                    return self.swept
                else:
                    for name, problem in pool.wait():
                        self._run_ended(name, problem)
        finally:
            self.swept.save()

    # Beginning a trial

    def _propose(self) -> bool:
        """Begin a new trial, or return False if the budget is spent or every trial has been tried."""
        from optuna.trial import TrialState

        table = self._space.table
        most = min(table.trials or MAX_RUNS, MAX_RUNS // len(self._space.seeds))
        if len(self._trials) >= most or time.monotonic() - self._started >= 60 * (table.minutes or math.inf):
            return False
        if len(self._trials) >= MAX_FAILURES and all(trial.state == "failed" for trial in self._trials):
            return False
        for attempt in range(MAX_REPEATS):
            if attempt:  # The sampler would go on proposing its favourite.
                self._study.enqueue_trial(self._random_parameters(attempt))
            proposed = self._study.ask(self._distributions)
            settings = self._space.settings_of(proposed.params)
            if all(settings != trial.settings for trial in self._trials):
                self._trials.append(Trial(settings=settings))
                self._begin(len(self._trials) - 1, proposed)
                return True
            self._study.tell(proposed, state=TrialState.FAIL)
        return False

    def _random_parameters(self, attempt: int) -> dict[str, Any]:
        import optuna

        sampler = optuna.samplers.RandomSampler(seed=MAX_REPEATS * len(self._trials) + attempt)
        return optuna.create_study(sampler=sampler).ask(self._distributions).params

    def _begin(self, number: int, optuna_trial: Any) -> None:
        """Add a trial's runs to the sweep. One that has ended before is only reported to Optuna."""
        trial, space = self._trials[number], self._space
        runs = []
        for cell in space.cells(trial.settings):
            name = self._planner.add(
                space.grid, cell, space.planner.job(cell), f"trial-{number + 1}-seed-{cell['seed']}"
            )
            self._cells.append(Cell(settings=cell, run=name))
            runs.append(name)
            self._jobs[name] = self._planner.jobs.get(name) or self._stored_job(name)
        running = _RunningTrial(number, optuna_trial, runs)
        if trial.state in ("running", "failed"):  # What made it fail may have been mended.
            self._trials[number] = Trial(settings=trial.settings)
            self._running.append(running)
            self._queue_next_rung(running)
            return
        for rung, value in enumerate(trial.intermediate):
            optuna_trial.report(value, rung)
        self._end(running, trial)

    def _stored_job(self, name: str) -> Any:
        is_finished = self._planner.entries[name].state == "finished"
        return Job.from_run(Run.open(self._planner.folder / name)) if is_finished else None

    # Following its runs

    def _queue_next_rung(self, running: _RunningTrial) -> None:
        share = self._rungs[len(self._trials[running.number].intermediate)]
        if self._problem_of(running):
            return
        for name in running.runs:
            if not scores_file(self._planner.folder / name, share).exists() or self._lacks_evaluation(name, share):
                is_shared = any(name in other.waiting_for for other in self._running)  # Two trials can be one run.
                running.waiting_for.add(name)
                if not is_shared:
                    self._queue.append((name, share))

    def _lacks_evaluation(self, name: str, share: float) -> bool:
        return share == 1 and self._planner.entries[name].state != "finished"

    def _run_ended(self, name: str, problem: str) -> None:
        if problem:
            self._set_state(name, "failed", problem)
        elif scores_file(self._planner.folder / name, 1).exists():
            self._set_state(name, "finished")
        for running in self._running:
            running.waiting_for.discard(name)

    def _advance_trials(self, say: Say) -> None:
        """Score each trial whose runs have all reached their rung, and then prune it, finish it, or train it on."""
        while ready := next((running for running in self._running if not running.waiting_for), None):
            trial = self._trials[ready.number]
            if self._problem_of(ready):
                trial = trial.replace(state="failed")
            elif all(
                scores_file(self._planner.folder / name, self._rungs[len(trial.intermediate)]).exists()
                for name in ready.runs
            ):
                trial = self._scored(ready, trial)
            self._trials[ready.number] = trial
            if trial.state == "running":
                self._queue_next_rung(ready)
                continue
            self._running.remove(ready)
            self._end(ready, trial)
            self.swept.save()
            say(f"Trial {ready.number + 1} ({describe_settings(trial.settings)}) {self._describe_end(ready, trial)}")

    def _scored(self, running: _RunningTrial, trial: Trial) -> Trial:
        objective, rung = self._state.objective, len(trial.intermediate)
        folders = [self._planner.folder / name for name in running.runs]
        scores = [Scores.load(folder, self._rungs[rung]) for folder in folders]
        result = fmean(each.success_rate if objective == "success" else each.mean_return for each in scores)
        running.optuna_trial.report(result, rung)
        trial = trial.replace(intermediate=[*trial.intermediate, result])
        costs = [cost_of_target(Run.open(folder), objective) for folder in folders] if objective in COSTS else []
        known_costs = [cost for cost in costs if cost is not None]
        if rung + 1 < len(self._rungs):
            return trial.replace(state="pruned") if not known_costs and running.optuna_trial.should_prune() else trial
        if objective not in COSTS:
            return trial.replace(state="finished", value=result)
        return trial.replace(state="finished", value=fmean(known_costs) if known_costs == costs else None)

    def _end(self, running: _RunningTrial, trial: Trial) -> None:
        from optuna.trial import TrialState

        if trial.state != "finished":
            self._study.tell(
                running.optuna_trial, state=TrialState.PRUNED if trial.state == "pruned" else TrialState.FAIL
            )
            for name in running.runs:
                if self._planner.entries[name].state == "waiting":
                    self._set_state(name, "pruned")
        elif trial.value is None:
            self._study.tell(running.optuna_trial, MISSED_TARGET + trial.intermediate[-1])
        else:
            self._study.tell(running.optuna_trial, -trial.value if self._state.objective in COSTS else trial.value)

    def _problem_of(self, running: _RunningTrial) -> str:
        return next(filter(None, (self._planner.entries[name].problem for name in running.runs)), "")

    def _set_state(self, name: str, state: str, problem: str = "") -> None:
        entries = self._planner.entries
        entries[name] = entries[name].replace(state=state, problem=problem)

    def _describe_end(self, running: _RunningTrial, trial: Trial) -> str:
        if trial.state == "failed":
            return f"failed. {self._problem_of(running)}"
        if trial.state == "pruned":
            return f"was pruned at {self._rungs[len(trial.intermediate) - 1]:.0%} of its training."
        return "missed the target." if trial.value is None else f"has {self._state.objective} {trial.value:,.4g}."


def describe_settings(settings: Values) -> str:
    return ", ".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
