"""`write_report`: runs, sweeps and users' own policies on one page that needs no other file."""

import os
import re
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.report import items, measuring, places, plots, tables
from ramcade.report.drawing import Plot, styled
from ramcade.report.gathering import Sources, hosts, loose_sections, sweep_sections, tell_apart
from ramcade.report.privacy import file_name, without_folders
from ramcade.report.rules import Rules
from ramcade.report.sheets import Table
from ramcade.report.subjects import Arm, Section, Subject
from ramcade.report.verdict import verdict
from ramcade.report.video import Video
from ramcade.report.writing import check_out as check_out
from ramcade.report.writing import write_files
from ramcade.runs.evaluation import MAX_STORED_EPISODES
from ramcade.tasks.approval import approve_named

EPISODES = 30
SHOWN_SETTINGS = ("agent", "obs", "start", "reward", "frame_skip", "steps", "minutes", "core_minutes")
"""Named at the head of a section, where its runs share them."""


@dataclass(frozen=True)
class Report:
    path: Path
    tables: list[Path]
    """The CSV files."""
    problems: list[str]
    """What the page lacks, and why."""


def write_report(
    *sources: Any,
    out: PathLike = "report.html",
    title: str | None = None,
    episodes: int | None = None,
    clips: bool = True,
    game: PathLike | None = None,
    force: bool = False,
    **choices: Any,
) -> Report:
    """Write an HTML page, and its tables as CSV in a folder beside it.

    A source is a run, a folder of runs, a sweep, or any policy that `evaluate` takes; a dictionary gives labels to
    them. A user's own policy plays the runs' game under their rules. `game` and the choices of `make` are for it.
    Policies under one label count as seeds of one agent. Only an earlier report is replaced, unless `force` is set.
    """
    path, found = check_out(out, force), Sources()
    if episodes is not None and not 1 <= episodes <= MAX_STORED_EPISODES:
        raise RamcadeError(f"A report plays from 1 to {MAX_STORED_EPISODES:,} episodes of each policy, not {episodes}.")
    if not sources:
        raise RamcadeError("There is nothing to report on. Give a run, a sweep or a policy.")
    found.add(sources)
    if not found.own and (given := [*choices, *["game"] * (game is not None)]):
        raise RamcadeError(f"{given[0]!r} is for a policy of your own, and a run plays as it was trained. Remove it.")
    approve_named(game)
    sections = [*(section for sweep in found.sweeps for section in sweep_sections(sweep)), *loose_sections(found)]
    usual = max([EPISODES, *(len(arm.task.start) for section in sections for arm in section.arms)])
    episodes = episodes or max((sweep.index.episodes for sweep in found.sweeps), default=usual)
    playing = list(hosts(sections, None if game is None else os.fspath(game))) if found.own else []
    named = _named(sections)
    check_out(path, force, named)

    baselines: dict[Rules, Subject] = {}
    parts: dict[str, dict[str, Any]] = {}
    for name, section in named.items():
        measuring.measure_trained(section, episodes)
        if section in playing:
            measuring.add_own(section, found.own, choices, episodes)
        measuring.name_rules(section)
        tell_apart(section)
        measuring.add_baselines(section, episodes, baselines)
        section.problems += _short_runs(section)
        with styled():
            parts[name] = _part(section, name, clips)

    study = found.sweeps[0].index if len(found.sweeps) == 1 else None
    skipped = {file_name(game): problem for sweep in found.sweeps for game, problem in sweep.skipped_games.items()}
    title = title or (study.title if study else ", ".join(dict.fromkeys(section.title for section in sections)))
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters["without_folders"] = without_folders
    page = templates.get_template("page.html").render(
        title=title, notes=study.notes if study else "", skipped=skipped, parts=parts
    )
    files = write_files(path, page, [table for part in parts.values() for table in part["tables"].values()])
    return Report(path, files, list(dict.fromkeys(problem for s in sections for problem in s.problems)))


