"""The games that the emulator is measured on, and random inputs that really play them."""

import os
from importlib import resources
from pathlib import Path

import numpy as np

from benchmarks.libretro import packaged
from ramcade.consoles.nes.console import NES

A, B, SELECT, START, UP, DOWN, LEFT, RIGHT = (1 << bit for bit in range(8))
HOLD = 8  # frames for each random choice
TAP = 4

# The (frame, button) taps that get each game from power-on into play, and the frame by which it is there.
GAMES = {
    "mario": ([(60, START)], 240),
    "cavern": ([(30, START)], 60),
    "nova": ([(100, START), (200, A), (300, A), (400, A), (500, A), (600, START)], 700),
    "sir-ababol-remastered": ([(200, START), (400, START)], 600),
    "cheril-the-goddess": ([(200, START), (400, START)], 600),
    "lunarlimit": ([(100, START)], 200),
    "thwaite": ([(100, START), (200, A), (300, A), (400, A), (500, A)], 600),
    "cybercoaster": ([(200, START), (400, START)], 450),
}
FREE_GAMES = [name for name in GAMES if name not in ("mario", "cavern")]
ANY_GAME = ([(200, START), (300, A), (400, START), (500, A)], 600)
IN_PLAY = {
    "mario": lambda ram: ram[0x0E] == 8 and ram[0xB5] <= 1,
    "cheril-the-goddess": lambda ram: ram[0x5B2] > 0,  # lives
    "lunarlimit": lambda ram: ram[0x60A] > 0,
    "cybercoaster": lambda ram: abs(ram[1:3].view(np.int8)).max() < 64,  # off the middle of the tunnel
}
"""For games in which random play soon dies, and leaves cheap frames to run."""


def games() -> dict[str, Path]:
    """Cavern, Mario if gym-super-mario-bros is installed, and the free games in RAMCADE_TEST_ROMS as NAME.nes."""
    found = {"mario": packaged("gym-super-mario-bros", "gym_super_mario_bros/_roms/super-mario-bros.nes")}
    found["cavern"] = Path(str(resources.files("ramcade.games") / "library" / "cavern.nes"))
    if folder := os.getenv("RAMCADE_TEST_ROMS"):
        found |= {name: Path(folder, f"{name}.nes") for name in FREE_GAMES}
    return {name: path for name, path in found.items() if path and path.exists()}


def random_buttons(frames: int, seed: int = 0) -> np.ndarray:
    """Mostly rightwards, with no opposite directions, and without Start or Select, which would pause."""
    random = np.random.default_rng(seed)
    choices = frames // HOLD + 1
    across = random.choice([RIGHT, LEFT, 0], choices, p=[0.65, 0.25, 0.1])
    upright = random.choice([UP, DOWN, 0], choices, p=[0.1, 0.1, 0.8])
    return np.repeat(across | upright | random.integers(0, 4, choices), HOLD)[:frames].astype(np.uint8)


def surviving_buttons(name: str, nes: NES, frames: int, seed: int = 0) -> np.ndarray:
    """Random buttons from where `nes` is, chosen again from a little earlier whenever they take it out of play."""
    random, in_play = np.random.default_rng(seed), IN_PLAY.get(name, lambda ram: True)
    path = [(0, nes.snapshot([0]))]
    for _ in range(50 * frames):
        buttons = random_buttons(1, random.integers(1 << 32))[0]
        nes.step(buttons, HOLD)
        path.append((buttons, nes.snapshot([0])))
        if not in_play(nes.ram[0]):
            del path[max(len(path) - random.geometric(0.1), 1) :]
            nes.restore(path[-1][1], [0])
        elif (len(path) - 1) * HOLD >= frames:
            return np.repeat([buttons for buttons, _ in path[1:]], HOLD)[:frames].astype(np.uint8)
    raise RuntimeError(f"Random play cannot stay in {name} for {frames} frames.")


def inputs(name: str, frames: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The buttons that lead into a game, and `frames` of random play."""
    taps, length = GAMES.get(name, ANY_GAME)
    lead = np.zeros(length, np.uint8)
    for frame, button in taps:
        lead[frame : frame + TAP] = button
    return lead, random_buttons(frames, seed)


def surviving_inputs(name: str, rom: Path, frames: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Like `inputs`, but the game stays in play."""
    nes, lead = NES(rom, timing="ntsc"), inputs(name, 0)[0]
    nes.run(both_pads(lead), [])
    return lead, surviving_buttons(name, nes, frames, seed)


def both_pads(buttons: np.ndarray) -> np.ndarray:
    """The argument of `NES.run` for first-pad buttons of shape (frames,) or (machines, frames)."""
    first = np.atleast_2d(buttons)
    return np.stack([first, np.zeros_like(first)], axis=-1)
