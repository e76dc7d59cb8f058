"""`write_report`: one self-contained HTML page about runs, sweeps and policies, with its tables as CSV."""

import base64
import codecs
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from jinja2 import Environment, PackageLoader, StrictUndefined

from ramcade.errors import RamcadeError
from ramcade.files import PathLike, check_output, write_bytes
from ramcade.report import evaluations, plots, ram_activity
from ramcade.report.figures import Plot, report_style
from ramcade.report.model import Section, Trial, Variant
from ramcade.report.privacy import file_name, without_folders
from ramcade.report.rules import TaskRules
from ramcade.report.sections import ReportSources, make_labels_unique, sections_for_user_policies
from ramcade.report.special_plots.registry import SPECIAL_PLOTS, SPECIAL_TABLE_NAMES
from ramcade.report.statistics import SMOOTHING_WINDOWS
from ramcade.report.summary import summarise
from ramcade.report.tables import SECTION_TABLES, Table
from ramcade.report.video import Video
from ramcade.runs.evaluate import DEFAULT_EPISODES
from ramcade.runs.evaluation import MAX_STORED_EPISODES
from ramcade.tasks.approval import approve_named
from ramcade.tasks.config import TaskOptions
from ramcade.tasks.user_code import short_name

HEADLINE_SETTINGS = ("agent", "obs", "start", "reward", "frame_skip", "steps", "minutes", "core_minutes")
"""These are listed at the top of a section, if its runs share them."""
SIGNATURE = b"default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
"""The page's content security policy, which tells an earlier report from a user's own page."""
TABLE_NAMES = (*SECTION_TABLES, *SPECIAL_TABLE_NAMES, ram_activity.TABLE_NAME)
_EMBEDDED_TABLE = re.compile(rb'href="data:text/csv;base64,([\w+/]*=*)" download="([\w-]+\.csv)"')


@dataclass(frozen=True)
class Report:
    """The files that `write_report` wrote."""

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
    **options: Unpack[TaskOptions],
) -> Report:
    """Write an HTML page, and its tables as CSV in a folder beside it, and return their paths.

    Args:
        sources: runs, folders of runs, sweeps, and any policy that `evaluate` takes. A dictionary gives them labels,
            and policies under one label count as seeds of one agent.
        out: the page's file.
        title: by default, that of the sweep or of the games.
        episodes: evaluation episodes for each policy. By default, as many as the sweep has, or else 30, or one for
            each start if there are more starts.
        clips: False leaves out the videos.
        game: what your own policy plays, if the runs do not say.
        force: replace files even if they are not an earlier report's.
        options: those of `make`, for your own policy alone. Without any, it plays the runs' game under their rules.
    """
    path = check_out(out, force)
    if episodes is not None and not 1 <= episodes <= MAX_STORED_EPISODES:
        raise RamcadeError(f"A report plays from 1 to {MAX_STORED_EPISODES:,} episodes of each policy, not {episodes}.")
    if not sources:
        raise RamcadeError("There is nothing to report on. Give a run, a sweep or a policy.")
    found = ReportSources()
    found.add(sources)
    if not found.user_policies and (options or game is not None):
        option = next(iter(options), "game")
        raise RamcadeError(f"{option!r} is for a policy of your own, and a run plays as it was trained. Remove it.")
    game = approve_named(game)

    sections = found.sections()
    episodes = episodes or _default_episodes(found, sections)
    with_user_policies = []
    if found.user_policies:
        with_user_policies = sections_for_user_policies(sections, None if game is None else os.fspath(game))
    by_anchor = _by_anchor(sections)
    check_out(path, force, by_anchor)

    random_trials: dict[TaskRules, Trial] = {}
    contents: dict[str, dict[str, Any]] = {}
    for anchor, section in by_anchor.items():
        evaluations.evaluate_trained(section, episodes)
        if section in with_user_policies:
            evaluations.add_user_policies(section, found.user_policies.values(), options, episodes)
        evaluations.add_rule_columns(section)
        make_labels_unique(section)
        evaluations.add_baselines(section, episodes, random_trials)
        section.problems += _unfinished_run_warnings(section)
        with report_style():
            contents[anchor] = _section_content(section, anchor, clips)

    tables = [table for content in contents.values() for table in content["tables"].values()]
    table_files = _write_files(path, _render_page(found, contents, title), tables)
    problems = dict.fromkeys(problem for section in sections for problem in section.problems)
    return Report(path, table_files, list(problems))


