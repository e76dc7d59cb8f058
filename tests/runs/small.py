"""Runs that take a moment, and how to compare them."""

import numpy as np

import ramcade
from ramcade.runs.checkpoint import load_checkpoint
from ramcade.tensor_file import load_tensors

SMALL = {"envs": 8, "horizon": 16, "batch_size": 32, "hidden": [16], "quiet": True, "validation_episodes": 0}
DQN = {"learning_starts": 100, "replay_size": 400, "target_period": 7, "schedule_steps": 3000}


def train(out, agent="ppo", game="cavern", **settings):
    return ramcade.train(game, agent, out=out, **{"steps": 256} | SMALL | settings)


def same(first, second, policy_file=True):
    """Return whether two runs have the same weights, optimiser, replay buffer, envs, best policy and logs."""
    ours, theirs = (_arrays(run) if policy_file else load_checkpoint(run.path).arrays for run in (first, second))
    same_arrays = ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)
    return same_arrays and _logs(first) == _logs(second)


def _arrays(run):
    policy, _ = load_tensors(run.path / "policy.safetensors")
    return load_checkpoint(run.path).arrays | policy


def _logs(run):
    return [row | {"seconds": 0, "core_seconds": 0} for row in run.metrics()] + run.episodes()
