"""The Translator: it watches the interpreter's profile, and translates in the background what has become hot."""

import atexit
import ctypes
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from ramcade.consoles.translator import codegen
from ramcade.consoles.translator.blocks import Blocks
from ramcade.consoles.translator.cache import Module, ModuleCache
from ramcade.consoles.translator.emitter import BLOCK_TABLE, Emitter
from ramcade.errors import RamcadeWarning
from ramcade.llvm import HOT

MIN_INTERPRETED = 10_000_000
"""A translation starts each time that this many instructions have been interpreted for lack of one."""
MAX_INSTRUCTIONS = 30_000
"""The most that are translated at once. The others wait for the next time."""
MAX_MODULES = 128
"""A game that has needed this many gets no more, which bounds the cache and the time to load it."""

_compilers: set[subprocess.Popen[bytes]] = set()


class Target(NamedTuple):
    """What the translator needs to know of a cartridge and its CPU."""

    key: str
    """All about the cartridge that its translation depends on."""
    source: Path
    """The console's folder."""
    locations: int
    program: Callable[[list[int]], Blocks[Any]]
    """Decodes the instructions at some locations."""
    emitter: type[Emitter]


class Translator:
    """Fills `blocks` of one cartridge, first from the disk cache and then from what its machines run.

    Args:
        carts: An array of one `Cart`. Its machines may run on other threads at any time.
    """

    def __init__(self, carts: NDArray[Any], target: Target) -> None:
        self._cart = carts[0]
        self._interpreted = carts["interpreted"]
        self._target = target
        self._cache = ModuleCache(target.key, target.source)
        self._engines: list[Any] = []  # They own the memory of the translated code.
        self._thread: threading.Thread | None = None
        self._failed = False
        for module in self._cache.load():
            self._install(module)

    def update(self) -> None:
        """Start a translation in the background if one is due. Call it now and then, while the machines play."""
        if self._interpreted[0] >= MIN_INTERPRETED and not (self._thread and self._thread.is_alive()):
            self._interpreted[0] = 0
            if not self._failed and len(self._engines) < MAX_MODULES:
                self._thread = threading.Thread(target=self._translate_hot, name="ramcade-translator", daemon=True)
                self._thread.start()

    def wait(self) -> None:
        """Wait for the translation under way, if there is one."""
        if self._thread:
            self._thread.join()

    def translate(self, min_count: int = HOT) -> None:
        """Translate now all that has been interpreted at least `min_count` times, and cache it."""
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()
        cart = self._cart
        locations = np.flatnonzero(cart.run_counts[: self._target.locations] >= min_count)
        locations = locations[cart.blocks[locations] == 0][:MAX_INSTRUCTIONS]
        program = self._target.program(locations.tolist())
        if not program.entries:
            return
        module = Module(np.array(sorted(program.entries)), _compile(self._target.emitter.module(program, cart)))
        self._install(module)
        # What was counted in the meantime may be covered now, and so is counted afresh.
        cart.run_counts[locations] = 0
        self._interpreted[0] = 0
        self._cache.save(module)

    def _translate_hot(self) -> None:
        try:
            self.translate()
        except (OSError, subprocess.CalledProcessError) as error:
            self._failed = True
            if threading.main_thread().is_alive():  # At exit the compiler is killed on purpose.
                message = f"The translator could not run its compiler, so games will be slower: {error}"
                warnings.warn(message, RamcadeWarning, stacklevel=1)

    def _install(self, module: Module) -> None:
        """Load a module's code, and enter its blocks in the cartridge's table."""
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), codegen.host_machine())
        engine.add_object_file(binding.ObjectFileRef.from_data(module.object_file))
        engine.finalize_object()
        self._engines.append(engine)
        table = (ctypes.c_int64 * len(module.entries)).from_address(engine.get_global_value_address(BLOCK_TABLE))
        self._cart.blocks[module.entries] = np.ctypeslib.as_array(table)


def _compile(source: str) -> bytes:
    """Return the object file of LLVM IR, compiled in another process."""
    command = [sys.executable, "-P", codegen.__file__]
    pipe = subprocess.PIPE
    # In a session of its own, it is spared the Ctrl-C that stops a run or a notebook's cell.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as process:
        _compilers.add(process)
        object_file, errors = process.communicate(source.encode())
        _compilers.discard(process)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, stderr=errors)
    return object_file


@atexit.register
def _stop_compilers() -> None:
    for process in list(_compilers):
        process.kill()


if hasattr(os, "register_at_fork"):  # A child must not stop its parent's compiler.
    os.register_at_fork(after_in_child=_compilers.clear)
