"""The env of the `channels-first` run: two stacked grey pictures, of which the brighter names the right action."""

import gymnasium
import numpy as np

ID = "StoredScreens-v0"


class Screens(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (2, 36, 36), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        reward = float(action == self._brighter)
        return self._observe(), reward, False, False, {}

    def _observe(self):
        self._brighter = int(self.np_random.integers(2))
        pictures = np.zeros((2, 36, 36), np.uint8)
        pictures[self._brighter] = 200
        return pictures


if ID not in gymnasium.registry:
    gymnasium.register(ID, Screens, max_episode_steps=10)
