"""The speed and memory of `make_vec` on Airstriker, beside stable-retro under Stable-Baselines3's SubprocVecEnv.

python -m benchmarks.genesis
"""

import argparse
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import gymnasium
import numpy as np
import psutil

import ramcade

GAME = "Airstriker-Genesis-v0"
FRAME_SKIP = 4


class FrameSkip(gymnasium.Wrapper):
    def step(self, action):
        total = 0.0
        for _ in range(FRAME_SKIP):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def make_retro_env():
    import stable_retro as retro

    options = {"obs_type": retro.Observations.RAM, "use_restricted_actions": retro.Actions.DISCRETE}
    return FrameSkip(retro.make(GAME, render_mode=None, **options))


def measure(side, num_envs, seconds):
    """Return the steps a second of random play, and the proportional set size of all its processes, in MB."""
    if side == "ramcade":
        envs = ramcade.make_vec(f"retro:{GAME}", num_envs, obs="ram", frame_skip=FRAME_SKIP)
    else:
        from stable_baselines3.common.vec_env import SubprocVecEnv

        envs = SubprocVecEnv([make_retro_env] * num_envs, "fork")  # Forks share most of their memory.
    with closing(envs):
        envs.reset()
        rng, steps, began = np.random.default_rng(0), 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < seconds:
            envs.step(rng.integers(126, size=num_envs))
            steps += num_envs
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return steps / elapsed, sum(process.memory_full_info().pss for process in processes) / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    results = {"ramcade": [], "stable-retro": []}
    for _ in range(options.repeats):
        for side, measured in results.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                measured.append(fresh.submit(measure, side, options.envs, options.seconds).result())
    ours, theirs = ([statistics.median(each) for each in zip(*measured, strict=True)] for measured in results.values())
    for side, (speed, memory) in zip(results, (ours, theirs), strict=True):
        print(f"{side}: {speed:,.0f} steps/s in {memory:,.0f} MB")
    print(f"Ratio: {ours[0] / theirs[0]:.2f} times the speed, in {ours[1] / theirs[1]:.2f} times the memory")
