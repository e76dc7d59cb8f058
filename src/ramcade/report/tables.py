"""The Table, as a page shows it and as CSV, and the tables of a section."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ramcade.envs.timestep import Episode
from ramcade.games.retro import integration
from ramcade.report.model import RULES_COLUMN, Section, Variant, format_setting
from ramcade.report.rules import differing_rules
from ramcade.report.statistics import confidence_interval, iqm
from ramcade.report.video import data_uri
from ramcade.tasks.base import Task

Cell = str | int | float | None
Row = dict[str, Cell]

MIN_SEEDS_TO_TRIM = 4
"""With fewer seeds the IQM drops none, and equals the mean."""

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NOT_TAKEN_AS_TEXT = re.compile(
    rf"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]|[\d\s.,:/%$-]+$|\([\d.,]+\)$|[\d.]+e[+-]?\d+$"
    rf"|{_MONTH}[ /-]?\d+$|\d+[ /-]?{_MONTH}$",
    re.IGNORECASE,
)
"""Matches text that a spreadsheet would run as a formula, or turn into a date or a number."""
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?(e-\d+)?")
"""Matches a number that a spreadsheet would show as it is written."""


class Rate(float):
    """A fraction, which the page shows as a percentage."""


@dataclass(frozen=True)
class Table:
    name: str
    """The name of its CSV file, without the suffix."""
    title: str
    note: str
    columns: list[str]
    rows: list[list[Cell]]
    num_label_columns: int = 1
    """How many of the first columns say what a row is."""

    @classmethod
    def from_rows(cls, name: str, title: str, note: str, rows: list[Row], label_columns: list[str]) -> "Table":
        """Return a table of rows that are given by column name. Columns that would be empty are left out."""
        names = dict.fromkeys([*label_columns, *(column for row in rows for column in row)])
        columns = [column for column in names if any(row.get(column) is not None for row in rows)]
        cells = [[row.get(column) for column in columns] for row in rows]
        return cls(name, title, note, columns, cells, sum(column in label_columns for column in columns))

    @property
    def formatted_rows(self) -> list[list[str]]:
        """The rows as text. All the numbers of a column have the same number of decimals."""
        columns = zip(*self.rows, strict=True)
        decimals = [decimals_for([cell for cell in column if isinstance(cell, float)]) for column in columns]
        return [list(map(_format_cell, row, decimals)) for row in self.rows]

    @property
    def csv(self) -> bytes:
        """The table as CSV, with the byte-order mark without which Excel misreads UTF-8."""
        rows: list[Sequence[Cell]] = [self.columns, *self.rows]
        text = io.StringIO()
        csv.writer(text).writerows(map(_escape_for_spreadsheet, row) for row in rows)
        return text.getvalue().encode("utf-8-sig", "replace")

    @property
    def uri(self) -> str:
        return data_uri("text/csv", self.csv)


def decimals_for(numbers: list[float]) -> int:
    """Return how many decimals suit numbers of this size."""
    largest = max(map(abs, numbers), default=0)
    if largest >= 1000:
        return 0
    if largest >= 100:
        return 1
    return 4 if 0 < largest < 0.1 else 2


def _format_cell(cell: Cell, decimals: int) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, Rate):
        return f"{cell:.0%}"
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:z,.{decimals}f}"


def _escape_for_spreadsheet(cell: Cell) -> Cell:
    if isinstance(cell, str) and _NOT_TAKEN_AS_TEXT.match(cell) and not _PLAIN_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


# The tables of evaluation


def evaluation(section: Section) -> Table:
    """Return each variant's IQM return with its confidence interval, success rate and game score."""
    rows = []
    for variant in section.evaluated:
        episodes, means = variant.episodes, variant.seed_means
        scores = [episode.outcome.score for episode in episodes if episode.outcome.score is not None]
        low, high = confidence_interval(means).tolist() if len(means) > 1 else (None, None)
        results: Row = {
            "Seeds": variant.num_seeds,
            "Return": variant.iqm_return,
            "95% from": low,
            "95% to": high,
            "Mean": fmean(means) if len(means) >= MIN_SEEDS_TO_TRIM else None,
            "Best episode": max(episode.outcome.total_reward for episode in episodes),
            "Success": _success_rate(section, variant, episodes),
            "Game score": fmean(scores) if scores else None,
            "Distinct episodes": sum(each.distinct_episodes for each in variant.evaluations),
        }
        rows.append(_label_cells(section, variant) | results)
    return _variant_table(section, "evaluation", "Results", _evaluation_note(section), rows)


