"""The commands that analyse a game's RAM, its reward and an agent's exploration: new, studio, audit and map."""

from argparse import Namespace
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import ramcade
from ramcade.cli.parsing import (
    FAILED,
    RULE_HELP,
    CommandResult,
    Parser,
    add_command,
    add_force,
    add_set,
    add_task_flags,
    format_table,
    read_settings,
    refuse_none,
)
from ramcade.errors import missing_extra
from ramcade.files import file_stem
from ramcade.log import suggested

_FINDING_FILES = {".rec": "recording", ".mp4": "clip"}
"""The JSON key of each file that shows a finding."""


def register(commands: Any) -> None:
    parser = add_command(commands, "new", new)
    parser.add_argument("rom", metavar="ROM", help="an NES ROM or a zip with one, or a Game Boy ROM")
    parser.add_argument("--out", metavar="GAME.toml", help="the game file; the default is named after the ROM")
    parser.add_argument("--demos", nargs="+", action="extend", metavar="PATH", help="recordings to analyse as well")
    parser.add_argument("--hints", metavar="FILE", help="a TOML file with a start, or with what recordings show")
    parser.add_argument("--labels", nargs="+", action="extend", metavar="FILE", help="files that name addresses")
    parser.add_argument("--no-library", action="store_true", help="draft a file even if the library has the ROM's game")
    parser.add_argument("--seed", type=int, default=0, help="random seed")
    parser.add_argument("--timing", help="ntsc or pal; the default is the ROM's")
    add_force(parser, "the game file, its pictures or its start's recording")

    parser = add_command(commands, "studio", studio)
    parser.add_argument(
        "paths", metavar="PATH", nargs="*", help="folders to work in (.), or a ROM, game, recording or run to open"
    )
    parser.add_argument("--port", type=int, default=0, help="the server's port; the default is any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")

    parser = add_command(commands, "audit", audit)
    parser.add_argument("source", metavar="GAME_OR_RUN", help="a library name, a game file, or a run")
    add_task_flags(parser, "reward", "actions")
    parser.add_argument("--steps", type=int, help="env steps of the audit's own exploration (100000)")
    parser.add_argument("--demos", nargs="+", action="extend", metavar="PATH", help="recordings to examine as well")
    parser.add_argument("--episodes", type=int, help="number of episodes of a run's policy (8)")
    parser.add_argument("--out", metavar="DIR", help="for each finding's recording; the default is runs/audit-NAME")
    parser.add_argument("--no-clips", action="store_true", help="save recordings and no videos")
    parser.add_argument("--force", action="store_true", help="replace earlier findings; the default keeps them")
    _add_shared_flags(parser)

    parser = add_command(commands, "map", maps)
    parser.add_argument("source", metavar="RUN", help="a run or a policy; or a recording, or a folder of them")
    parser.add_argument("--game", help="the game for a movie or your own policy")
    parser.add_argument("--episodes", type=int, help="number of episodes (16)")
    parser.add_argument("--rule", choices=["greedy", "sampled"], help=RULE_HELP)
    parser.add_argument("--out", metavar="DIR", help="for the images and the video; the default is runs/map-NAME")
    parser.add_argument("--beside", metavar="SOURCE", help="a second source for the video, such as an earlier policy")
    parser.add_argument("--no-video", action="store_true", help="leave out the video of all the episodes at once")
    add_force(parser, "each output, even a file that ramcade did not make,")
    _add_shared_flags(parser)


def new(arguments: Namespace) -> CommandResult:
    """draft a game file for a ROM, by finding its variables in RAM"""
    draft = ramcade.draft(
        arguments.rom,
        arguments.out,
        demos=arguments.demos,
        hints=arguments.hints,
        labels=arguments.labels,
        use_library=not arguments.no_library,
        seed=arguments.seed,
        timing=arguments.timing,
        force=arguments.force,
    )
    lines = []
    if draft.library:
        lines.append(
            f"The library knows this ROM as {draft.library}, so this is its file. --no-library drafts another."
        )
    else:
        rows = [(name, found["expression"], found.get("confidence", "")) for name, found in draft.variables.items()]
        if rows:
            lines += [format_table([("VARIABLE", "EXPRESSION", "CONFIDENCE"), *rows]), ""]
        if draft.missing:
            lines.append(f"Not found: {', '.join(draft.missing)}.")
        lines.append(f"Episodes begin as in {draft.screenshot}. Check the variables in {draft.contact_sheet}.")
        lines.append(draft.verdict)
    if not draft.problems:
        next_steps = f"{suggested('studio', draft.path)} or {suggested('train', draft.path, '--minutes', '3')}"
        lines.append(f"Wrote {draft.path}. Next: {next_steps}.")
    data = {"out": str(draft.path), "variables": draft.variables, "missing": draft.missing, "library": draft.library}
    return CommandResult(data | {"problems": draft.problems}, "\n".join(lines), FAILED if draft.problems else 0)


