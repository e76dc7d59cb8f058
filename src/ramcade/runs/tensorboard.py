"""Logging a run's metrics as TensorBoard events."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ramcade.errors import RamcadeWarning, missing_extra
from ramcade.runs.logs import Row

TAGS = {
    "mean_return": "rollout/ep_rew_mean",
    "success_rate": "rollout/success_rate",
    "epsilon": "rollout/exploration_rate",
    "validation_return": "eval/mean_reward",
    "validation_success_rate": "eval/success_rate",
    "seconds": "time/time_elapsed",
}
"""Stable-Baselines3's names, so that its curves and ours share a chart. Any other metric goes under `train/`."""


class TensorBoardWriter:
    """Writes an event file in `folder`. The first failure is a warning, and after it nothing is written.

    TensorBoard's own writer is not used: it works on a thread, where an error such as a full disk can block the caller.
    """

    def __init__(self, folder: Path) -> None:
        try:
            from tensorboard.compat.proto import event_pb2
            from tensorboard.summary.writer.record_writer import RecordWriter
        except ImportError:
            raise missing_extra("tensorboard", "Logging to TensorBoard") from None
        self._events: Any = event_pb2
        self._writer: Any = None
        self._last_row: Row | None = None
        with self._warning_on_failure():
            folder.mkdir(parents=True, exist_ok=True)
            # TensorBoard reads event files in the order of their names.
            name = f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
            self._writer = RecordWriter((folder / name).open("xb"))
            self._write(file_version="brain.Event:2")

    def log(self, row: Row) -> None:
        """Write one row of metrics as scalars, with its `steps` as their global step."""
        if self._writer is None:
            return
        with self._warning_on_failure():
            numbers = {key: value for key, value in row.items() if key != "steps" and isinstance(value, int | float)}
            scalars = {TAGS.get(key, f"train/{key}"): value for key, value in numbers.items()}
            if self._last_row is None:  # This makes TensorBoard drop what was logged after the checkpoint.
                self._write(step=row["steps"], session_log={"status": self._events.SessionLog.START})
            elif (seconds := row.get("seconds", 0) - self._last_row.get("seconds", 0)) > 0:
                scalars["time/fps"] = (row["steps"] - self._last_row["steps"]) / seconds
            values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
            self._write(step=row["steps"], summary={"value": values})
            self._last_row = row

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            with suppress(OSError):  # Every event was flushed, so any failure has already been reported.
                writer.close()

    def _write(self, **fields: Any) -> None:
        self._writer.write(self._events.Event(wall_time=time.time(), **fields).SerializeToString())
        self._writer.flush()

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.close()
            warnings.warn(
                f"Cannot log to TensorBoard: {error}. Training goes on without it.", RamcadeWarning, stacklevel=1
            )
