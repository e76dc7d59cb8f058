"""How well an agent plays after a set time, seed by seed, beside baselines that ignore the observation.

python -m benchmarks.learning mario --seconds 10
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import ramcade
from benchmarks.emulator import print_machine_speed
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.tasks.resolve import resolve_recording

EPISODES = 100


class OpenLoop:
    """Takes a list of actions in order, whatever it observes, and then repeats the last."""

    def __init__(self, actions):
        self.actions = actions

    def reset(self):
        self.remaining = iter(self.actions)

    def select_action(self, observation):
        return next(self.remaining, self.actions[-1])


def actions_of(recording):
    """Return the action of each step of a recording. Sticky actions delay a change, so a step's last frame shows it."""
    with make_env(resolve_recording(recording)) as envs:
        _, *steps = replay(recording, envs)
        frames = slice(None) if envs.task.game.file.press_frames else slice(-1, None)
        return [envs.backend.nearest_action(step.inputs[0, frames])[0] for step in steps]


def print_baselines(game, task, successes):
    options = {"start": task.start, "actions": task.actions, "patience": task.patience}
    with ramcade.make_vec(game, **options) as envs:
        num_actions = envs.single_action_space.n
    rng = np.random.default_rng(0)

    def success_rate(policy):
        return f"{ramcade.evaluate(policy, EPISODES, game=game, seed=1, **options).success_rate:.0%}"

    print(f"\nRandom play: {success_rate(lambda _: rng.integers(num_actions))}")
    print("Constant actions:", ", ".join(success_rate(OpenLoop([action])) for action in range(num_actions)))
    replayed = [success_rate(OpenLoop(actions_of(recording))) for recording in successes]
    print("A successful episode replayed open-loop:", ", ".join(replayed))


def first_at_90(run):
    """Return when 90 of the last 100 training episodes were successes for the first time."""
    for row in run.metrics():
        if row["recent_episodes"] == 100 and row["success_rate"] >= 0.9:
            return f"{row['seconds']:.1f} s, {row['steps']:,} steps"
    return "not reached"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    for name, kind in {"agent": str, "obs": str, "seconds": float, "steps": int}.items():
        parser.add_argument(f"--{name}", type=kind)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--no-controls", action="store_true", help="leave out the baselines")
    given = parser.parse_args(arguments)
    options = {
        "agent": given.agent,
        "obs": given.obs,
        "minutes": given.seconds and given.seconds / 60,
        "steps": given.steps,
    }
    successes = []
    print_machine_speed()
    print(f"| Seed | Steps | Seconds | Success in {EPISODES} episodes | 90% in training |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for seed in given.seeds:
            run = ramcade.train(given.game, seed=seed, out=Path(folder, str(seed)), quiet=True, **options)
            result = ramcade.evaluate(run, EPISODES)
            cells = [seed, f"{run.steps:,}", f"{run.seconds:.0f}", f"{result.success_rate:.0%}", first_at_90(run)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if result.success_rate:
                successes.append(result.best)
        print_machine_speed()
        if not given.no_controls:
            print_baselines(given.game, run.config.task, successes)


if __name__ == "__main__":
    main()
