"""The Game Boy env's frame rate beside bare PyBoy's, and the memory that the v2 preset trains in.

python -m benchmarks.gameboy speed
python -m benchmarks.gameboy memory
"""

import argparse
import io
import resource
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import ramcade
from ramcade.games.game import LIBRARY, load_game

ROM = LIBRARY / "meadow.gb"
MACHINES, STEPS, ROUNDS = 16, 40, 7
BUTTONS = ["down", "left", "right", "up", "a", "b"]


def bare_machines():
    with warnings.catch_warnings(action="ignore"):
        from pyboy import PyBoy

    machines = [PyBoy(io.BytesIO(ROM.read_bytes()), window="null", sound_emulated=False) for _ in range(MACHINES)]
    for machine in machines:
        machine.tick(90, False, False)
        machine.button("start", 8)
        machine.tick(48, False, False)
    return machines


def bare(draw):
    machines = bare_machines()

    def step(actions):
        for machine, action in zip(machines, actions.tolist(), strict=True):
            machine.button(BUTTONS[action], 8)
            machine.tick(24, draw, False)

    return step


def env(threads=1, **choices):
    envs = ramcade.make_vec("meadow", MACHINES, threads=threads, **choices)
    envs.reset(seed=0)
    return envs.step


def speed():
    """The sides take turns, on the same random actions."""
    sides = {
        "Bare PyBoy, drawing nothing": bare(draw=False),
        "Bare PyBoy, drawing each step's last frame": bare(draw=True),
        "Env, cell novelty, `features`": env(obs="features"),
        "Env, cell novelty, the preset's four parts": env(obs="features+bits+visited+actions"),
        "Env, screen novelty, `features`": env(obs="features", reward="screens"),
        "Env, cell novelty, `features`, two threads": env(threads=2, obs="features"),
    }
    rng, rates = np.random.default_rng(0), {name: [] for name in sides}
    for _ in range(ROUNDS + 1):
        actions = rng.integers(len(BUTTONS), size=(STEPS, MACHINES))
        for name, step in sides.items():
            began = time.perf_counter()
            for each in actions:
                step(each)
            rates[name].append(24 * actions.size / (time.perf_counter() - began))
    peer = np.array(next(iter(rates.values()))[1:])  # the first round compiles
    print("| Set-up | Frames a second | Ratio (range) |\n|---|---|---|")
    for name, found in rates.items():
        ratios = np.array(found[1:]) / peer
        ratio = f"{np.median(ratios):.2f} ({ratios.min():.2f}-{ratios.max():.2f})"
        print(f"| {name} | {statistics.median(found[1:]):,.0f} | {ratio} |")


def memory():
    """Pokemon Red's game file, on Meadow's ROM and start, for two iterations."""
    start = '[starts.meadow]\nscript = [{ tap = "start", until = "party" }, { frames = 24 }]\n'
    choices = {"preset": "v2", "start": "meadow", "rom": ROM, "any_rom": True, "steps": 2 * MACHINES * 2560}
    with tempfile.TemporaryDirectory() as folder:
        (game := Path(folder, "red.toml")).write_text(f"{load_game('pokemon-red').text}\n{start}", "utf-8")
        run = ramcade.train(game, out=Path(folder, "run"), **choices)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{run.steps:,} steps in {run.seconds:.0f} s, with a peak of {1.024 * peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory"])
    {"speed": speed, "memory": memory}[parser.parse_args().what]()
