"""The Run: one folder with the config, game file, logs, checkpoints and best policy of one training."""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import MIB, PathLike, read_bytes, read_json, read_text, reading, write_bytes
from ramcade.log import suggested
from ramcade.policies.files import load_policy
from ramcade.policies.policy import Policy
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.config import FORMAT, RunConfig
from ramcade.runs.logs import Row, is_episode_row, is_metrics_row, read_rows
from ramcade.tasks.base import Task
from ramcade.tasks.recording import SUFFIX, Recording
from ramcade.tasks.resolve import resolve, task_type
from ramcade.tasks.states import MAX_STATE
from ramcade.tasks.user_code import keep_copies

CONFIG, GAME, POLICY, STARTS = "run.json", "game.toml", "policy.safetensors", "starts"
METRICS, EPISODES, ACTIVITY, DEMOS = "metrics.jsonl", "episodes.jsonl", "activity.json", "demos"
LOCK = ".lock"
LOCK_SECONDS = 0.3
"""How long to wait for the lock, which `is_locked` holds for a moment."""
MAX_CONFIG_BYTES = 4 * MIB


@dataclass(frozen=True)
class Run:
    """A run's folder, as `train` and `resume` return it. It can be passed wherever a path can."""

    path: Path
    config: RunConfig

    @classmethod
    def open(cls, path: PathLike) -> "Run":
        folder = Path(path).expanduser()
        with reading(folder):
            is_run = (folder / CONFIG).is_file()
        if not is_run:
            raise RamcadeError(f"{folder} is not a run: it has no {CONFIG}. Give the folder that `train` printed.")
        data = read_json(folder / CONFIG, "run's settings", MAX_CONFIG_BYTES, FORMAT)
        config = RunConfig.parse(data, str(folder / CONFIG))
        if task_type(config.task).has_game_file:
            states = {name: str((folder / copy).resolve()) for name, copy in config.task.states.items()}
            task = config.task.replace(source=read_text(folder / GAME, "game file"), states=states)
            config = config.replace(task=task)
        return cls(folder, config)

    @classmethod
    def create(cls, folder: Path, config: RunConfig, demos: Sequence[Recording] = ()) -> "Run":
        """Write a new run's folder, with its own copies of the game file, the save states and the demonstrations."""
        for number, recording in enumerate(demos, 1):
            recording.save(folder / DEMOS / f"{number:05}{SUFFIX}")
        if config.task.source is not None:
            write_bytes(folder / GAME, config.task.source.encode())
        copies = {}
        for name, state in resolve(config.task).state_files().items():
            copies[name] = f"{STARTS}/{config.task.start.index(name)}.state"
            write_bytes(folder / copies[name], read_bytes(state, "save state", MAX_STATE))
        keep_copies(config.code, folder)
        stored = config.replace(task=config.task.replace(source=None, states=copies))
        write_bytes(folder / CONFIG, stored.model_dump_json(indent=2).encode())
        return cls.open(folder)

    def with_config(self, config: RunConfig) -> "Run":
        """Store other limits for the run, or other versions of the user's code, and return it."""
        keep_copies(config.code, self.path)
        stored = read_json(self.path / CONFIG, "run's settings", MAX_CONFIG_BYTES)
        stored |= config.model_dump(include={"agent", "run", "settings"})
        stored["task"]["game"] = config.task.game
        write_bytes(self.path / CONFIG, json.dumps(stored, indent=2).encode())
        return Run(self.path, config)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def task(self) -> Task:
        return resolve(self.config.task)

    def policy(self) -> Policy:
        """Return the best policy."""
        if self.config.external:
            raise RamcadeError(f"{self.path} was logged by your own training loop, so it holds no policy.")
        if not (self.path / POLICY).exists():
            raise RamcadeError(f"The run {self.path} has saved no policy yet. Go on with {suggested('resume', self)}.")
        return load_policy(self.path / POLICY, self.config.task)

    def demos(self) -> list[Recording]:
        folder = self.path / DEMOS
        with reading(folder):  # `glob` would take a folder that it cannot read for an empty one.
            paths = sorted(folder.iterdir()) if folder.is_dir() else []
        return [Recording.load(path) for path in paths if path.match(f"[0-9]*{SUFFIX}")]

    # Reading the logs

    @property
    def steps(self) -> int:
        """The env steps that have been logged."""
        return int(self._greatest("steps"))

    @property
    def seconds(self) -> float:
        """The training time that has been logged."""
        return self._greatest("seconds")

    def metrics(self) -> list[Row]:
        """Return one row for each training iteration."""
        return list(self.iter_metrics())

    def episodes(self) -> list[Row]:
        """Return one row for each training episode."""
        return list(self.iter_episodes())

    def iter_metrics(self) -> Iterator[Row]:
        """Yield the rows of `metrics` one at a time."""
        return read_rows(self.path / METRICS, is_metrics_row)

    def iter_episodes(self) -> Iterator[Row]:
        """Yield the rows of `episodes` one at a time, for a log that is too long to hold."""
        return read_rows(self.path / EPISODES, is_episode_row)

    def activity(self) -> dict[int, int]:
        """Return, for each address whose byte has changed in training, on how many steps it did."""
        path = self.path / ACTIVITY
        if not path.is_file():
            return {}
        try:
            return {int(address, 16): int(count) for address, count in json.loads(read_text(path, "activity")).items()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise RamcadeError(f"{path} is damaged. `ramcade resume` writes it again.") from None

    def _greatest(self, metric: str) -> float:
        return float(max((row[metric] for row in self.iter_metrics()), default=0))

    # Writing the logs. A failure is only a warning, since training should go on.

    def log(self, name: str, rows: Iterable[Row]) -> None:
        """Append all of the rows to a log, or none of them."""
        sizes = self.log_sizes()
        try:
            with (self.path / name).open("ab") as file:
                file.write(b"".join(json.dumps(row).encode() + b"\n" for row in rows))
        except OSError as error:
            with suppress(OSError):
                self.truncate_logs(sizes)
            warnings.warn(f"Cannot write to {self.path / name}: {error.strerror}.", RamcadeWarning, stacklevel=1)

    def save_activity(self, counts: dict[int, int]) -> None:
        try:
            write_bytes(self.path / ACTIVITY, json.dumps({f"{key:#06x}": n for key, n in counts.items()}).encode())
        except RamcadeError as error:
            warnings.warn(str(error), RamcadeWarning, stacklevel=1)

    def log_sizes(self) -> dict[str, int]:
        return {name: (self.path / name).stat().st_size for name in (METRICS, EPISODES) if (self.path / name).is_file()}

    def truncate_logs(self, sizes: dict[str, int]) -> None:
        """Drop what was logged after a checkpoint, since it is about to be played again."""
        for name, size in self.log_sizes().items():
            with (self.path / name).open("rb+") as file:
                kept = file.truncate(min(size, sizes.get(name, 0)))
                file.seek(max(kept - 1, 0))
                if file.read() not in (b"", b"\n"):  # A log that ends mid-row must not spoil the next row too.
                    file.write(b"\n")


def check_vacant(folder: Path) -> None:
    """Refuse a folder in which a new run would replace anything."""
    with reading(folder):
        if folder.exists() and not folder.is_dir():
            raise RamcadeError(f"{folder} is a file, and a run needs a folder. Use another --out.")
        names = (CONFIG, GAME, POLICY, *CHECKPOINTS, METRICS, EPISODES, STARTS, ACTIVITY, DEMOS)
        taken = [name for name in names if (folder / name).exists()]
    if CONFIG in taken:
        raise RamcadeError(
            f"{folder} already holds a run. Go on with {suggested('resume', folder)}, or use another --out."
        )
    if taken:
        raise RamcadeError(f"A run in {folder} would overwrite the {taken[0]} that is there. Use another --out.")


def is_locked(folder: Path) -> bool:
    """Return whether a process is training in a folder."""
    try:
        if (folder / LOCK).exists():
            FileLock(folder / LOCK).acquire(blocking=False).lock.release()
    except OSError as error:
        return isinstance(error, Timeout)
    return False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run's folder against other processes."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / LOCK).acquire(timeout=LOCK_SECONDS)
    except Timeout:
        raise RamcadeError(f"Another process is training in {folder}. Stop it first, or use another folder.") from None
    except OSError as error:
        raise RamcadeError(f"Cannot write in {folder}: {error.strerror}. Use another folder.") from error
    with held:
        yield
