"""The scripted players of a batch of worlds, as an actor for the episode runner."""

from functools import cache
from typing import Any

import numpy as np

from ramcade.blocks import commands
from ramcade.demos.scripted.miner import Miner
from ramcade.demos.scripted.navigator import Navigator
from ramcade.demos.scripted.script import Script, Woodcutter
from ramcade.envs.blocks.backend import BlockBackend
from ramcade.types import Mask


class ScriptedActor:
    def __init__(self, backend: BlockBackend) -> None:
        self._backend = backend
        self._script_type: type[Script] = Woodcutter
        if backend.game.workshop:
            self._script_type = Miner
        elif backend.game.goal_distance:
            self._script_type = Navigator
        self._scripts: dict[int, Script] = {}
        self._nearest_action = cache(lambda name: backend.nearest_action(np.array([commands.parse(name)]))[0])

    def __call__(self, observations: Any, episode_starts: Mask) -> list[int]:
        for env_id in np.flatnonzero(episode_starts).tolist():
            self._scripts[env_id] = self._script_type(self._backend, env_id)
        return [self._nearest_action(script.act()) for script in self._scripts.values()]
