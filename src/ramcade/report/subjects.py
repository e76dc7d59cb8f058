"""What a report is about. A section compares arms, and an arm holds subjects that differ only in their seed."""

import json
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ramcade.envs.adapter import open_gymnasium
from ramcade.envs.toys import action_meanings
from ramcade.errors import RamcadeError
from ramcade.games.task import Task
from ramcade.recordings import Recording
from ramcade.report.statistics import Series, iqm
from ramcade.runs.folder import Plan, Run
from ramcade.runs.results import Played, Result
from ramcade.runs.sweeps.study import Published

RULES = ("start", "actions", "reward", "frame_skip", "patience", "max_frames", "rom")
"""With an env's arguments, the settings that change what a return means."""


@dataclass(eq=False)
class Subject:
    name: str
    task: Task
    policy: Any = None
    """What `evaluate` takes."""
    run: Run | None = None
    result: Result | None = None
    best: Recording | None = None
    """Its best episode, if it was evaluated for this report."""
    recordings: list[Recording] = field(default_factory=list)
    """The episodes that `best` is the best of."""

    @cached_property
    def metrics(self) -> dict[str, Series]:
        points: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for row in self.run.metrics() if self.run else ():
            for key, value in row.items():
                if isinstance(value, int | float):
                    points[key].append((row["steps"], value))
        return {key: Series(*np.array(pairs, np.float64).T) for key, pairs in points.items()}

    @cached_property
    def returns(self) -> Series:
        """Of its training episodes."""
        rows = [(row["steps"], row["return"]) for row in self.run.episodes()] if self.run else []
        return Series(*np.array(rows, np.float64).reshape(-1, 2).T)

    @cached_property
    def action_names(self) -> dict[int, str]:
        names: list[str] | None = self.task.actions
        if self.task.in_gymnasium:
            with suppress(RamcadeError), closing(open_gymnasium(self.task)) as env:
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

    @property
    def task(self) -> Task:
        return self.subjects[0].task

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
        """The best first, without random and scripted play."""
        return sorted((arm for arm in self.evaluated if arm.kind in ("trained", "own")), key=lambda arm: -arm.merit)

    def baseline(self, arms: list[Arm]) -> Arm | None:
        """Random play under these arms' rules, if they share them."""

        def rules(arm: Arm) -> tuple[str | None, ...]:
            return tuple(arm.settings.get(axis) for axis in self.axes if is_rule(axis))

        wanted = set(map(rules, arms))
        return next((arm for arm in self.evaluated if arm.kind == "random" and {rules(arm)} == wanted), None)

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
    return key in RULES or key.startswith("env.")


def task_settings(task: Task) -> dict[str, str]:
    values = {key: getattr(task, key) for key in ("obs", "stack", *RULES)} | {
        f"env.{k}": v for k, v in task.env.items()
    }
    values["rom"] = task.rom and Path(task.rom).name
    return {key: shown(value) for key, value in values.items() if value not in (None, [])}


def plan_settings(plan: Plan) -> dict[str, str]:
    others = plan.run.model_dump(exclude={"seed", "threads", "tensorboard"}, exclude_none=True) | plan.settings
    return {"agent": plan.agent} | task_settings(plan.task) | {key: shown(v) for key, v in others.items() if v != []}


def shown(value: Any) -> str:
    """A setting as a person would write it."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, default=str)
