"""Snapshots in a form that a checkpoint can store.

A machine is stored as a save state, which is checked when it is loaded. The rules' values are stored as they are, so
they fit only while a release compiles the game file to the same program.
"""

import zlib
from contextlib import closing

import numpy as np

from ramcade.games.rules.runtime import Rules
from ramcade.tasks.console import ConsoleTask
from ramcade.types import Arrays, Snapshots

_FIRST = np.zeros(1, np.int64)


def store(snapshots: list[Snapshots], task: ConsoleTask, rules: Rules) -> Arrays:
    """Return snapshots, each an array of one, as named arrays."""
    if not snapshots:
        return {}
    joined = np.concatenate(snapshots)
    stored = {"count": np.array(len(joined))}
    with closing(task.open_console()) as console:
        stored["version"] = _version(console.core, rules)
        for name in joined.dtype.names or ():
            if name == "machine":
                for index in range(len(joined)):
                    console.restore(joined[name][index : index + 1], _FIRST)
                    stored[f"{name}.{index}"] = np.frombuffer(console.save(), np.uint8)
            elif joined.dtype[name].hasobject:
                stored |= {f"{name}.{index}": array for index, array in enumerate(joined[name])}
            else:
                stored[name] = np.ascontiguousarray(joined[name]).view(np.uint8)
    return stored


def load(stored: Arrays, example: Snapshots, task: ConsoleTask, rules: Rules) -> list[Snapshots]:
    """Return what `store` was given, or nothing if the emulator or the rules' program has changed since."""
    if not stored:
        return []
    joined = np.zeros(stored["count"].item(), example.dtype)
    with closing(task.open_console()) as console:
        if stored["version"] != _version(console.core, rules):
            return []
        for name in joined.dtype.names or ():
            column = joined[name]
            if name == "machine":
                for index in range(len(joined)):
                    console.load(stored[f"{name}.{index}"].tobytes())
                    column[index : index + 1] = console.snapshot(_FIRST)
            elif column.dtype.hasobject:
                for index in range(len(joined)):
                    column[index] = stored[f"{name}.{index}"]
            else:
                column[...] = stored[name].view(column.dtype).reshape(column.shape)
    return [joined[index : index + 1].copy() for index in range(len(joined))]


def _version(core: str, rules: Rules) -> np.ndarray:
    return np.array(zlib.crc32(core.encode() + rules.frame_program.code.tobytes()))
