"""From what a user names, be it runs, sweeps or policies, to the sections of a report."""

import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.policies.policy import Policy
from ramcade.report.privacy import file_name
from ramcade.report.rules import rules_of
from ramcade.report.subjects import Arm, Section, Subject, plan_settings, shown, task_settings
from ramcade.runs.evaluate import find_policy
from ramcade.runs.run import CONFIG, POLICY, Run
from ramcade.sweeps.folder import INDEX, Cell, IndexedGrid, Sweep
from ramcade.sweeps.job import Job
from ramcade.tasks.config import TaskConfig


@dataclass(frozen=True, eq=False)
class Given:
    """A policy that is not a run."""

    name: str
    label: str | None
    """The user's. Policies with the same label count as seeds of one agent."""
    policy: Any


@dataclass
class Sources:
    sweeps: list[Sweep] = field(default_factory=list)
    runs: dict[tuple[str | None, Path], Run] = field(default_factory=dict)
    """By the user's label, and the folder."""
    policies: list[Given] = field(default_factory=list)
    own: list[Given] = field(default_factory=list)

    def add(self, source: Any, label: str | None = None) -> None:
        if isinstance(source, Mapping):
            for key, each in source.items():
                self.add(each, str(key))
        elif isinstance(source, list | tuple):
            for each in source:
                self.add(each, label)
        elif not isinstance(source, str | os.PathLike):
            name = "policy" if isinstance(source, Policy) else getattr(source, "__name__", type(source).__name__)
            self._add_policy(source, name, label)
        elif ((path := Path(source).expanduser()) / INDEX).is_file() or (path.suffix == ".json" and path.is_file()):
            self.sweeps.append(_labelled(Sweep.open(path), label))
        elif path.is_dir():
            inside = [plan.parent for plan in sorted(path.glob(f"*/{CONFIG}"))]
            for folder in [path] if (path / CONFIG).exists() or not inside else inside:
                self.runs[label, folder.resolve()] = Run.open(folder)
        else:
            name = path.absolute().parent.name if path.name == POLICY else path.name
            self._add_policy(find_policy(os.fspath(source)), name, label)

    def _add_policy(self, policy: Any, name: str, label: str | None) -> None:
        (self.policies if isinstance(policy, Policy) else self.own).append(Given(label or name, label, policy))


def sweep_sections(sweep: Sweep) -> Iterator[Section]:
    """One for each game of each grid, unless the game was skipped."""
    subjects: dict[str, Subject] = {}
    for name, entry in sweep.index.entries.items():
        if entry.state == "finished" and (sweep.path / name / CONFIG).exists():
            subjects[name] = _subject(Run.open(sweep.path / name))
    for grid in sweep.index.grids:
        games: dict[str, list[Cell]] = defaultdict(list)
        for cell in grid.cells:
            games[str(cell.settings["game"])].append(cell)
        for game, cells in games.items():
            entries = {cell.run: sweep.index.entries[cell.run] for cell in cells}
            if all(entry.state == "skipped" for entry in entries.values()):
                continue
            axes = [axis for axis in grid.axes if axis not in ("game", "seed")]
            arms = _grid_arms(grid, axes, [(cell, subjects[cell.run]) for cell in cells if cell.run in subjects])
            name, title = grid.name, grid.title
            if len(games) > 1:
                name, title = f"{name}-{Path(game).stem}", f"{title}: {file_name(game)}"
            problems = [f"{run} failed. {entry.problem}" for run, entry in entries.items() if entry.state == "failed"]
            if undone := sum(run not in subjects for run in entries) - len(problems):
                problems.append(f"{undone} of its {len(entries)} runs have not finished. Run the sweep again for them.")
            yield Section(name, title, arms[0].task.game if arms else game, axes, arms, grid.notes, problems)


