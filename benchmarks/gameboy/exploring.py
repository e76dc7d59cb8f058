"""How many of Aevilia's maps and cells an agent visits, beside random play; and its maps.

python -m benchmarks.gameboy.exploring aevilia.gbc --out aevilia
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import ramcade
from ramcade.report.maps.tracks import find_tracks
from ramcade.runs.evaluate import evaluate_player
from ramcade.runs.players import RandomPlayer
from ramcade.tasks.resolve import resolve

GAME = Path(__file__).parents[2] / "examples" / "aevilia.toml"
EPISODES = 100
TOWN = 0


def describe(name, run, recordings):
    task = resolve(run.config.task).for_replay(recordings).without_observations()
    cells = [track.cells(task.position.cell) for track in find_tracks(task, recordings)]
    maps = [{map_id for map_id, _, _ in each} for each in cells]
    print(
        f"{name}: a mean of {np.mean([len(each) for each in cells]):.0f} cells. It left the house in "
        f"{sum(TOWN in each for each in maps)} of {len(maps)} episodes, and reached four maps or more in "
        f"{sum(len(each) >= 4 for each in maps)}. Episodes by map: {dict(Counter(m for each in maps for m in each))}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rom")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--core-minutes", type=float, default=10, help="of training, on one thread")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    limits = {"core_minutes": options.core_minutes, "threads": 1, "seed": options.seed}
    run = ramcade.train(GAME, rom=options.rom, out=options.out / "run", quiet=True, **limits)
    print(f"{run.steps:,} steps")
    played = ramcade.evaluate(run, EPISODES).recordings
    describe("Agent", run, played)
    describe("Random play", run, evaluate_player(RandomPlayer(), run.config.task, EPISODES).recordings)
    ramcade.write_maps(played, options.out / "maps", video=False)


if __name__ == "__main__":
    main()
