"""The `ramcade` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
import json
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from io import TextIOWrapper

from ramcade.cli import analysis, convert, games, runs, search, sweeps
from ramcade.cli.parsing import FAILED, USER_ERROR, CommandResult, Parser
from ramcade.errors import RamcadeError, UnfitDraftError
from ramcade.interrupts import exit_status, terminating_as_interrupt
from ramcade.log import printable, say


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status. Without `argv`, it is the process's own command."""
    if argv is None:
        # Loading Numba and its kin makes a million lasting objects. Collecting garbage among them, as they load and
        # again at exit, would add a second to every command.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt as interrupt:
        return exit_status(interrupt)
    finally:
        _flush_or_discard()


def _run(argv: Sequence[str]) -> int:
    parser = Parser(prog="ramcade", description="Bring a game, get an agent that plays it, in minutes, on a laptop.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (runs, sweeps, search, analysis, games, convert):
        module.register(commands)
    status = USER_ERROR
    try:
        arguments = parser.parse_args(argv)
        if "run_command" not in arguments:
            _print(parser.format_help().rstrip())
            return 0
        with warnings.catch_warnings(), redirect_stdout(sys.stderr), terminating_as_interrupt():
            warnings.showwarning = _show_warning
            result: CommandResult = arguments.run_command(arguments)
        _print(json.dumps(result.data) if arguments.json else result.text)
        return result.status
    except RamcadeError as error:
        problem = str(error)
        if isinstance(error, UnfitDraftError):
            status = FAILED
    except OSError as error:
        if error.filename is None:
            raise
        problem = f"Cannot use {error.filename}: {error.strerror}. Check the path and its permissions."
    say(f"Error: {problem}")
    if "--json" in argv:
        with suppress(RamcadeError):
            _print(json.dumps({"error": problem}))
    return status


def _print(text: str) -> None:
    try:
        if isinstance(sys.stdout, TextIOWrapper):  # On Windows, a pipe's encoding is not UTF-8.
            sys.stdout.reconfigure(errors="backslashreplace")
        print(printable(text), flush=True)
    except BrokenPipeError:
        pass  # The reader closed the pipe early, as `head` does.
    except OSError as error:
        raise RamcadeError(f"Cannot write to standard output: {error.strerror}.") from error


def _flush_or_discard() -> None:
    """Flush both streams, and discard output that cannot be written, which Python would report on exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with open(os.devnull, "wb") as devnull:  # noqa: PTH123
                os.dup2(devnull.fileno(), stream.fileno())


def _show_warning(message: object, *_: object, **__: object) -> None:
    say(f"Warning: {message}")
