"""Messages to the user on standard error."""

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import PurePath

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control codes other than tab and newline, line separators, bidirectional controls, and lone surrogates."""


def printable(text: str) -> str:
    """Return text that is safe to print on a terminal, with each control code escaped, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, quiet: bool = False) -> None:
    """Print a line on standard error, unless `quiet`. A failure to write is ignored."""
    with suppress(OSError):
        if not quiet:
            print(printable(text), file=sys.stderr, flush=True)


def suggested(*words: str | os.PathLike[str]) -> str:
    """Return a ramcade command in backticks, quoted so that it can be pasted into a shell."""
    plain = (word if isinstance(word, str) else PurePath(word).as_posix() for word in words)
    return f"`{shlex.join(['ramcade', *plain])}`"
