"""Numba plumbing: inner functions, and entry points with a cache that cannot go stale."""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_type_hints

import numpy as np
from numba import njit, typeof
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from ramcade.log import say

F = TypeVar("F", bound=Callable[..., Any])

if TYPE_CHECKING:
    wide = narrow = unsigned = int
    single = float

    def leading_zeros(bits: int) -> int: ...
    def trailing_zeros(bits: int) -> int: ...
else:
    from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros  # noqa: F401 (of 64 bits, when compiled)

    wide = np.int64  # Compiled, arithmetic on bytes is unsigned, and mixing it with signed numbers gives floats.
    narrow, single = np.int32, np.float32  # Twice as many fit in a vector, but a bare literal widens them again.
    unsigned = np.uint64  # Such an index is not tested for counting from the end.


def fields(record: type) -> dict[str, Any]:
    """What each field of a class is `Annotated` with."""
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(record, include_extras=True).items()}


def record_dtype(record: type) -> np.dtype[Any]:
    """The NumPy record that a class describes. Each field's annotation has a `dtype` and a `shape`."""
    layout = [(name, field.dtype, field.shape) for name, field in fields(record).items()]
    return np.dtype((np.record, np.dtype(layout, align=True)))


def inline(function: F) -> F:
    """Mark a function as part of whichever compiled function calls it. It stays callable as plain Python."""
    return cast(F, register_jitable(forceinline=True, no_cfunc_wrapper=True)(function))


def outline(function: F) -> F:
    """As `inline`, for a function that is large or has many callers: it is compiled once, and called."""
    return cast(F, register_jitable(no_cfunc_wrapper=True)(function))


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL.

    Numba's cache notices changes to the function's own file only, and ignores NUMBA_BOUNDSCHECK. So the cache file is
    named after a digest of the whole folder: everything that is compiled in, constants too, must live there.
    """
    folder = Path(inspect.getfile(function)).parent
    sources = [*sorted([*folder.glob("*.py"), *folder.glob("*.toml")]), Path(__file__)]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + os.getenv("NUMBA_BOUNDSCHECK", "").encode())
    function.__qualname__ += f"_{digest.hexdigest()[:16]}"
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # Nowhere is writable: compile on every start.
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that a damaged file or a full disk costs only a compile."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def prepare(function: Any, arguments: tuple[Any, ...], what: str) -> None:
    """Load an entry point from the cache, or else compile it and say so, since that takes a while."""
    if function.overloads:
        return
    with event.install_listener("numba:compile", _Announcer(function, what)):
        function.compile(tuple(map(typeof, arguments)))


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, function: Any, what: str) -> None:
        self.function, self.what = function, what

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self.function:
            say(f"Compiling {self.what}. This happens once.")

    def on_end(self, ended: Any) -> None:
        pass
