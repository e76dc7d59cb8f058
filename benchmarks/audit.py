"""Whether `audit`, with no help, names known mistakes and leaves sound rewards alone.

python -m benchmarks.audit
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import ramcade
from ramcade.games.game import load_game


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", default="", help="the cases whose names hold this")
    options = parser.parse_args()
    print("| Reward | Seed | Findings | Core-seconds |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        maze = Path(folder, "maze.toml")
        any_step = 'progress = { gain = "x", weight = 0.01, max_jump = 30 }'
        maze.write_text(re.sub(r"(?m)^progress = \{ record.*", any_step, load_game("mario").text), "utf-8")
        cases = {
            "Meadow, mistaken": ("meadow", {"reward": "mistaken"}),
            "Meadow, default": ("meadow", {}),
            "Meadow, screens": ("meadow", {"reward": "screens"}),
            "Mario 4-4, with a reward for any step right": (maze, {"start": "4-4"}),
            "Mario 4-4, default": ("mario", {"start": "4-4"}),
            "Mario 1-1, default": ("mario", {}),
        }
        for name, (game, choices) in cases.items():
            if options.only not in name:
                continue
            for seed in options.seeds:
                began = time.process_time()
                findings = ramcade.audit(game, seed=seed, quiet=True, **choices).findings
                found = ", ".join(f"{finding.kind} of `{finding.term}`" for finding in findings) or "none"
                print(f"| {name} | {seed} | {found} | {time.process_time() - began:.0f} |", flush=True)


if __name__ == "__main__":
    main()
