"""The search's clock, and its line of progress on standard error."""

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
        self._terminal = terminal = Terminal(quiet)
        self._live = Live(console=terminal, auto_refresh=False, transient=True) if terminal.redraws else None
        self._seconds, self._began = seconds, time.monotonic()
        self._shown_at = 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with suppress(OSError):  # the terminal has gone
                self._live.stop()

    @property
    def time_left(self) -> bool:
        return time.monotonic() - self._began < self._seconds

    def update(self, doing: str, archive: Archive, frames: int) -> None:
        elapsed = time.monotonic() - self._began
        if elapsed - self._shown_at <= (REDRAW_SECONDS if self._live else LOG_SECONDS):
            return
        self._shown_at, best = elapsed, archive.best
        facts = [f"milestone {best.place.milestone:g}"] if best.place.milestone else []
        facts += [f"progress {best.place.progress:,.6g}"] if best.place.progress else []
        facts += [f"{len(best.path):,} steps in", f"{len(archive):,} cells", f"{frames / elapsed:,.0f} frames/s"]
        text = f"{elapsed:.0f} of {self._seconds:g} s, {doing}: {', '.join(facts)}"
        if self._live:
            with suppress(OSError):
                self._live.update(text, refresh=True)
        else:
            self._terminal.say(text)
