"""The `ramcade` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import json
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import TextIOWrapper

from ramcade.cli import convert, games, lab, runs, search, studies
from ramcade.cli.parsing import INTERRUPTED, USER_ERROR, Answer, Parser
from ramcade.errors import RamcadeError
from ramcade.messages import say


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="ramcade", description="Bring a game, get an agent that plays it, in minutes, on a laptop.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (runs, studies, search, lab, games, convert):
        module.register(commands)
    argv = sys.argv[1:] if argv is None else argv
    try:
        arguments = parser.parse_args(argv)
        if "run_command" not in arguments:
            parser.print_help()
            return 0
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.showwarning = _warn
            answer: Answer = arguments.run_command(arguments)
    except RamcadeError as error:
        say(f"Error: {error}")
        if "--json" in argv:
            print(json.dumps({"error": str(error)}))
        return USER_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe on Windows has few letters
        sys.stdout.reconfigure(errors="backslashreplace")
    print(json.dumps(answer.data) if arguments.json else answer.text)
    return answer.status


def _warn(message: object, *_: object, **__: object) -> None:
    say(f"Warning: {message}")
