"""The `convert` command, which turns one kind of file into another."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import ramcade
from ramcade.cli.parsing import CommandResult, add_command, add_force
from ramcade.errors import RamcadeError
from ramcade.files import check_output
from ramcade.log import suggested

_SUPPORTED = (
    "a stable-retro integration folder or retro:NAME to .toml, a run to .onnx, a .rec recording to an .fm2 or "
    ".bk2 movie and back, and recordings of the block world to a MineRL dataset and back (OUT is then a folder, with "
    "no suffix)"
)


class _Conversion(NamedTuple):
    write: Callable[[Namespace, Path], str]
    """Writes the output, and returns what to add to the message."""
    input_suffixes: tuple[str, ...] = ()
    """The input must have one of these, if there are any."""
    flags: tuple[str, ...] = ()


def register(commands: Any) -> None:
    parser = add_command(commands, "convert", convert)
    parser.epilog = f"OUT's suffix says what to make. It converts {_SUPPORTED}."
    parser.add_argument("source", metavar="IN")
    parser.add_argument("out", metavar="OUT", type=Path)
    parser.add_argument("--game", help="the game of a movie, if its checksum does not identify it")
    parser.add_argument("--rom", help="for movies: the ROM's path, if it is not registered")
    parser.add_argument("--timing", choices=("ntsc", "pal"), help="for movies: the timing; the default is the movie's")
    add_force(parser, "OUT")


def convert(arguments: Namespace) -> CommandResult:
    """turn an integration into a game file, a run into ONNX, or recordings into a movie or a MineRL dataset and back"""
    out = arguments.out.expanduser()
    conversion = _BY_OUTPUT_SUFFIX.get(out.suffix.lower())
    suffix = Path(arguments.source).suffix.lower()
    if conversion is None or (conversion.input_suffixes and suffix not in conversion.input_suffixes):
        raise RamcadeError(f"Cannot convert {arguments.source} to {out}. What can be converted: {_SUPPORTED}.")
    for flag in ("game", "rom", "timing"):
        if getattr(arguments, flag) is not None and flag not in conversion.flags:
            raise RamcadeError(f"--{flag} means nothing when making {out}. Remove it.")
    remark = conversion.write(arguments, out)
    return CommandResult({"out": str(out)}, f"Wrote {out}. {remark}".rstrip())


def _to_game_file(arguments: Namespace, out: Path) -> str:
    from ramcade.games.retro.conversion import convert_integration

    game = convert_integration(arguments.source, out, force=arguments.force)
    next_step = f"Next: {suggested('check', out)}."
    if any(start.state for start in game.file.starts.values()):
        return f"Its starts name the integration's save states, so leave those where they are. {next_step}"
    return next_step


def _to_onnx(arguments: Namespace, out: Path) -> str:
    ramcade.export_onnx(arguments.source, out, force=arguments.force)
    return ""


def _to_folder(arguments: Namespace, out: Path) -> str:
    """Turn a MineRL dataset into recordings, or recordings into a dataset."""
    from ramcade.demos.minerl.writer import dataset_recordings, write_dataset
    from ramcade.runs.sources import RECORDED, SourceKind, open_source
    from ramcade.tasks.recording import save_all

    source = open_source(arguments.source, SourceKind.DATASET, *RECORDED)
    if source.kind is SourceKind.DATASET:
        return f"It has {len(save_all(dataset_recordings(source.path), out)):,} more recordings."
    return f"It has {len(write_dataset(source.recordings(), out)):,} more trajectories."


def _to_movie(arguments: Namespace, out: Path) -> str:
    from ramcade.demos.bk2 import write_bk2
    from ramcade.demos.fm2 import write_fm2
    from ramcade.demos.recordings import read_recording

    check_output(out, arguments.force)
    write = write_fm2 if out.suffix.lower() == ".fm2" else write_bk2
    write(read_recording(arguments.source, timing=arguments.timing), out, arguments.rom)
    return ""


def _to_recording(arguments: Namespace, out: Path) -> str:
    from ramcade.demos.recordings import read_recording

    check_output(out, arguments.force)
    read_recording(arguments.source, arguments.game, arguments.rom, arguments.timing).save(out)
    return f"Next: {suggested('watch', out)}."


_BY_OUTPUT_SUFFIX = {
    ".toml": _Conversion(_to_game_file),
    ".onnx": _Conversion(_to_onnx),
    ".fm2": _Conversion(_to_movie, (".rec",), ("rom", "timing")),
    ".bk2": _Conversion(_to_movie, (".rec",), ("rom", "timing")),
    ".rec": _Conversion(_to_recording, (".fm2", ".bk2", ".zip"), ("game", "rom", "timing")),
    "": _Conversion(_to_folder),
}
