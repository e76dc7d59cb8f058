"""What an env remembers of each episode, beyond its machine and its rules."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray


class Memory(ABC):
    """It goes into snapshots and checkpoints as one array for each lane, of any length."""

    @abstractmethod
    def pack(self, lane: int) -> NDArray[Any]:
        """A new array."""

    @abstractmethod
    def unpack(self, lane: int, packed: NDArray[Any]) -> None:
        """Undoes `pack`."""
