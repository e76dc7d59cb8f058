"""Runs that take a moment, and how to compare them."""

import numpy as np

import ramcade
from ramcade.runs.checkpoint import load_checkpoint
from ramcade.tensor_file import load_tensors

SMALL = {"envs": 8, "horizon": 16, "batch_size": 32, "hidden": [16], "quiet": True, "validation_episodes": 0}
DQN = {"learning_starts": 100, "replay_size": 400, "target_period": 7, "schedule_steps": 3000}


def train(out, agent="ppo", game="cavern", **settings):
    return ramcade.train(game, agent, out=out, **{"steps": 256} | SMALL | settings)


def same(first, second):
    """Whether two runs have the same weights, optimiser, replay, consoles, best policy and logs."""
    arrays = [
        load_checkpoint(run.path)[0] | load_tensors(run.path / "policy.safetensors")[0] for run in (first, second)
    ]
    logs = [
        [row | {"seconds": 0, "core_seconds": 0} for row in run.metrics()] + run.episodes() for run in (first, second)
    ]
    return logs[0] == logs[1] and all(np.array_equal(array, arrays[1][name]) for name, array in arrays[0].items())
