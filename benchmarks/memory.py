"""Whether memory stays flat, over a long training and over many episodes that are recorded as video.

python -m benchmarks.memory training --minutes 30
python -m benchmarks.memory recording
"""

import argparse
import tempfile
import threading
from pathlib import Path

import numpy as np
import psutil

import ramcade

EPISODES, FIFTHS = 100, 5


def resident():
    return psutil.Process().memory_info().rss / 1e6


def training(folder, options):
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(1):
            samples.append(resident())

    threading.Thread(target=sample, daemon=True).start()
    run = ramcade.train("cavern", options.agent, minutes=options.minutes, threads=1, out=folder / "run", quiet=True)
    done.set()
    print(f"{run.steps:,} steps")
    return samples


def recording(folder, options):
    samples = []
    for seed in range(EPISODES):
        path = ramcade.evaluate("cavern", 1, seed=seed).best.save(folder / "episode.rec")
        ramcade.watch(path, out=folder / "episode.mp4", speed=4)
        samples.append(resident())
    return samples


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["training", "recording"])
    parser.add_argument("--agent", default="ppo")
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        samples = {"training": training, "recording": recording}[options.what](Path(scratch), options)
    medians = [np.median(part) for part in np.array_split(samples, FIFTHS)]
    print("MB in each fifth:", ", ".join(f"{median:.0f}" for median in medians))
    print(f"The last is {medians[-1] / medians[1]:.2f} times the second.")
