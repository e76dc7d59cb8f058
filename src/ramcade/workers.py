"""An object in a worker process, for code that holds the GIL, allows one instance to a process, or may crash.

The worker is a fresh interpreter, so the caller's script is not imported again. Requests and replies are pickles on its
standard input and output.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ramcade.errors import RamcadeError, wrap_user_errors
from ramcade.parallel import start_worker_process


class WorkerDiedError(RamcadeError):
    """A worker process has ended without a reply."""


class WorkerProcess:
    """Calls the methods of an object in a worker. With `send` and `receive` apart, workers run in parallel.

    Args:
        name: what messages call the object.
        create: a class or a function at the top of its module. The worker calls it with `arguments`.
    """

    def __init__(self, name: str, create: Callable[..., Any], *arguments: Any) -> None:
        self._name = name
        self._unanswered = 0
        self._process = start_worker_process(__name__)
        self.send("", create, *arguments)

    def send(self, method: str, *arguments: Any) -> None:
        assert self._process.stdin
        self._unanswered += 1
        with suppress(OSError):  # `receive` reports a process that has died.
            self._process.stdin.write(pickle.dumps((method, arguments)))
            self._process.stdin.flush()

    def receive(self) -> Any:
        """Return the result of the latest request, or raise the first error among those not yet answered."""
        assert self._process.stdout
        result = None
        while self._unanswered:
            try:
                result, problem = pickle.load(self._process.stdout)
            except (EOFError, pickle.UnpicklingError):
                self._process.kill()
                raise WorkerDiedError(
                    f"The process of {self._name} ended with status {self._process.wait()}."
                ) from None
            self._unanswered -= 1
            if problem:
                raise RamcadeError(problem)
        return result

    def __getattr__(self, method: str) -> Any:
        def call(*arguments: Any) -> Any:
            self.send(method, *arguments)
            return self.receive()

        return call

    def close(self) -> None:
        with suppress(OSError), self._process:  # Leaving the block closes its pipes, and waits for it.
            pass

    def kill(self) -> None:
        """End the process at once, without closing its object."""
        self._process.kill()
        self.close()


def stop_workers(workers: list[WorkerProcess], parent: int) -> None:
    """End these workers and empty the list, unless this is a fork of the process `parent`, which started them."""
    while workers and parent == os.getpid():
        workers.pop().kill()


def _serve() -> None:
    """Run the worker's main loop, until its input closes."""
    # A scheduler may signal every process of a job. That is for the parent, which may want to finish a step and save.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, frame: None)  # SIG_IGN would pass to its children.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the object prints must not be read as a reply.
    served: Any = None
    try:
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                with wrap_user_errors("The env's process"):
                    if method:
                        reply = pickle.dumps((getattr(served, method)(*arguments), ""))
                    else:
                        served = arguments[0](*arguments[1:])
                        reply = pickle.dumps((None, ""))
            except RamcadeError as error:
                reply = pickle.dumps((None, str(error)))
            replies.write(reply)
            replies.flush()
    finally:
        if hasattr(served, "close"):
            served.close()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve()
