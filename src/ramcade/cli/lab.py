"""The commands that look into a game: its RAM, its reward, and where an agent goes."""

from argparse import Namespace
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ramcade.cli.parsing import TIMING_HELP, Answer, add_force, add_set, command, settings, table, without_stray_none
from ramcade.errors import missing_extra
from ramcade.files import file_stem
from ramcade.log import suggested


def register(commands: Any) -> None:
    parser = command(commands, "new", new)
    parser.add_argument("rom", metavar="ROM", help="an NES ROM, or a zip with one")
    parser.add_argument("--out", metavar="GAME.toml", help="the default is named after the ROM")
    parser.add_argument("--demos", nargs="+", action="extend", metavar="PATH", help="recordings to learn from as well")
    parser.add_argument("--no-library", action="store_true", help="experiment even if the library knows the ROM")
    parser.add_argument("--seed", type=int, default=0, help="picks other play")
    parser.add_argument("--timing", help="ntsc or pal; the default is the ROM's")
    add_force(parser, "the game file, its screenshot or its start")

    parser = command(commands, "studio", studio)
    parser.add_argument("paths", metavar="PATH", nargs="*", help="folders to work in (.), or a game to open")
    parser.add_argument("--port", type=int, default=0, help="the default is any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")

    auditing, mapping = command(commands, "audit", audit), command(commands, "map", maps)
    auditing.add_argument("source", metavar="GAME_OR_RUN", help="a library name, a game file, or a run")
    auditing.add_argument("--reward", help="a reward of the game file")
    auditing.add_argument("--actions", help="an action set of the game file, or button sets joined with commas")
    auditing.add_argument("--steps", type=int, help="how long the audit plays by itself (40000)")
    auditing.add_argument("--demos", nargs="+", action="extend", metavar="PATH", help="recordings to look at as well")
    auditing.add_argument("--episodes", type=int, help="how many a run's policy plays (8)")
    auditing.add_argument("--out", metavar="DIR", help="for each finding's moment; the default is runs/audit-NAME")
    auditing.add_argument("--no-clips", action="store_true", help="save recordings and no videos")
    mapping.add_argument("source", metavar="RUN", help="a run or a policy; or a recording, or a folder of them")
    mapping.add_argument("--game", help="the game of a movie, or what your own policy plays")
    mapping.add_argument("--episodes", type=int, help="how many the policy plays (16)")
    mapping.add_argument("--rule", choices=["greedy", "sampled"], help="how actions are chosen")
    mapping.add_argument("--out", metavar="DIR", help="for the pictures and the video; the default is runs/map-NAME")
    mapping.add_argument("--no-video", action="store_true", help="leave out the video of all the episodes at once")
    auditing.add_argument("--force", action="store_true", help="replace earlier findings; the default keeps them")
    add_force(mapping, "each output, even a file that ramcade did not make,")
    for parser in (auditing, mapping):
        parser.add_argument("--start", help="a start of the game file, or several joined with commas")
        parser.add_argument("--rom", help="the ROM's path, if it is not registered")
        parser.add_argument("--timing", help=TIMING_HELP)
        parser.add_argument("--seed", type=int, help="picks other play")
        add_set(parser, "max_frames=20000")


def new(arguments: Namespace) -> Answer:
    """draft a game file for a ROM, by experiment"""
    from ramcade.drafts.draft import draft

    options = {name: getattr(arguments, name) for name in ("demos", "seed", "timing", "force")}
    made = draft(arguments.rom, arguments.out, use_library=not arguments.no_library, **options)
    rows = [(name, facts["expression"], facts.get("confidence", "")) for name, facts in made.variables.items()]
    if made.library:
        lines = [f"The library knows this ROM as {made.library}, so this is its file. --no-library drafts another."]
    else:
        lines = [table([("VARIABLE", "EXPRESSION", "CONFIDENCE"), *rows]), ""] * bool(rows)
        lines += [f"Not found: {', '.join(made.missing)}."] * bool(made.missing)
        lines.append(f"Episodes begin as in {made.screenshot}.")
    onward = suggested("studio", made.path), suggested("train", made.path, "--minutes", "3")
    lines.append(f"Wrote {made.path}. Next: {' or '.join(onward)}.")
    data = {"out": str(made.path), "variables": made.variables, "missing": made.missing, "library": made.library}
    return Answer(data, "\n".join(lines))


def studio(arguments: Namespace) -> Answer:
    """play, search RAM, edit game files and follow runs, in a browser"""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("studio", "The studio")
    from ramcade.studio.server import serve

    return Answer({"url": serve(arguments.paths, arguments.port, not arguments.no_browser)}, "The studio has stopped.")


def audit(arguments: Namespace) -> Answer:
    """look for ways in which a reward would mislead an agent"""
    from ramcade.audits.audit import audit

    given = _given(arguments, "reward", "actions", "steps", "demos")
    result = audit(arguments.source, _folder(arguments, "audit"), clips=not arguments.no_clips, **given)
    shares = [
        (each.term, f"{each.share:.0%}", f"{each.mean:.4g}", f"{each.steps:,}", f"{each.least:.4g} to {each.most:.4g}")
        for each in result.shares
    ]
    parts = [f"In {result.shares_of}:", table([("TERM", "SHARE", "AN EPISODE", "STEPS PAID", "AMOUNTS"), *shares]), ""]
    findings = []
    for number, finding in enumerate(result.findings, 1):
        files = {{".rec": "recording", ".mp4": "clip"}[path.suffix]: str(path) for path in finding.files}
        findings.append({key: getattr(finding, key) for key in ("kind", "term", "message", "suggestion")} | files)
        parts += [f"{number}. {finding.kind.replace('_', ' ').capitalize()}: {finding.term}", f"   {finding.message}"]
        parts += [f"   {finding.suggestion}", f"   See {' and '.join(files.values())}.", ""]
    count = len(findings)
    parts += [*result.notes, f"{count or 'No'} finding{'s' * (count != 1)} in the {result.steps:,} steps examined."]
    data = {"findings": findings, "terms": list(map(asdict, result.shares)), "notes": result.notes}
    return Answer(data | {"steps": result.steps}, "\n".join(parts))


def maps(arguments: Namespace) -> Answer:
    """draw the world from an agent's screens, with where it went"""
    from ramcade.report.maps.write import write_maps

    folder = _folder(arguments, "map")
    made = write_maps(arguments.source, folder, video=not arguments.no_video, **_given(arguments, "game", "rule"))
    data = {key: str(value) if isinstance(value, Path) else value for key, value in asdict(made).items()}
    names = ", ".join(path.name for path in (made.world, made.visits, made.flow, made.walkers) if path)
    played = f"{made.episodes:,} episode{'s' * (made.episodes != 1)}"
    text = f"Wrote {names} in {folder}: {made.cells:,} cells visited in {played}."
    if made.drifted:
        text += f" {made.drifted:,} of them replayed differently from their recordings."
    return Answer(data, text)


def _given(arguments: Namespace, *flags: str) -> dict[str, Any]:
    options = "out", "clips", "video", "quiet", "trace", "policy"
    given = settings(arguments, "start", "rom", "timing", "seed", "episodes", *flags, reserved=options)
    return without_stray_none(given) | {"force": arguments.force}


def _folder(arguments: Namespace, doing: str) -> Path:
    name = file_stem(Path(arguments.source).resolve().stem)
    return Path(arguments.out or Path("runs", f"{doing}-{name}"))
