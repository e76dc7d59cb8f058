"""Runs a game file's rules on RAM that a test makes up."""

import numpy as np

from ramcade.games.game import Game
from ramcade.games.rules.runtime import Rules


def memory(frames):
    """Each frame is a dictionary of the bytes that change on it."""
    space, result = np.zeros(0x8000, np.uint8), []
    for changes in frames:
        space[list(changes)] = list(changes.values())
        result.append(space.copy())
    return np.array(result)


def play(text, frames, skip=1):
    """The first frame is the start. Returns each step's reward, the last ending, and the last variables."""
    game = Game.parse(text)
    rules, rewards, endings = Rules(game, next(iter(game.file.starts)), "default"), [], [0]
    watched = memory(frames)[None, :, rules.frame_program.addresses]
    rules.reset(np.zeros(1, np.int64), watched[:, 0])
    for first in range(1, len(frames), skip):
        reward_terms, endings = rules.evaluate(watched[:, first : first + skip])
        rewards.append(round(float(reward_terms.sum()), 9))
        if endings[0]:
            break
    return rewards, endings[0], {name: values[0] for name, values in rules.variables().items()}


def value(expression, *frames):
    return play(f"[variables]\nv = '''{expression}'''", frames or [{}])[2]["v"]
