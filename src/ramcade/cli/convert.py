"""The command that turns one kind of file into another."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ramcade.cli.parsing import Answer, command
from ramcade.errors import RamcadeError
from ramcade.files import check_output
from ramcade.log import suggested

_CONVERSIONS = (
    "a stable-retro integration folder or retro:NAME to .toml, a run to .onnx, a .rec recording to .fm2, .fm2 to "
    ".rec, and recordings of the block world to a MineRL dataset and back (OUT is then a folder, with no suffix)"
)


def register(commands: Any) -> None:
    parser = command(commands, "convert", convert)
    parser.epilog = f"OUT's suffix says what to make. It converts {_CONVERSIONS}."
    parser.add_argument("source", metavar="IN")
    parser.add_argument("out", metavar="OUT", type=Path)
    parser.add_argument("--game", help="the game that an .fm2 movie plays, if its checksum does not say")
    parser.add_argument("--rom", help="for movies: the ROM's path, if it is not registered")
    parser.add_argument("--timing", choices=("ntsc", "pal"), help="for movies: the timing; the default is the movie's")
    parser.add_argument("--force", action="store_true", help="replace OUT if it exists")


def convert(arguments: Namespace) -> Answer:
    """turn an integration into a game file, a run into ONNX, or recordings into a movie or a MineRL dataset and back"""
    source, out = arguments.source, arguments.out.expanduser()
    wanted, given = out.suffix.lower(), Path(source).suffix.lower()
    # Each route, the suffix that its input must have, and the options that it takes.
    routes = {
        ".toml": (_to_game_file, given, ()),
        ".onnx": (_to_onnx, given, ()),
        ".fm2": (_to_movie, ".rec", ("rom", "timing")),
        ".rec": (_to_recording, ".fm2", ("game", "rom", "timing")),
        "": (_to_folder, given, ()),
    }
    if wanted not in routes or routes[wanted][1] != given:
        raise RamcadeError(f"Cannot convert {source} to {out}. What can be converted: {_CONVERSIONS}.")
    route, _, options = routes[wanted]
    for option in ("game", "rom", "timing"):
        if getattr(arguments, option) is not None and option not in options:
            raise RamcadeError(f"--{option} means nothing when making {out}. Remove it.")
    remark = route(arguments, out)
    return Answer({"out": str(out)}, f"Wrote {out}. {remark}".rstrip())


def _to_game_file(arguments: Namespace, out: Path) -> str:
    from ramcade.games.retro.conversion import convert_integration

    file = convert_integration(arguments.source, out, force=arguments.force).file
    states = any(start.state for start in file.starts.values())
    kept = "Its starts name the integration's save states, so leave those where they are. " if states else ""
    return f"{kept}Next: {suggested('check', out)}."


def _to_onnx(arguments: Namespace, out: Path) -> str:
    from ramcade.runs.export import export_onnx

    export_onnx(arguments.source, out, force=arguments.force)
    return ""


def _to_folder(arguments: Namespace, out: Path) -> str:
    from ramcade.demos.minerl.reader import is_dataset
    from ramcade.demos.minerl.writer import read_recordings, write_dataset
    from ramcade.demos.recordings import read_recordings
    from ramcade.tasks.recording import save_all

    if is_dataset(source := Path(arguments.source).expanduser()):
        return f"It has {len(save_all(read_recordings(source), out)):,} more recordings."
    return f"It has {len(write_dataset(read_demos(source), out)):,} more trajectories."


def _to_movie(arguments: Namespace, out: Path) -> str:
    from ramcade.demos.fm2 import write_fm2
    from ramcade.demos.recordings import read_recording

    check_output(out, arguments.force)
    write_fm2(read_recording(arguments.source, timing=arguments.timing), out, arguments.rom)
    return ""


def _to_recording(arguments: Namespace, out: Path) -> str:
    from ramcade.demos.fm2 import read_fm2

    check_output(out, arguments.force)
    read_fm2(arguments.source, arguments.game, arguments.rom, arguments.timing).save(out)
    return f"Next: {suggested('watch', out)}."
