"""The commands that sweep over settings and report on runs."""

from typing import Any


def register(commands: Any) -> None:
    pass
