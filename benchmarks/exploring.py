"""How many cells of Aevilia an agent visits, beside random play of the same length; and its maps.

python -m benchmarks.exploring aevilia.gbc --out aevilia
"""

import argparse
import time
from pathlib import Path

import numpy as np

import ramcade
from benchmarks.drafting import interval

GAME = Path(__file__).parents[1] / "examples" / "aevilia.toml"
EPISODES = 16
STEPS = 200_000
CELL_REWARD = 0.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rom")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    began = time.process_time()
    run = ramcade.train(GAME, rom=options.rom, steps=STEPS, threads=1, validation_episodes=0, out=options.out / "run")
    print(f"Training took {(time.process_time() - began) / 60:.1f} core-minutes.")
    actions = len(run.config.task.actions)
    results = {
        "Agent": ramcade.evaluate(run, EPISODES, threads=1),
        "Random play": ramcade.evaluate(lambda _: rng.integers(actions), EPISODES, game=GAME, rom=options.rom),
    }
    for name, result in results.items():
        steps = {episode.outcome.steps for episode in result.episodes}
        print(f"{name}: {interval(np.array(result.returns) / CELL_REWARD)} new cells in {steps} steps", flush=True)
    ramcade.write_maps(run, options.out / "maps")


if __name__ == "__main__":
    main()
