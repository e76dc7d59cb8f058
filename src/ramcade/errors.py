"""The errors that a user can cause, and help in wording them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

from ramcade.messages import printable

T = TypeVar("T")

NAMES_SHOWN = 12


class RamcadeError(Exception):
    """Something that the user can fix. The message gives the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class RamcadeWarning(UserWarning):
    """Something that the user should know, though the work goes on."""

    def __str__(self) -> str:
        return printable(super().__str__())


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Word the complaint about a misspelt name, with the nearest valid one."""
    names = list(known)
    if not names:
        return f"Unknown {kind} {name!r}: there are none to choose from."
    lowered = {known_name.lower(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.5)
    guess = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(names[:NAMES_SHOWN])}{more}."


def choose(kind: str, name: str, options: Mapping[str, T]) -> T:
    """Look a user's name up, or refuse it with the nearest valid one."""
    if name not in options:
        raise RamcadeError(unknown(kind, name, options))
    return options[name]


def missing_extra(extra: str, purpose: str) -> RamcadeError:
    """The error for a feature whose optional dependency is not installed."""
    return RamcadeError(f"{purpose} needs the {extra!r} extra. In the ramcade folder, run: pip install '.[{extra}]'")


def check_format(what: str, found: object, supported: int) -> None:
    """Refuse a stored file that a later release wrote."""
    if isinstance(found, int) and found > supported:
        raise RamcadeError(f"{what} has format {found}, and this ramcade reads up to {supported}. Upgrade ramcade.")
