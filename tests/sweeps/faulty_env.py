"""An env that misbehaves on request. Workers find it as `tests.sweeps.faulty_env:Faulty-v0`."""

import os
import time
from pathlib import Path

import gymnasium
from gymnasium import spaces

FAULTY = "tests.sweeps.faulty_env:Faulty-v0"


class Faulty(gymnasium.Env):
    """Rewards the action that matches the state with 1. It steps slowly while the file `slow_flag` exists."""

    action_space, observation_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, behaviour="normal", slow_flag=None):
        self.behaviour = behaviour
        self.slow_flag = slow_flag

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        if self.behaviour == "raises":
            raise ZeroDivisionError("the env's own bug")
        if self.behaviour == "dies":
            os._exit(7)
        if self.behaviour == "prints":
            print("chatter")
        if self.slow_flag and Path(self.slow_flag).exists():
            time.sleep(0.03 if self.behaviour == "saves-often" else 0.005)
        reward = float(action == self.state)
        self.state = int(self.np_random.integers(2))
        return self.state, reward, False, False, {}


gymnasium.register("Faulty-v0", Faulty, max_episode_steps=5)
