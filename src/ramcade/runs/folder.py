"""The Run: one folder with the settings, game file, logs, checkpoints and best policy of one training."""

import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import Field

from ramcade.envs.starts import state_file
from ramcade.errors import RamcadeError, RamcadeWarning
from ramcade.files import MIB, PathLike, read_bytes, read_json, read_text, reading, write_bytes
from ramcade.games.states import MAX_STATE
from ramcade.games.task import StoredTask
from ramcade.messages import suggested
from ramcade.models import Model
from ramcade.recordings import SUFFIX, Recording
from ramcade.runs.logs import Row as Row
from ramcade.runs.logs import is_episode_row, is_metrics_row, read_rows
from ramcade.runs.storage import CHECKPOINTS

FORMAT = 1
PLAN, GAME, POLICY, STARTS = "run.json", "game.toml", "policy.safetensors", "starts"
METRICS, EPISODES, ACTIVITY, DEMOS = "metrics.jsonl", "episodes.jsonl", "activity.json", "demos"
LOCK = ".lock"
MAX_PLAN = 4 * MIB


class RunSettings(Model):
    seed: int = Field(0, ge=0, lt=2**32)
    steps: int | None = Field(None, ge=1)
    """Stop after the round that reaches this many steps in all."""
    minutes: float | None = Field(None, gt=0)
    """Stop after training for this long in all."""
    core_minutes: float | None = Field(None, gt=0)
    """Stop after this much processor time in all, which other work on the machine hardly changes."""
    target: float | None = Field(None, gt=0, le=1)
    """Stop once a validation has this success rate."""
    device: str = "cpu"
    threads: int | None = Field(None, ge=1, le=1024)
    """For the emulator. The default is one for each core."""
    validate_every: int = Field(100_000, ge=1)
    """Steps between the evaluations that choose the best policy."""
    validation_episodes: int = Field(32, ge=0)
    """With 0, the latest policy counts as the best."""
    backward: bool = True
    """Begin episodes along the demonstrations, if there are any."""
    guide: float = Field(0.1, ge=0)
    """What an episode is paid, in training alone, for each step of a demonstration's way that it covers."""
    scripted_demos: int | None = Field(None, ge=1, le=10_000)
    """Learn from so many episodes of the game's scripted player."""
    datasets: list[str] = Field([])
    """MineRL datasets to learn from. They are too large to be copied into the run."""
    only_successes: bool = False
    """Leave out the demonstrations that failed."""
    shortest_demo: int | None = Field(None, ge=1)
    longest_demo: int | None = Field(None, ge=1)
    """Leave out those with fewer or more frames or ticks than these."""
    tensorboard: bool = False
    """Also log for TensorBoard."""


class Plan(Model):
    """Everything that decides what a run learns."""

    format: Literal[1] = 1
    agent: str
    run: RunSettings
    settings: dict[str, Any]
    """The agent's."""
    task: StoredTask


