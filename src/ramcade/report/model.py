"""A report's data model. A Section compares Variants, and a Variant holds Trials that differ only in their seed."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from ramcade.envs.make import make_env
from ramcade.envs.timestep import Episode
from ramcade.errors import RamcadeError
from ramcade.policies.policy import Policy
from ramcade.report.privacy import file_name, without_folders
from ramcade.report.rules import TaskRules, rules_of
from ramcade.report.statistics import MetricsSummary, ReturnsSummary, iqm, summarise_metrics, summarise_returns
from ramcade.runs.config import RunConfig
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.players import Player
from ramcade.runs.run import Run
from ramcade.sweeps.study import Published
from ramcade.tasks.base import Task
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.gym import NATIVE_ACTIONS
from ramcade.tasks.recording import Recording
from ramcade.tasks.resolve import resolve
from ramcade.tasks.user_code import code_name, short_name

RULE_SETTINGS = ("start", "actions", "reward", "frame_skip", "patience", "max_frames", "rom", "timing", "power_on_ram")
"""With an env's arguments, the settings by which a report shows a task's rules."""
RULES_COLUMN = "rules"
"""The column that numbers the rules that those settings do not tell apart, such as two versions of a game file."""
IGNORED_RUN_SETTINGS = {"seed", "threads", "tensorboard", "save_seconds", "callback"}
"""The runs of one variant may differ in these."""

Settings = dict[str, str]
"""Settings by name, with their values as the report shows them."""
PlayerKind = Literal["trained", "own", "random", "scripted"]


@dataclass(eq=False)
class Trial:
    """One seed of a variant: a run, or a policy that has none, with its evaluation."""

    name: str
    config: TaskConfig
    """The task that it was trained on or, if it was not trained here, the one that it plays."""
    run: Run | None = None
    policy: Policy | None = None
    """A trained policy that was given without a run."""
    player: Player | None = None
    """A user's own policy, or a baseline."""
    evaluation: Evaluation | None = None
    """Without its recordings, which would take too much memory in a large sweep."""
    recordings: list[Recording] = field(default_factory=list)
    """A few of its episodes, for the maps."""
    best_recording: Recording | None = None
    num_recorded: int = 0
    """How many episodes `best_recording` is the best of."""

    @classmethod
    def of_run(cls, run: Run) -> "Trial":
        return cls(run.path.resolve().name, run.config.task, run)

    def trained_policy(self) -> Policy:
        """Return its policy. A run's is loaded anew and not kept, since a sweep may have thousands."""
        if self.run:
            return self.run.policy()
        assert self.policy
        return self.policy

    @cached_property
    def task(self) -> Task:
        return self.run.task if self.run else resolve(self.config)

    @cached_property
    def metrics(self) -> MetricsSummary:
        return summarise_metrics(self.run.iter_metrics() if self.run else ())

    @cached_property
    def training_returns(self) -> ReturnsSummary:
        return summarise_returns(self.run.iter_episodes() if self.run else ())

    @property
    def steps(self) -> int:
        """The env steps that it has trained for."""
        return int(self.metrics.last.get("steps", 0))

    @property
    def q_metrics(self) -> dict[str, str]:
        """The names of the metrics that hold each action's mean Q-value, with those actions' names."""
        names = [name for name in self.metrics.last if name.startswith("q_") and name[2:].isdecimal()]
        return {name: self.action_name(int(name[2:])) for name in names}

    def action_name(self, action: int) -> str:
        """Return an action's name. One that has only a number is called, for example, `action 3`."""
        name = self._action_names.get(action, str(action))
        return f"action {name}" if name.lstrip("-")[:1].isdigit() else name

    @cached_property
    def _action_names(self) -> dict[int, str]:
        names = self.config.actions
        if not names or self.config.actions == [
            NATIVE_ACTIONS
        ]:  # Only the env knows them, and it may not be playable here.
            with suppress(RamcadeError), make_env(self.task) as envs:
                names = envs.action_names
        return dict(enumerate(names))


