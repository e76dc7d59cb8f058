"""The time that a run has trained for, on the wall and on the processor."""

import math
import time
from dataclasses import asdict, dataclass

from ramcade.runs.folder import RunSettings


@dataclass
class Clock:
    seconds: float = 0
    core_seconds: float = 0
    lap_seconds: float = 0
    """How long the last round took."""
    lap_core_seconds: float = 0

    def start(self) -> None:
        self._wall, self._core = time.perf_counter(), time.process_time()

    def lap(self) -> None:
        wall, core = self._wall, self._core
        self.start()
        self.lap_seconds, self.lap_core_seconds = self._wall - wall, self._core - core
        self.seconds += self.lap_seconds
        self.core_seconds += self.lap_core_seconds

    def left(self, limits: RunSettings) -> float:
        """Seconds until the last round that fits within the limits must begin."""
        wall = 60 * (limits.minutes or math.inf) - self.seconds - self.lap_seconds
        core = 60 * (limits.core_minutes or math.inf) - self.core_seconds - self.lap_core_seconds
        return min(wall, core * (self.seconds / self.core_seconds if self.core_seconds else 1))

    def state(self) -> dict[str, float]:
        return asdict(self)
