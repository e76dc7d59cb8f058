"""Seconds to solve CartPole-v1: ramcade with its defaults, beside Stable-Baselines3 tuned for this very env.

Both sides step Gymnasium's own CartPole, with torch on one thread. About every 2,048 steps the clock stops, and the
greedy policy plays 100 fresh episodes. It has solved the env once their mean return reaches 475. The clock counts
processor time, from building the envs and the model, and leaves imports out. The sides take turns, seed by seed.

python -m benchmarks.cartpole
"""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import stable_baselines3
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

from ramcade.agents.neural import deterministic_torch
from ramcade.policies.policy import Policy
from ramcade.runs.options import make_run_config
from ramcade.runs.run import Run
from ramcade.runs.trainer import Trainer

GAME, TARGET, LONGEST, EPISODES, CHECK_STEPS = "CartPole-v1", 475, 500, 100, 2048

# From the hyperparams folder of RL Baselines3 Zoo: the class, envs, total steps and settings. Stable-Baselines3 has no
# dueling or double DQN, so its plain one stands in.
PEERS = {
    "ppo": (
        stable_baselines3.PPO,
        8,
        100_000,
        {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
        | {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left},
    ),
    "a2c": (stable_baselines3.A2C, 8, 500_000, {}),
    "dueling-double-dqn": (
        stable_baselines3.DQN,
        1,
        50_000,
        {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
        | {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128, "exploration_fraction": 0.16}
        | {"exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]}},
    ),
}
SEEDS = {"ppo": 5, "a2c": 9, "dueling-double-dqn": 5}
LIMITS = {"ppo": 15, "a2c": 10, "dueling-double-dqn": 25}
"""Seconds after which a run is given up."""


class Referee:
    """Keeps the clock and evaluates the policy, in the same way for both sides."""

    game = GAME

    def __init__(self, limit):
        self.envs = gymnasium.make_vec(self.game, EPISODES)
        self.limit = limit
        self.checks = 0
        self.steps = 0
        self.solved = False
        self.seconds = 0.0
        self.since = time.process_time()

    def goes_on(self, steps, get_policy):
        """Return whether to train on. `get_policy` returns a function from a batch of observations to actions."""
        if steps // CHECK_STEPS > self.steps // CHECK_STEPS:
            self.seconds += time.process_time() - self.since
            self.steps = steps
            self.solved = self.reaches_target(get_policy())
            self.since = time.process_time()
        return not self.solved and self.seconds < self.limit

    def reaches_target(self, act):
        """Each step's reward is 1, so play stops as soon as too many episodes have ended for the mean to get there."""
        self.checks += 1
        observations, _ = self.envs.reset(seed=10**9 + self.checks)
        playing = np.ones(EPISODES, bool)
        lost = 0
        for left in reversed(range(LONGEST)):
            observations, _, fell, _, _ = self.envs.step(act(observations))
            lost += left * np.count_nonzero(playing & fell)
            playing &= ~fell
            if LONGEST - lost / EPISODES < TARGET:
                return False
        return True


def ours(agent, seed, referee):
    with TemporaryDirectory() as folder, ExitStack() as cleanup:
        config = make_run_config(referee.game, agent, None, {"seed": seed})
        trainer = Trainer(config, [], cleanup)
        run = Run.create(Path(folder), config)

        def get_policy():
            return Policy(trainer.agent.spec, trainer.agent.get_weights(), config.task).act

        trainer.clock.start()
        while referee.goes_on(trainer.steps, get_policy) and trainer.steps < config.run.steps:
            trainer.train_iteration(run)
    return referee


def theirs(peer, seed, referee):
    algorithm, num_envs, steps, settings = peer
    model = algorithm("MlpPolicy", make_vec_env(referee.game, num_envs, seed=seed), **settings, seed=seed, device="cpu")

    def act(observations):
        return model.predict(observations, deterministic=True)[0]

    class UntilSolved(BaseCallback):
        def _on_step(self):
            return referee.goes_on(self.num_timesteps, lambda: act)

    model.learn(steps, UntilSolved())
    return referee


def cells(referees):
    """Return the median time, and a side's columns. If most runs were given up, the median is only a lower bound."""
    seconds = sorted(referee.seconds for referee in referees)
    middle = median(seconds)
    steps = median(referee.steps for referee in referees)
    solved = sum(referee.solved for referee in referees)
    over = "over " if 2 * solved <= len(seconds) else ""
    spread = f"{seconds[0]:.1f}-{seconds[-1]:.1f}"
    return middle, f"{solved} of {len(seconds)} | {over}{middle:.1f} ({spread}) | {over}{steps:,.0f}"


def main():
    print("| Agent | ramcade: solved | seconds | steps | Stable-Baselines3: solved | seconds | steps | Times sooner |")
    print("|---" * 8 + "|")
    with deterministic_torch():
        for agent, seeds in SEEDS.items():
            sides = partial(ours, agent), partial(theirs, PEERS[agent])
            for side in sides:
                side(0, Referee(0))  # torch imports more of itself when it is first used
            pairs = [[side(seed, Referee(LIMITS[agent])) for side in sides] for seed in range(seeds)]
            (our_time, our_cells), (their_time, their_cells) = map(cells, zip(*pairs, strict=True))
            print(f"| {agent} | {our_cells} | {their_cells} | {their_time / our_time:.1f} |", flush=True)


if __name__ == "__main__":
    main()
