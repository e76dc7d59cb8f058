"""The requests about runs: starting, stopping and resuming training, curves, and downloads."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ramcade.errors import RamcadeError, choose
from ramcade.files import MIB, file_stem, read_bytes
from ramcade.runs.run import CONFIG, POLICY, Run, is_locked
from ramcade.runs.train import RUNS
from ramcade.studio.adapters import ADAPTERS, Json
from ramcade.studio.folders import JOB, Folders
from ramcade.studio.jobs import Job, TemporaryJobs
from ramcade.studio.views import Binary
from ramcade.studio.worker import VIDEO

Minutes = Annotated[float, Field(gt=0, le=24 * 60)]
SAVE_SECONDS = 4
"""Each checkpoint publishes a policy for the page to play."""
MAX_CURVE_POINTS = 300
MAX_DOWNLOAD_BYTES = 1024 * MIB


class Runs:
    def __init__(self, folders: Folders, jobs: TemporaryJobs) -> None:
        self._folders = folders
        self._jobs = jobs
        self._baseline_key = ""

    def runs(self) -> list[Json]:
        """Return a description of each run in the folders."""
        return [describe_run(name, path) for name, path in self._folders.find("run").items()]

    def curve(self, run: str) -> Json:
        """Return a run's learning curve, and random play's means once they are known."""
        opened = Run.open(self._path(run))
        rows = [row for row in opened.iter_metrics() if row["mean_return"] is not None]
        if len(rows) > MAX_CURVE_POINTS:
            rows = [rows[index] for index in np.linspace(0, len(rows) - 1, MAX_CURVE_POINTS, dtype=int)]
        curve = {key: [row.get(key) for row in rows] for key in ("steps", "mean_return", "success_rate", "mean_score")}
        try:
            task = opened.task
        except RamcadeError:  # Its game is not at hand, and its curves can be shown all the same.
            return curve | {"has_success": True, "random": None}
        # Looking at a run must not start another package's env.
        random = self._baseline(run, opened) if task.backend in ADAPTERS else None
        return curve | {"has_success": task.has_success, "random": random}

    def stop(self, run: str) -> None:
        """Stop a run that the studio started. It saves first."""
        Job(self._path(run) / JOB).stop()

    def resume(self, run: str, minutes: Minutes) -> None:
        """Train a run for so many minutes more."""
        path = self._path(run)
        if is_training(path):
            raise RamcadeError(f"{run} is training already.")
        Job(self._folders.require_inside(path / JOB)).start("resume", {"run": Run.open(path), "minutes": minutes})

    def policy_file(self, run: str) -> Binary:
        """Return the file of a run's best policy."""
        return Binary(read_bytes(self._folders.require_inside(self._path(run) / POLICY), "policy", MAX_DOWNLOAD_BYTES))

    def start_video(self, run: str) -> str:
        """Start to make a video of a run's best policy, and return the job's key."""
        return self._jobs.start(f"video of {run}", "video", {"run": self._path(run)})

    def video_file(self, job: str) -> Binary:
        return Binary(read_bytes(self._jobs[job].folder / VIDEO, "video", MAX_DOWNLOAD_BYTES))

    def _path(self, run: str) -> Path:
        return choose("run", run, self._folders.find("run"))

    def _baseline(self, name: str, run: Run) -> Json | None:
        """Return random play's means in a run's task, or None meanwhile. Only one run's are worked out at a time."""
        key = f"random play in {name} {hash(run.config.task.model_dump_json())}"
        if self._baseline_key not in ("", key):
            self._jobs[self._baseline_key].stop()
        self._baseline_key = key
        if key not in self._jobs or self._jobs[key].status().state == "stopped":
            self._jobs.start(key, "baseline", {"run": run})
        return self._jobs[key].status().result


def start_training(folders: Folders, game: str, options: dict[str, Any]) -> str:
    """Start to train in a new folder, or in one whose training never began, and return the run's name."""
    root = folders.roots[0]
    parent = root if root.name == RUNS else root / RUNS
    number = 1
    while not _is_vacant(folder := parent / f"{file_stem(Path(game).stem)}-{number}"):
        number += 1
    arguments = options | {"game": game, "out": folder, "save_seconds": SAVE_SECONDS}
    Job(folders.require_inside(folder / JOB)).start("train", arguments)
    return folders.name(folder)


def is_training(path: Path) -> bool:
    return Job(path / JOB).is_running or is_locked(path)


def describe_run(name: str, path: Path) -> Json:
    """Return what the list of runs shows of one. `job` is the status of the last job that the studio gave it."""
    job = Job(path / JOB).status().model_dump() if (path / JOB).exists() else None
    description = {"name": name, "job": job, "training": is_training(path)}
    if not (path / CONFIG).exists():
        return description
    try:
        config = Run.open(path).config
    except RamcadeError as error:
        return description | {"problem": str(error)}
    policy_time = (path / POLICY).stat().st_mtime if (path / POLICY).exists() else None
    return description | {"game": Path(config.task.game).name, "agent": config.agent, "policy_time": policy_time}


def _is_vacant(folder: Path) -> bool:
    if not folder.exists():
        return True
    return folder.is_dir() and [path.name for path in folder.iterdir()] == [JOB] and not is_training(folder)
