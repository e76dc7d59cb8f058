"""What `ramcade new` finds in some ROMs, and whether an agent trained on its unedited file beats random play.

python -m benchmarks.drafting mario.nes --core-minutes 5 --out drafts
python -m benchmarks.drafting roms/*.nes --out drafts

For each ROM, NAME-screens.png shows frames of the agent's best episode above the variables, to check them by eye.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import ramcade
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.runs.evaluate import evaluate_player
from ramcade.runs.players import RandomPlayer, TrainedPlayer
from ramcade.tasks.resolve import resolve_recording

EPISODES, SCREENS = 50, 6


def replay_variables(recording, render=False):
    """Return the game's variables before each step of a recording and, with `render`, the screens too."""
    variables, screens = [], []
    with make_env(resolve_recording(recording).without_observations(), threads=1) as envs:
        for step in replay(recording, envs):
            if step.episodes:
                break
            variables.append({name: values[0] for name, values in envs.backend.variables().items()})
            if render:
                screens.append(envs.backend.render(0))
    return variables, screens


def measures(recording):
    outcome = recording.outcome
    found = {"success": 100 * outcome.success}
    if outcome.score is not None:
        found["score"] = outcome.score
    steps, _ = replay_variables(recording)
    if {"x", "y"} <= steps[0].keys():
        found["distance"] = max(abs(step["x"] - steps[0]["x"]) for step in steps)
    return found


def interval(values):
    """Return the mean and its 95% percentile bootstrap interval, as text."""
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(axis=1)
    return "{:,.1f} ({:,.1f}-{:,.1f})".format(np.mean(values), *np.percentile(means, [2.5, 97.5]))


def save_contact_sheet(path, recording, names):
    steps, screens = replay_variables(recording, render=True)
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
    policy = ramcade.load(run.path)
    players = {"agent": TrainedPlayer(policy), "random": RandomPlayer()}
    results = {name: evaluate_player(player, policy.task, EPISODES, threads=1) for name, player in players.items()}
    for name, result in results.items():
        rows = [measures(recording) for recording in result.recordings]
        print(f"  {name}:", "; ".join(f"{key} {interval([row[key] for row in rows])}" for key in rows[0]), flush=True)
    save_contact_sheet(out / f"{rom.stem}-screens.png", results["agent"].best, found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roms", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--core-minutes", type=float, default=3, help="0 only drafts")
    options = parser.parse_args()
    for each in options.roms:
        study(each, options.out, options.core_minutes)