@dataclass(frozen=True)
class Run:
    path: Path
    plan: Plan

    @classmethod
    def open(cls, path: "PathLike | Run") -> "Run":
        folder = Path(path).expanduser()
        with reading(folder):
            found = (folder / PLAN).is_file()
        if not found:
            raise RamcadeError(f"{folder} is not a run: it has no {PLAN}. Give the folder that `train` printed.")
        plan = Plan.parse(read_json(folder / PLAN, "run's settings", MAX_PLAN, FORMAT), str(folder / PLAN))
        if plan.task.on_console:
            states = {name: str((folder / copy).resolve()) for name, copy in plan.task.states.items()}
            plan = plan.but(task=plan.task.but(source=read_text(folder / GAME, "game file"), states=states))
        return cls(folder, plan)

    @classmethod
    def create(cls, folder: Path, plan: Plan, demos: Sequence[Recording] = ()) -> "Run":
        task = plan.task
        for number, recording in enumerate(demos, 1):
            recording.save(folder / DEMOS / f"{number:05}{SUFFIX}")
        if task.source is not None:
            write_bytes(folder / GAME, task.source.encode())
            game, copies = task.load_game(), {}
            for number, name in enumerate(task.start):
                if state := state_file(task, game, name):
                    copies[name] = f"{STARTS}/{number}.state"
                    write_bytes(folder / copies[name], read_bytes(state, "save state", MAX_STATE))
            task = task.but(source=None, states=copies)
        write_bytes(folder / PLAN, plan.but(task=task).model_dump_json(indent=2).encode())
        return cls.open(folder)

    def with_settings(self, settings: RunSettings) -> "Run":
        """Store other limits for the run."""
        stored = read_json(self.path / PLAN, "run's settings", MAX_PLAN) | {"run": settings.model_dump()}
        write_bytes(self.path / PLAN, json.dumps(stored, indent=2).encode())
        return Run(self.path, self.plan.but(run=settings))

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def steps(self) -> int:
        return int(self._last("steps"))

    @property
    def seconds(self) -> float:
        return self._last("seconds")

    def metrics(self) -> list[Row]:
        """One row for each round."""
        return list(self.iter_metrics())

    def episodes(self) -> list[Row]:
        """One row for each training episode."""
        return list(self.iter_episodes())

    def iter_metrics(self) -> Iterator[Row]:
        """Yield the rows of `metrics` one at a time."""
        return read_rows(self.path / METRICS, is_metrics_row)

    def iter_episodes(self) -> Iterator[Row]:
        """Yield the rows of `episodes` one at a time, for a log that is too long to hold."""
        return read_rows(self.path / EPISODES, is_episode_row)

    def activity(self) -> dict[int, int]:
        """For each address whose byte has changed in training, on how many steps it did."""
        if not (self.path / ACTIVITY).is_file():
            return {}
        try:
            return {int(key, 16): int(n) for key, n in json.loads(read_text(self.path / ACTIVITY, "activity")).items()}
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise RamcadeError(f"{self.path / ACTIVITY} is damaged. `ramcade resume` writes it again.") from None

    def save_activity(self, counts: dict[int, int]) -> None:
        try:
            write_bytes(self.path / ACTIVITY, json.dumps({f"{key:#06x}": n for key, n in counts.items()}).encode())
        except RamcadeError as error:
            warnings.warn(str(error), RamcadeWarning, stacklevel=1)

    def demos(self) -> list[Recording]:
        with reading(folder := self.path / DEMOS):  # glob would take a folder that it cannot read for an empty one
            paths = sorted(folder.iterdir()) if folder.is_dir() else []
        return [Recording.load(path) for path in paths if path.match(f"[0-9]*{SUFFIX}")]

    def log(self, name: str, rows: Iterable[Row]) -> None:
        """All of the rows or, with a warning, none."""
        sizes = self.log_sizes()
        try:
            with (self.path / name).open("ab") as file:
                file.write(b"".join(json.dumps(row).encode() + b"\n" for row in rows))
        except OSError as error:
            with suppress(OSError):
                self.rewind_logs(sizes)
            warnings.warn(f"Cannot write to {self.path / name}: {error.strerror}.", RamcadeWarning, stacklevel=1)

    def log_sizes(self) -> dict[str, int]:
        return {name: (self.path / name).stat().st_size for name in (METRICS, EPISODES) if (self.path / name).is_file()}

    def rewind_logs(self, sizes: dict[str, int]) -> None:
        """Drop what was logged after a checkpoint, since it is about to be played again."""
        for name, size in self.log_sizes().items():
            with (self.path / name).open("rb+") as file:
                kept = file.truncate(min(size, sizes.get(name, 0)))
                file.seek(max(kept - 1, 0))
                if file.read() not in (b"", b"\n"):  # A log that was cut short must not spoil the next row too.
                    file.write(b"\n")

    def _last(self, key: str) -> float:
        return float(max((row[key] for row in self.iter_metrics()), default=0))


def check_vacant(folder: Path) -> None:
    """Refuse a folder in which a new run would replace anything."""
    with reading(folder):
        if folder.exists() and not folder.is_dir():
            raise RamcadeError(f"{folder} is a file, and a run needs a folder. Use another --out.")
        names = (PLAN, GAME, POLICY, *CHECKPOINTS, METRICS, EPISODES, STARTS, ACTIVITY, DEMOS)
        taken = [name for name in names if (folder / name).exists()]
    if PLAN in taken:
        raise RamcadeError(
            f"{folder} already holds a run. Go on with {suggested('resume', folder)}, or use another --out."
        )
    if taken:
        raise RamcadeError(f"A run in {folder} would overwrite the {taken[0]} that is there. Use another --out.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run's folder against other processes."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise RamcadeError(f"Another process is training in {folder}. Stop it first, or use another folder.") from None
    except OSError as error:
        raise RamcadeError(f"Cannot write in {folder}: {error.strerror}. Use another folder.") from error
    with held:
        yield
