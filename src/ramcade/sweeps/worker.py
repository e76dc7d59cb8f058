"""A worker process, which trains and evaluates one run after another.

It is a fresh interpreter that runs this module, so the caller's script is never imported again and needs no `__main__`
guard. It reads a line of JSON for each run, and replies with one. When its input closes, because the sweep was
interrupted or killed, or when it gets SIGTERM, it saves its run and exits.
"""

import _thread
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

from ramcade.errors import RamcadeError
from ramcade.parallel import start_worker_process

LOG = "sweep.log"


class Worker(Protocol):
    def finish(self, folder: Path, episodes: int, share: float | None = None) -> str:
        """Have `finish_run` train and evaluate a run. Return what went wrong, or "" if nothing did."""

    def stop(self) -> None:
        """Save the run under way, and make `finish` return. Any thread may call this."""

    def close(self) -> None: ...


class LocalWorker:
    """Passes runs to a worker process on this machine, and starts a new one if it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._lock = threading.Lock()

    def finish(self, folder: Path, episodes: int, share: float | None = None) -> str:
        with self._lock:
            if self._stopped:
                return "It was interrupted."
            if self._process is None or self._process.poll() is not None:
                self._reap()
                self._process = start_worker_process(__name__)
            process = self._process
            assert process.stdin and process.stdout
            with suppress(OSError):  # A process that has died is reported below.
                process.stdin.write(json.dumps([str(folder.resolve()), episodes, share]).encode() + b"\n")
                process.stdin.flush()
        if reply := process.stdout.readline():
            return str(json.loads(reply))
        return f"Its process ended with status {process.wait()}. If memory ran out, use fewer --workers. See its {LOG}."

    def stop(self) -> None:
        with self._lock, suppress(OSError):
            self._stopped = True
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        self._reap()

    def _reap(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # Leaving the block closes its pipes and waits for it.
                pass


def _serve() -> None:
    """Run the worker process's main loop."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What an env prints must not be read as a reply.
    from ramcade.sweeps.job import finish_run

    jobs: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        _thread.interrupt_main(signal.SIGTERM)  # Unlike a second Ctrl-C, a second SIGTERM lets the saving finish.
        jobs.put("")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=listen, daemon=True).start()
    while line := jobs.get():
        folder, episodes, share = json.loads(line)
        try:
            with Path(folder, LOG).open("ab") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            finish_run(Path(folder), episodes, share)
            problem = ""
        except Exception as error:
            traceback.print_exc()
            unexpected = f"{type(error).__name__}: {error}. Its {LOG} has the traceback."
            problem = str(error) if isinstance(error, RamcadeError) else unexpected
        sys.stdout.flush()
        print(json.dumps(problem), file=replies)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        _serve()
