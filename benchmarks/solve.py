"""How long `solve` takes: on each level of Mario, on the whole game, and on Cavern's quest.

    python -m benchmarks.solve [levels] [game] [quest] [--seed N] [--out DIR]

Each is timed as the command that a user types, in a process of its own. Its recording is then replayed on our
console, and the whole game's movie on FCEUmm. Those checks read RAM directly, so they do not rest on the game file.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.libretro import Libretro, find_core
from benchmarks.play import games
from ramcade import Recording
from ramcade.demos.fm2 import write_fm2
from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.tasks.resolve import resolve_recording

LEVELS = [f"{world}-{stage}" for world in range(1, 9) for stage in range(1, 5)]
WORLD, STAGE, STATE, MODE, TASK = 0x75F, 0x75C, 0x0E, 0x770, 0x772
ON_THE_FLAGPOLE, CASTLE_WON, AFTER_THE_THANKS = (4, 5), 2, 4
CAVERN_MODE, CAVERN_TRIAL, TREASURE_FOUND = 0x10, 0x11, 5


def solve(game, start, seed, folder):
    out = Path(folder, f"{game}-{start}.rec")
    command = [sys.executable, "-m", "ramcade", "solve", game, "--seed", str(seed), "--out", str(out), "--json"]
    began = time.perf_counter()
    done = subprocess.run([*command, "--start", start], stdout=subprocess.PIPE, check=False)
    row = json.loads(done.stdout) | {"command_seconds": time.perf_counter() - began}
    if "error" in row:
        sys.exit(row["error"])
    return row, Recording.load(out)


def mario_levels(rams):
    """Return the levels that were played, in order, and RAM at the end."""
    levels = {}
    for ram in rams:
        if ram[MODE] == 1 and ram[STAGE] < 4:
            levels[f"{int(ram[WORLD]) + 1}-{ram[STAGE] + 1}"] = None
    return list(levels), ram


def rescues(rams):
    levels, ram = mario_levels(rams)
    return bool(levels == LEVELS and ram[MODE] == CASTLE_WON and ram[TASK] == AFTER_THE_THANKS)


def on_fceumm(movie, rom):
    """Yield RAM after each frame of a movie."""
    console = Libretro(find_core("fceumm"), rom)
    console.ram[:] = 0xFF  # as FCEUmm leaves it at power-on
    for line in movie.read_text().splitlines():
        if line.startswith("|"):
            console.step(sum(0x80 >> i for i, mark in enumerate(line.split("|")[2]) if mark != "."))
            yield np.array(console.ram)
    console.close()


def on_ours(recording):
    """Yield RAM at a recording's start, and after each of its frames."""
    with make_env(resolve_recording(recording).without_observations(), threads=1) as envs:
        for _ in replay(recording, envs, frame_by_frame=True):
            yield envs.backend.console.ram[0].copy()


def show(name, row, checked):
    times = f"{row['seconds']:.1f} | {row['command_seconds']:.1f}"
    print(f"| {name} | {'yes' if checked else 'NO'} | {times} | {row['frames']:,} | {row['searched_frames']:,} |")
    return row | {"checked": bool(checked)}


def main(parts=("levels", "game", "quest"), seed=0, out=None):
    """Print the table, and return its rows by name."""
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or scratch
        solve("cavern", "trial", seed, scratch)  # compiles the emulator, if it has to
        print("| Start | Finished in replay | Seconds | With Python's start-up | Frames | Frames searched |")
        print("|---|---|---|---|---|---|")
        wanted_levels = LEVELS if "levels" in parts else []
        for level in wanted_levels:
            row, recording = solve("mario", level, seed, folder)
            levels, ram = mario_levels(on_ours(recording))
            finished = ram[STATE] in ON_THE_FLAGPOLE or ram[MODE] == CASTLE_WON
            rows[level] = show(level, row, finished and levels == [level])
        if "quest" in parts:
            row, recording = solve("cavern", "quest", seed, folder)
            *_, ram = on_ours(recording)
            rows["quest"] = show("Cavern's quest", row, ram[CAVERN_MODE] == TREASURE_FOUND and not ram[CAVERN_TRIAL])
        if "game" in parts:
            row, recording = solve("mario", "power-on", seed, folder)
            rows["power-on"] = show("power-on", row, rescues(on_ours(recording)))
            movie = write_fm2(recording, Path(folder, "mario-power-on.fm2"))
            rows["power-on"]["on_fceumm"] = agrees = rescues(on_fceumm(movie, games()["mario"]))
            print(f"\nOn FCEUmm the movie {'reaches' if agrees else 'DOES NOT REACH'} the rescue.")
    if "levels" in parts:
        print(f"\n{sum(rows[level]['checked'] for level in LEVELS)} of {len(LEVELS)} levels.")
        for key, label in (("seconds", "Solving"), ("command_seconds", "With start-up")):
            times = [rows[level][key] for level in LEVELS]
            print(f"{label}: median {statistics.median(times):.1f} s, most {max(times):.1f} s, all {sum(times):.0f} s.")
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["levels", "game", "quest"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="keep the recordings in this folder")
    main(**vars(parser.parse_args()))
