"""A game's rules on RAM that a test supplies, with no console."""

import numpy as np

from ramcade.games.rules.runtime import Rules

ENV_IDS = np.zeros(1, np.int64)


class Trace:
    """One console's memory, which the test changes frame by frame."""

    def __init__(self, game, ram, reward="default", start=None, features=False, address=0):
        self.memory = np.zeros(max(0x8000, address + len(ram)), np.uint8)
        self.memory[address : address + len(ram)] = np.frombuffer(bytes(ram), np.uint8)
        self.rules = Rules(game, start or next(iter(game.file.starts)), reward, features=features)
        self.begin()

    def begin(self, changes=None):
        self.rules.reset(ENV_IDS, self._seen(changes))
        self.ending = 0

    def frame(self, changes=None):
        """Write these bytes, and return the frame's reward."""
        reward_terms, endings = self.rules.evaluate(self._seen(changes)[:, None])
        self.ending = endings[0]
        return reward_terms.sum()

    @property
    def variables(self):
        return {name: values[0] for name, values in self.rules.variables().items()}

    @property
    def features(self):
        return self.rules.features(ENV_IDS, self.memory[None, self.rules.feature_program.addresses])[0]

    def _seen(self, changes):
        for address, value in (changes or {}).items():
            self.memory[address] = value
        return self.memory[None, self.rules.frame_program.addresses]
