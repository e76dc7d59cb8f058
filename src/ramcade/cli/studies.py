"""The commands that sweep over settings, run a cluster for sweeps, and report on runs."""

from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ramcade.cli.parsing import Answer, add_force, add_set, command, settings, table
from ramcade.errors import RamcadeError
from ramcade.log import say, suggested

if TYPE_CHECKING:
    from ramcade.report.page import Report


def register(commands: Any) -> None:
    parser = command(commands, "sweep", sweep)
    parser.add_argument("study", metavar="STUDY.toml", help="settings, in which each list is an axis of the grid")
    parser.add_argument("--out", metavar="DIR", help="the sweep's folder; the default is runs/STUDY")
    parser.add_argument("--workers", type=int, metavar="N", help="how many runs at a time; the default is one a core")
    parser.add_argument("--ray", metavar="ADDRESS", help="train on this Ray cluster: HOST:PORT, or auto")
    parser.add_argument("--no-report", action="store_true", help="do not write DIR/report.html at the end")
    add_set(parser, "steps=5000, in every grid")

    parser = command(commands, "cluster", cluster)
    parser.add_argument("role", choices=["head", "join"], help="start a cluster, or add this machine to one")
    parser.add_argument("address", metavar="HOST[:PORT]", help="the head's address; the default port is 6379")
    parser.add_argument("--cores", type=int, metavar="N", help="how many this machine offers; the default is all")

    parser = command(commands, "report", report)
    sources = "a run, a folder of runs, a sweep, a policy file, or your own policy as FILE.py:NAME"
    parser.add_argument("sources", metavar="RUN", nargs="+", help=sources)
    parser.add_argument("--out", metavar="FILE", default="report.html", help="the page; the default is report.html")
    parser.add_argument("--title", help="the page's heading")
    parser.add_argument("--episodes", type=int, help="how many each policy plays (30, or one for each start)")
    parser.add_argument("--no-clips", action="store_true", help="leave the videos out")
    parser.add_argument("--game", help="what your own policy plays, if the runs do not say")
    parser.add_argument("--obs", help="what your own policy sees of a console; the default is ram")
    add_force(parser, "the page or a table that is not an earlier report's")
    add_set(parser, "env.is_slippery=false, for your own policy")


def sweep(arguments: Namespace) -> Answer:
    """train and evaluate every run of a study, and report on them"""
    from ramcade.sweeps.sweep import default_folder, sweep

    given = settings(arguments, reserved=("study", "out", "workers", "ray", "quiet"))
    folder = default_folder(arguments.study) if arguments.out is None else Path(arguments.out).expanduser()
    if not arguments.no_report:
        _check_report(folder / "report.html")
    swept = sweep(arguments.study, folder, workers=arguments.workers, ray=arguments.ray, **given)
    rows, page = swept.rows(), None
    states = Counter(row["state"] for row in rows)
    done = [
        (name, f"{result.steps:,}", f"{result.success_rate:.0%}" if result.judged else "", f"{result.mean_return:,.2f}")
        for name in swept.index.entries
        if (result := swept.result(name))
    ]
    lines = [table([("RUN", "STEPS", "SUCCESS", "MEAN RETURN"), *done]), ""] if done else []
    lines += [f"Failed: {row['run']}. {row['problem']}" for row in rows if row["state"] == "failed"]
    lines += [f"Skipped for want of a ROM: {', '.join(swept.skipped_games)}."] if swept.skipped_games else []
    lines.append(f"Runs in {swept.path}: {', '.join(f'{count} {state}' for state, count in states.items())}.")
    if done and not arguments.no_report:
        from ramcade.report.page import write_report

        say("Drawing the report.")
        try:
            page = write_report(swept, out=swept.path / "report.html")
        except RamcadeError as error:
            retry = suggested("report", swept.path, "--out", swept.path / "report.html")
            raise RamcadeError(f"{lines[-1]} Only {retry} failed: {error}") from error
        lines.append(_written(page))
    data = {
        "out": str(swept.path),
        "runs": rows,
        "skipped": list(swept.skipped_games),
        "report": page and str(page.path),
    }
    return Answer(data, "\n".join(lines), status=1 if states["failed"] else 0)


def _check_report(page: Path) -> None:
    """Refuse, before any training, a folder in which the report would replace a file of the user's."""
    from ramcade.report.page import check_out

    try:
        check_out(page)
    except RamcadeError as error:
        cause = str(error).partition(" Use another")[0]
        raise RamcadeError(f"The sweep cannot write its report. {cause} Use another --out, or --no-report.") from None


def cluster(arguments: Namespace) -> Answer:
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
    return Answer({"stopped": True}, "The node has stopped.")


def report(arguments: Namespace) -> Answer:
    """write one web page about runs, a sweep or your own policy"""
    from ramcade.report.page import write_report

    given = settings(arguments, "game", "obs", reserved=("out", "title", "episodes", "clips", "force"))
    options = {name: getattr(arguments, name) for name in ("out", "title", "episodes", "force")}
    page = write_report(*arguments.sources, clips=not arguments.no_clips, **options, **given)
    data = {"out": str(page.path), "tables": list(map(str, page.tables)), "problems": page.problems}
    return Answer(data, "\n".join([*page.problems, _written(page)]))


def _written(page: "Report") -> str:
    return f"Wrote {page.path}" + (f", and its tables as CSV in {page.tables[0].parent}." if page.tables else ".")
