"""The wall-clock time and the CPU time that a run has trained for."""

import math
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass

import psutil

from ramcade.runs.config import RunSettings

SCAN_SECONDS = 1.0
"""How often to look for new child processes. A scan reads the whole process table, which can outlast an iteration."""


@dataclass
class Clock:
    """Adds up the time of each training iteration. Its fields are stored in checkpoints."""

    seconds: float = 0
    core_seconds: float = 0
    """CPU time, summed over all threads and child processes."""
    lap_seconds: float = 0
    """How long the last iteration took."""
    lap_core_seconds: float = 0

    def start(self) -> None:
        """Start timing the first iteration."""
        self._children = psutil.Process().children(recursive=True)
        self._next_scan = 0.0  # An env may start its workers on its first step.
        self._last_wall = time.perf_counter()
        self._last_cpu = self._cpu_time()

    def lap(self) -> None:
        """Add the time since the last call, or since `start`, to the totals."""
        previous_wall, previous_cpu = self._last_wall, self._last_cpu
        if time.perf_counter() >= self._next_scan:
            self._children = psutil.Process().children(recursive=True)
            self._next_scan = time.perf_counter() + SCAN_SECONDS
        self._last_wall = time.perf_counter()
        self._last_cpu = self._cpu_time()
        self.lap_seconds = self._last_wall - previous_wall
        self.lap_core_seconds = max(self._last_cpu - previous_cpu, 0)  # Windows forgets an ended child's time.
        self.seconds += self.lap_seconds
        self.core_seconds += self.lap_core_seconds

    def seconds_left(self, limits: RunSettings) -> float:
        """Return the seconds until the last iteration that fits within the limits must begin."""
        wall = 60 * (limits.minutes or math.inf) - self.seconds - self.lap_seconds
        cpu = 60 * (limits.core_minutes or math.inf) - self.core_seconds - self.lap_core_seconds
        wall_per_cpu_second = self.seconds / self.core_seconds if self.core_seconds else 1
        return min(wall, cpu * wall_per_cpu_second)

    def state_dict(self) -> dict[str, float]:
        return asdict(self)

    def _cpu_time(self) -> float:
        """Return the CPU seconds of this process and its descendants, such as an env's workers, running or ended."""
        ended = os.times()
        total = time.process_time() + ended.children_user + ended.children_system
        for child in self._children:
            with suppress(psutil.Error):
                if child.is_running():  # False if its id has been reused.
                    used = child.cpu_times()
                    total += used.user + used.system + used.children_user + used.children_system
        return total
