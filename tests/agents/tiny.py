"""Tasks small enough to learn in a second, or to work out by hand."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

import ramcade
from ramcade.agents.registry import AGENTS


class Cue(gymnasium.Env):
    """Pays 1 for each step on which the action is the cue. The cue is numbers, a picture, or in a dictionary."""

    action_space = spaces.Discrete(2)

    def __init__(self, shown="numbers"):
        self.shown, shape = shown, (36, 36, 3) if shown == "picture" else (3,)
        self.box = spaces.Box(0, 255, shape, np.uint8)
        self.observation_space = spaces.Dict(cue=spaces.Discrete(2), junk=self.box) if shown == "dict" else self.box

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show(), {}

    def step(self, action):
        reward = float(action == self.cue)
        return self.show(), reward, False, False, {}

    def show(self):
        self.cue = int(self.np_random.integers(2))
        if self.shown == "dict":
            return {"cue": self.cue, "junk": self.np_random.integers(256, size=3, dtype=np.uint8)}
        return np.full(self.box.shape, 255 * self.cue, np.uint8)


class Counter(gymnasium.Env):
    """Shows how many steps have passed, pays 1 for each, and ends after 3."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 9, (1,), np.float32)

    def __init__(self, terminates=False):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        over = self.count == 3
        return np.float32([self.count]), 1.0, over and self.terminates, over and not self.terminates, {}


gymnasium.register("tiny/Cue-v0", Cue, max_episode_steps=10)
gymnasium.register("tiny/Counter-v0", Counter)


def build(name, game="tiny/Counter-v0", env=None, **settings):
    """An agent with the defaults of its class, outside any run."""
    entry = AGENTS[name]
    settings = entry.agent.Settings.parse(entry.switches | {"envs": 1} | settings, "")
    envs = ramcade.make_vec(game, settings.envs, env=env)
    envs.reset(seed=0)
    return entry.agent(envs, settings, 0, torch.device("cpu"))


def set_outputs(network, values):
    """Make a network with no hidden layer give these values, whatever it sees."""
    with torch.no_grad():
        network[0].weight.zero_()
        network[0].bias.copy_(torch.tensor(values))


def cue_accuracy(agent):
    return ramcade.evaluate(agent.policy, 20).mean_return / 10