def starts(section: Section) -> Table:
    """Return the results from each start state, for the variants that have several."""
    rows = []
    for variant in section.evaluated:
        if len(variant.task.starts) < 2:
            continue
        for start in variant.task.starts:
            episodes = [episode for episode in variant.episodes if episode.start == start]
            results: Row = {
                "Start": format_setting(start),
                "Episodes": len(episodes),
                "Success": _success_rate(section, variant, episodes),
                "Mean return": fmean(episode.outcome.total_reward for episode in episodes) if episodes else None,
            }
            rows.append(_label_cells(section, variant) | results)
    note = "The starts take turns in evaluation."
    return Table.from_rows("starts", "Results by start", note, rows, ["Agent", *section.columns, "Start"])


def reward_terms(section: Section) -> Table:
    """Return each reward term's mean total, for the variants whose reward has several terms."""
    rows = []
    for variant in section.evaluated:
        episodes = variant.episodes
        names = list(episodes[0].terms)
        if len(names) > 1:
            totals = {f"From {name}": fmean(episode.terms.get(name, 0) for episode in episodes) for name in names}
            rows.append(_label_cells(section, variant) | totals)
    note = "Each term's contribution to the mean return in evaluation."
    return _variant_table(section, "reward-terms", "Reward terms", note, rows)


def endings(section: Section) -> Table:
    """Return the fraction of episodes that ended in each way, and their mean length."""
    names = sorted({episode.outcome.ending for variant in section.evaluated for episode in variant.episodes})
    rows = []
    for variant in section.evaluated:
        counts = Counter(episode.outcome.ending for episode in variant.episodes)
        row = _label_cells(section, variant)
        row |= {name.replace("_", " ").capitalize(): Rate(counts[name] / counts.total()) for name in names}
        row["Mean steps"] = fmean(episode.outcome.steps for episode in variant.episodes)
        rows.append(row)
    return _variant_table(section, "endings", "How episodes ended", "In evaluation.", rows)


def _evaluation_note(section: Section) -> str:
    """Return the sentences that say how a section was evaluated."""
    variants = section.evaluated
    if not variants:
        return ""
    num_episodes = len(variants[0].evaluations[0].episodes)
    sentences = [f"Each policy plays {num_episodes:,} episodes on seeds unused in training."]
    if modes := {each.rule for variant in variants if variant.kind == "trained" for each in variant.evaluations}:
        sentences.append(f"Trained ones take {' or '.join(sorted(modes))} actions.")
    if all(variant.evaluation_task.config.idle and variant.evaluation_task.config.sticky for variant in variants):
        sentences.append("No-op starts and sticky actions keep a memorised input sequence from passing for skill.")
    if RULES_COLUMN in section.axes:
        names = " and ".join(differing_rules([variant.rules for variant in section.variants]))
        sentences.append(f"Rows with different numbers under “{RULES_COLUMN}” differ in their {names}.")
    num_seeds = max(len(variant.evaluations) for variant in variants)
    if num_seeds == 1:
        sentences.append("With one seed, the return is that seed's mean, and has no confidence interval.")
    else:
        sentences.append(
            "The return is the interquartile mean (IQM) of the seeds' means, with a bootstrap confidence interval."
        )
    if 1 < num_seeds < MIN_SEEDS_TO_TRIM:
        sentences.append("Under four seeds it is their plain mean, and the interval little more than their range.")
    return " ".join(sentences)


def _success_rate(section: Section, variant: Variant, episodes: list[Episode]) -> Rate | None:
    rate = section.success_rate(variant, episodes)
    return None if rate is None else Rate(rate)


# The tables of training


def _published_by_integration(task: Task) -> integration.PublishedReturns | None:
    """Return what stable-retro publishes for a task's game and start, if it is played for the integration's reward."""
    if not integration.is_retro(task.name) or len(task.starts) != 1:
        return None
    return integration.published_returns(task.config.load_game().folder, task.starts[0])


