"""Jobs: training, drafting and other long work, each in a process of its own.

Every job has the same command line, and reads what to do from its standard input. It reports through the files in its
folder, so that a later server can follow it, and stop it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from ramcade.config import Model
from ramcade.errors import RamcadeError, choose
from ramcade.files import KIB, read_json, reading, write_bytes

COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "ramcade.studio.worker")
"""`-P` keeps it from importing anything from the working folder."""
LOG, PROCESS, STOP, RESULT = "log.txt", "process.json", "stop", "result.json"
CLOCK_TOLERANCE = 2
"""The seconds by which a process's time of creation may seem to move as the system's clock is adjusted."""


class JobStatus(Model):
    state: Literal["running", "stopping", "done", "stopped", "failed"]
    message: str = ""
    """The job's latest line of progress, or why it failed."""
    result: dict[str, Any] | None = None


class _Process(Model):
    pid: int
    created: float


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, name: str, arguments: dict[str, Any]) -> None:
        """Start one of `worker.JOBS`. Closing the page or the server does not end it."""
        with reading(self.folder):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(parents=True)
            with (self.folder / LOG).open("wb") as log:
                process = subprocess.Popen(
                    COMMAND,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        identity = _Process(pid=process.pid, created=psutil.Process(process.pid).create_time())
        write_bytes(self.folder / PROCESS, identity.model_dump_json().encode())
        order = json.dumps({"folder": self.folder, "name": name, "arguments": arguments}, default=os.fspath)
        threading.Thread(target=process.communicate, args=(order.encode(),), daemon=True).start()

    @property
    def is_running(self) -> bool:
        with suppress(RamcadeError, psutil.Error, ValueError, OverflowError):
            identity = _Process.parse(read_json(self.folder / PROCESS, "job"), "")
            process = psutil.Process(identity.pid)
            is_same = abs(process.create_time() - identity.created) < CLOCK_TOLERANCE
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        return False

    def stop(self) -> None:
        """Ask the job to stop, as Ctrl-C would."""
        if self.is_running:
            write_bytes(self.folder / STOP, b"")

    def status(self) -> JobStatus:
        if self.is_running:
            return JobStatus(
                state="stopping" if (self.folder / STOP).exists() else "running", message=self._last_line()
            )
        with suppress(RamcadeError):
            return JobStatus.parse(read_json(self.folder / RESULT, "job"), "")
        return JobStatus(state="failed", message=f"Its process ended unexpectedly. {self._last_line()}")

    def _last_line(self) -> str:
        with suppress(OSError, IndexError), (self.folder / LOG).open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - 4 * KIB, 0))
            return log.read().decode(errors="replace").splitlines()[-1]
        return ""


class TemporaryJobs:
    """The jobs that end with the server. Each has a key, such as "video of runs/mario"."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="ramcade-jobs-", ignore_cleanup_errors=True)
        self._jobs: dict[str, Job] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._jobs

    def __getitem__(self, key: str) -> Job:
        return choose("job", key, self._jobs)

    def start(self, key: str, name: str, arguments: dict[str, Any]) -> str:
        """Start a job, unless the one with this key is running. Return the key."""
        job = self._jobs.setdefault(key, Job(Path(self._folder.name, str(len(self._jobs)))))
        if not job.is_running:
            job.start(name, arguments)
        return key

    def close(self) -> None:
        """Remove the jobs' folders, which stops them."""
        self._folder.cleanup()
