"""Seconds until a command has taken its first training step, with an empty cache and with a full one.

Each figure is the time of the whole command, which also saves a checkpoint and exits.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.emulator import print_machine_speed

REPEATS = 5


def seconds(cache, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache / "numba"), "RAMCADE_CACHE": str(cache / "ramcade")}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ramcade", *arguments], env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def first_step(cache):
    return seconds(cache, "train", "mario", "--steps", "1", "--out", tempfile.mkdtemp(dir=cache))


def main():
    print_machine_speed()
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder)
        print(f"| Command | Seconds |\n|---|---|\n| `train mario --steps 1`, cold cache | {first_step(cache):.1f} |")
        print(f"| The same, warm | {median(first_step(cache) for _ in range(REPEATS)):.1f} |")
        evaluations = [seconds(cache, "eval", "cavern", "--episodes", "1") for _ in range(REPEATS)]
        print(f"| `eval cavern --episodes 1`, warm | {median(evaluations):.1f} |")


if __name__ == "__main__":
    main()
