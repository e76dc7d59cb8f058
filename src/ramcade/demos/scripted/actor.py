"""A batch of scripted players, as something that evaluation can play."""

from functools import cache
from typing import Any

import numpy as np

from ramcade.blocks import commands
from ramcade.demos.scripted.miner import Miner
from ramcade.demos.scripted.navigator import Navigator
from ramcade.demos.scripted.player import Player, Woodcutter
from ramcade.envs.base import Env
from ramcade.envs.blocks import BlockEnv
from ramcade.errors import RamcadeError
from ramcade.games.blocks import BLOCK_GAMES, DEFAULT_ACTIONS, DEFAULT_SKIP, MINERL
from ramcade.games.task import Task

SCRIPTED = "scripted"
"""Stands for a game's scripted player, where a policy or demonstrations are asked for."""
SCRIPTED_EPISODES = 300


def scripted_task(task: Task) -> Task:
    """The settled task in which a script plays. It looks at the world itself, so nothing need be drawn."""
    if not task.in_blocks:
        task.settled()
        raise RamcadeError(
            f"{task.game} has no scripted player. These games have one: {', '.join(BLOCK_GAMES)}. On a console, "
            "`ramcade solve` makes a demonstration."
        )
    actions = task.actions if task.actions not in ([], [MINERL]) else DEFAULT_ACTIONS
    return task.unwatched().but(actions=actions, frame_skip=task.frame_skip or DEFAULT_SKIP).settled()


class ScriptedActor:
    def __init__(self, envs: Env) -> None:
        assert isinstance(envs, BlockEnv)
        self._envs = envs
        self._kind = Miner if envs.game.workshop else Navigator if envs.game.goal_distance else Woodcutter
        self._players: dict[int, Player] = {}
        self._nearest = cache(lambda wish: commands.nearest(np.array([commands.parse(wish)]), envs.commands)[0])

    def __call__(self, observations: Any, fresh: Any) -> Any:
        self._players |= {lane: self._kind(self._envs, lane) for lane in np.flatnonzero(fresh).tolist()}
        return [self._nearest(player.act()) for player in self._players.values()]
