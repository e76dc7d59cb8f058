"""The portable form of a TaskConfig, which policies and recordings store. It has no local paths, since those reveal
the user's name.

A portable config names its ROM and its save states by hash. The original config, paths included, is cached in the
ramcade home under the digest of the portable one. So on the computer that made it, a file still finds its ROM and game.
"""

import hashlib
import json
import os
import tomllib
from contextlib import suppress
from operator import itemgetter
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

MAX_CACHED_BYTES = 32 * MIB
PATH_KEYS = ("rom", "state", "recording", "start", "active", "init", "demos", "datasets")
"""The keys of a game file, its presets included, that may hold paths."""


class _StoredTask(Model):
    task: StoredTaskConfig


def to_stored(config: TaskConfig) -> dict[str, Any]:
    """Return a config as JSON without local paths, and cache those for `with_local_paths`."""
    encode_arguments(config.env)  # Raise its error here: inside `model_dump`, pydantic would wrap it.
    if config.kind != "console":
        return config.model_dump(mode="json")
    config = _with_states_in_store(config)
    local = config.model_dump(mode="json")
    stored = without_paths(config).model_dump(mode="json")
    if stored != local:
        with suppress(RamcadeError):  # Without the cached copy, the ROM is found only once it has been registered.
            write_bytes(_cache_folder(stored) / f"{_digest(local)}.json", json.dumps(local).encode())
    return stored


def from_stored(data: Any, where: str) -> TaskConfig:
    """Return the config in JSON that `to_stored`, or an earlier release, wrote. `where` names its file in errors."""
    return _StoredTask.parse({"task": with_local_paths(data)}, where).task


def with_local_paths(stored: Any) -> Any:
    """Return a stored config's JSON with the paths that it had on this computer, if it was made here.

    Copies of one game in several folders give the same stored config. The newest whose files still exist is chosen.
    """
    candidates = []
    with suppress(OSError, RecursionError):
        for path in _cache_folder(stored).glob("*.json"):
            with suppress(RamcadeError):
                local = read_json(path, "cached task", MAX_CACHED_BYTES)
                if _digest(local) == path.stem:
                    files_exist = all(Path(local[key]).exists() for key in ("rom", "folder") if local[key])
                    candidates.append(((files_exist, path.stat().st_mtime_ns), local))
    if not candidates:
        return stored
    _, best = max(candidates, key=itemgetter(0))
    return best


def without_paths(config: TaskConfig) -> TaskConfig:
    """Return a config in which each local path is removed, or reduced to its file's name."""
    if config.kind != "console":
        return config
    unlisted = config.unlisted_starts

    def portable_name(start: str) -> str:
        if start not in unlisted or not _is_local(start):
            return start
        # The prefix keeps apart files of one name in different folders.
        return f"{_digest(start_key(config, start))[:8]}/{_file_name(start)}"

    recorded_starts = {
        portable_name(start): recorded.replace(task=without_paths(recorded.task))
        for start, recorded in config.moments.items()
    }
    return config.replace(
        game=_file_name(config.game),
        start=[portable_name(start) for start in config.start],
        rom=None,
        rom_identity=config.rom_identity and config.rom_identity.replace(path=None),
        source=config.source and _source_without_paths(config.source),
        folder=None,
        states={portable_name(start): _state_digest(config, start) for start in config.states},
        moments=recorded_starts,
    )


def start_key(config: TaskConfig, start: str) -> str:
    """Return a key that identifies a start whatever its file is called.

    It is a digest of the inputs of a recorded start, the digest of a save state, or else the start's name.
    """
    if recorded := config.moments.get(start):
        origin = start_key(recorded.task, recorded.task.start[0])
        return _digest([recorded.sha1, recorded.timing, recorded.inputs, origin])
    return _state_digest(config, start) if start in config.states else _file_name(start)


def _state_digest(config: TaskConfig, start: str) -> str:
    state = config.states[start]
    return state if is_digest(state) else state_digest(config.load_game().folder / Path(state).expanduser())


def _with_states_in_store(config: TaskConfig) -> TaskConfig:
    """Copy a config's save states into the store, and return it with their digests in place of their paths."""
    folder = config.load_game().folder
    states = {
        start: state if is_digest(state) else keep_state(folder / Path(state).expanduser())
        for start, state in config.states.items()
    }
    return config.replace(states=states)


def _is_local(text: str) -> bool:
    """Return whether a POSIX or Windows path leads out of the working folder."""
    path = PureWindowsPath(text)  # It accepts both kinds of slash.
    return bool(path.root) or ".." in path.parts or (text.startswith("~") and len(path.parts) > 1)


def _file_name(text: str) -> str:
    return PureWindowsPath(text).name if _is_local(text) else text


def _source_without_paths(source: str) -> str:
    """Return a game file's text with its local paths shortened, and with `~` for the home folder in its comments."""
    if _shorten_paths(tomllib.loads(source)):  # tomlkit keeps the comments, but is far slower.
        document = tomlkit.parse(source)
        _shorten_paths(document)
        source = tomlkit.dumps(document)
    home = os.path.expanduser("~").rstrip("/")  # noqa: PTH111 (Path.home raises if there is none)
    return source.replace(f"{home}/", "~/") if home else source


def _shorten_paths(table: Any, holds_paths: bool = False) -> bool:
    """Replace each local path in a TOML table or array by its file's name. Return whether there was one."""
    found = False
    entries = list(table.items() if isinstance(table, dict) else enumerate(table))
    for key, value in entries:
        is_path = key in PATH_KEYS if isinstance(table, dict) else holds_paths
        if isinstance(value, dict | list):
            found |= _shorten_paths(value, is_path)
        elif is_path and isinstance(value, str) and _is_local(value):
            table[key] = _file_name(value)
            found = True
    return found


def _cache_folder(stored: Any) -> Path:
    return store().with_name("paths") / _digest(stored)


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]
