"""The scripted players of a batch of worlds, as an actor for the episode runner."""

from functools import cache
from typing import Any

import numpy as np

from ramcade.blocks import commands
from ramcade.demos.scripted.miner import Miner
from ramcade.demos.scripted.navigator import Navigator
from ramcade.demos.scripted.player import Player, Woodcutter
from ramcade.envs.blocks.backend import BlockBackend
from ramcade.types import Mask


class ScriptedActor:
    def __init__(self, backend: BlockBackend) -> None:
        self._backend = backend
        self._player_type: type[Player] = Woodcutter
        if backend.game.workshop:
            self._player_type = Miner
        elif backend.game.goal_distance:
            self._player_type = Navigator
        self._players: dict[int, Player] = {}
        self._nearest_action = cache(lambda name: backend.nearest_action(np.array([commands.parse(name)]))[0])

    def __call__(self, observations: Any, episode_starts: Mask) -> list[int]:
        for env_id in np.flatnonzero(episode_starts).tolist():
            self._players[env_id] = self._player_type(self._backend, env_id)
        return [self._nearest_action(player.act()) for player in self._players.values()]
