"""What the subcommands share: declaring one, reading --set, and answering."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from ramcade.errors import RamcadeError, unknown
from ramcade.log import printable

USER_ERROR = 2
GAME_HELP = "a library name (see `games`), a game file, or a Gymnasium id"
TIMING_HELP = "ntsc or pal; the default is the game file's, or else the ROM's"

_NAMES = {"game", "agent", "preset", "rom", "timing", "out", "init"}
"""Settings that take a name or a path."""
_MAY_BE_NONE = {"patience", "max_frames", "threads", "passes"}
_INTERNAL = {"self", "source", "folder", "states", "moments", "rom_identity", "force"}
"""Arguments and fields that --set must never reach."""


class Answer(NamedTuple):
    data: dict[str, Any]
    """Printed with --json."""
    text: str
    status: int = 0


class Parser(ArgumentParser):
    """Raises a RamcadeError, with the nearest valid name, where argparse would exit."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, extra = super().parse_known_args(args, namespace)
        if extra and extra[0].startswith("-"):
            options = [option for option in self._option_string_actions if option.startswith("--")]
            raise RamcadeError(unknown("option", extra[0].partition("=")[0], options))
        return parsed, extra

    def _check_value(self, action: Any, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            kind = action.option_strings[0].lstrip("-") if action.option_strings else "command"
            raise RamcadeError(unknown(kind, value, action.choices))

    def error(self, message: str) -> NoReturn:
        raise RamcadeError(f"{message}. See `{self.prog} --help`.")


def command(commands: Any, name: str, run: Callable[[Namespace], Answer]) -> ArgumentParser:
    """Declare a subcommand. Its help is the docstring of `run`."""
    parser: ArgumentParser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run_command=run)
    return parser


def add_set(parser: ArgumentParser, example: str) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"any other setting: {example}")


def add_force(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--force", action="store_true", help=f"replace {what} if it exists")


def settings(arguments: Namespace, *flags: str, reserved: Collection[str] = ()) -> dict[str, Any]:
    """The flags that were given, and the pairs of --set. `reserved` are the other arguments of the call they go to."""
    values = {flag: getattr(arguments, flag) for flag in flags if getattr(arguments, flag) is not None}
    for pair in arguments.set:
        key, equals, text = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not equals or not key:
            raise RamcadeError(f"Cannot read --set {pair}. Write it as KEY=VALUE, such as learning_rate=0.001.")
        if key in reserved or key in _INTERNAL:
            raise RamcadeError(f"{key} is not a setting, so --set cannot give it. See --help for how to.")
        if key in values:
            raise RamcadeError(f"{key} is given twice. Remove one.")
        values[key] = _value(text)
        if key in _NAMES and not isinstance(values[key], str | None):
            raise RamcadeError(f"{key} takes a name or a path, and --set reads {text:.60} as another kind of value.")
    return values


def without_stray_none(given: dict[str, Any]) -> dict[str, Any]:
    """Return the settings, or refuse a `none` that the library would take for a setting that was not given."""
    for key, value in given.items():
        if value is None and key not in _MAY_BE_NONE and not key.startswith("env."):
            raise RamcadeError(f"{key} cannot be none. Give it a value, or leave it out.")
    return given


def _value(text: str) -> Any:
    try:
        return json.loads({"true": "true", "false": "false", "none": "null"}.get(text.lower(), text))
    except (ValueError, RecursionError):
        return text


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(str(cell).replace("\n", " ").replace("\t", " ")) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
