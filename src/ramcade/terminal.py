"""Standard error, for a line of progress that is redrawn."""

from rich.console import Console

from ramcade.log import printable


class Terminal(Console):
    """It falls silent once it cannot be written to, where Rich would end the program."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(stderr=True, quiet=quiet, markup=False, emoji=False, highlight=False)
        self.redraws = not quiet and (self.is_terminal or self.is_jupyter)

    def on_broken_pipe(self) -> None:
        self.quiet = True

    def say(self, text: str) -> None:
        try:
            self.print(printable(text), soft_wrap=True)
        except OSError:
            self.quiet = True
