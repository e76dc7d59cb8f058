"""Demonstrations as arrays, which is how agents see them. Observations that would crowd the memory wait on the disk."""

import tempfile
from array import array
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from ramcade.consoles.base import Indices
from ramcade.errors import RamcadeError
from ramcade.files import MIB

IN_MEMORY = 256 * MIB
"""For each part of the observation."""
NO_ACTION = -1


class Lessons:
    """One row for each observation, with what was done there. The last row of an episode has NO_ACTION."""

    def __init__(self) -> None:
        self._shelves: dict[str, _Shelf] = {}
        self._actions, self._rewards = array("q"), array("d")
        self.firsts: list[int] = []
        """The row at which each episode begins."""
        self.terminals: list[int] = []
        """The rows whose step ended an episode, other than by cutting it short."""

    def __len__(self) -> int:
        return len(self._actions)

    @property
    def actions(self) -> Indices:
        return np.array(self._actions)

    @property
    def rewards(self) -> NDArray[np.float64]:
        return np.array(self._rewards)

    @property
    def steps(self) -> int:
        return len(self) - len(self.firsts)

    def begin(self, observation: Any) -> None:
        self.firsts.append(len(self))
        self._append(observation)

    def step(self, action: int, reward: float, observation: Any, terminated: bool) -> None:
        self._actions[-1], self._rewards[-1] = action, reward
        self.terminals += [len(self) - 1] * bool(terminated)
        self._append(observation)

    def forget_episode(self) -> None:
        """Take the latest one out again."""
        first = self.firsts.pop()
        del self._actions[first:], self._rewards[first:]
        self.terminals = [row for row in self.terminals if row < first]

    def observations(self, rows: Indices) -> Any:
        """Batched as an env's are."""
        parts = {name: shelf.take(rows) for name, shelf in self._shelves.items()}
        return parts.get("", parts)

    def close(self) -> None:
        for shelf in self._shelves.values():
            shelf.close()

    def _append(self, observation: Any) -> None:
        for name, part in (observation if isinstance(observation, dict) else {"": observation}).items():
            if name not in self._shelves:
                self._shelves[name] = _Shelf(np.asarray(part))
            self._shelves[name].put(len(self), part)
        self._actions.append(NO_ACTION)
        self._rewards.append(0)


class _Shelf:
    """Rows of one shape. A file is read and not mapped, since mapped pages count as the process's memory."""

    def __init__(self, example: NDArray[Any]) -> None:
        self._first = np.empty((IN_MEMORY // max(example.nbytes, 1), *example.shape), example.dtype)
        self._row_bytes = example.nbytes
        self._file: IO[bytes] | None = None

    def put(self, row: int, value: Any) -> None:
        if row < len(self._first):
            self._first[row] = value
            return
        folder = user_cache_path("ramcade")  # the usual place for such files may itself be in memory
        try:
            if self._file is None:
                folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (open until `close`)
            self._file.seek((row - len(self._first)) * self._row_bytes)
            self._file.write(np.asarray(value, self._first.dtype).tobytes())
        except OSError as error:
            raise RamcadeError(
                f"Cannot keep the demonstrations' observations in {folder}: {error.strerror}. Free some space there, "
                "or use fewer demonstrations or a larger frame skip."
            ) from error

    def take(self, rows: Indices) -> NDArray[Any]:
        batch = self._first.take(rows, axis=0, mode="clip")
        for place in np.flatnonzero(rows >= len(self._first)).tolist():
            assert self._file
            self._file.seek((int(rows[place]) - len(self._first)) * self._row_bytes)
            batch[place] = np.frombuffer(self._file.read(self._row_bytes), batch.dtype).reshape(batch.shape[1:])
        return batch

    def close(self) -> None:
        if self._file:
            self._file.close()
