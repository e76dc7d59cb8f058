"""What the scripted players share: looking, turning, walking and chopping trees.

Where they can, they decide from the compact observation alone, so that an agent can copy them.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ramcade.blocks.catalogue import BLOCK, ITEM
from ramcade.blocks.commands import DEGREE, turns
from ramcade.blocks.compact_obs import BODY, COLUMNS, ROWS, SPACING
from ramcade.envs.blocks.backend import BlockBackend

MIDDLE = ROWS // 2
"""The row and the column of the ray through the crosshair."""
STUCK_TICKS = 240
"""After so many ticks without progress, a player makes a detour."""
MAX_PITCH = 60
CHOP_DISTANCE = 3.3
"""Well within reach, so that an agent which imitates it and misjudges the distance still hits."""

# The angle of each ray from the crosshair, in degrees, shape (ROWS, COLUMNS).
_DOWN, _ACROSS = (np.indices((ROWS, COLUMNS)) - MIDDLE) * SPACING


class Script(ABC):
    """Plays one episode. It names the action that it wants, and the nearest in the action set is taken."""

    def __init__(self, backend: BlockBackend, env_id: int) -> None:
        self.backend = backend
        self.env_id = env_id
        self.world: Any = backend.worlds.states[env_id]
        self.rng = np.random.default_rng(self.world.seed)
        pitches, yaws = np.abs(turns(backend.commands)).T
        self.turn = float(yaws[yaws > 0].min(initial=180))
        """The smallest turn in the action set, in degrees."""
        self.can_pitch = bool(pitches.any())
        self._plan: list[str] = []
        """The actions of a detour, the last first."""
        self._best_progress = -math.inf
        self._best_at = 0

    def act(self) -> str:
        """Observe the world, and return the name of the next action."""
        kinds, distances, body = self.backend.worlds.compact_obs(np.array([self.env_id]))
        self.kinds = kinds[0]
        self.distances = distances[0]
        self.body: dict[str, float] = dict(zip(BODY, body[0].tolist(), strict=True))
        return self._plan.pop() if self._plan else self.desired_action()

    @abstractmethod
    def desired_action(self) -> str:
        """Return the name of the action to take when no detour is under way."""

    @property
    def pitch(self) -> float:
        return float(self.world.pitch / DEGREE)

    def has(self, item: str) -> int:
        return int(self.world.inventory[ITEM[item]])

    def bearing(self, east: float, north: float) -> float:
        """Return the angle of a direction, in degrees to the right of straight ahead."""
        return float((math.degrees(math.atan2(east, north)) - self.world.yaw / DEGREE + 180) % 360 - 180)

    def yaw_by(self, degrees: float) -> str:
        return f"yaw:{math.copysign(self.turn, degrees)}"

    def pitch_by(self, degrees: float) -> str:
        return f"pitch:{math.copysign(self.turn, degrees)}"

    def walk(self, keys: str = "attack+forward") -> str:
        """Return an action that walks on. It jumps at a step, and at random, which frees a body caught on a corner."""
        return f"{keys}+jump" if self.body["step_ahead"] or self.rng.random() < 0.1 else keys

    def is_stuck(self, progress: float, keys: str = "attack+forward") -> bool:
        """Return whether `progress` has not risen for a while, and if so plan a detour."""
        if progress > self._best_progress:
            self._best_progress = progress
            self._best_at = self.world.ticks
        if self.world.ticks - self._best_at < STUCK_TICKS:
            return False
        angle = self.rng.uniform(-150, 150)
        self._plan = [f"{keys}+jump"] * (40 // self.backend.task.frame_skip + 1)
        self._plan += [self.yaw_by(angle)] * math.ceil(abs(angle) / self.turn)
        self._best_progress = -math.inf
        self._best_at = self.world.ticks
        return True

    def chop(self) -> str:
        """Return an action that breaks a log in reach, turns to one, or else walks to the nearest in view."""
        logs = self.kinds == BLOCK["log"]
        near = logs & (self.distances <= CHOP_DISTANCE)
        breaking = self.world.progress if near[MIDDLE, MIDDLE] else 0
        if self.is_stuck(self.world.gathered[ITEM["log"]] + breaking / 1e3):
            return self._plan.pop()
        if near[MIDDLE, MIDDLE]:
            return "attack"
        if self.can_pitch:
            near &= (_DOWN % self.turn == 0) & (_ACROSS % self.turn == 0) & (np.abs(self.pitch + _DOWN) <= MAX_PITCH)
        else:
            logs &= _DOWN == 0
            near &= _DOWN == 0
        if near.any():
            best = np.where(near, np.abs(_DOWN) + 1.1 * np.abs(_ACROSS), np.inf).argmin()
            across, down = _ACROSS.flat[best], _DOWN.flat[best]
            return f"attack+{self.yaw_by(across) if across else self.pitch_by(down)}"
        if self.pitch:
            return f"attack+{self.pitch_by(-self.pitch)}"
        if (ahead := logs & (np.abs(_DOWN) <= 15)).any():
            across = _ACROSS.flat[np.where(ahead, self.distances + np.abs(_ACROSS) / 10, np.inf).argmin()]
            if abs(across) >= self.turn:
                return f"attack+{self.yaw_by(across)}"
        return self.walk()


class Woodcutter(Script):
    def desired_action(self) -> str:
        return self.chop()
