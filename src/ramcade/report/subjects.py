"""What a report is about. A section compares arms, and an arm holds subjects that differ only in their seed."""

import json
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from ramcade.envs.gym.instance import make_instance
from ramcade.errors import RamcadeError
from ramcade.report.history import Metrics, Returns, summarise_metrics, summarise_returns
from ramcade.report.privacy import file_name, without_folders
from ramcade.report.rules import Rules, rules_of
from ramcade.report.statistics import iqm
from ramcade.runs.config import RunConfig
from ramcade.runs.evaluate import noisy
from ramcade.runs.evaluation import Played, Result
from ramcade.runs.run import Run
from ramcade.sweeps.study import Published
from ramcade.tasks.classic import action_meanings
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Recording

RULES = ("start", "actions", "reward", "frame_skip", "patience", "max_frames", "rom", "timing", "power_on_ram")
"""With an env's arguments, the settings that are shown for an arm's rules."""
VERSION = "rules"
"""The column that tells apart the rules that those settings do not, such as a game file before and after an edit."""


@dataclass(eq=False)
class Subject:
    name: str
    task: TaskConfig
    policy: Any = None
    """What `evaluate` takes."""
    run: Run | None = None
    result: Result | None = None
    best: Recording | None = None
    """Its best episode, if it was evaluated for this report."""
    recordings: list[Recording] = field(default_factory=list)
    """A few of the episodes that `best` is the best of."""
    best_of: int = 0

    @cached_property
    def metrics(self) -> Metrics:
        return summarise_metrics(self.run.iter_metrics() if self.run else ())

    @cached_property
    def returns(self) -> Returns:
        """Of its training episodes."""
        return summarise_returns(self.run.iter_episodes() if self.run else ())

    @cached_property
    def action_names(self) -> dict[int, str]:
        names: list[str] | None = self.task.actions
        if self.task.in_gymnasium:
            with suppress(RamcadeError), closing(make_instance(self.task)) as env:
                names = action_meanings(env)
        return dict(enumerate(names or []))

    def action_name(self, action: int) -> str:
        return self.action_names.get(action, f"action {action}")


@dataclass(eq=False)
class Arm:
    kind: Literal["trained", "own", "random", "scripted"]
    settings: dict[str, str]
    """As they are shown. Among them is `agent`."""
    subjects: list[Subject]
    published: Published | None = None
    repeat_of: "Arm | None" = None
    """The arm that already has this one's settings and seed."""

    @property
    def task(self) -> TaskConfig:
        return self.subjects[0].task

    @property
    def played_task(self) -> TaskConfig:
        """Its task as it is evaluated."""
        return noisy(self.task) if self.kind == "trained" else self.task

    @cached_property
    def rules(self) -> Rules:
        return rules_of(self.played_task.settled())

    @property
    def results(self) -> list[Result]:
        return [subject.result for subject in self.subjects if subject.result]

    @property
    def played(self) -> list[Played]:
        """The evaluation episodes of all its seeds."""
        return [episode for result in self.results for episode in result.episodes]

    @property
    def means(self) -> list[float]:
        """Each seed's mean return in evaluation."""
        return [result.mean_return for result in self.results]

    @property
    def merit(self) -> float:
        return float(iqm(self.means)) if self.results else -np.inf

    @property
    def champion(self) -> Subject:
        return max(self.subjects, key=lambda subject: subject.result.mean_return if subject.result else -np.inf)


@dataclass(eq=False)
class Section:
    name: str
    title: str
    game: str
    axes: list[str]
    """The settings that tell its arms apart."""
    arms: list[Arm]
    notes: str = ""
    problems: list[str] = field(default_factory=list)
    """What is missing, and why."""

    @property
    def trained(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.subjects[0].run]

    @property
    def evaluated(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.results]

    @property
    def ranked(self) -> list[Arm]:
        """The best first, without random and scripted play, and without a second copy of one of several seeds."""
        arms = [arm for arm in self.evaluated if arm.kind in ("trained", "own")]
        arms = [arm for arm in arms if not (arm.repeat_of and len(arm.repeat_of.results) > 1)]
        return sorted(arms, key=lambda arm: -arm.merit)

    def baseline(self, arms: list[Arm]) -> Arm | None:
        """Random play under these arms' rules, if they share them."""
        wanted = {arm.rules for arm in arms}
        return next((arm for arm in self.evaluated if arm.kind == "random" and {arm.rules} == wanted), None)

    @property
    def columns(self) -> list[str]:
        """The axes other than the agent."""
        return [axis for axis in self.axes if axis != "agent"]

    def label(self, arm: Arm, axes: list[str] | None = None) -> str:
        axes = self.axes if axes is None else axes
        words = " ".join(f"{axis}={arm.settings[axis]}" for axis in axes if axis != "agent" and axis in arm.settings)
        if not words:
            return arm.settings["agent"]
        return f"{arm.settings['agent']} ({words})" if "agent" in axes or not arm.subjects[0].run else words


def is_rule(key: str) -> bool:
    return key in (*RULES, VERSION) or key.startswith("env.")


def task_settings(task: TaskConfig) -> dict[str, str]:
    arguments = {f"env.{key}": value for key, value in task.env.items()}
    values = {key: value for key in ("obs", "stack", *RULES) if (value := getattr(task, key)) not in (None, [])}
    return {key: shown(value) for key, value in (values | arguments).items()}


def plan_settings(plan: RunConfig) -> dict[str, str]:
    others = plan.run.model_dump(exclude={"seed", "threads", "tensorboard"}, exclude_none=True) | plan.settings
    return {"agent": plan.agent} | task_settings(plan.task) | {key: shown(v) for key, v in others.items() if v != []}


def shown(value: Any) -> str:
    """A setting as a person would write it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{shown(key)}: {shown(each)}" for key, each in value.items()) + "}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str | PurePath):
        return file_name(str(value))
    return json.dumps(value) if isinstance(value, int | float | None) else without_folders(str(value))
