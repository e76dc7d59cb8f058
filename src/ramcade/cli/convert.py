"""The command that turns one kind of file into another."""

from typing import Any


def register(commands: Any) -> None:
    pass
