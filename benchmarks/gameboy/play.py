"""What the Game Boy's benchmarks share: random play, and bare PyBoy."""

import io
import warnings

import numpy as np

from ramcade.consoles.gameboy.rom import Rom, read_rom

STEP_FRAMES, PRESS_FRAMES = 24, 8
BUTTONS = ("a", "b", "select", "start", "up", "down", "left", "right")
CHANCES = np.array([5, 2, 0, 1, 3, 3, 3, 3]) / 20


def random_buttons(shape, seed=0):
    """Return the number of one button for each step. Start is rare, since it often pauses."""
    return np.random.default_rng(seed).choice(len(BUTTONS), shape, p=CHANCES)


def to_frames(buttons):
    """Return the pad on each frame, given the button of each step along the last axis."""
    pressed = (1 << buttons[..., None]) * (np.arange(STEP_FRAMES) < PRESS_FRAMES)
    return pressed.reshape(*buttons.shape[:-1], -1).astype(np.uint8)


def bare_pyboy(rom, **options):
    with warnings.catch_warnings(action="ignore"):
        from pyboy import PyBoy

    options = {"window": "null", "sound_emulated": False, "log_level": "CRITICAL", **options}
    return PyBoy(io.BytesIO((rom if isinstance(rom, Rom) else read_rom(rom)).image), **options)