def studio(arguments: Namespace) -> CommandResult:
    """open a ROM, play it, edit its game file, and train and watch agents, in a browser"""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise missing_extra("studio", "The studio")
    from ramcade.studio.server import serve

    url = serve(arguments.paths, arguments.port, not arguments.no_browser)
    return CommandResult({"url": url}, "The studio has stopped.")


def audit(arguments: Namespace) -> CommandResult:
    """check a reward function for reward hacking and other faults"""
    settings = _shared_settings(arguments, "reward", "actions", "steps", "demos")
    folder = _output_folder(arguments, "audit")
    result = ramcade.audit(arguments.source, folder, clips=not arguments.no_clips, force=arguments.force, **settings)

    rows = [("TERM", "SHARE", "PER EPISODE", "NONZERO STEPS", "RANGE")]
    for each in result.shares:
        value_range = f"{each.least:.4g} to {each.most:.4g}"
        rows.append((each.term, f"{each.share:.0%}", f"{each.mean:.4g}", f"{each.steps:,}", value_range))
    lines = [f"In {result.shares_of}:", format_table(rows), ""]
    findings = []
    for number, finding in enumerate(result.findings, 1):
        files = {_FINDING_FILES[path.suffix]: str(path) for path in finding.files}
        findings.append({key: getattr(finding, key) for key in ("kind", "term", "message", "suggestion")} | files)
        lines += [
            f"{number}. {finding.kind.replace('_', ' ').capitalize()}: {finding.term}",
            f"   {finding.message}",
            f"   {finding.suggestion}",
            f"   See {' and '.join(files.values())}.",
            "",
        ]
    count = _counted(len(findings), "finding") if findings else "No findings"
    lines += [*result.notes, f"{count} in the {result.steps:,} steps examined."]
    terms = [asdict(each) for each in result.shares]
    data = {"findings": findings, "terms": terms, "notes": result.notes, "steps": result.steps}
    return CommandResult(data, "\n".join(lines))


def maps(arguments: Namespace) -> CommandResult:
    """stitch an agent's screens into a map, and draw its state visitation on it"""
    settings = _shared_settings(arguments, "game", "rule")
    folder = _output_folder(arguments, "map")
    made = ramcade.write_maps(
        arguments.source,
        folder,
        beside=arguments.beside,
        video=not arguments.no_video,
        force=arguments.force,
        **settings,
    )
    data = {key: str(value) if isinstance(value, Path) else value for key, value in asdict(made).items()}
    names = ", ".join(path.name for path in (made.world, made.visits, made.flow, made.walkers) if path)
    text = f"Wrote {names} in {folder}: {made.cells:,} cells visited in {_counted(made.episodes, 'episode')}."
    if made.drifted:
        text += f" {made.drifted:,} of them replayed differently from their recordings."
    return CommandResult(data, text)


def _add_shared_flags(parser: Parser) -> None:
    """Add the flags that `audit` and `map` have in common."""
    add_task_flags(parser, "start", "rom", "timing")
    parser.add_argument("--seed", type=int, help="random seed")
    add_set(parser, "max_frames=20000")


def _shared_settings(arguments: Namespace, *flags: str) -> dict[str, Any]:
    reserved = ("out", "clips", "video", "quiet", "trace", "policy")
    settings = read_settings(arguments, "start", "rom", "timing", "seed", "episodes", *flags, reserved=reserved)
    refuse_none(settings)
    return settings


def _output_folder(arguments: Namespace, command: str) -> Path:
    name = file_stem(Path(arguments.source).resolve().stem)
    return Path(arguments.out or Path("runs", f"{command}-{name}"))


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
