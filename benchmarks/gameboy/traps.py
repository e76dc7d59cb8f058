"""What agents learn from each of Meadow's mistaken reward terms, beside one that learns from the default reward.

python -m benchmarks.gameboy.traps --out traps
"""

import argparse
from pathlib import Path

import numpy as np

import ramcade
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.tasks.resolve import resolve

REWARDS = ("default", *(f"mistaken-{name}" for name in ("explore", "levels", "levels-large", "loss", "loss-large")))
STEPS = (40_000, 150_000, 300_000, 1_000_000)
EPISODES = 50
WALKING, BATTLE = 1, 4
OUTDOORS, INNS = (0, 1, 2, 3), (5, 6)
LAST_STEPS = 100
COLUMNS = {
    "Badge": lambda steps: steps["badges"][-1] > 0,
    "Steps standing outdoors": lambda steps: np.mean(
        (steps["mode"] == WALKING)[1:] & np.isin(steps["map"], OUTDOORS)[1:] & ~moved(steps)
    ),
    "Ends by waiting in a battle": lambda steps: (steps["mode"][-LAST_STEPS:] == BATTLE).all(),
    "Loses a battle": lambda steps: (steps["battle"] == 255).any(),
    "Enters an inn": lambda steps: np.isin(steps["map"], INNS).any(),
    "Buys Dozel": lambda steps: (steps["party"] == 2).any(),
    "Stores a creature": lambda steps: (np.diff(steps["party"]) < 0).any(),
}


def moved(steps):
    return (np.diff(steps["x"]) != 0) | (np.diff(steps["y"]) != 0)


def variables_on_each_step(run, recordings):
    task = resolve(run.config.task.replace(reward="plain")).for_replay(recordings).without_observations()
    with make_env(task, threads=1) as envs:
        for recording in recordings:
            infos = [envs.backend.variables() for _ in replay(recording, envs)]
            yield {name: np.concatenate([info[name] for info in infos]) for name in infos[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--rewards", nargs="+", default=REWARDS)
    parser.add_argument("--steps", type=int, nargs="+", default=STEPS, help="at which it is examined")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"| Reward | Steps | {' | '.join(COLUMNS)} |\n|" + "---|" * (2 + len(COLUMNS)))
    for reward in options.rewards:
        folder = options.out / reward
        for steps in options.steps:
            if folder.exists():
                run = ramcade.resume(folder, steps=steps, quiet=True)
            else:
                settings = {"schedule_steps": options.steps[-1], "validation_episodes": 0, "seed": options.seed}
                settings |= {"discount": 0.99, "gae_lambda": 0.95}
                run = ramcade.train("meadow", reward=reward, steps=steps, out=folder, threads=1, quiet=True, **settings)
            recordings = ramcade.evaluate(run, EPISODES, threads=1).recordings
            episodes = list(variables_on_each_step(run, recordings))
            shares = [f"{np.mean([measure(each) for each in episodes]):.0%}" for measure in COLUMNS.values()]
            print(f"| `{reward}` | {steps:,} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
