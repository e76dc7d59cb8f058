"""What the subcommands share: declaring one, reading --set, and answering."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from ramcade.errors import RamcadeError, unknown

USER_ERROR, INTERRUPTED = 2, 130
GAME_HELP = "a library name (see `games`), a game file, or a Gymnasium id"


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


def settings(arguments: Namespace, *flags: str, reserved: Collection[str] = ()) -> dict[str, Any]:
    """The flags that were given, and the pairs of --set. `reserved` are the other arguments of the call they go to."""
    values = {flag: getattr(arguments, flag) for flag in flags if getattr(arguments, flag) is not None}
    for pair in arguments.set:
        key, equals, text = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not equals or not key:
            raise RamcadeError(f"Cannot read --set {pair}. Write it as KEY=VALUE, such as learning_rate=0.001.")
        if key in reserved:
            raise RamcadeError(f"{key} is not a setting, so --set cannot give it. See --help for how to.")
        if key in values:
            raise RamcadeError(f"{key} is given twice. Remove one.")
        values[key] = _value(text)
    return values


def _value(text: str) -> Any:
    try:
        return json.loads({"true": "true", "false": "false", "none": "null"}.get(text.lower(), text))
    except (ValueError, RecursionError):
        return text


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
