"""The content-addressed store of save states in the ramcade home. A task names a save state by its SHA-256."""

import hashlib
import re
from pathlib import Path

from ramcade.errors import RamcadeError
from ramcade.files import MIB, read_bytes, write_bytes
from ramcade.games.roms import store

MAX_STATE = 16 * MIB


def is_digest(text: str) -> bool:
    """Return whether a text is a SHA-256 in hexadecimal, and so not a path."""
    return re.fullmatch("[0-9a-f]{64}", text) is not None


def stored_state(digest: str) -> Path:
    """Return where the store keeps, or would keep, the save state with this digest."""
    return store().with_name("states") / f"{digest}.state"


def state_digest(path: Path) -> str:
    """Return the SHA-256 of a save state's file."""
    return hashlib.sha256(read_bytes(path, "save state", MAX_STATE)).hexdigest()


def keep_state(path: Path) -> str:
    """Copy a save state into the store, and return its digest. If the store cannot be written, return its path."""
    state = read_bytes(path, "save state", MAX_STATE)
    try:
        return store_state(state)
    except RamcadeError:
        return str(path.resolve())


def store_state(state: bytes) -> str:
    """Put a save state into the store, and return its digest."""
    digest = hashlib.sha256(state).hexdigest()
    if not stored_state(digest).is_file():
        write_bytes(stored_state(digest), state)
    return digest
