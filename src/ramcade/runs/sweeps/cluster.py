"""Runs on a Ray cluster. No disk is shared: a run's files and its ROM travel to a node, and its files come back.

They come back while it trains too, so that a run whose node dies goes on elsewhere from its last checkpoint.
"""

import json
import logging
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ramcade.errors import RamcadeError, missing_extra
from ramcade.files import write_bytes
from ramcade.games.roms import find_rom
from ramcade.runs.folder import PLAN, POLICY, Run
from ramcade.runs.results import RESULT
from ramcade.runs.storage import CHECKPOINTS, fetch, store
from ramcade.runs.sweeps.worker import LocalWorker

FETCH_SECONDS = 30.0
POLL_SECONDS = 0.5
CONNECT_SECONDS = 5
PATIENCE_SECONDS = 60
ATTEMPTS = 4

Files = dict[str, bytes]


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Join a cluster, and yield how many cores it has. A caller who has joined one already stays in it."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise missing_extra("ray", "A sweep on a cluster") from None
    if joining := not ray.is_initialized():
        try:
            if address != "auto":  # Ray would go on trying for minutes
                place = urlsplit(address if "://" in address else f"//{address}")
                if not place.hostname or not place.port:
                    raise ValueError("it is neither HOST:PORT nor auto")
                socket.create_connection((place.hostname, place.port), CONNECT_SECONDS).close()
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except ray.exceptions.RayError as error:  # such as a missing token, whose remedy Ray gives
            raise RamcadeError(f"Cannot join the Ray cluster at {address}: {error}") from error
        except (OSError, ValueError, RuntimeError) as error:
            raise RamcadeError(
                f"Cannot join a Ray cluster at {address}: {error}. Give the address that `ray start --head` printed."
            ) from error
    try:
        resources: Any = ray.cluster_resources
        yield int(resources().get("CPU", 0))
    finally:
        if joining:
            ray.shutdown()


class Guest:
    """One run's stay on a node, as a Ray actor."""

    def ready(self) -> None:
        """Answers once the cluster has found it a core."""

    def begin(self, files: Files, rom: tuple[str, bytes] | None, episodes: int) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ramcade-")
        self._folder = Path(self._scratch.name, "run")
        if rom:
            write_bytes(path := Path(self._scratch.name, "rom", rom[0]), rom[1])
            plan = json.loads(files[PLAN])
            plan["task"]["rom"] = str(path)
            files = files | {PLAN: json.dumps(plan).encode()}
        _unpack(files, self._folder)
        self._sent = _stamps(self._folder)
        self._worker = LocalWorker()
        self._outcome: Future[str] = ThreadPoolExecutor(1).submit(self._worker.finish, self._folder, episodes)

    def news(self, stopping: bool, with_files: bool) -> tuple[str | None, Files]:
        """What went wrong, once the run has ended; and the files that have changed."""
        if stopping:
            self._worker.stop()
        ended = bool(wait([self._outcome], POLL_SECONDS).done)
        files = _pack(self._folder, self._sent) if ended or with_files else {}
        if ended:
            self._worker.close()
            self._scratch.cleanup()
        files.pop(PLAN, None)  # it names this node's copy of the ROM
        return self._outcome.result() if ended else None, files


class RayWorker:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._stopped = say, threading.Event()

    def finish(self, folder: Path, episodes: int) -> str:
        import ray

        run = Run.open(folder)
        for attempt in range(1, ATTEMPTS + 1):
            actor: Any = ray.remote(Guest)
            guest = actor.options(num_cpus=run.plan.run.threads or 1, scheduling_strategy="SPREAD").remote()
            try:
                return self._follow(guest, run, episodes)
            except ray.exceptions.RayTaskError as error:  # the node is alive, and another try would end the same way
                return f"On its node: {error.cause}"
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                if attempt < ATTEMPTS:
                    self._say(f"{folder.name} lost its node, and goes on from its last checkpoint on another.")
            finally:
                ray.kill(guest)
        return f"The cluster lost it {ATTEMPTS} times: {cause} Check that each node has this version of ramcade."

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()

    def _follow(self, guest: Any, run: Run, episodes: int) -> str:
        import ray

        placed, task, rom = guest.ready.remote(), run.plan.task, None
        for polls in count(1):
            if ray.wait([placed], timeout=POLL_SECONDS)[0]:
                break
            if self._stopped.is_set():
                return "It was interrupted."
            if polls == round(PATIENCE_SECONDS / POLL_SECONDS):
                self._say(f"{run.path.name} is waiting for a node with {run.plan.run.threads or 1} of its cores free.")
        if task.on_console:
            path = find_rom(task.load_game(), task.rom, task.any_rom)
            rom = path.name, path.read_bytes()
        ray.get(guest.begin.remote(_pack(run.path, {}), rom, episodes))
        problem: str | None = None
        fetched = time.monotonic()
        while problem is None:
            if due := time.monotonic() - fetched >= FETCH_SECONDS:
                fetched = time.monotonic()
            problem, files = ray.get(guest.news.remote(self._stopped.is_set(), due))
            _unpack(files, run.path)
            if rom and POLICY in files:
                weights, facts = fetch(run.path / POLICY)
                store(run.path / POLICY, weights, facts | {"task": facts["task"] | {"rom": task.rom}})
        if not problem:
            (run.path / CHECKPOINTS[-1]).unlink(missing_ok=True)  # as its node has done
        return problem


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """The time and size of each file worth sending."""
    stamps = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a checkpoint is being replaced
            if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts):
                stamps[path.relative_to(folder).as_posix()] = path.stat().st_mtime_ns, path.stat().st_size
    if CHECKPOINTS[0] in stamps:
        stamps.pop(CHECKPOINTS[-1], None)
    return stamps


def _pack(folder: Path, sent: dict[str, tuple[int, int]]) -> Files:
    """The files that differ from `sent`, which is brought up to date.

    Checkpoints are read before the logs, which must reach at least as far as they do.
    """
    files = {}
    for checkpoints in (True, False):
        for name, stamp in _stamps(folder).items():
            if (name in CHECKPOINTS) == checkpoints and sent.get(name) != stamp:
                with suppress(FileNotFoundError):
                    files[name], sent[name] = (folder / name).read_bytes(), stamp
    return files


def _unpack(files: Files, folder: Path) -> None:
    """The logs first, then the checkpoint, then the result: a run that is cut off between two of them still resumes."""
    for name in sorted(files, key=lambda name: (name == RESULT, name in CHECKPOINTS)):
        write_bytes(folder / name, files[name])
