"""Meadow's scripted players, in a ramcade env."""

import numpy as np

import ramcade


def reader(envs):
    return lambda address: int(envs.console.read(np.array([address]))[0, 0])


def play(envs, *players):
    """Each player in turn, until it is done or the episode is. A button's name is a player that presses it once."""
    names, read = [name.lower() for name in envs.action_names], reader(envs)
    for player in players:
        buttons = [player] if isinstance(player, str) else iter(lambda player=player: player(read), None)
        for button in buttons:
            if envs.finished:
                return
            envs.step([names.index(button)] * envs.num_envs)


def scripted(*players, game="meadow", **choices):
    envs = ramcade.make_vec(game, **choices)
    envs.autoreset, envs.recorded_by = False, "script"
    envs.reset(seed=0)
    play(envs, *players)
    return envs.finished[0].recording if envs.finished else envs.recording()
