"""What decides a return besides the policy. Two results are compared only if they agree on it."""

import hashlib
import json
from contextlib import closing, suppress
from typing import Any

from ramcade.errors import RamcadeError
from ramcade.files import read_bytes
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.roms import open_console
from ramcade.tasks.starts import state_file
from ramcade.tasks.states import MAX_STATE

Rules = frozenset[tuple[str, str]]
"""The name of each part of a task, and its value as JSON."""

CONTROLS = ("actions", "frame_skip", "press_frames", "patience")
"""These change what random play earns, but leave returns on the same scale."""
_OBSERVATION = {"obs", "stack", "active"}
_CONSOLE = {"game", "source", "folder", "states", "rom", "any_rom", "rom_identity", "timing"}
"""These say where things are. What is there counts instead."""
_UNUSED_IN_PLAY = {
    "title",
    "verified",
    "sha1",
    "rom",
    "timing",
    "actions",
    "frame_skip",
    "features",
    "bits",
    "search",
    "presets",
}


def rules_of(task: TaskConfig) -> Rules:
    """Return the rules of a settled task. Every field counts unless it is known not to, so a new one is not missed."""
    parts = task.model_dump(mode="json", exclude=_OBSERVATION | (_CONSOLE if task.on_console else set()))
    if task.on_console:
        parts |= _console_parts(task)
    return frozenset((name, json.dumps(value, sort_keys=True)) for name, value in parts.items())


def scale_of(rules: Rules) -> Rules:
    """Return the part of the rules that returns must share in order to be ranked."""
    return frozenset(part for part in rules if part[0] not in CONTROLS)


def differences(sets: list[Rules]) -> list[str]:
    """Return the names of the parts in which some of these rules differ."""
    return sorted({name for name, _ in frozenset.union(*sets) - frozenset.intersection(*sets)})


def _console_parts(task: TaskConfig) -> dict[str, Any]:
    game = task.load_game()
    parts = game.file.model_dump(mode="json", exclude=_UNUSED_IN_PLAY)
    rewards, starts = parts.pop("rewards"), parts.pop("starts")
    parts["reward"] = rewards.get(task.reward)
    parts["start"] = [[name, starts.get(name)] for name in task.start]
    parts["endings"] = parts.pop("episode")
    with suppress(RamcadeError):  # a sweep's kept results are shown even where the game cannot be played
        states = filter(None, (state_file(task, game, name) for name in task.start))
        parts["save state"] = [hashlib.sha256(read_bytes(path, "save state", MAX_STATE)).hexdigest() for path in states]
        with closing(open_console(task, game, threads=1)) as console:
            parts["ROM"] = [console.sha1, getattr(console, "board", None)]
            parts["timing"] = console.timing
    return parts
