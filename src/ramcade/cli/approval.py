"""The command that lets stored files import an env's module."""

from argparse import Namespace
from typing import Any

import ramcade
from ramcade.cli.parsing import Answer, command


def register(commands: Any) -> None:
    parser = command(commands, "approve", approve)
    parser.add_argument("module", metavar="MODULE", help="the part of an id before the colon, as in MODULE:Maze-v0")


def approve(arguments: Namespace) -> Answer:
    """let runs, policies and recordings import a Python module that you trust"""
    file = ramcade.approve(arguments.module)
    return Answer({"module": arguments.module, "file": str(file)}, f"Approved {arguments.module} ({file}).")
