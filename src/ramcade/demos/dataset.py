"""Demonstrations as arrays, which is how agents see them. Observations that would crowd the memory spill to disk."""

import tempfile
from array import array
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ramcade.errors import RamcadeError
from ramcade.files import MIB, cache_folder
from ramcade.types import Floats, Indices, Mask

IN_MEMORY_BYTES = 256 * MIB
"""For each part of the observation."""
NO_ACTION = -1


class DemoDataset:
    """One row for each observation, with the action and reward that followed. An episode's last row has NO_ACTION."""

    def __init__(self) -> None:
        self._observations: dict[str, SpillArray] = {}
        self._actions = array("q")
        self._rewards = array("d")
        self.episode_starts: list[int] = []
        """The first row of each episode."""
        self.terminal_rows: list[int] = []
        """The rows whose step terminated an episode. Truncations are not among them."""
        self.action_masks: dict[int, Mask] = {}
        """By row, if the env gives any."""

    def __len__(self) -> int:
        return len(self._actions)

    @property
    def actions(self) -> Indices:
        return np.array(self._actions)

    @property
    def rewards(self) -> Floats:
        return np.array(self._rewards)

    @property
    def num_steps(self) -> int:
        return len(self) - len(self.episode_starts)

    def start_episode(self, observation: Any) -> None:
        self.episode_starts.append(len(self))
        self._append(observation)

    def add_step(self, action: int, reward: float, next_observation: Any, terminated: bool) -> None:
        self._actions[-1] = action
        self._rewards[-1] = reward
        if terminated:
            self.terminal_rows.append(len(self) - 1)
        self._append(next_observation)

    def drop_last_episode(self) -> None:
        first = self.episode_starts.pop()
        del self._actions[first:], self._rewards[first:]
        self.terminal_rows = [row for row in self.terminal_rows if row < first]

    def observations(self, rows: Indices) -> Any:
        """Return the observations of these rows, batched as a vector env's are."""
        parts = {name: stored.take(rows) for name, stored in self._observations.items()}
        return parts.get("", parts)

    def close(self) -> None:
        for stored in self._observations.values():
            stored.close()

    def _append(self, observation: Any) -> None:
        parts = observation if isinstance(observation, dict) else {"": observation}
        for name, part in parts.items():
            if name not in self._observations:
                self._observations[name] = SpillArray(np.asarray(part))
            self._observations[name].put(len(self), part)
        self._actions.append(NO_ACTION)
        self._rewards.append(0)


class SpillArray:
    """Rows of one shape: the first in memory, and the rest in a temporary file.

    The file is read and not mapped, since mapped pages count as the process's memory.
    """

    def __init__(self, example: NDArray[Any]) -> None:
        self._in_memory = np.empty((IN_MEMORY_BYTES // max(example.nbytes, 1), *example.shape), example.dtype)
        self._row_bytes = example.nbytes
        self._file: IO[bytes] | None = None

    def put(self, row: int, value: Any) -> None:
        if row < len(self._in_memory):
            self._in_memory[row] = value
            return
        folder = cache_folder()  # The usual place for temporary files may itself be in memory.
        try:
            if self._file is None:
                folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (open until `close`)
            self._file.seek((row - len(self._in_memory)) * self._row_bytes)
            self._file.write(np.asarray(value, self._in_memory.dtype).tobytes())
        except OSError as error:
            raise RamcadeError(
                f"Cannot keep the demonstrations' observations in {folder}: {error.strerror}. Free some space there, "
                "or use fewer demonstrations or a larger frame skip."
            ) from error

    def take(self, rows: Indices) -> NDArray[Any]:
        batch = self._in_memory.take(rows, axis=0, mode="clip")
        for index in np.flatnonzero(rows >= len(self._in_memory)).tolist():
            assert self._file
            self._file.seek((int(rows[index]) - len(self._in_memory)) * self._row_bytes)
            batch[index] = np.frombuffer(self._file.read(self._row_bytes), batch.dtype).reshape(batch.shape[1:])
        return batch

    def close(self) -> None:
        if self._file:
            self._file.close()
