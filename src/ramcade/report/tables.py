"""The tables of a section."""

from collections import Counter
from statistics import fmean

from ramcade.report.rules import differences
from ramcade.report.sheets import Cell, Share, Table, decimals
from ramcade.report.statistics import interval, iqm
from ramcade.report.subjects import VERSION, Arm, Section, Subject, shown
from ramcade.runs.evaluation import Played

Row = dict[str, Cell]


def evaluation(section: Section) -> Table:
    rows = []
    for arm in section.evaluated:
        played = arm.played
        scores = [episode.outcome.score for episode in played if episode.outcome.score is not None]
        low, high = interval(arm.means).tolist() if len(arm.means) > 1 else (None, None)
        rows.append(
            _labels(section, arm)
            | {"Seeds": len(arm.means) if arm.kind == "trained" or len(arm.means) > 1 else None, "Return": arm.merit}
            | {"95% from": low, "95% to": high, "Mean": fmean(arm.means) if len(arm.means) > 3 else None}
            | {"Best episode": max(episode.outcome.total_reward for episode in played)}
            | {"Success": success(section, arm, played), "Game score": fmean(scores) if scores else None}
            | {"Distinct episodes": sum(result.distinct_episodes for result in arm.results)}
        )
    return _table(section, "evaluation", "Results", _evaluation_note(section), rows)


def training(section: Section) -> Table:
    rows = []
    for arm, subject in _runs(section):
        assert subject.run
        returns, last, peak = subject.returns, subject.metrics.last, subject.metrics.peak
        row = _labels(section, arm) | {"Seed": subject.run.config.run.seed, "Episodes": returns.count}
        row["Steps"] = int(last.get("steps", 0))
        clock = "core_seconds" if subject.run.config.run.core_minutes else "seconds"
        row[clock.replace("_", " ").capitalize()] = round(last.get(clock, 0))
        if returns.count:
            row |= {"Mean return": returns.mean, "Best return": returns.best}
        if peak:
            row["Greatest Q"] = float(peak["max_q"])
            if "max_q_action" in peak:
                row["Its action"] = subject.action_name(int(peak["max_q_action"]))
        if arm.published:
            row |= {"Published mean": arm.published.mean, "Published best": arm.published.best}
        rows.append(row | {"Evaluation": subject.result.mean_return if subject.result else None})
    note = "The mean and the best return are over all the episodes of training, exploration included."
    if any("demonstration_left" in subject.metrics.last for _, subject in _runs(section)):
        note += (
            " With demonstrations, training episodes may begin part of the way along them, unlike those of evaluation."
        )
    return _table(section, "training", "Each run's training", note, rows)


def grid(section: Section) -> Table:
    """A grid of two axes as a grid."""
    found: dict[tuple[str, str, str], tuple[float | None, float | None]] = {}
    for arm in section.trained if len(section.axes) == 2 else ():
        down, across = (arm.settings.get(axis, "") for axis in section.axes)
        if returns := [subject.returns for subject in arm.subjects if subject.returns.count]:
            found[down, across, "here"] = iqm([each.mean for each in returns]), max(each.best for each in returns)
        if arm.published:
            found[down, across, "published"] = arm.published.mean, arm.published.best
    places = decimals([figure for figures in found.values() for figure in figures if figure is not None])
    rows: dict[tuple[str, str], Row] = {}
    for (down, across, whose), figures in found.items():
        mean, best = ("?" if figure is None else f"{figure:z,.{places}f}" for figure in figures)
        row = rows.setdefault((down, whose), {section.axes[0]: down})
        row["Source"] = whose if any(arm.published for arm in section.arms) else None
        row[f"{section.axes[1]} {across}"] = f"{mean} ({best})"
    note = "Mean return over training, and in brackets the best episode's."
    return Table.of("grid", "The grid", note, list(rows.values()), [*section.axes[:1], "Source"])


def terms(section: Section) -> Table:
    rows = []
    for arm in section.evaluated:
        played = arm.played
        if len(names := list(played[0].terms)) > 1:
            paid = {f"From {name}": fmean(episode.terms.get(name, 0) for episode in played) for name in names}
            rows.append(_labels(section, arm) | paid)
    return _table(section, "reward-terms", "Reward terms", "What each term paid in a mean evaluation episode.", rows)


