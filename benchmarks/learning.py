"""How well an agent plays after a set time, seed by seed, beside controls that have no skill.

python -m benchmarks.learning mario --minutes 1
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import ramcade
from ramcade.envs.make import make_env

EPISODES = 100


class Blind:
    """Takes the actions of one episode in order, and looks at nothing. When they run out, it keeps to the last."""

    def __init__(self, actions):
        self.actions = actions

    def reset(self):
        self.coming = iter(self.actions)

    def select_action(self, observation):
        return next(self.coming, self.actions[-1])


def actions_of(recording):
    with closing(make_env(recording.task, 1)) as envs:
        steps = recording.steps(envs.frame_skip)
        return [envs.nearest_action(pads if envs.game.file.press_frames else pads[-1:])[0] for pads in steps]


def controls(game, task, winners):
    choices = {"start": task.start, "actions": task.actions, "patience": task.patience}
    with closing(ramcade.make_vec(game, **choices)) as envs:
        count, rng = envs.single_action_space.n, np.random.default_rng(0)

    def rate(policy):
        return ramcade.evaluate(policy, EPISODES, game=game, seed=1, **choices).success_rate

    print(f"\nRandom play: {rate(lambda _: rng.integers(count)):.0%}")
    print("Constant actions:", ", ".join(f"{rate(Blind([action])):.0%}" for action in range(count)))
    print("A winning episode replayed blind:", ", ".join(f"{rate(Blind(actions_of(won))):.0%}" for won in winners))


def first_at_90(run):
    """When 90 of the last 100 training episodes were first successes."""
    rows = (row for row in run.metrics() if row["recent_episodes"] == 100 and row["success_rate"] >= 0.9)
    return next((f"{row['seconds']:.0f} s, {row['steps']:,} steps" for row in rows), "not reached")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    for name, kind in {"agent": str, "obs": str, "minutes": float, "steps": int}.items():
        parser.add_argument(f"--{name}", type=kind)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--no-controls", action="store_true")
    options = vars(parser.parse_args())
    game, seeds, no_controls, winners = options.pop("game"), options.pop("seeds"), options.pop("no_controls"), []
    print(f"| Seed | Steps | Seconds | Success in {EPISODES} episodes | 90% in training |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            run = ramcade.train(game, seed=seed, out=Path(folder, str(seed)), quiet=True, **options)
            result = ramcade.evaluate(run, EPISODES)
            cells = [seed, f"{run.steps:,}", f"{run.seconds:.0f}", f"{result.success_rate:.0%}", first_at_90(run)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            winners += [result.best] if result.success_rate else []
        if not no_controls:
            controls(game, run.config.task, winners)


if __name__ == "__main__":
    main()
