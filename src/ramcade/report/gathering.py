"""From what a user names, be it runs, sweeps or policies, to the sections of a report."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ramcade.agents.policy import Policy
from ramcade.errors import RamcadeError
from ramcade.games.task import Task
from ramcade.report.subjects import Arm, Section, Subject, plan_settings, shown, task_settings
from ramcade.runs.evaluation import find_policy
from ramcade.runs.folder import PLAN, Run
from ramcade.runs.sweeps.folder import INDEX, Cell, IndexedGrid, Sweep
from ramcade.runs.sweeps.job import Job


@dataclass
class Sources:
    sweeps: list[Sweep] = field(default_factory=list)
    runs: dict[Path, tuple[str | None, Run]] = field(default_factory=dict)
    """Each with the user's label for it."""
    policies: list[tuple[str, Policy]] = field(default_factory=list)
    own: list[tuple[str, Any]] = field(default_factory=list)

    def add(self, source: Any, label: str | None = None) -> None:
        if isinstance(source, Mapping):
            for key, each in source.items():
                self.add(each, str(key))
        elif isinstance(source, list | tuple):
            for each in source:
                self.add(each, label)
        elif not isinstance(source, str | os.PathLike):
            name = "policy" if isinstance(source, Policy) else getattr(source, "__name__", type(source).__name__)
            self._add_policy(source, label or name)
        elif ((path := Path(source).expanduser()) / INDEX).is_file():
            self.sweeps.append(Sweep.open(path))
        elif path.is_dir():
            inside = [plan.parent for plan in sorted(path.glob(f"*/{PLAN}"))]
            for folder in [path] if (path / PLAN).exists() or not inside else inside:
                self.runs.setdefault(folder.resolve(), (label, Run.open(folder)))
        else:
            self._add_policy(find_policy(os.fspath(source)), label or path.name)

    def _add_policy(self, policy: Any, label: str) -> None:
        (self.policies if isinstance(policy, Policy) else self.own).append((label, policy))


def sweep_sections(sweep: Sweep) -> Iterator[Section]:
    """One for each game of each grid, unless the game was skipped."""
    subjects: dict[str, Subject] = {}
    for name, entry in sweep.index.entries.items():
        if entry.state == "finished" and (sweep.path / name / PLAN).exists():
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
                name, title = f"{name}-{Path(game).stem}", f"{title}: {game}"
            problems = [f"{run} failed. {entry.problem}" for run, entry in entries.items() if entry.state == "failed"]
            if undone := sum(run not in subjects for run in entries) - len(problems):
                problems.append(f"{undone} of its {len(entries)} runs have not finished. Run the sweep again for them.")
            yield Section(name, title, arms[0].task.game if arms else game, axes, arms, grid.notes, problems)


def loose_sections(sources: Sources) -> Iterator[Section]:
    """One for each game of the runs and the stored policies that belong to no sweep."""
    games: dict[str, dict[Any, Arm]] = defaultdict(dict)
    repeats: Counter[Any] = Counter()
    for label, run in sources.runs.values():
        job = replace(Job.of(run), plan=run.plan.but(run=run.plan.run.but(seed=0, threads=None)))
        key = label, job.identity
        repeats[key, run.plan.run.seed] += 1  # a seed that comes twice is no second sample
        settings = plan_settings(run.plan) | {"agent": label or run.plan.agent}
        settings |= {"demos": str(len(job.demos))} if job.demos else {}
        arms = games[game_key(run.plan.task.game)]
        arms.setdefault((key, repeats[key, run.plan.run.seed]), Arm("trained", settings, [])).subjects.append(
            _subject(run)
        )
    for number, (label, policy) in enumerate(sources.policies):
        settings = {"agent": label} | task_settings(policy.task)
        games[game_key(policy.task.game)][number] = Arm("trained", settings, [Subject(label, policy.task, policy)])
    for arms in games.values():
        yield bare_section(next(iter(arms.values())).task.game, list(arms.values()))


def bare_section(game: str, arms: list[Arm]) -> Section:
    task = arms[0].task if arms else Task.parse({"game": game}, "")
    title = task.load_game().file.title if task.on_console else None
    return Section(Path(game).stem, title or Path(game).name, game, _telling_axes(arms), arms)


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


def _subject(run: Run) -> Subject:
    return Subject(run.path.resolve().name, run.plan.task, run, run)


def _grid_arms(grid: IndexedGrid, axes: list[str], cells: list[tuple[Cell, Subject]]) -> list[Arm]:
    arms: dict[tuple[str, ...], Arm] = {}
    for cell, subject in cells:
        assert subject.run
        spelt = {axis: shown(cell.settings[axis]) for axis in axes}
        published = next((row for row in grid.published if row.at.items() <= cell.settings.items()), None)
        arm = Arm("trained", plan_settings(subject.run.plan) | spelt, [], published)
        arms.setdefault(tuple(spelt.values()), arm).subjects.append(subject)
    return list(arms.values())


def _telling_axes(arms: list[Arm]) -> list[str]:
    """As few settings as tell the arms apart, or else the runs' names."""

    def kinds(keys: list[str]) -> int:
        return len({tuple(arm.settings.get(key) for key in keys) for arm in arms})

    axes: list[str] = []
    for key in dict.fromkeys(key for arm in arms for key in arm.settings):
        if kinds([*axes, key]) > kinds(axes):
            axes.append(key)
    if kinds(axes) < len(arms):
        axes.append("run")
        for arm in arms:
            arm.settings["run"] = arm.subjects[0].name
    return axes