def loose_sections(sources: Sources) -> Iterator[Section]:
    """One for each game of the runs and the stored policies that belong to no sweep."""
    games: dict[str, dict[Any, Arm]] = defaultdict(dict)
    repeats: Counter[Any] = Counter()
    for (label, _), run in sources.runs.items():
        job = replace(Job.of(run), plan=run.config.replace(run=run.config.run.replace(seed=0, threads=None)))
        settings = plan_settings(run.config) | {"agent": label or run.config.agent}
        settings |= {"demos": str(len(job.demos))} if job.demos else {}
        # Under one label, seeds may also have begun from other weights or other demonstrations.
        key = label, frozenset(settings.items()) if label else job.identity, rules_of(run.config.task.settled())
        repeat = repeats[key, run.config.run.seed]  # a seed that comes twice is no second sample
        repeats[key, run.config.run.seed] += 1
        arms = games[game_key(run.config.task.game)]
        first = arms.get((key, 0))
        arms.setdefault(
            (key, repeat), Arm("trained", settings, [], repeat_of=first if repeat else None)
        ).subjects.append(_subject(run))
    labelled = {(given.label or given, _weights_digest(given.policy)): given for given in sources.policies}
    for given in labelled.values():
        task, arms = given.policy.task, games[game_key(given.policy.task.game)]
        new = Arm("trained", {"agent": given.name} | task_settings(task), [Subject(given.name, task, given.policy)])
        alike = [arm for arm in arms.values() if given.label and not arm.repeat_of and _is_seed_of(new, arm)]
        if len(alike) == 1:
            alike[0].subjects += new.subjects
        else:
            arms[given] = new
    for arms in games.values():
        yield bare_section(next(iter(arms.values())).task.game, list(arms.values()))


def bare_section(game: str, arms: list[Arm]) -> Section:
    task = arms[0].task if arms else TaskConfig.parse({"game": game}, "")
    title = task.load_game().file.title if task.on_console else None
    return Section(Path(game).stem, title or Path(game).name, game, _telling_axes(arms), arms)


def tell_apart(section: Section) -> None:
    """Name the run of each arm, if two arms would have the same label."""
    if len(set(map(section.label, section.arms))) < len(section.arms):
        section.axes.append("run")
        seen: Counter[str] = Counter()
        for arm in section.arms:
            name = arm.subjects[0].name
            seen[name] += 1
            arm.settings["run"] = name if seen[name] == 1 else f"{name} #{seen[name]}"


def game_key(game: str) -> str:
    """The same for two spellings of one game."""
    return str(Path(game).resolve()) if Path(game).is_file() else game.lower()


def hosts(sections: list[Section], game: str | None) -> Iterable[Section]:
    """The sections in which a user's own policies play. One is added for a game that has none."""
    if game is None:
        games = {game_key(section.game): section.game for section in sections}
        if len(games) != 1:
            among = f", of {', '.join(games.values())}" if games else ""
            raise RamcadeError(f"Say which game your policy plays{among}, with --game (game= in Python).")
        return sections
    if not any(game_key(section.game) == game_key(game) for section in sections):
        sections.append(bare_section(game, []))
    return [section for section in sections if game_key(section.game) == game_key(game)]


def _labelled(sweep: Sweep, label: str | None) -> Sweep:
    """Return the sweep with the user's label before the title of each grid."""
    grids = [grid.replace(title=f"{label}: {grid.title}") if label else grid for grid in sweep.index.grids]
    return Sweep(sweep.path, sweep.index.replace(grids=grids))


def _weights_digest(policy: Policy) -> str:
    """Return what is the same for two copies of one policy."""
    weights = b"".join(array.tobytes() for array in policy.weights().values())
    return hashlib.sha256(weights + repr(policy.spec).encode() + repr(policy.task).encode()).hexdigest()


def _is_seed_of(new: Arm, arm: Arm) -> bool:
    return new.settings.items() <= arm.settings.items() and new.rules == arm.rules


def _subject(run: Run) -> Subject:
    return Subject(run.path.resolve().name, run.config.task, run, run)


def _grid_arms(grid: IndexedGrid, axes: list[str], cells: list[tuple[Cell, Subject]]) -> list[Arm]:
    arms: dict[str, Arm] = {}
    for cell, subject in cells:
        assert subject.run
        spelt = {axis: shown(cell.settings[axis]) for axis in axes}
        published = next((row for row in grid.published if row.at.items() <= cell.settings.items()), None)
        arm = Arm("trained", plan_settings(subject.run.config) | spelt, [], published)
        arm = arms.setdefault(json.dumps([cell.settings[axis] for axis in axes], default=str), arm)
        if subject not in arm.subjects:
            arm.subjects.append(subject)
    return list(arms.values())


def _telling_axes(arms: list[Arm]) -> list[str]:
    """As few settings as tell the arms apart, where any do."""

    def kinds(keys: list[str]) -> int:
        return len({tuple(arm.settings.get(key) for key in keys) for arm in arms})

    axes: list[str] = []
    for key in dict.fromkeys(key for arm in arms for key in arm.settings):
        if kinds([*axes, key]) > kinds(axes):
            axes.append(key)
    return axes
