"""A small game file for Cavern's three-room trial, and a recording of it."""

from contextlib import closing

import numpy as np

import ramcade
from ramcade.games.game import load_game

GAME = f"""
sha1 = "{load_game("cavern").file.sha1[0]}"
frame_skip = 6

[actions]
minimal = ["right", "right+A", "up", "left"]

[variables]
x = "256 * u8(0x16) + u8(0x20)"
y = "u8(0x21)"
room = "u8(0x16)"
health = "u8(0x6000)"
clock = "u8(0x0F)"
mode = "u8(0x10)"

[episode]
success = "mode >= 5"
failure = "mode in (3, 4)  # dying"

[rewards.default]
progress = {{ record = "x", weight = 0.01 }}

[starts.trial]
script = [{{ tap = "down", until = "u8(0x11) == 1" }}, {{ tap = "start", until = "mode == 1" }}]
max_frames = 3000
"""
SEARCH = """
[search]
cell = ["x // 16", "y // 16"]
progress = "x"
when = "u8(0x24) != 1"
"""


def write_game(folder, extra=""):
    (path := folder / "trial.toml").write_text(GAME + extra)
    return path


def record(game, start=None, steps=12, **choices):
    """Some steps of scripted play."""
    with closing(ramcade.make_vec(game, start=start, **choices)) as env:
        env.recorded_by = "script"
        env.reset(seed=1)
        for step in range(steps):
            env.step(np.array([step % 5 > 2]))
        return env.recording()
