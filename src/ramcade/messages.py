"""Talking to the user along the way."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import PurePath


def say(text: str, quiet: bool = False) -> None:
    """On standard error. The work goes on even if nobody can be told."""
    with suppress(OSError):
        if not quiet:
            print(text, file=sys.stderr, flush=True)


def suggested(*words: str | os.PathLike[str]) -> str:
    """A ramcade command that can be pasted into a shell, whatever the names in it."""
    plain = (word if isinstance(word, str) else PurePath(word).as_posix() for word in words)
    return f"`{shlex.join(['ramcade', *plain])}`"
