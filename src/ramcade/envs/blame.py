"""Wording a failure of the user's own code, be it an env or a policy."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ramcade.errors import RamcadeError

_LIBRARIES = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen")


def explain(who: str, error: BaseException, advice: str = "") -> str:
    """Describe an exception, with the last line of the user's that was running, or else with the advice."""
    theirs = [at for at in traceback.extract_tb(error.__traceback__) if not at.filename.startswith(_LIBRARIES)]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else advice and f". {advice}"
    return f"{who} raised {type(error).__name__}: {error}{place}"


@contextmanager
def blamed(who: str, advice: str = "") -> Iterator[None]:
    """Turn any exception into a RamcadeError that `explain` words."""
    try:
        yield
    except RamcadeError:
        raise
    except (Exception, SystemExit) as error:
        raise RamcadeError(explain(who, error, advice)) from error
