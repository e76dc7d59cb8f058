"""Tasks small enough to learn in a second, or to work out by hand."""

import gymnasium
import numpy as np
from gymnasium import spaces

import ramcade
from ramcade.agents.learner import Prediction
from ramcade.agents.registry import AGENTS
from ramcade.agents.rollout_buffer import RolloutBatch
from ramcade.policies.policy import Policy
from ramcade.policies.spec import input_specs


class Cue(gymnasium.Env):
    """Rewards each step on which the action equals the cue, which is shown as numbers, an image or a dictionary."""

    action_space = spaces.Discrete(2)

    def __init__(self, shown="numbers"):
        self.shown = shown
        shape = (36, 36, 3) if shown == "image" else (3,)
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
    """Observes the step count, gives a reward of 1 for each step, and ends after 3."""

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
    """Return an agent with the defaults of its class, outside any run."""
    entry = AGENTS[name]
    agent_type = entry.load()
    settings = agent_type.Settings.parse(entry.overrides | {"envs": 1} | settings, "")
    envs = ramcade.make_vec(game, settings.envs, env=env)
    envs.reset(seed=0)
    return agent_type(envs, input_specs(envs), settings, 0, "cpu")


def run_iterations(agent, count):
    with agent.compute_context():
        for _ in range(count):
            agent.train_iteration()


def policy_of(agent):
    return Policy(agent.spec, agent.get_weights(), agent.envs.task.config)


def set_outputs(network, head, values):
    """Make a network's `actor` or `critic`, which has no hidden layer, output these values for any observation."""
    weights = network.get_weights()
    weights[f"{head}.0.weight"][:] = 0
    weights[f"{head}.0.bias"][:] = values
    network.set_weights(weights)


def loss_of(agent, probabilities, value, actions, old_probabilities, advantages, returns):
    """Return PPO's or A2C's loss of some steps, on all of which the network gives the same probabilities and value."""
    count = len(actions)
    state = np.zeros((count, 0), np.float32)
    batch = RolloutBatch(
        [], state, None, np.array(actions), np.log(old_probabilities), *np.array([advantages, returns])
    )
    return agent.loss(batch, Prediction(np.log([probabilities] * count), np.full(count, value), state))


def collect(agent):
    """Return PPO's next rollout, with its advantages."""
    with agent.collector.rollout() as buffer:
        agent.compute_advantages(buffer)
    return buffer


def cue_accuracy(agent):
    return ramcade.evaluate(policy_of(agent), 20).mean_return / 10
