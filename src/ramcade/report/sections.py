"""Grouping the runs, sweeps and policies that a user names into the sections of a report."""

import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from ramcade.errors import RamcadeError
from ramcade.policies.policy import Policy
from ramcade.report.model import (
    IGNORED_RUN_SETTINGS,
    Section,
    Trial,
    Variant,
    format_setting,
    run_settings,
    task_settings,
)
from ramcade.report.privacy import file_name
from ramcade.report.rules import rules_of
from ramcade.runs.players import Player, open_player
from ramcade.runs.run import CONFIG, POLICY, Run
from ramcade.runs.sources import PLAYERS, Source, SourceKind, open_source
from ramcade.sweeps.folder import Cell, IndexedGrid, Sweep
from ramcade.sweeps.job import Job, task_identity
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.portable import start_key
from ramcade.tasks.resolve import resolve
from ramcade.tasks.user_code import short_name

PolicyT = TypeVar("PolicyT", Policy, Player)


@dataclass(frozen=True, eq=False)
class Named(Generic[PolicyT]):
    """A policy that was given without a run."""

    name: str
    label: str | None
    """The user's label. Policies with the same label count as seeds of one agent."""
    policy: PolicyT


@dataclass
class ReportSources:
    """What a report is about, sorted by kind."""

    sweeps: list[Sweep] = field(default_factory=list)
    runs: dict[tuple[str | None, Path], Run] = field(default_factory=dict)
    """By the user's label and the folder."""
    trained_policies: dict[Hashable, Named[Policy]] = field(default_factory=dict)
    user_policies: dict[Hashable, Named[Player]] = field(default_factory=dict)
    """In both, a policy that is given twice under one label has one key."""

    def add(self, given: Any, label: str | None = None) -> None:
        """Add a source, a list of sources, or a dictionary of them by label."""
        if isinstance(given, Mapping):
            for key, each in given.items():
                self.add(each, str(key))
        elif isinstance(given, list | tuple):
            for each in given:
                self.add(each, label)
        else:
            self._add_source(open_source(given, SourceKind.SWEEP, SourceKind.RUNS, *PLAYERS), label)

    def _add_source(self, source: Source, label: str | None) -> None:
        if source.kind is SourceKind.SWEEP:
            self.sweeps.append(_with_label(Sweep.open(source.path), label))
        elif source.kind in (SourceKind.RUN, SourceKind.RUNS):
            self.runs |= {(label, run.path.resolve()): run for run in source.runs()}
        elif source.kind is SourceKind.POLICY:
            trained = Named(label or _policy_name(source), label, source.policy())
            self.trained_policies[label or trained, _policy_digest(trained.policy)] = trained
        else:
            own = Named(label or _policy_name(source), label, open_player(source.value))
            self.user_policies[label or own, id(source.value)] = own

    def sections(self) -> list[Section]:
        """Return the sections of each sweep, and then one for each game of the other runs and the trained policies."""
        sections = [section for sweep in self.sweeps for section in _sweep_sections(sweep)]
        by_game: dict[str, list[Variant]] = defaultdict(list)
        for variant in _group_runs(self.runs):
            by_game[_game_key(variant.task.name)].append(variant)
        for named in self.trained_policies.values():
            _add_trained_policy(by_game[_game_key(named.policy.task.game)], named)
        for variants in by_game.values():
            task = variants[0].task
            sections.append(Section(Path(task.name).stem, task.title, task.name, _minimal_axes(variants), variants))
        return sections


def sections_for_user_policies(sections: list[Section], game: str | None) -> list[Section]:
    """Return the sections in which a user's own policies play. If the game has no section, one is appended."""
    if game is None:
        games = {_game_key(section.game): section.game for section in sections}
        if len(games) != 1:
            among = f", of {', '.join(games.values())}" if games else ""
            raise RamcadeError(f"Say which game your policy plays{among}, with --game (game= in Python).")
        return sections
    if not any(_game_key(section.game) == _game_key(game) for section in sections):
        title = resolve(TaskConfig.parse({"game": game}, "")).title
        sections.append(Section(Path(game).stem, title, game, axes=[], variants=[]))
    return [section for section in sections if _game_key(section.game) == _game_key(game)]


def make_labels_unique(section: Section) -> None:
    """Add a column with the name of each variant's run, if two variants would otherwise have the same label."""
    if len({section.label(variant) for variant in section.variants}) == len(section.variants):
        return
    section.axes.append("run")
    counts: Counter[str] = Counter()
    for variant in section.variants:
        name = variant.trials[0].name
        counts[name] += 1
        variant.settings["run"] = name if counts[name] == 1 else f"{name} #{counts[name]}"


# Sweeps


def _with_label(sweep: Sweep, label: str | None) -> Sweep:
    """Return the sweep with the user's label before the title of each grid."""
    if not label:
        return sweep
    grids = [grid.replace(title=f"{label}: {grid.title}") for grid in sweep.index.grids]
    return Sweep(sweep.path, sweep.index.replace(grids=grids))


