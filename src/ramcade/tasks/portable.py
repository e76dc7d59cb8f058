"""Tasks as policies and recordings store them: without this computer's paths, which hold the user's name.

A stored task names its ROM and its save states by hash. The task as it was, paths included, is noted in the ramcade
home under the digest of the stored one, so that on its own computer a file still finds all that it did.
"""

import hashlib
import json
import os
import tomllib
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import tomlkit

from ramcade.config import Model
from ramcade.errors import RamcadeError
from ramcade.files import MIB, read_json, write_bytes
from ramcade.games.roms import store
from ramcade.tasks.arguments import encode_arguments
from ramcade.tasks.config import StoredTaskConfig, TaskConfig
from ramcade.tasks.states import is_digest, keep_state, state_digest

MAX_NOTE = 32 * MIB
PATH_KEYS = ("rom", "state", "recording", "start", "active", "init", "demos", "datasets")
"""The keys of a game file, its presets included, that may hold paths."""


class _Stored(Model):
    task: StoredTaskConfig


def to_stored(task: TaskConfig) -> dict[str, Any]:
    """Return a task as JSON without local paths, and note those for `with_local_paths`."""
    encode_arguments(task.env)  # Inside `model_dump`, pydantic would wrap its error.
    if task.kind != "console":
        return task.model_dump(mode="json")
    task = _with_states_kept(task)
    local, stored = task.model_dump(mode="json"), without_paths(task).model_dump(mode="json")
    if stored != local:
        with suppress(RamcadeError):  # Without the note, the ROM must be registered.
            write_bytes(_notes(stored) / f"{_digest(local)}.json", json.dumps(local).encode())
    return stored


def from_stored(data: Any, where: str) -> TaskConfig:
    """Return the task in JSON that `to_stored`, or an earlier release, wrote. `where` names its file."""
    return _Stored.parse({"task": with_local_paths(data)}, where).task


def with_local_paths(stored: Any) -> Any:
    """Return a stored task's JSON with the paths that it had on this computer, if it was made here.

    Copies of one game in several folders give the same stored task. The latest whose files still exist is taken."""
    noted = []
    with suppress(OSError, RecursionError):
        for path in _notes(stored).glob("*.json"):
            with suppress(RamcadeError):
                local = read_json(path, "note", MAX_NOTE)
                if _digest(local) == path.stem:
                    exists = all(Path(local[key]).exists() for key in ("rom", "folder") if local[key])
                    noted.append((exists, path.stat().st_mtime_ns, local))
    return max(noted, key=lambda note: note[:2])[2] if noted else stored


def without_paths(task: TaskConfig) -> TaskConfig:
    """Return a task in which only the names of files are left of their paths."""
    if task.kind != "console":
        return task
    unlisted = task.unlisted_starts

    def renamed(name: str) -> str:
        if name not in unlisted or not _is_local(name):
            return name
        # Two folders may each have a file of this name.
        return f"{_digest(start_key(task, name))[:8]}/{_file_name(name)}"

    moments = {name: moment.replace(task=without_paths(moment.task)) for name, moment in task.moments.items()}
    return task.replace(
        game=_file_name(task.game),
        start=[renamed(name) for name in task.start],
        rom=None,
        rom_identity=task.rom_identity and task.rom_identity.replace(path=None),
        source=task.source and _source_without_paths(task.source),
        folder=None,
        states={renamed(name): _state_key(task, name) for name in task.states},
        moments={renamed(name): moment for name, moment in moments.items()},
    )


def start_key(task: TaskConfig, name: str) -> str:
    """Return what identifies a start whatever it is called: a digest of its recording's moment or of its save state,
    and for any other start its name."""
    if moment := task.moments.get(name):
        return _digest([moment.sha1, moment.timing, moment.inputs, start_key(moment.task, moment.task.start[0])])
    return _state_key(task, name) if name in task.states else _file_name(name)


def _state_key(task: TaskConfig, name: str) -> str:
    state = task.states[name]
    return state if is_digest(state) else state_digest(task.load_game().folder / Path(state).expanduser())


def _with_states_kept(task: TaskConfig) -> TaskConfig:
    folder = task.load_game().folder
    states = {
        name: state if is_digest(state) else keep_state(folder / Path(state).expanduser())
        for name, state in task.states.items()
    }
    return task.replace(states=states)


def _is_local(text: str) -> bool:
    """Return whether a path, of any system, leads out of the working folder."""
    path = PureWindowsPath(text)  # which takes either slash
    return bool(path.root) or ".." in path.parts or (text.startswith("~") and len(path.parts) > 1)


def _file_name(text: str) -> str:
    return PureWindowsPath(text).name if _is_local(text) else text


def _source_without_paths(source: str) -> str:
    if _shorten_paths(tomllib.loads(source)):  # tomlkit, which keeps the comments, is far slower
        document = tomlkit.parse(source)
        _shorten_paths(document)
        source = tomlkit.dumps(document)
    home = os.path.expanduser("~").rstrip("/")  # noqa: PTH111 (Path.home raises if there is none)
    return source.replace(f"{home}/", "~/") if home else source  # in comments


def _shorten_paths(table: Any, holds_paths: bool = False) -> bool:
    """Replace each local path in a TOML table or array by its file's name. Return whether there was one."""
    found = False
    for key, value in list(table.items() if isinstance(table, dict) else enumerate(table)):
        is_path = key in PATH_KEYS if isinstance(table, dict) else holds_paths
        if isinstance(value, dict | list):
            found |= _shorten_paths(value, is_path)
        elif is_path and isinstance(value, str) and _is_local(value):
            table[key], found = _file_name(value), True
    return found


def _notes(stored: Any) -> Path:
    return store().with_name("paths") / _digest(stored)


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]
