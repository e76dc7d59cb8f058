"""The Rich console for progress displays."""

from rich.console import Console

from ramcade.log import printable


class Terminal(Console):
    """A console on standard error that goes quiet after a failed write, where Rich's own would exit."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False)
        self.redraws = not quiet and (self.is_terminal or self.is_jupyter)
        """Whether a progress line can be updated in place."""

    def on_broken_pipe(self) -> None:
        self.quiet = True

    def say(self, text: str) -> None:
        """Print a line, with control codes escaped."""
        try:
            self.print(printable(text), soft_wrap=True)
        except OSError:
            self.quiet = True
