"""Atari from RAM: PPO's score against random play's, and our steps a second against Gymnasium's own ALE env."""

import argparse
import json
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import product

import ale_py
import gymnasium
import numpy as np

import ramcade

GAMES = {"atari-seaquest": "ALE/Seaquest-v5", "atari-kung-fu-master": "ALE/KungFuMaster-v5"}
TARGET = 5
STEPS = {"atari-seaquest": 300_000, "atari-kung-fu-master": 200_000}
ENVS = 32


def learning(game, steps, minutes, seed):
    """On one core, with the game file's preset. Both scores are the game's own, over the standard evaluation."""
    with tempfile.TemporaryDirectory() as folder:
        baseline = ramcade.train(game, "random", steps=1, validation_episodes=0, out=f"{folder}/random", quiet=True)
        run = ramcade.train(game, steps=steps, minutes=minutes, seed=seed, threads=1, out=f"{folder}/ppo")
        random_score, score = (ramcade.evaluate(each, threads=1).mean_score for each in (baseline, run))
        figures = {key: run.metrics()[-1][key] for key in ("steps", "seconds", "core_seconds")}
    figures |= {"score": score, "random_score": random_score}
    return figures | {"ratio": score / random_score, "met": score >= TARGET * random_score}


def speed(game, turns=5, steps=40):
    """Steps in a second of one core: random actions at frame skip 4, sticky actions, the RAM as the observation."""
    gymnasium.register_envs(ale_py)
    theirs = gymnasium.make_vec(GAMES[game], ENVS, vectorization_mode="sync", obs_type="ram")
    with closing(theirs), closing(ramcade.make_vec(game, ENVS, threads=1, sticky=0.25)) as ours:
        sides, seconds = {"gymnasium": theirs, "ramcade": ours}, Counter()
        actions = np.random.default_rng(0).integers(ours.single_action_space.n, size=(turns, steps, ENVS))
        for envs in sides.values():
            envs.reset(seed=0)
            envs.step(actions[0, 0])
        for rows, (name, envs) in product(actions, sides.items()):
            began = time.process_time()
            for row in rows:
                envs.step(row)
            seconds[name] += time.process_time() - began
    rates = {name: round(actions.size / spent) for name, spent in seconds.items()}
    return {"steps_per_core_second": rates, "ratio": rates["ramcade"] / rates["gymnasium"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["learning", "speed"])
    parser.add_argument("--games", nargs="+", default=list(GAMES), choices=list(GAMES))
    parser.add_argument("--steps", type=int, help=f"of training; the defaults are {STEPS}")
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for game in given.games:
        steps = given.steps or STEPS[game]
        figures = speed(game) if given.measure == "speed" else learning(game, steps, given.minutes, given.seed)
        print(json.dumps({"game": game} | figures), flush=True)