def endings(section: Section) -> Table:
    counts = {arm: Counter(episode.outcome.ending for episode in arm.played) for arm in section.evaluated}
    names, rows = sorted({name for count in counts.values() for name in count}), []
    for arm, count in counts.items():
        shares = {name.replace("_", " ").capitalize(): Share(count[name] / count.total()) for name in names}
        length: Row = {"Mean steps": fmean(episode.outcome.steps for episode in arm.played)}
        rows.append(_labels(section, arm) | shares | length)
    return _table(section, "endings", "How episodes ended", "In evaluation.", rows)


def starts(section: Section) -> Table:
    rows: list[Row] = []
    for arm in section.evaluated:
        for start in arm.task.start if len(arm.task.start) > 1 else ():
            played = [episode for episode in arm.played if episode.start == start]
            row: Row = _labels(section, arm) | {"Start": shown(start), "Episodes": len(played)}
            row["Success"] = success(section, arm, played)
            rows.append(row | {"Mean return": fmean(e.outcome.total_reward for e in played) if played else None})
    note = "The starts take turns in evaluation."
    return Table.of("starts", "Results by start", note, rows, ["Agent", *section.columns, "Start"])


def action_values(section: Section) -> Table:
    rows = []
    for arm, subject in _runs(section):
        assert subject.run
        last = {f"Q of {name}": float(subject.metrics.last[key]) for key, name in q_metrics(subject).items()}
        if last:
            rows.append(_labels(section, arm) | {"Seed": subject.run.config.run.seed} | last)
    note = "The mean over the states of the last round of training."
    return _table(section, "action-values", "Each action's final value", note, rows)


def settings(section: Section) -> Table:
    rows: list[Row] = []
    for key in dict.fromkeys(key for arm in section.trained for key in arm.settings):
        values = dict.fromkeys(arm.settings[key] for arm in section.trained if key in arm.settings)
        rows.append({"Setting": key, "Values": " | ".join(values)})
    return Table.of("settings", "Settings", "Where runs differ, each value is listed.", rows, ["Setting", "Values"])


def success(section: Section, arm: Arm, played: list[Played]) -> Share | None:
    """Return the success rate of some of an arm's episodes, or None if its game does not say what success is."""
    if arm.task.on_console:
        judged = arm.task.settled().has_success
    else:
        judged = any(result.judged for other in section.arms for result in other.results)
    return Share(fmean(episode.outcome.success for episode in played)) if played and judged else None


def q_metrics(subject: Subject) -> dict[str, str]:
    """The metrics that hold actions' values, and those actions' names."""
    keys = [key for key in subject.metrics.last if key.startswith("q_") and key[2:].isdecimal()]
    return {key: subject.action_name(int(key[2:])) for key in keys}


def _evaluation_note(section: Section) -> str:
    if not section.evaluated:
        return ""
    rules = {result.rule for arm in section.arms if arm.kind == "trained" for result in arm.results}
    note = f"Each policy plays {len(section.evaluated[0].results[0].episodes):,} episodes on seeds unused in training"
    note += f". Trained ones take {' or '.join(sorted(rules))} actions." if rules else "."
    if all(arm.played_task.idle and arm.played_task.sticky for arm in section.evaluated):
        note += " Idle frames at the start and sticky buttons keep a memorised sequence from passing for skill."
    if VERSION in section.axes:
        parts = " and ".join(differences([arm.rules for arm in section.arms]))
        note += f" Rows with different numbers under “{VERSION}” differ in their {parts}."
    seeds = max(len(arm.means) for arm in section.evaluated)
    if seeds == 1:
        return note + " With one seed, the return is that seed's mean, and has no interval."
    note += " The return is the interquartile mean of the seeds' means (IQM), with a bootstrap interval over seeds."
    return note + (
        " Under four seeds it is their plain mean, and the interval little more than their range." * (seeds < 4)
    )


def _runs(section: Section) -> list[tuple[Arm, Subject]]:
    return [(arm, subject) for arm in section.trained for subject in arm.subjects if subject.run]


def _labels(section: Section, arm: Arm) -> Row:
    return {"Agent": arm.settings["agent"], **{axis: arm.settings.get(axis) for axis in section.columns}}


def _table(section: Section, name: str, title: str, note: str, rows: list[Row]) -> Table:
    return Table.of(name, title, note, rows, ["Agent", *section.columns])