def _default_episodes(found: ReportSources, sections: list[Section]) -> int:
    if found.sweeps:
        return max(sweep.index.episodes for sweep in found.sweeps)
    start_counts = [len(variant.task.starts) for section in sections for variant in section.variants]
    return max([DEFAULT_EPISODES, *start_counts])


def _by_anchor(sections: list[Section]) -> dict[str, Section]:
    """Return the sections by unique names that are safe as anchors and in file names."""
    by_anchor: dict[str, Section] = {}
    for section in sections:
        stem = re.sub(r"[^a-z0-9_]+", "-", section.name.lower())[:60].strip("-") or "section"
        anchor = stem
        number = 1
        while anchor in by_anchor:
            number += 1
            anchor = f"{stem}-{number}"
        by_anchor[anchor] = section
    return by_anchor


# The page's content


def _render_page(found: ReportSources, contents: dict[str, dict[str, Any]], title: str | None) -> str:
    default_title = ", ".join(dict.fromkeys(content["section"].title for content in contents.values()))
    notes = ""
    if len(found.sweeps) == 1:
        default_title = found.sweeps[0].index.title
        notes = found.sweeps[0].index.notes
    skipped = {file_name(game): problem for sweep in found.sweeps for game, problem in sweep.skipped_games.items()}
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    templates.filters["without_folders"] = without_folders
    template = templates.get_template("page.html")
    return template.render(title=title or default_title, notes=notes, skipped=skipped, contents=contents)


def _section_content(section: Section, anchor: str, clips: bool) -> dict[str, Any]:
    """Return all that the template shows of a section. Its tables' file names begin with `anchor`."""
    special_plots = [plot for make_plot in SPECIAL_PLOTS if (plot := make_plot(section))]
    activity = ram_activity.plot_ram_activity(section)
    tables = [make_table(section) for make_table in SECTION_TABLES.values()]
    tables += [plot.table for plot in (*special_plots, activity) if plot and plot.table]
    return {
        "section": section,
        "settings": _headline_settings(section),
        "summary": summarise(section),
        "clips": _clips(section) if clips else [],
        "tables": {table.name: replace(table, name=f"{anchor}-{table.name}") for table in tables if table.rows},
        "evaluation": plots.evaluation_returns(section),
        "special_plots": special_plots,
        "maps": _maps(section),
        "returns": {window: plot for window in SMOOTHING_WINDOWS if (plot := plots.training_returns(section, window))},
        "default_window": plots.default_window(section),
        "returns_by_time": plots.returns_by_time(section),
        "metrics": {name: plot for name in plots.METRICS if (plot := plots.metric(section, name))},
        "own_metrics": plots.own_metrics(section),
        "action_values": plots.action_values(section),
        "activity": activity,
        "has_bands": any(len(variant.trials) > 1 for variant in section.with_runs),
        "max_plotted": plots.MAX_VARIANTS if len(section.variants) > plots.MAX_VARIANTS else None,
    }


def _headline_settings(section: Section) -> dict[str, str]:
    """Return the game, and those of HEADLINE_SETTINGS and of the env's arguments that all the runs share."""
    shared = {"game": short_name(Path(section.game).name)}
    if not (variants := section.with_runs):
        return shared
    first = variants[0].settings
    for name in (*HEADLINE_SETTINGS, *(name for name in first if name.startswith("env."))):
        if first.get(name) and all(variant.settings.get(name) == first[name] for variant in variants):
            shared[name] = first[name]
    if shared.get("steps", "").isdecimal():
        shared["steps"] = f"{int(shared['steps']):,}"
    if "steps" in shared and any(trial.steps < (run.config.run.steps or 0) for _, trial, run in section.runs):
        shared["steps"] = f"at most {shared['steps']}"
    return shared