@dataclass(eq=False)
class Variant:
    """One agent with one set of settings: a row of the tables, and a line of the plots."""

    kind: PlayerKind
    settings: Settings
    """Among them is `agent`."""
    trials: list[Trial]
    published: Published | None = None
    duplicate_of: "Variant | None" = None
    """The variant that already has this one's settings and seed."""

    @property
    def task(self) -> Task:
        return self.trials[0].task

    @cached_property
    def evaluation_task(self) -> Task:
        return self.task.for_evaluation() if self.kind == "trained" else self.task

    @cached_property
    def rules(self) -> TaskRules:
        """The rules under which it is evaluated."""
        return rules_of(self.evaluation_task)

    @property
    def is_playable(self) -> bool:
        """Whether it has a policy. A run that a user's own loop logged has none."""
        return not any(trial.run and trial.run.config.external for trial in self.trials)

    @property
    def rule_settings(self) -> Settings:
        """Those of its settings that show its rules."""
        return {name: value for name, value in self.settings.items() if is_rule_setting(name)}

    @property
    def evaluations(self) -> list[Evaluation]:
        return [trial.evaluation for trial in self.trials if trial.evaluation]

    @property
    def episodes(self) -> list[Episode]:
        """The evaluation episodes of all its seeds."""
        return [episode for evaluation in self.evaluations for episode in evaluation.episodes]

    @property
    def seed_means(self) -> list[float]:
        """Each seed's mean return in evaluation."""
        return [evaluation.mean_return for evaluation in self.evaluations]

    @property
    def num_seeds(self) -> int | None:
        """How many seeds were evaluated. None for a single policy that was not trained, which has no seed."""
        count = len(self.evaluations)
        return count if self.kind == "trained" or count > 1 else None

    @property
    def iqm_return(self) -> float:
        """The interquartile mean of `seed_means`, by which variants are ranked."""
        return float(iqm(self.seed_means)) if self.evaluations else -math.inf

    @property
    def best_trial(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.evaluation.mean_return if trial.evaluation else -math.inf)


@dataclass(eq=False)
class Section:
    """The variants that are compared on one game."""

    name: str
    title: str
    game: str
    axes: list[str]
    """The settings that tell its variants apart."""
    variants: list[Variant]
    notes: str = ""
    problems: list[str] = field(default_factory=list)
    """What is missing, and why."""

    @property
    def with_runs(self) -> list[Variant]:
        """The variants that have training logs."""
        return [variant for variant in self.variants if variant.trials[0].run]

    @property
    def runs(self) -> list[tuple[Variant, Trial, Run]]:
        return [(variant, trial, trial.run) for variant in self.with_runs for trial in variant.trials if trial.run]

    @property
    def evaluated(self) -> list[Variant]:
        return [variant for variant in self.variants if variant.evaluations]

    @property
    def ranked(self) -> list[Variant]:
        """The evaluated variants, best first, without the baselines and without a copy of one of several seeds."""
        candidates = []
        for variant in self.evaluated:
            is_copy = variant.duplicate_of is not None and len(variant.duplicate_of.evaluations) > 1
            if variant.kind in ("trained", "own") and not is_copy:
                candidates.append(variant)
        return sorted(candidates, key=lambda variant: -variant.iqm_return)

    @property
    def columns(self) -> list[str]:
        """The axes other than the agent."""
        return [axis for axis in self.axes if axis != "agent"]

    def random_baseline(self, variants: list[Variant]) -> Variant | None:
        """Return random play under these variants' rules, or None if they do not share their rules."""
        rule_sets = {variant.rules for variant in variants}
        return next((each for each in self.evaluated if each.kind == "random" and {each.rules} == rule_sets), None)

    def success_rate(self, variant: Variant, episodes: list[Episode]) -> float | None:
        """Return the success rate of some of a variant's episodes, or None if its task has no success."""
        # An env may show that it has a success only to the players that reach one.
        same_rules = (other for other in self.variants if other.rules == variant.rules)
        if not episodes or not any(each.has_success for other in same_rules for each in other.evaluations):
            return None
        return sum(episode.outcome.success for episode in episodes) / len(episodes)

    def label(self, variant: Variant, axes: list[str] | None = None) -> str:
        """Return a variant's name in plots and sentences, from its values on these axes (by default, on all)."""
        axes = self.axes if axes is None else axes
        settings = variant.settings
        values = " ".join(f"{axis}={settings[axis]}" for axis in axes if axis != "agent" and axis in settings)
        if not values:
            return settings["agent"]
        if "agent" in axes or not variant.trials[0].run:
            return f"{settings['agent']} ({values})"
        return values


def is_rule_setting(name: str) -> bool:
    return name in RULE_SETTINGS or name == RULES_COLUMN or name.startswith("env.")


def task_settings(config: TaskConfig) -> Settings:
    """Return the settings of a task that a report shows."""
    options = {name: getattr(config, name) for name in ("obs", "stack", *RULE_SETTINGS)}
    given = {name: value for name, value in options.items() if value not in (None, [])}
    given |= {f"env.{name}": value for name, value in config.env.items()}
    return {name: format_setting(value) for name, value in given.items()}


def run_settings(config: RunConfig) -> Settings:
    """Return the settings of a run that a report shows: its agent, task, limits and hyperparameters."""
    others = config.run.model_dump(exclude=IGNORED_RUN_SETTINGS, exclude_none=True) | config.settings
    formatted = {
        name: format_setting(value) for name, value in others.items() if value not in ([], None) or name == "hidden"
    }
    return {"agent": short_name(config.agent)} | task_settings(config.task) | formatted


def format_setting(value: Any) -> str:
    """Return a setting's value as a person would write it, without the folders of any path."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return ", ".join(map(format_setting, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{format_setting(key)}: {format_setting(each)}" for key, each in value.items()) + "}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | PurePath):
        return file_name(code_name(str(value)))
    return json.dumps(value) if isinstance(value, int | float | None) else without_folders(str(value))
