"""The errors that a user can cause, and helpers that build their messages."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

from ramcade.log import printable

T = TypeVar("T")

NAMES_SHOWN = 12


class RamcadeError(Exception):
    """An error that the user can fix. The message gives the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class UnfitDraftError(RamcadeError):
    """A game file was drafted for a ROM, and is not fit to train on."""


class RamcadeWarning(UserWarning):
    """A problem that the user should know of, but that does not stop the program."""

    def __str__(self) -> str:
        return printable(super().__str__())


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the message for an unknown name, which suggests the nearest valid one."""
    names = list(known)
    if not names:
        return f"Unknown {kind} {name!r}: there are none to choose from."
    lowered = {known_name.lower(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.5)
    guess = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(names[:NAMES_SHOWN])}{more}."


def choose(kind: str, name: str, options: Mapping[str, T]) -> T:
    """Return `options[name]`, or raise an error that suggests the nearest valid name."""
    if name not in options:
        raise RamcadeError(unknown(kind, name, options))
    return options[name]


def missing_extra(extra: str, purpose: str) -> RamcadeError:
    """Return the error for a feature whose optional dependency is not installed."""
    return RamcadeError(f"{purpose} needs the {extra!r} extra. In the ramcade folder, run: pip install '.[{extra}]'")


def check_format(what: str, found: object, supported: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if isinstance(found, int) and found > supported:
        raise RamcadeError(f"{what} has format {found}, and this ramcade reads up to {supported}. Upgrade ramcade.")


@contextmanager
def wrap_user_errors(who: str, advice: str = "") -> Iterator[None]:
    """Turn any exception from the user's own code, such as an env or a policy, into a RamcadeError."""
    try:
        yield
    except RamcadeError:
        raise
    except (Exception, SystemExit) as error:
        raise RamcadeError(describe_exception(who, error, advice)) from error


def describe_exception(who: str, error: BaseException, advice: str = "") -> str:
    """Return an exception's message with the innermost line of the user's code, or else with the advice."""
    message = f"{who} raised {type(error).__name__}: {error}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library_file(frame.filename)]
    if frames:
        return f"{message} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return f"{message}. {advice}" if advice else message


def is_library_file(path: str) -> bool:
    """Return whether a file of code is ramcade's, Python's or an installed package's, and so not the user's."""
    return path.startswith(_library_prefixes())


@cache
def _library_prefixes() -> tuple[str, ...]:
    """Return the prefixes of the paths of all code that is not the user's."""
    return str(Path(__file__).parent), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen"
