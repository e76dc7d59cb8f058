"""Steps a second on Mario 1-1, ours and the peer's in turn, each in a fresh process. Start-up counts for neither."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

import psutil

PAIRS = 3
ONE_CORE = ["--set", "threads=1"]
COMPARISONS = [
    (["--agent", "ppo", "--steps", 4096], {"PPO, defaults, two cores": ["--steps", 100_000]}),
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


def main():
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


if __name__ == "__main__":
    main()
