"""Meadow's scripted players, in a ramcade env."""

import numpy as np

from ramcade.envs.make import make_env
from ramcade.tasks.resolve import configure, resolve


def reader(envs):
    return lambda address: int(envs.backend.console.read(np.array([address]))[0, 0])


def play(envs, *players):
    """Let each player act in turn until it is done. Return the first episode that ends, or None.

    A button's name is a player that presses it once.
    """
    names = [name.lower() for name in envs.action_names]
    read = reader(envs)
    for player in players:
        buttons = [player] if isinstance(player, str) else iter(lambda player=player: player(read), None)
        for button in buttons:
            step = envs.step_actions([names.index(button)] * envs.num_envs)
            if step.episodes:
                return next(iter(step.episodes.values()))
    return None


def scripted(*players, game="meadow", **options):
    """Return the recording of these players' episode."""
    with make_env(resolve(configure(game, options)), record="script") as envs:
        envs.reset(seed=0)
        episode = play(envs, *players)
        return episode.recording if episode else envs.recording()
