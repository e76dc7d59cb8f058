"""The disk cache of translations: a folder for each ROM, version of the core and host CPU, with a file for each module.

The cache is never needed. A file that is damaged, or that cannot be read or written, costs only a new translation.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from llvmlite import binding

from ramcade import jit, llvm
from ramcade.errors import RamcadeError
from ramcade.files import cache_folder, write_bytes
from ramcade.types import Indices

MAX_ROMS = 256
"""Beyond this many folders, those that were used longest ago are deleted."""


class Module(NamedTuple):
    entries: Indices
    """The location of each block, in order."""
    object_file: bytes

    def to_bytes(self) -> bytes:
        return np.array([len(self.entries), *self.entries], np.int64).tobytes() + self.object_file

    @classmethod
    def from_bytes(cls, data: bytes) -> "Module":
        count = int(np.frombuffer(data, np.int64, 1)[0])
        return cls(np.frombuffer(data, np.int64, count, offset=8), data[8 * (count + 1) :])


class ModuleCache:
    """One ROM's modules. Each file is named for the hash of its contents, which shows damage."""

    def __init__(self, key: str, source: Path) -> None:
        self.folder = cache_folder() / "translations" / _digest(f"{key} {_version(source)}".encode())

    def load(self) -> Iterator[Module]:
        """Yield the modules that are whole, and delete the others."""
        with suppress(OSError):
            os.utime(self.folder)
        with suppress(OSError):
            for path in sorted(self.folder.glob("*.module")):
                data = path.read_bytes()
                if path.stem == self._name(data):
                    yield Module.from_bytes(data)
                else:
                    with suppress(OSError):
                        path.unlink()

    def save(self, module: Module) -> None:
        data = module.to_bytes()
        with suppress(OSError, RamcadeError):
            self.folder.mkdir(parents=True, exist_ok=True)
            write_bytes(self.folder / f"{self._name(data)}.module", data)
            folders = sorted(self.folder.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)
            for folder in folders[:-MAX_ROMS]:
                shutil.rmtree(folder)

    def _name(self, data: bytes) -> str:
        return _digest(self.folder.name.encode() + data)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _version(console: Path) -> str:
    """Return what a translation depends on besides the ROM: the source of the core and translator, LLVM and the CPU."""
    folders = [console / "core", console / "translator", Path(__file__).parent]
    paths = [path for folder in folders for path in sorted(folder.glob("*.py"))]
    source = b"".join(path.read_bytes() for path in [*paths, Path(jit.__file__), Path(llvm.__file__)])
    host = [binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()]
    return f"{_digest(source)} {binding.llvm_version_info} {host}"
