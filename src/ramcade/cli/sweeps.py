"""The commands for experiments of many runs: sweep, cluster and report."""

from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ramcade
from ramcade.cli.parsing import FAILED, CommandResult, add_command, add_force, add_set, format_table, read_settings
from ramcade.errors import RamcadeError
from ramcade.log import say, suggested
from ramcade.runs.setting_names import OTHER_NAMES

if TYPE_CHECKING:
    from ramcade.report.page import Report
    from ramcade.sweeps.folder import Sweep

_PAGE = "report.html"


def register(commands: Any) -> None:
    parser = add_command(commands, "sweep", sweep)
    parser.add_argument("study", metavar="STUDY.toml", help="settings, in which each list is an axis of a grid search")
    parser.add_argument("--out", metavar="DIR", help="the sweep's folder; the default is runs/STUDY")
    parser.add_argument("--workers", type=int, metavar="N", help="number of parallel runs; the default is one per core")
    parser.add_argument("--ray", metavar="ADDRESS", help="train on this Ray cluster: HOST:PORT, or auto")
    parser.add_argument("--no-report", action="store_true", help=f"do not write DIR/{_PAGE} at the end")
    add_set(parser, "steps=5000, in every grid", OTHER_NAMES)

    parser = add_command(commands, "cluster", cluster)
    parser.add_argument("role", choices=["head", "join"], help="start a cluster, or add this machine to one")
    parser.add_argument("address", metavar="HOST[:PORT]", help="the head node's address; the default port is 6379")
    parser.add_argument("--cores", type=int, metavar="N", help="cores that this machine offers; the default is all")

    parser = add_command(commands, "report", report)
    sources_help = "a run, a folder of runs, a sweep, a policy file, or your own policy as FILE.py:NAME"
    parser.add_argument("sources", metavar="RUN", nargs="+", help=sources_help)
    parser.add_argument("--out", metavar="FILE", default=_PAGE, help=f"the HTML page; the default is {_PAGE}")
    parser.add_argument("--title", help="the page's heading")
    parser.add_argument("--episodes", type=int, help="evaluation episodes per policy (30, or one for each start)")
    parser.add_argument("--no-clips", action="store_true", help="leave the videos out")
    parser.add_argument("--game", help="the game for your own policy, if the runs do not say")
    parser.add_argument("--obs", help="your own policy's observation on a console; the default is that of `make`")
    add_force(parser, "the page or a table that is not an earlier report's")
    add_set(parser, "env.is_slippery=false, for your own policy")


def sweep(arguments: Namespace) -> CommandResult:
    """run a grid search or a hyperparameter search: train and evaluate every run of a study, and write a report"""
    from ramcade.sweeps.sweep import default_folder

    settings = read_settings(arguments, reserved=("study", "out", "workers", "ray", "quiet"))
    folder = default_folder(arguments.study) if arguments.out is None else Path(arguments.out).expanduser()
    if not arguments.no_report:
        _check_report_path(folder / _PAGE)
    swept = ramcade.sweep(arguments.study, folder, workers=arguments.workers, ray=arguments.ray, **settings)

    rows = swept.rows()
    states = Counter(row["state"] for row in rows)
    finished = _finished_rows(swept)
    lines = []
    if finished:
        lines += [format_table([("RUN", "STEPS", "SUCCESS", "MEAN RETURN"), *finished]), ""]
    lines += [f"Failed: {row['run']}. {row['problem']}" for row in rows if row["state"] == "failed"]
    if swept.skipped_games:
        lines.append(f"Skipped, as no ROM was found: {', '.join(swept.skipped_games)}.")
    totals = f"Runs in {swept.path}: {', '.join(f'{count} {state}' for state, count in states.items())}."
    lines.append(totals)

    data: dict[str, Any] = {"out": str(swept.path), "runs": rows, "skipped": list(swept.skipped_games), "report": None}
    if swept.index.search:
        lines.append(_describe_best(swept))
        data["trials"] = [trial.model_dump() for trial in swept.trials]
        data["best"] = swept.best and swept.best.model_dump()
    if finished and not arguments.no_report:
        say("Writing the report.")
        try:
            page = ramcade.write_report(swept, out=swept.path / _PAGE)
        except RamcadeError as error:
            retry = suggested("report", swept.path, "--out", swept.path / _PAGE)
            raise RamcadeError(f"{totals} Only {retry} failed: {error}") from error
        lines.append(_describe_report(page))
        data["report"] = str(page.path)
    return CommandResult(data, "\n".join(lines), FAILED if states["failed"] else 0)


def cluster(arguments: Namespace) -> CommandResult:
    """run a node of a Ray cluster for sweeps, until Ctrl-C"""
    from ramcade.sweeps.nodes import run_head, run_node

    def announce(address: str) -> None:
        say(f"This machine is in the cluster at {address}. Ctrl-C takes it out.")
        if arguments.role == "head":
            say(f"To add a machine, copy ~/.ray/auth_token to it and run {suggested('cluster', 'join', address)}.")
        say(f"Train with {suggested('sweep', 'STUDY.toml', '--ray', address)}.")

    run = run_head if arguments.role == "head" else run_node
    with suppress(KeyboardInterrupt):
        run(arguments.address, arguments.cores, announce)
    return CommandResult({"stopped": True}, "The node has stopped.")


def report(arguments: Namespace) -> CommandResult:
    """write an HTML report on runs, a sweep or your own policy"""
    settings = read_settings(arguments, "game", "obs", reserved=("out", "title", "episodes", "clips", "force"))
    page = ramcade.write_report(
        *arguments.sources,
        out=arguments.out,
        title=arguments.title,
        episodes=arguments.episodes,
        clips=not arguments.no_clips,
        force=arguments.force,
        **settings,
    )
    data = {"out": str(page.path), "tables": list(map(str, page.tables)), "problems": page.problems}
    return CommandResult(data, "\n".join([*page.problems, _describe_report(page)]))


def _check_report_path(page: Path) -> None:
    """Refuse, before any training, a folder in which the report would replace a file of the user's."""
    from ramcade.report.page import check_out

    try:
        check_out(page)
    except RamcadeError as error:
        cause = str(error).partition(" Use another")[0]
        raise RamcadeError(f"The sweep cannot write its report. {cause} Use another --out, or --no-report.") from None


def _finished_rows(swept: "Sweep") -> list[tuple[str, str, str, str]]:
    """Return the name, steps, success rate and mean return of each finished run, as text."""
    rows = []
    for run in swept.runs:
        if evaluation := swept.evaluation(run.path.name):
            success = f"{evaluation.success_rate:.0%}" if evaluation.has_success else ""
            rows.append((run.path.name, f"{run.steps:,}", success, f"{evaluation.mean_return:,.2f}"))
    return rows


def _describe_best(swept: "Sweep") -> str:
    from ramcade.sweeps.search import describe_settings

    assert swept.index.search
    if not (best := swept.best):
        return "No trial has reached the target or finished."
    number, objective = swept.trials.index(best) + 1, swept.index.search.objective
    return f"The best trial is {number}, with {objective} {best.value:,.4g}: {describe_settings(best.settings)}"


def _describe_report(page: "Report") -> str:
    if page.tables:
        return f"Wrote {page.path}, and its tables as CSV in {page.tables[0].parent}."
    return f"Wrote {page.path}."
