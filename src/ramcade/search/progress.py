"""The search's clock, and its line of progress on standard error."""

import time
from typing import Self

from rich.console import Console
from rich.live import Live

from ramcade.search.archive import Archive

REDRAW_SECONDS = 0.25
LOG_SECONDS = 5
"""How often a line is printed where there is no terminal to redraw."""


class Status:
    def __init__(self, seconds: float, quiet: bool) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        redraws = not quiet and (self._console.is_terminal or self._console.is_jupyter)
        self._live = Live(console=self._console, auto_refresh=False, transient=True) if redraws else None
        self._seconds, self._began = seconds, time.monotonic()
        self._shown_at = 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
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
            self._live.update(text, refresh=True)
        else:
            self._console.print(text, soft_wrap=True)