def _unfinished_run_warnings(section: Section) -> list[str]:
    """Return a sentence for each run that is compared with others before it has reached its only limit, of steps."""
    if len(section.runs) < 2:
        return []
    sentences = []
    for _, trial, run in section.runs:
        limits = run.config.run
        has_other_limit = limits.minutes or limits.core_minutes or limits.target or limits.callback
        has_other_limit = has_other_limit or limits.target_return is not None
        if trial.steps < (limits.steps or 0) and not has_other_limit:
            sentences.append(f"{trial.name} has taken only {trial.steps:,} of its {limits.steps:,} steps.")
    return sentences


def _maps(section: Section) -> tuple[str, list[Plot]] | None:
    """Return the label and the maps of the best policy, or None if there are none."""
    if not (best := next((variant for variant in section.ranked if variant.is_playable), None)):
        return None
    try:
        maps = evaluations.make_maps(best.best_trial)
    except RamcadeError as error:
        section.problems.append(f"There are no maps. {error}")
        return None
    return (_best_trial_label(section, best), maps) if maps else None


def _clips(section: Section) -> list[tuple[str, Video]]:
    """Return the label and the clip of the best trained policy, and of the best of the user's own."""
    best_by_kind: dict[str, Variant] = {}
    for variant in section.ranked:
        if variant.is_playable:
            best_by_kind.setdefault(variant.kind, variant)
    clips = []
    for variant in best_by_kind.values():
        try:
            clips.append((_best_trial_label(section, variant), evaluations.make_clip(variant.best_trial)))
        except RamcadeError as error:
            section.problems.append(f"There is no clip. {error}")
    return clips


def _best_trial_label(section: Section, variant: Variant) -> str:
    label = section.label(variant)
    if len(variant.trials) == 1:
        return label
    if run := variant.best_trial.run:
        label += f", seed {run.config.run.seed}"
    return f"{label}, the best of {len(variant.trials)} seeds"


# The files


def check_out(out: PathLike, force: bool = False, anchors: Iterable[str] = ()) -> Path:
    """Return the page's path, or refuse it if the page or a table of these sections would replace a user's file."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise RamcadeError(f"A report is a web page, and {out} is not the name of one. End it with .html.")
    path = check_output(out, force, signature=SIGNATURE)
    folder = _tables_folder(path)
    if folder.exists() and not folder.is_dir():
        raise RamcadeError(
            f"{folder} is a file, and the report's tables need a folder of that name. Use another --out."
        )
    is_unedited = _earlier_tables(path)
    for file in (folder / f"{anchor}-{name}.csv" for anchor in anchors for name in TABLE_NAMES):
        if file in is_unedited:
            check_output(file, force or is_unedited[file], signature=None)
        else:  # No earlier page shows whether it has been edited, so any table that looks like ours passes.
            check_output(file, force, signature=codecs.BOM_UTF8)
    return path


def _write_files(path: Path, page: str, tables: list[Table]) -> list[Path]:
    """Write the page and its tables, and return the tables' paths. An earlier page's other tables are deleted."""
    earlier = _earlier_tables(path)
    files = {_tables_folder(path) / f"{table.name}.csv": table for table in tables}
    write_bytes(path, page.encode(errors="replace"))
    for file, table in files.items():
        write_bytes(file, table.csv)
    for file, is_unedited in earlier.items():
        if is_unedited and file not in files:
            file.unlink()
    return list(files)


def _tables_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-tables")


def _earlier_tables(page: Path) -> dict[Path, bool]:
    """Return each CSV file of the page that is there, and whether it still equals the copy embedded in the page."""
    embedded = _EMBEDDED_TABLE.findall(page.read_bytes()) if page.is_file() else []
    files = {_tables_folder(page) / name.decode(): data for data, name in embedded}
    return {file: base64.b64encode(file.read_bytes()) == data for file, data in files.items() if file.is_file()}