def _sweep_sections(sweep: Sweep) -> Iterator[Section]:
    """Yield a section for each game of each grid, unless the game was skipped."""
    trials = {
        name: Trial.of_run(Run.open(sweep.path / name))
        for name, entry in sweep.index.entries.items()
        if entry.state == "finished" and (sweep.path / name / CONFIG).exists()
    }
    for grid in sweep.index.grids:
        axes = [axis for axis in grid.axes if axis not in ("game", "seed")]
        by_game: dict[str, list[Cell]] = defaultdict(list)
        for cell in grid.cells:
            by_game[str(cell.settings["game"])].append(cell)
        for game, cells in by_game.items():
            entries = {cell.run: sweep.index.entries[cell.run] for cell in cells}
            entries = {run: entry for run, entry in entries.items() if entry.state != "pruned"}
            if entries and all(entry.state == "skipped" for entry in entries.values()):
                continue
            variants = _grid_variants(grid, axes, [(cell, trials[cell.run]) for cell in cells if cell.run in trials])
            name, title = grid.name, grid.title
            if len(by_game) > 1:
                name, title = f"{name}-{Path(game).stem}", f"{title}: {file_name(game)}"
            problems = [f"{run} failed. {entry.problem}" for run, entry in entries.items() if entry.state == "failed"]
            if unfinished := sum(run not in trials for run in entries) - len(problems):
                problems.append(
                    f"{unfinished} of its {len(entries)} runs have not finished. Run the sweep again for them."
                )
            played_game = variants[0].trials[0].config.game if variants else game
            yield Section(name, title, played_game, list(axes), variants, grid.notes, problems)


def _grid_variants(grid: IndexedGrid, axes: list[str], cells: list[tuple[Cell, Trial]]) -> list[Variant]:
    """Return a variant for each combination of values on the axes."""
    variants: dict[str, Variant] = {}
    for cell, trial in cells:
        assert trial.run
        key = json.dumps([cell.settings.get(axis) for axis in axes], default=str)
        if key not in variants:
            as_written = {axis: format_setting(cell.settings[axis]) for axis in axes if axis in cell.settings}
            published = next((row for row in grid.published if row.at.items() <= cell.settings.items()), None)
            variants[key] = Variant("trained", run_settings(trial.run.config) | as_written, [], published)
        if trial not in variants[key].trials:
            variants[key].trials.append(trial)
    return list(variants.values())


# Runs and policies outside a sweep


def _group_runs(runs: dict[tuple[str | None, Path], Run]) -> list[Variant]:
    """Return the runs as variants. A seed that comes twice is no second sample, so it gets a variant of its own."""
    variants: dict[tuple[Hashable, int], Variant] = {}
    seed_counts: Counter[Hashable] = Counter()
    for (label, _), run in runs.items():
        job = Job.from_run(run)
        settings = run_settings(run.config) | {"agent": label or short_name(run.config.agent)}
        if job.demos:
            settings["demos"] = str(len(job.demos))
        # Under one label, seeds may also have begun from other weights or other demonstrations.
        experiment = frozenset(settings.items()) if label else _experiment_key(run, job)
        key = (_game_key(run.task.name), label, experiment, rules_of(run.task))
        copy_number = seed_counts[key, run.config.run.seed]
        seed_counts[key, run.config.run.seed] += 1
        if (key, copy_number) not in variants:
            variants[key, copy_number] = Variant("trained", settings, [], duplicate_of=variants.get((key, 0)))
        variants[key, copy_number].trials.append(Trial.of_run(run))
    return list(variants.values())


def _experiment_key(run: Run, job: Job) -> str:
    """Return a key that is equal for runs that differ only in their seed.

    It takes the hyperparameters as they are stored, since the agent's class would import torch. It takes the task as
    resolved, since the first release did not store its ROM's identity.
    """
    config = run.config
    limits = config.run.model_dump(mode="json", exclude=IGNORED_RUN_SETTINGS)
    demos = [[[start_key(demo.task, name) for name in demo.task.start], demo.seed, demo.inputs] for demo in job.demos]
    facts = [config.agent, limits, config.settings, task_identity(run.task.config), demos, job.origin]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _add_trained_policy(variants: list[Variant], named: Named[Policy]) -> None:
    """Add a policy to its game's variants: as another seed of the one with its label and settings, or on its own."""
    trial = Trial(named.name, named.policy.task, policy=named.policy)
    new = Variant("trained", {"agent": named.name} | task_settings(trial.config), [trial])

    def is_match(variant: Variant) -> bool:
        has_settings = new.settings.items() <= variant.settings.items()
        return has_settings and not variant.duplicate_of and new.rules == variant.rules

    matches = list(filter(is_match, variants)) if named.label else []
    if len(matches) == 1:
        matches[0].trials.append(trial)
    else:
        variants.append(new)


def _minimal_axes(variants: list[Variant]) -> list[str]:
    """Return a small set of settings that tells the variants apart, as far as any do."""

    def count_distinct(names: list[str]) -> int:
        return len({tuple(variant.settings.get(name) for name in names) for variant in variants})

    axes: list[str] = []
    for name in dict.fromkeys(name for variant in variants for name in variant.settings):
        if count_distinct([*axes, name]) > count_distinct(axes):
            axes.append(name)
    return axes


def _policy_name(source: Source) -> str:
    """Return the name of a policy that has no label: that of its file, its run's folder, its function or its class."""
    value = source.value
    if isinstance(value, str | os.PathLike):
        return source.path.absolute().parent.name if source.path.name == POLICY else source.path.name
    return "policy" if isinstance(value, Policy) else getattr(value, "__name__", type(value).__name__)


def _policy_digest(policy: Policy) -> str:
    """Return a hash that is equal for two copies of one policy."""
    weights = b"".join(array.tobytes() for array in policy.weights.values())
    return hashlib.sha256(weights + repr(policy.spec).encode() + repr(policy.task).encode()).hexdigest()


def _game_key(game: str) -> str:
    """Return a key that is equal for two spellings of one game."""
    return str(Path(game).resolve()) if Path(game).is_file() else game.lower()
