"""Talking to the user along the way."""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import PurePath

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control codes other than tab and newline, the marks that reorder text, and the halves of surrogate pairs."""


def printable(text: str) -> str:
    """Return text that a terminal shows and does not obey: each control code is spelt out, as `\\x1b` is."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, quiet: bool = False) -> None:
    """On standard error. The work goes on even if nobody can be told."""
    with suppress(OSError):
        if not quiet:
            print(printable(text), file=sys.stderr, flush=True)


def suggested(*words: str | os.PathLike[str]) -> str:
    """A ramcade command that can be pasted into a shell, whatever the names in it."""
    plain = (word if isinstance(word, str) else PurePath(word).as_posix() for word in words)
    return f"`{shlex.join(['ramcade', *plain])}`"
