"""Steps a second on Mario 1-1, ours and the peer's in turn, each in a fresh process. Start-up counts for neither."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median

import psutil

from benchmarks.emulator import FRAME_SKIP, bare_rate

PAIRS = 3
ONE_CORE = ["--set", "threads=1"]
COMPARISONS = [
    (["--agent", "ppo", "--steps", 4096], {"PPO, defaults, two cores": ["--steps", 300_000]}),
    (
        ["--agent", "dqn", "--steps", 1000],
        {
            "DQN, preset `barajas2020`, one core": [
                *("--preset", "barajas2020", "--start", "1-1", "--set", "learning_starts=0", "--steps", 3000),
                *("--set", "batch_size=32", *ONE_CORE),
            ],
            "Dueling Double DQN, defaults, one core": [
                *("--agent", "dueling-double-dqn", "--set", "learning_starts=0", "--steps", 40_000),
                *ONE_CORE,
            ],
        },
    ),
]


def measure(*arguments):
    """Run a module that prints `steps` and `seconds`. Returns its rate, and its peak of resident memory in MB."""
    command, peak = [sys.executable, "-m", *map(str, arguments)], 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        result = json.load(process.stdout)
    return result["steps"] / result["seconds"], peak / 1e6


def ours(options):
    with tempfile.TemporaryDirectory() as folder:
        return measure("ramcade", "train", "mario", *options, "--out", folder, "--json")


def scaling():
    """Print default PPO's rate beside the bare emulator's, and on two cores beside one.

    Two one-thread runs at once share no data, so they show the most that this computer's second core can add.
    """
    steps = ["--steps", 200_000]
    rows = []
    for _ in range(PAIRS):
        before = bare_rate()
        two = ours(steps)[0]
        bare = (before + bare_rate()) / 2
        one = ours([*steps, *ONE_CORE])[0]
        with ThreadPoolExecutor(2) as pool:
            both = sum(rate for rate, _ in pool.map(ours, [[*steps, *ONE_CORE]] * 2))
        rows.append((FRAME_SKIP * two / bare, two / one, both / one))
    names = ("Its frames/s against bare stable-retro's", "Two cores against one", "Two one-core runs against one")
    print("\n| Default PPO | Ratio (range) |\n|---|---|")
    for name, ratios in zip(names, zip(*rows, strict=True), strict=True):
        print(f"| {name} | {median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f}) |", flush=True)


def beside_peer():
    ours(["--steps", 300_000])  # This fills the caches.
    print("| Training | ramcade, steps/s | Peer | Ratio (range) | Our peak memory |\n|---|---|---|---|---|")
    for peer, variants in COMPARISONS:
        turns = [
            (measure("benchmarks.peer", *peer)[0], {name: ours(options) for name, options in variants.items()})
            for _ in range(PAIRS)
        ]
        theirs = [rate for rate, _ in turns]
        for name in variants:
            rates, peaks = zip(*(results[name] for _, results in turns), strict=True)
            ratios = [a / b for a, b in zip(rates, theirs, strict=True)]
            ratio = f"{median(ratios):.1f} ({min(ratios):.1f}-{max(ratios):.1f})"
            print(
                f"| {name} | {median(rates):,.0f} | {median(theirs):,.0f} | {ratio} | {max(peaks):,.0f} MB |",
                flush=True,
            )


def main():
    beside_peer()
    scaling()


if __name__ == "__main__":
    main()