def _named(sections: list[Section]) -> dict[str, Section]:
    """Return the sections by the names of their anchors and files."""
    named: dict[str, Section] = {}
    for section in sections:
        stem = re.sub(r"[^a-z0-9_]+", "-", section.name.lower())[:60].strip("-") or "section"
        named[next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in named)] = section
    return named


def _short_runs(section: Section) -> list[str]:
    """Return a sentence for each run that is compared with others before it has reached its one limit, of steps."""
    subjects, sentences = [subject for arm in section.trained for subject in arm.subjects], []
    for subject in subjects if len(subjects) > 1 else ():
        limits = subject.run.config.run if subject.run else None
        if limits and _fell_short(subject) and not (limits.minutes or limits.core_minutes or limits.target):
            taken = subject.metrics.last.get("steps", 0)
            sentences.append(f"{subject.name} has taken only {taken:,} of its {limits.steps:,} steps.")
    return sentences


def _fell_short(subject: Subject) -> bool:
    return subject.run is not None and subject.metrics.last.get("steps", 0) < (subject.run.config.run.steps or 0)


def _part(section: Section, name: str, clips: bool) -> dict[str, Any]:
    """All that the template shows of a section."""
    builders = [
        tables.evaluation,
        tables.starts,
        items.table,
        tables.terms,
        tables.endings,
        tables.grid,
        tables.training,
    ]
    built: list[Table] = [build(section) for build in (*builders, tables.action_values, tables.settings)]
    activity = places.activity(section)
    built += [activity[1]] if activity else []
    return {
        "section": section,
        "facts": _facts(section),
        "verdict": verdict(section),
        "clips": _clips(section) if clips else [],
        "tables": {table.name: replace(table, name=f"{name}-{table.name}") for table in built if table.rows},
        "evaluation": plots.evaluation(section),
        "item_tree": items.tree(section),
        "maps": _maps(section),
        "lakes": places.lakes(section),
        "returns": {window: plot for window in plots.WINDOWS if (plot := plots.returns(section, window))},
        "window": plots.usual_window(section),
        "returns_by_time": plots.returns_by_time(section),
        "metrics": {key: plot for key in plots.METRICS if (plot := plots.metric(section, key))},
        "action_values": plots.action_values(section),
        "activity": activity and activity[0],
        "banded": any(len(arm.subjects) > 1 for arm in section.trained),
        "drawn": plots.MAX_ARMS if len(section.arms) > plots.MAX_ARMS else None,
    }


def _facts(section: Section) -> dict[str, str]:
    facts, arms = {"game": Path(section.game).name}, section.trained
    arguments = [key for arm in arms[:1] for key in arm.settings if key.startswith("env.")]
    for key in (*SHOWN_SETTINGS, *arguments):
        if len(values := {arm.settings.get(key) for arm in arms}) == 1 and (value := values.pop()):
            facts[key] = f"{int(value):,}" if key == "steps" and value.isdecimal() else value
    if "steps" in facts and any(_fell_short(subject) for arm in arms for subject in arm.subjects):
        facts["steps"] = f"at most {facts['steps']}"
    return facts


def _maps(section: Section) -> tuple[str, list[Plot]] | None:
    """Of the best policy."""
    for arm in section.ranked[:1]:
        try:
            return (_champion_label(section, arm), drawn) if (drawn := measuring.maps(arm.champion)) else None
        except RamcadeError as error:
            section.problems.append(f"There are no maps. {error}")
    return None


def _clips(section: Section) -> list[tuple[str, Video]]:
    """Of the best trained policy, and of the best of the user's own."""
    clips = []
    bests = {arm.kind: arm for arm in reversed(section.ranked)}.values()
    for arm in (arm for arm in section.ranked if arm in bests):
        try:
            clips.append((_champion_label(section, arm), measuring.clip(arm.champion)))
        except RamcadeError as error:
            section.problems.append(f"There is no clip. {error}")
    return clips


def _champion_label(section: Section, arm: Arm) -> str:
    if len(arm.subjects) == 1:
        return section.label(arm)
    seed = f", seed {run.config.run.seed}" if (run := arm.champion.run) else ""
    return f"{section.label(arm)}{seed}, the best of {len(arm.subjects)} seeds"
