"""Training's progress bar, on standard error."""

import time
from contextlib import suppress
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn

from ramcade.runs.logs import Row
from ramcade.terminal import Terminal

LOG_SECONDS = 10
"""How often a line is printed where there is no terminal to redraw."""


class ProgressBar:
    """Redraws one line on a terminal, and prints a line now and then to a file or a pipe."""

    def __init__(self, quiet: bool) -> None:
        self._terminal = Terminal(quiet)
        self._live = self._terminal.redraws
        columns = BarColumn(bar_width=10), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._terminal, disable=not self._live, refresh_per_second=2)
        self._task = self._bar.add_task("starting", total=1)
        self._logged_at = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._live:
            with suppress(OSError):  # The terminal may have been closed.
                self._bar.stop()

    def say(self, text: str) -> None:
        """Print a line above the bar."""
        self._terminal.say(text)

    def update(self, row: Row, has_success: bool, rate: float, elapsed: float, left: float) -> None:
        """Show a row of metrics. A game that defines no success shows its score in place of a success rate.

        `rate` is in env steps per second, and `elapsed` and `left` are in seconds.
        """
        text = f"{row['steps']:,} steps {rate:,.0f}/s"
        if row["mean_return"] is not None:
            text += f"  return {row['mean_return']:,.2f}"
            if has_success:
                text += f"  success {row['success_rate']:.0%}"
            elif "mean_score" in row:
                text += f"  score {row['mean_score']:,.0f}"
        minutes, seconds = divmod(round(left), 60)
        text += f"  {minutes}:{seconds:02} left"
        self._bar.update(self._task, description=text, completed=elapsed / (elapsed + left))
        if not self._live and time.monotonic() - self._logged_at >= LOG_SECONDS:
            self._logged_at = time.monotonic()
            self.say(text)
