"""The search's time limit, and its progress line on standard error."""

import time
from contextlib import suppress
from typing import Self

from rich.live import Live

from ramcade.search.archive import Archive
from ramcade.terminal import Terminal

REDRAW_SECONDS = 0.25
LOG_SECONDS = 5
"""How often a line is printed where there is no terminal to redraw."""


class Status:
    def __init__(self, seconds: float, quiet: bool) -> None:
        self._terminal = Terminal(quiet)
        self._live = None
        if self._terminal.redraws:
            self._live = Live(console=self._terminal, auto_refresh=False, transient=True)
        self._time_limit = seconds
        self._started_at = time.monotonic()
        self._shown_at = 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            with suppress(OSError):  # The terminal may have been closed.
                self._live.stop()

    @property
    def time_left(self) -> bool:
        return time.monotonic() - self._started_at < self._time_limit

    def update(self, phase: str, archive: Archive, frames: int) -> None:
        """Show the archive's best entry and the speed, unless they were shown a moment ago."""
        elapsed = time.monotonic() - self._started_at
        if elapsed - self._shown_at <= (REDRAW_SECONDS if self._live else LOG_SECONDS):
            return
        self._shown_at = elapsed
        best = archive.best
        parts = []
        if best.location.milestone:
            parts.append(f"milestone {best.location.milestone:g}")
        if best.location.progress:
            parts.append(f"progress {best.location.progress:,.6g}")
        parts += [f"{len(best.actions):,} steps in", f"{len(archive):,} cells", f"{frames / elapsed:,.0f} frames/s"]
        text = f"{elapsed:.0f} of {self._time_limit:g} s, {phase}: {', '.join(parts)}"
        if self._live:
            with suppress(OSError):
                self._live.update(text, refresh=True)
        else:
            self._terminal.say(text)
