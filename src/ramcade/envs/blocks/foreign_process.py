"""A `ForeignEnv` in a process of another Python."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from ramcade.envs.blocks import foreign_env
from ramcade.errors import RamcadeError
from ramcade.files import PathLike
from ramcade.parallel import detached

CLOSING_SECONDS = 30
"""A process that has not ended so long after it was asked to is killed."""


class ForeignProcess:
    """Has the methods of a `ForeignEnv`.

    Args:
        make: `FILE.py:FUNCTION`, a function that returns the env.
        python: the interpreter to run it in.
    """

    def __init__(self, make: str, python: PathLike) -> None:
        file, _, function = make.rpartition(":")
        path = Path(file).expanduser().resolve()
        if not (file and function.isidentifier() and path.is_file()):
            raise RamcadeError(f"With `python`, give the env as FILE.py:FUNCTION, of a file that exists, not {make!r}.")
        interpreter = shutil.which(Path(python).expanduser())
        if interpreter is None:
            raise RamcadeError(f"There is no Python at {python}. Give the `python` of the env's virtual environment.")
        self._name = make
        # Our import paths would hand it our NumPy. So would running the file by its name, which imports its neighbours.
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
        program = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
        self._process = subprocess.Popen(
            [interpreter, "-c", program, foreign_env.__file__, str(path), function],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            **detached(),
        )

    def describe_actions(self) -> Any:
        return self._call("describe_actions")

    def reset(self, seed: int | None) -> Any:
        return self._call("reset", seed)

    def step(self, action: Any) -> Any:
        return self._call("step", action)

    def close(self) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.close()
        self._process.stdout.close()
        try:
            self._process.wait(CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _call(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):  # The missing reply reports a process that has died.
            self._process.stdin.write(foreign_env.encode([method, arguments]))
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()).endswith(b"\n"):
            raise RamcadeError(f"The process of {self._name} ended with status {self._process.wait()}.")
        result, error = foreign_env.decode(line)
        if error:
            raise RamcadeError(f"{self._name} failed in its own Python:\n{error.rstrip()}")
        return result
