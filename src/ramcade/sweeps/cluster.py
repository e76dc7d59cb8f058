"""Training on a Ray cluster. No disk is shared: a run's files and its ROM are sent to a node, and its files sent back.

They are also fetched during training, so that a run whose node dies resumes elsewhere from its last checkpoint.
"""

import json
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from ramcade.files import write_bytes
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.config import RunSettings
from ramcade.runs.evaluation import EVALUATION
from ramcade.runs.run import ACTIVITY, CONFIG, POLICY, Run
from ramcade.sweeps.worker import LocalWorker
from ramcade.tasks.portable import to_stored
from ramcade.tasks.resolve import task_type
from ramcade.tasks.roms import locate_rom
from ramcade.tensor_file import load_tensors, save_tensors

FETCH_SECONDS = 30.0
POLL_SECONDS = 0.5
WAITING_NOTICE_SECONDS = 60
MAX_ATTEMPTS = 4
AFTER_CHECKPOINT = (POLICY, ACTIVITY)
"""Written after each checkpoint. `resume` refuses a run that has these and no checkpoint."""

Files = dict[str, bytes]
"""The contents of files, by their path in the run's folder."""
Stamps = dict[str, tuple[int, int]]
"""The modification time and size of files."""


def resources(settings: RunSettings) -> dict[str, int]:
    """Return what a run needs of its node, as the options of a Ray actor."""
    return {"num_cpus": settings.threads or 1, "num_gpus": int(settings.device.lower().startswith("cuda"))}


class RemoteWorker:
    """A Ray actor that trains one run on its node, in a temporary folder."""

    def ready(self) -> None:
        """Do nothing. The call returns once the cluster has scheduled the actor."""

    def start(self, files: Files, rom: tuple[str, bytes] | None, episodes: int, share: float | None) -> None:
        """Write a run's files and its ROM, given as a name and contents, and start training in the background."""
        self._scratch = tempfile.TemporaryDirectory(prefix="ramcade-")
        self._folder = Path(self._scratch.name, "run")
        if rom:
            name, data = rom
            path = Path(self._scratch.name, "rom", name)
            write_bytes(path, data)
            config = json.loads(files[CONFIG])
            config["task"]["rom"] = str(path)
            files = files | {CONFIG: json.dumps(config).encode()}
        _write_files(files, self._folder)
        self._sent = _stamps(self._folder)
        self._worker = LocalWorker()
        self._outcome: Future[str] = ThreadPoolExecutor(1).submit(self._worker.finish, self._folder, episodes, share)

    def poll(self, stopping: bool, with_files: bool) -> tuple[str | None, Files]:
        """Return what `Worker.finish` returned, or None while the run goes on, and the files that have changed."""
        if stopping:
            self._worker.stop()
        ended = bool(wait([self._outcome], POLL_SECONDS).done)
        files = _read_changed(self._folder, self._sent) if ended or with_files else {}
        if ended:
            self._worker.close()
            self._scratch.cleanup()
        files.pop(CONFIG, None)  # It names this node's copy of the ROM.
        return self._outcome.result() if ended else None, files


class RayWorker:
    """Passes each run to a RemoteWorker, and tries another node if that one is lost."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._stopped = threading.Event()

    def finish(self, folder: Path, episodes: int, share: float | None = None) -> str:
        import ray

        run = Run.open(folder)
        for attempt in range(1, MAX_ATTEMPTS + 1):
            actor_type: Any = ray.remote(RemoteWorker)
            actor = actor_type.options(**resources(run.config.run), scheduling_strategy="SPREAD").remote()
            try:
                return self._train_on(actor, run, episodes, share)
            except ray.exceptions.RayTaskError as error:  # The node is alive, and a retry would fail the same way.
                return f"On its node: {error.cause}"
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                if attempt < MAX_ATTEMPTS:
                    self._say(f"{folder.name} lost its node, and goes on from its last checkpoint on another.")
            finally:
                ray.kill(actor)
        return f"The cluster lost it {MAX_ATTEMPTS} times: {cause} Check that each node has this version of ramcade."

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self.stop()

    def _train_on(self, actor: Any, run: Run, episodes: int, share: float | None) -> str:
        """Send a run to an actor, and fetch its files until it ends. Return what went wrong, or "" if nothing did."""
        import ray

        if not self._wait_until_scheduled(actor, run):
            return "It was interrupted."
        task = run.config.task
        rom = None
        if task_type(task).has_game_file:
            path = locate_rom(task)
            rom = path.name, path.read_bytes()
        ray.get(actor.start.remote(_read_changed(run.path, {}), rom, episodes, share))

        problem: str | None = None
        trained = False
        fetched_at = time.monotonic()
        while problem is None:
            fetch_is_due = time.monotonic() - fetched_at >= FETCH_SECONDS
            if fetch_is_due:
                fetched_at = time.monotonic()
            problem, files = ray.get(actor.poll.remote(self._stopped.is_set(), fetch_is_due))
            _write_files(files, run.path)
            trained = trained or CHECKPOINTS[0] in files
            if rom and POLICY in files:  # The policy must name this machine's ROM and game folder.
                weights, metadata = load_tensors(run.path / POLICY)
                save_tensors(run.path / POLICY, weights, metadata | {"task": to_stored(task)})
        if trained and not problem:
            (run.path / CHECKPOINTS[-1]).unlink(missing_ok=True)  # The node has deleted its copy too.
        return problem

    def _wait_until_scheduled(self, actor: Any, run: Run) -> bool:
        """Wait for a node to take the actor. Return False if the sweep is stopped first."""
        import ray

        ready = actor.ready.remote()
        polls = 0
        while not ray.wait([ready], timeout=POLL_SECONDS)[0]:
            if self._stopped.is_set():
                return False
            polls += 1
            if polls == round(WAITING_NOTICE_SECONDS / POLL_SECONDS):
                needs = resources(run.config.run)
                gpu = " and a GPU" if needs["num_gpus"] else ""
                self._say(f"{run.path.name} is waiting for a node with {needs['num_cpus']} of its cores{gpu} free.")
        return True


def _stamps(folder: Path) -> Stamps:
    """Return the stamps of the files worth sending: all but hidden ones and a spare checkpoint."""
    stamps = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # A checkpoint is being replaced.
            if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts):
                stamps[path.relative_to(folder).as_posix()] = path.stat().st_mtime_ns, path.stat().st_size
    if CHECKPOINTS[0] in stamps:
        stamps.pop(CHECKPOINTS[-1], None)
    return stamps


def _read_changed(folder: Path, sent: Stamps) -> Files:
    """Return the files whose stamps differ from `sent`, and update `sent`.

    The policy is read before its checkpoint, and that before the logs, so each is at least as recent as the one before.
    """
    files = {}
    for group in (AFTER_CHECKPOINT, CHECKPOINTS, None):
        for name, stamp in _stamps(folder).items():
            wanted = name in group if group else name not in (*AFTER_CHECKPOINT, *CHECKPOINTS)
            if wanted and sent.get(name) != stamp:
                with suppress(FileNotFoundError):
                    files[name] = (folder / name).read_bytes()
                    sent[name] = stamp
    return files


def _write_files(files: Files, folder: Path) -> None:
    """Write the logs, the checkpoint, the policy and the evaluation in that order, so that a partial copy resumes."""
    for name in sorted(files, key=lambda name: (name == EVALUATION, name in AFTER_CHECKPOINT, name in CHECKPOINTS)):
        write_bytes(folder / name, files[name])