def training(section: Section) -> Table:
    """Return each run's length, training returns and greatest Q-value."""
    rows = []
    for variant, trial, run in section.runs:
        returns = trial.training_returns
        row = _label_cells(section, variant)
        row |= {"Seed": run.config.run.seed, "Episodes": returns.count, "Steps": trial.steps}
        clock = "core_seconds" if run.config.run.core_minutes else "seconds"
        row[clock.replace("_", " ").capitalize()] = round(trial.metrics.last.get(clock, 0))
        if returns.count:
            row |= {"Mean return": returns.mean, "Best return": returns.best}
        if max_q_row := trial.metrics.max_q_row:
            row["Greatest Q"] = float(max_q_row["max_q"])
            if "max_q_action" in max_q_row:
                row["Its action"] = trial.action_name(int(max_q_row["max_q_action"]))
        if variant.published:
            row |= {"Published mean": variant.published.mean, "Published best": variant.published.best}
        elif published := _published_by_integration(run.task):
            row |= {"Published PPO mean": published.mean, "Published PPO last 10": published.final_10_mean}
        row["Evaluation"] = trial.evaluation.mean_return if trial.evaluation else None
        rows.append(row)
    note = "The mean and the best return are over all the training episodes from a true start, exploration included."
    if any("Published PPO mean" in row for row in rows):
        note += (
            " The published figures are those of stable-retro's integration, for its training episodes: 10 million "
            "steps of PPO on pixels, with episodes of at most 4,500 steps."
        )
    return _variant_table(section, "training", "Each run's training", note, rows)


def grid(section: Section) -> Table:
    """Return the training returns of a section that has two axes, with one axis down and the other across."""
    results: dict[tuple[str, str, str], tuple[float | None, float | None]] = {}
    if len(section.axes) == 2:
        for variant in section.with_runs:
            down, across = (variant.settings.get(axis, "") for axis in section.axes)
            if seeds := [trial.training_returns for trial in variant.trials if trial.training_returns.count]:
                results[down, across, "here"] = iqm([seed.mean for seed in seeds]), max(seed.best for seed in seeds)
            if variant.published:
                results[down, across, "published"] = variant.published.mean, variant.published.best
    decimals = decimals_for([value for values in results.values() for value in values if value is not None])
    has_published = any(variant.published for variant in section.variants)
    rows: dict[tuple[str, str], Row] = {}
    for (down, across, source), values in results.items():
        mean, best = ("?" if value is None else f"{value:z,.{decimals}f}" for value in values)
        row = rows.setdefault((down, source), {section.axes[0]: down, "Source": source if has_published else None})
        row[f"{section.axes[1]} {across}"] = f"{mean} ({best})"
    note = "Mean return over training, and in brackets the best episode's."
    return Table.from_rows("grid", "The grid", note, list(rows.values()), [*section.axes[:1], "Source"])


def action_values(section: Section) -> Table:
    """Return each action's Q-value at the end of each run that logs them."""
    rows = []
    for variant, trial, run in section.runs:
        values = {f"Q of {action}": float(trial.metrics.last[metric]) for metric, action in trial.q_metrics.items()}
        if values:
            rows.append(_label_cells(section, variant) | {"Seed": run.config.run.seed} | values)
    note = "The mean over the states of the last training iteration."
    return _variant_table(section, "action-values", "Final Q-value of each action", note, rows)


def settings(section: Section) -> Table:
    """Return every setting of the section's runs."""
    rows: list[Row] = []
    variants = section.with_runs
    for name in dict.fromkeys(name for variant in variants for name in variant.settings):
        values = dict.fromkeys(variant.settings[name] for variant in variants if name in variant.settings)
        rows.append({"Setting": name, "Values": " | ".join(values)})
    note = "Where runs differ, each value is listed."
    return Table.from_rows("settings", "Settings", note, rows, ["Setting", "Values"])


def _label_cells(section: Section, variant: Variant) -> Row:
    return {"Agent": variant.settings["agent"], **{axis: variant.settings.get(axis) for axis in section.columns}}


def _variant_table(section: Section, name: str, title: str, note: str, rows: list[Row]) -> Table:
    return Table.from_rows(name, title, note, rows, ["Agent", *section.columns])


SECTION_TABLES = {
    "evaluation": evaluation,
    "starts": starts,
    "reward-terms": reward_terms,
    "endings": endings,
    "grid": grid,
    "training": training,
    "action-values": action_values,
    "settings": settings,
}
"""By the name of the table that each returns. A table with no rows is left out of the report."""
