"""What the scripted players share: looking, turning, walking and chopping trees.

Where they can, they decide from the compact observation alone, so that an agent can copy them.
"""

import math
from typing import Any

import numpy as np

from ramcade.blocks.catalogue import BLOCK, ITEM
from ramcade.blocks.commands import DEGREE, turns
from ramcade.blocks.senses import BODY, COLUMNS, ROWS, SPACING
from ramcade.envs.blocks.backend import BlockBackend

MIDDLE = ROWS // 2
PATIENCE = 240
"""After so many ticks in which it has gained nothing, a player tries another way."""
STEEPEST = 60
CLOSE = 3.3
"""It chops from well within its reach, so that an agent which misjudges the distance still hits."""

_DOWN, _ACROSS = (np.indices((ROWS, COLUMNS)) - MIDDLE) * SPACING


class Player:
    """Plays one episode. `wish` names an action, and the nearest in the set is taken."""

    def __init__(self, backend: BlockBackend, env_id: int) -> None:
        self.backend, self.env_id = backend, env_id
        self.world: Any = backend.worlds.records[env_id]
        self.rng = np.random.default_rng(self.world.seed)
        pitches, yaws = np.abs(turns(backend.commands)).T
        self.turn, self.can_pitch = float(yaws[yaws > 0].min(initial=180)), bool(pitches.any())
        self._plan: list[str] = []
        self._best, self._best_at = -math.inf, 0

    def act(self) -> str:
        kinds, distances, body = self.backend.worlds.senses(np.array([self.env_id]))
        self.kinds, self.distances = kinds[0], distances[0]
        self.body: dict[str, float] = dict(zip(BODY, body[0].tolist(), strict=True))
        return self._plan.pop() if self._plan else self.wish()

    def wish(self) -> str:
        raise NotImplementedError

    @property
    def pitch(self) -> float:
        return float(self.world.pitch / DEGREE)

    def has(self, item: str) -> int:
        return int(self.world.inventory[ITEM[item]])

    def bearing(self, east: float, north: float) -> float:
        """Of a direction, in degrees to the right of straight ahead."""
        return float((math.degrees(math.atan2(east, north)) - self.world.yaw / DEGREE + 180) % 360 - 180)

    def yaw_by(self, degrees: float) -> str:
        return f"yaw:{math.copysign(self.turn, degrees)}"

    def pitch_by(self, degrees: float) -> str:
        return f"pitch:{math.copysign(self.turn, degrees)}"

    def walk(self, keys: str = "attack+forward") -> str:
        """A jump now and then also frees a shoulder that has caught on a block."""
        return f"{keys}+jump" if self.body["step_ahead"] or self.rng.random() < 0.1 else keys

    def is_stuck(self, merit: float, keys: str = "attack+forward") -> bool:
        """If the merit has not risen for a while, plan a detour."""
        if merit > self._best:
            self._best, self._best_at = merit, self.world.ticks
        if self.world.ticks - self._best_at < PATIENCE:
            return False
        angle = self.rng.uniform(-150, 150)
        self._plan = [f"{keys}+jump"] * (40 // self.backend.task.frame_skip + 1)
        self._plan += [self.yaw_by(angle)] * math.ceil(abs(angle) / self.turn)
        self._best, self._best_at = -math.inf, self.world.ticks
        return True

    def chop(self) -> str:
        """Break the logs in reach, and then walk to the nearest in view."""
        logs = self.kinds == BLOCK["log"]
        near = logs & (self.distances <= CLOSE)
        if self.is_stuck(self.world.gathered[ITEM["log"]] + (self.world.progress if near[MIDDLE, MIDDLE] else 0) / 1e3):
            return self._plan.pop()
        if near[MIDDLE, MIDDLE]:
            return "attack"
        if self.can_pitch:
            near &= (_DOWN % self.turn == 0) & (_ACROSS % self.turn == 0) & (np.abs(self.pitch + _DOWN) <= STEEPEST)
        else:
            logs, near = logs & (_DOWN == 0), near & (_DOWN == 0)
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


class Woodcutter(Player):
    def wish(self) -> str:
        return self.chop()
