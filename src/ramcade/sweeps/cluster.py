"""Runs on a Ray cluster. No disk is shared: a run's files and its ROM travel to a node, and its files come back.

They come back while it trains too, so that a run whose node dies goes on elsewhere from its last checkpoint.
"""

import json
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from ramcade.files import write_bytes
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.config import RunSettings
from ramcade.runs.evaluation import EVALUATION
from ramcade.runs.run import ACTIVITY, CONFIG, POLICY, Run
from ramcade.sweeps.worker import LocalWorker
from ramcade.tasks.portable import to_stored
from ramcade.tasks.roms import locate_rom
from ramcade.tensor_file import load_tensors, save_tensors

FETCH_SECONDS = 30.0
POLL_SECONDS = 0.5
PATIENCE_SECONDS = 60
ATTEMPTS = 4
PUBLISHED = (POLICY, ACTIVITY)
"""Written after each checkpoint. `resume` refuses a run that has these and no checkpoint."""

Files = dict[str, bytes]


def resources(settings: RunSettings) -> dict[str, int]:
    """Return what a run needs of its node, as the options of a Ray actor."""
    return {"num_cpus": settings.threads or 1, "num_gpus": int(settings.device.lower().startswith("cuda"))}


class Guest:
    """One run's stay on a node, as a Ray actor."""

    def ready(self) -> None:
        """Answers once the cluster has found it a core."""

    def begin(self, files: Files, rom: tuple[str, bytes] | None, episodes: int) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="ramcade-")
        self._folder = Path(self._scratch.name, "run")
        if rom:
            write_bytes(path := Path(self._scratch.name, "rom", rom[0]), rom[1])
            plan = json.loads(files[CONFIG])
            plan["task"]["rom"] = str(path)
            files = files | {CONFIG: json.dumps(plan).encode()}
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
        files.pop(CONFIG, None)  # it names this node's copy of the ROM
        return self._outcome.result() if ended else None, files


class RayWorker:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._stopped = say, threading.Event()

    def finish(self, folder: Path, episodes: int) -> str:
        import ray

        run = Run.open(folder)
        for attempt in range(1, ATTEMPTS + 1):
            actor: Any = ray.remote(Guest)
            guest = actor.options(**resources(run.config.run), scheduling_strategy="SPREAD").remote()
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

        placed, task, rom = guest.ready.remote(), run.config.task, None
        for polls in count(1):
            if ray.wait([placed], timeout=POLL_SECONDS)[0]:
                break
            if self._stopped.is_set():
                return "It was interrupted."
            if polls == round(PATIENCE_SECONDS / POLL_SECONDS):
                needs = resources(run.config.run)
                gpu = " and a GPU" if needs["num_gpus"] else ""
                self._say(f"{run.path.name} is waiting for a node with {needs['num_cpus']} of its cores{gpu} free.")
        if task.on_console:
            path = locate_rom(task)
            rom = path.name, path.read_bytes()
        ray.get(guest.begin.remote(_pack(run.path, {}), rom, episodes))
        problem: str | None = None
        trained = False
        fetched = time.monotonic()
        while problem is None:
            if due := time.monotonic() - fetched >= FETCH_SECONDS:
                fetched = time.monotonic()
            problem, files = ray.get(guest.news.remote(self._stopped.is_set(), due))
            _unpack(files, run.path)
            trained = trained or CHECKPOINTS[0] in files
            if rom and POLICY in files:  # so that the policy finds this machine's ROM and game folder
                weights, facts = load_tensors(run.path / POLICY)
                save_tensors(run.path / POLICY, weights, facts | {"task": to_stored(task)})
        if trained and not problem:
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

    The policy is read before its checkpoint, and that before the logs, so each reaches as far as the one before.
    """
    files = {}
    for group in (PUBLISHED, CHECKPOINTS, None):
        for name, stamp in _stamps(folder).items():
            wanted = name in group if group else name not in (*PUBLISHED, *CHECKPOINTS)
            if wanted and sent.get(name) != stamp:
                with suppress(FileNotFoundError):
                    files[name], sent[name] = (folder / name).read_bytes(), stamp
    return files


def _unpack(files: Files, folder: Path) -> None:
    """Write the logs, the checkpoint, the policy and the result in that order, so that a run cut off resumes."""
    for name in sorted(files, key=lambda name: (name == EVALUATION, name in PUBLISHED, name in CHECKPOINTS)):
        write_bytes(folder / name, files[name])
