"""An env that misbehaves on request. Workers find it as `tests.runs.sweeps.moods:Moody-v0`."""

import os
import time
from pathlib import Path

import gymnasium
from gymnasium import spaces

from ramcade.runs import train as training

MOODY = "tests.runs.sweeps.moods:Moody-v0"


class Moody(gymnasium.Env):
    """Pays 1 for the action that matches the state. It crawls for as long as the file `brake` exists."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, mood="calm", brake=None):
        self.mood, self.brake = mood, brake
        if mood == "anxious":  # reaches into the worker, which no fixture can
            training.CHECKPOINT_SECONDS = 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        if self.mood == "raises":
            raise ZeroDivisionError("the env's own bug")
        if self.mood == "dies":
            os._exit(7)
        if self.mood == "talks":
            print("chatter")
        if self.brake and Path(self.brake).exists():
            time.sleep(0.03 if self.mood == "anxious" else 0.005)
        reward, self.state = float(action == self.state), int(self.np_random.integers(2))
        return self.state, reward, False, False, {}


gymnasium.register("Moody-v0", Moody, max_episode_steps=5)
