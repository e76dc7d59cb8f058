"""What `ramcade new` finds in some ROMs, and whether an agent trained on its unedited file beats random play.

python -m benchmarks.drafting mario.nes --core-minutes 5 --out drafts
python -m benchmarks.drafting roms/*.nes --out drafts

For each ROM, NAME-screens.png shows moments of the agent's best episode above the variables, to check them by eye.
"""

import argparse
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from ramcade.runs.seeds import EVALUATION, episode_seeds

import ramcade
from ramcade.envs.make import make_env
from ramcade.runs.evaluate import policy_actor

EPISODES, SCREENS = 50, 6


def play(task, act, count=EPISODES, lane=None):
    """One episode in each lane: its variables after each step but the last, and its outcome. And one lane's screens."""
    seeds, rows, screens, outcomes = episode_seeds(EVALUATION, 0, count), [], [], {}
    with closing(make_env(task, count, 1)) as envs:
        (observation, info), fresh = envs.reset(seed=seeds), np.ones(count, bool)
        while len(outcomes) < count:
            rows.append({name: np.copy(values) for name, values in info.items() if not name.startswith(("_", "final"))})
            if lane is not None and seeds[lane] not in outcomes:
                screens.append(envs.screen(lane))
            observation, _, terminated, truncated, info = envs.step(act(envs, observation, fresh))
            fresh = terminated | truncated
            outcomes |= {each.seed: each.outcome for each in envs.finished if each.seed in seeds}
    episodes = [
        ([{name: row[name][i] for name in rows[0]} for row in rows[: outcomes[seed].steps]], outcomes[seed])
        for i, seed in enumerate(seeds)
    ]
    return episodes, screens


def measures(steps, outcome):
    found = {"success": 100 * outcome.success} | ({} if outcome.score is None else {"score": outcome.score})
    if {"x", "y"} <= steps[0].keys():
        found["distance"] = max(abs(step["x"] - steps[0]["x"]) for step in steps)
    return found


def interval(values):
    """The mean, and its 95% percentile bootstrap interval."""
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(axis=1)
    return "{:,.1f} ({:,.1f}-{:,.1f})".format(np.mean(values), *np.percentile(means, [2.5, 97.5]))


def sheet(path, steps, screens, names):
    image = Image.new("RGB", (256 * SCREENS, 270))
    for column, step in enumerate(np.linspace(0, len(steps) - 1, SCREENS).astype(int)):
        image.paste(Image.fromarray(screens[step]), (256 * column, 0))
        values = [f"{name}={steps[step][name]}" for name in names]
        ImageDraw.Draw(image).text((256 * column + 4, 242), f"{' '.join(values[:4])}\n{' '.join(values[4:])}")
    image.save(path)


def study(rom, out, core_minutes):
    began = time.process_time()
    draft = ramcade.draft(rom, out / f"{rom.stem}.toml", use_library=False, threads=1, force=True, quiet=True)
    found = {name: facts["expression"] for name, facts in draft.variables.items()}
    print(f"{rom.stem}: {time.process_time() - began:.0f} core-seconds. Found {found}. Missing {draft.missing}.")
    if not (found and core_minutes):
        return
    run = ramcade.train(draft.path, core_minutes=core_minutes, threads=1, out=out / rom.stem, quiet=True)
    policy, rng = ramcade.load(run.path), np.random.default_rng(0)

    def agent(lane=None):
        act = policy_actor(policy, 0)
        return play(policy.task, lambda _, observation, fresh: act(observation, fresh), lane=lane)

    sides = {
        "agent": agent()[0],
        "random": play(policy.task, lambda envs, *_: rng.integers(envs.single_action_space.n, size=EPISODES))[0],
    }
    for side, episodes in sides.items():
        rows = [measures(*episode) for episode in episodes]
        print(f"  {side}:", "; ".join(f"{key} {interval([row[key] for row in rows])}" for key in rows[0]), flush=True)
    best = max(range(EPISODES), key=lambda lane: sides["agent"][lane][1].total_reward)
    episodes, screens = agent(best)
    sheet(out / f"{rom.stem}-screens.png", episodes[best][0], screens, found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roms", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--core-minutes", type=float, default=3, help="0 only drafts")
    options = parser.parse_args()
    for each in options.roms:
        study(each, options.out, options.core_minutes)
