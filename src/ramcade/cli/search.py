"""The commands that search for a way through a game."""

from typing import Any


def register(commands: Any) -> None:
    pass
