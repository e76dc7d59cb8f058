"""The Game Boy's speed beside PyBoy's, on one thread and in processor time, and the memory that it trains in.

python -m benchmarks.gameboy.speed games roms/*.gb*   # random play through the env, beside bare PyBoy
python -m benchmarks.gameboy.speed training           # PPO on Meadow, beside PPO as it ran on PyBoy
python -m benchmarks.gameboy.speed memory [ROM]       # PPO with 64 machines
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import ramcade
from benchmarks.gameboy.play import BUTTONS, PRESS_FRAMES, STEP_FRAMES, bare_pyboy, random_buttons
from ramcade.runs.options import make_run_config
from ramcade.runs.speed import measure_speed

MACHINES, PYBOY_MACHINES, STEPS, ROUNDS = 32, 4, 150, 3
GAME_FILE = f"""
console = "gameboy"
frame_skip = {STEP_FRAMES}
press_frames = {PRESS_FRAMES}
obs = "scene"
actions.each = ["A", "B", "select", "start", "up", "down", "left", "right"]
variables.first = "u8(0xC000)"
rewards.default.first = {{ change = "first" }}
"""
SETTINGS_ON_PYBOY = {
    "obs": "features+bits+visited+actions", "envs": 16, "horizon": 128, "epochs": 4, "batch_size": 256,
    "shared": False, "overlap": False, "hidden": [128, 128],
}  # fmt: skip


def game_file(folder):
    (path := Path(folder, "game.toml")).write_text(GAME_FILE, "utf-8")
    return path


def timed(function, *arguments):
    began = time.thread_time()
    function(*arguments)
    return time.thread_time() - began


def play_env(envs, buttons):
    envs.reset(seed=0)
    for actions in buttons.T:
        envs.step(actions)


def play_pyboy(rom, buttons):
    """Return the seconds that the steps take. PyBoy draws nothing and makes no sound."""
    seconds = 0
    for row in buttons.tolist():
        pyboy = bare_pyboy(rom)
        for button in row:
            pyboy.button(BUTTONS[button], PRESS_FRAMES)
            seconds += timed(pyboy.tick, STEP_FRAMES, False, False)
    return seconds


def games(roms):
    """Both play from power-on. In each round PyBoy plays other machines' buttons."""
    print("| Game | ramcade, frames/s | PyBoy, frames/s | Ratio | Snapshot, share of a step |\n|" + "---|" * 5)
    buttons, ratios = random_buttons((MACHINES, STEPS)), []
    for rom in roms:
        with tempfile.TemporaryDirectory() as folder:
            envs = ramcade.make_vec(game_file(folder), MACHINES, rom=rom, threads=1)
        console = envs.backend.console
        for _ in range(3):
            play_env(envs, buttons)
            console.translator.translate()
        ours, theirs, snapshots = [], [], []
        for rows in np.split(buttons[: ROUNDS * PYBOY_MACHINES], ROUNDS):
            ours.append(timed(play_env, envs, buttons) / buttons.size)
            theirs.append(play_pyboy(rom, rows) / rows.size)
            snapshots.append(np.median([timed(console.snapshot, np.arange(MACHINES)) for _ in range(9)]) / MACHINES)
        envs.close()
        step, peer_step, snapshot = np.median(ours), np.mean(theirs), np.median(snapshots)
        ratios.append(peer_step / step)
        rates = f"{STEP_FRAMES / step:,.0f} | {STEP_FRAMES / peer_step:,.0f}"
        print(f"| {rom.stem} | {rates} | {ratios[-1]:.1f} | {snapshot / step:.1%} |", flush=True)
    print(f"| Geometric mean | | | {np.exp(np.log(ratios).mean()):.1f} | |")


def training():
    limits = {"core_minutes": 10, "threads": 1}
    on_pyboy = make_run_config("meadow", None, None, limits | SETTINGS_ON_PYBOY)
    task = on_pyboy.task.replace(rom_identity=on_pyboy.task.rom_identity.replace(emulator="pyboy"))
    configs = make_run_config("meadow", None, None, {"minutes": 1, "threads": 1}), on_pyboy.replace(task=task)
    ours, theirs = np.median([[measure_speed(each).per_core_second for each in configs] for _ in range(ROUNDS)], axis=0)
    print(f"{ours:,.0f} steps a core-second, and {theirs:,.0f} on PyBoy: {ours / theirs:.1f} times")


def memory(rom):
    with tempfile.TemporaryDirectory() as folder:
        game = game_file(folder) if rom else "meadow"
        run = ramcade.train(game, rom=rom, envs=64, minutes=0.25, out=Path(folder, "run"), quiet=True)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        print(f"{run.steps:,} steps in {run.seconds:.0f} s, with a peak of {peak:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["games", "training", "memory"])
    parser.add_argument("roms", type=Path, nargs="*")
    options = parser.parse_args()
    if options.what == "games":
        games(options.roms)
    elif options.what == "training":
        training()
    else:
        memory(next(iter(options.roms), None))
