"""Seconds to solve Pendulum-v1, beside Stable-Baselines3's tuned PPO, and steps to solve Taxi.

Pendulum is timed as `benchmarks.cartpole` is. It is solved once the greedy policy averages -250 over 100 fresh
episodes. Taxi is trained with and without its action mask.

python -m benchmarks.control
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import stable_baselines3

import ramcade
from benchmarks import cartpole
from ramcade.agents.neural import deterministic_torch
from ramcade.sweeps.objectives import cost_of_target

SEEDS = range(5)
PENDULUM_LIMIT = 120
# From the hyperparams folder of RL Baselines3 Zoo.
PENDULUM_PEER = (
    stable_baselines3.PPO,
    4,
    100_000,
    {"n_steps": 1024, "gae_lambda": 0.95, "gamma": 0.9, "n_epochs": 10, "ent_coef": 0.0, "learning_rate": 1e-3}
    | {"clip_range": 0.2, "use_sde": True, "sde_sample_freq": 4},
)


class PendulumReferee(cartpole.Referee):
    game = "Pendulum-v1"

    def reaches_target(self, act):
        self.checks += 1
        observations, _ = self.envs.reset(seed=10**9 + cartpole.EPISODES * self.checks)
        returns = np.zeros(cartpole.EPISODES)
        for _ in range(200):
            observations, rewards, *_ = self.envs.step(act(observations))
            returns += rewards
            if returns.mean() < -250:  # No reward is positive.
                return False
        return True


def pendulum():
    print("| ramcade: solved | seconds | steps | Stable-Baselines3: solved | seconds | steps | Times sooner |")
    print("|---" * 7 + "|")
    with deterministic_torch():
        cartpole.theirs(PENDULUM_PEER, 0, PendulumReferee(0))  # torch imports more of itself when it is first used
        cartpole.ours("ppo", 0, PendulumReferee(0))
        ours = [cartpole.ours("ppo", seed, PendulumReferee(PENDULUM_LIMIT)) for seed in SEEDS]
        theirs = [cartpole.theirs(PENDULUM_PEER, seed, PendulumReferee(PENDULUM_LIMIT)) for seed in SEEDS]
    (our_time, our_cells), (their_time, their_cells) = map(cartpole.cells, (ours, theirs))
    print(f"| {our_cells} | {their_cells} | {their_time / our_time:.1f} |", flush=True)


def taxi_steps(agent, masked, seed):
    """Return the steps until 90% of 32 validation episodes deliver the passenger, or infinity if a default run ends."""
    with TemporaryDirectory() as folder:
        settings = {"validation_episodes": 32, "validate_every": 8192, "target": 0.9, "action_mask": masked}
        run = ramcade.train("Taxi-v4", agent, out=Path(folder), seed=seed, quiet=True, **settings)
        return cost_of_target(run, "steps") or np.inf


def taxi():
    print("\n| Agent | With the mask: solved | steps | Without: solved | steps |")
    print("|---" * 5 + "|")
    for agent in ("q-learning", "dqn", "ppo"):
        sides = [[taxi_steps(agent, masked, seed) for seed in SEEDS] for masked in (True, False)]
        cells = [f"{np.isfinite(steps).sum()} of {len(steps)} | {median(steps):,.0f}" for steps in sides]
        print(f"| {agent} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    pendulum()
    taxi()
