"""What the subcommands share: the argument parser, common flags, `--set`, and the form of a result."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from ramcade.errors import RamcadeError, unknown
from ramcade.log import printable
from ramcade.runs.setting_names import OTHER_NAMES

FAILED = 1
"""The exit status of a command that ran, but found a problem or did not reach its goal."""
USER_ERROR = 2

GAME_HELP = "a library name (see `games`), a game file, a Gymnasium id, or FILE.py:NAME that makes an env"
RULE_HELP = "action selection: greedy (deterministic) or sampled (stochastic)"

Flags = dict[str, tuple[type, str]]
"""The type and help line of each flag, by the name of its setting."""

TASK_FLAGS: Flags = {
    "obs": (str, "observation, such as scene, features, ram or pixels (see docs/observations.md); join several with +"),
    "start": (str, "start state: one from the game file, several joined with commas, or all"),
    "actions": (str, "action space: an action set of the game file, or button combinations joined with commas"),
    "reward": (str, "reward function, by its name in the game file"),
    "frame_skip": (int, "frame skip: the frames for which each action is repeated"),
    "stack": (int, "frame stacking: how many of the latest observations the agent sees"),
    "rom": (str, "the ROM's path, if it is not registered"),
    "timing": (str, "ntsc or pal; the default is the game file's, or else the ROM's"),
}

_METAVARS = {"init": "RUN", "out": "DIR"} | dict.fromkeys(("network", "wrap", "callback"), "FILE.py:NAME")
_TEXT_SETTINGS = {"game", "agent", "preset", "rom", "timing", "out", "init"}
"""Settings that take a name or a path."""
_NULLABLE_SETTINGS = {"patience", "max_frames", "threads", "passes"}
_INTERNAL_NAMES = {"self", "source", "folder", "states", "moments", "rom_identity", "force"}
"""Arguments and fields that --set must never reach."""
_JSON_KEYWORDS = {"true": "true", "false": "false", "none": "null"}


class CommandResult(NamedTuple):
    data: dict[str, Any]
    """Printed with --json."""
    text: str
    """Printed without --json."""
    status: int = 0


class Parser(ArgumentParser):
    """Raises a RamcadeError, with the nearest valid name, where argparse would exit."""

    settable: Collection[str] = ()
    """The settings that an error may tell the user to give with --set."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, extra = super().parse_known_args(args, namespace)
        if extra and extra[0].startswith("-"):
            raise RamcadeError(self._unknown_option(extra[0].partition("=")[0]))
        return parsed, extra

    def _unknown_option(self, option: str) -> str:
        """Return the error for an unknown flag. If it is any library's name for a setting, say how to pass ours."""
        flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
        given = option.lstrip("-").replace("-", "_")
        usages = {}
        for name, other_names in OTHER_NAMES.items():
            if given != name and given not in other_names:
                continue
            if _flag(name) in flags:
                usages[name] = f"{_flag(name)} VALUE"
            elif name in self.settable:
                usages[name] = f"--set {name}=VALUE"
        if not usages:
            return unknown("option", option, flags)
        if given in usages:
            return f"Unknown option {option!r}. Write {usages[given]}."
        return (
            f"Unknown option {option!r}. ramcade calls it {' or '.join(map(repr, usages))}: write "
            f"{' or '.join(usages.values())}. docs/training.md lists our names beside Stable-Baselines3's and "
            "CleanRL's, with any difference in meaning."
        )

    def _check_value(self, action: Any, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            what = action.option_strings[0].lstrip("-") if action.option_strings else "command"
            raise RamcadeError(unknown(what, value, action.choices))

    def error(self, message: str) -> NoReturn:
        raise RamcadeError(f"{message}. See `{self.prog} --help`.")


def add_command(commands: Any, name: str, run: Callable[[Namespace], CommandResult]) -> Parser:
    """Declare a subcommand, and return its parser. Its help line is the docstring of `run`."""
    parser: Parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run_command=run)
    return parser


def add_flags(parser: Parser, flags: Flags) -> None:
    for name, (value_type, help_line) in flags.items():
        parser.add_argument(_flag(name), type=value_type, metavar=_METAVARS.get(name), help=help_line)


def add_task_flags(parser: Parser, *names: str) -> None:
    add_flags(parser, {name: TASK_FLAGS[name] for name in names})


def add_set(parser: Parser, example: str, settable: Collection[str] = ()) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=f"any other setting: {example}")
    parser.settable = settable


def add_force(parser: Parser, what: str) -> None:
    parser.add_argument("--force", action="store_true", help=f"replace {what} if it exists")


def read_settings(arguments: Namespace, *flags: str, reserved: Collection[str] = ()) -> dict[str, Any]:
    """Return those of `flags` that were given, and the pairs of --set.

    `reserved` are the other parameters of the function that will receive them, which --set may not name.
    """
    values = {flag: getattr(arguments, flag) for flag in flags if getattr(arguments, flag) is not None}
    for pair in arguments.set:
        key, equals, text = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not equals or not key:
            raise RamcadeError(f"Cannot read --set {pair}. Write it as KEY=VALUE, such as learning_rate=0.001.")
        if key in reserved or key in _INTERNAL_NAMES:
            raise RamcadeError(f"{key} is not a setting, so --set cannot give it. See --help for how to.")
        if key in values:
            raise RamcadeError(f"{key} is given twice. Remove one.")
        values[key] = _parse_value(text)
        if key in _TEXT_SETTINGS and not isinstance(values[key], str | None):
            raise RamcadeError(f"{key} takes a name or a path, and --set reads {text:.60} as another kind of value.")
    return values


def refuse_none(settings: dict[str, Any]) -> None:
    """Refuse a value of `none` that the library would take for a setting that was not given."""
    for key, value in settings.items():
        if value is None and key not in _NULLABLE_SETTINGS and not key.startswith("env."):
            raise RamcadeError(f"{key} cannot be none. Give it a value, or leave it out.")


def format_table(rows: Iterable[Sequence[object]]) -> str:
    """Return rows as text in left-aligned columns."""
    cells = [[printable(str(cell).replace("\n", " ").replace("\t", " ")) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _parse_value(text: str) -> Any:
    """Return the value of a --set pair: JSON if it is valid, and otherwise the text itself."""
    try:
        return json.loads(_JSON_KEYWORDS.get(text.lower(), text))
    except (ValueError, RecursionError):
        return text
