"""A small game file for Cavern's three-room trial, and helpers that record and replay play."""

import warnings

import numpy as np

from ramcade.envs.make import make_env
from ramcade.envs.playback import replay
from ramcade.games.game import load_game
from ramcade.tasks.resolve import configure, resolve, resolve_recording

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


def record(game, start=None, steps=12, **options):
    """Return a recording of some steps of scripted play."""
    with make_env(resolve(configure(game, {"start": start, **options})), record="script") as envs:
        envs.reset(seed=1)
        for step in range(steps):
            envs.step(np.array([step % 5 > 2]))
        return envs.recording()


def replayed_ram(recording, *addresses):
    """Return these bytes after each frame of a replay, shape (frames, addresses). The replay must not drift."""
    with warnings.catch_warnings(action="error"), make_env(resolve_recording(recording)) as envs:
        steps = replay(recording, envs, frame_by_frame=True)
        next(steps)  # the reset
        return np.array([envs.backend.console.read(np.array(addresses))[0].copy() for _ in steps])
