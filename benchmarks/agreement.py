"""Play games at random beside FCEUmm and Nestopia, and print how far RAM and the screens agree.

    python -m benchmarks.agreement [OTHER.nes ...]

With no arguments it plays Mario, cavern and the free games in RAMCADE_TEST_ROMS.
"""

import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.libretro import Libretro, find_core
from benchmarks.play import games, surviving_inputs
from ramcade.consoles.nes.console import NES

FRAMES = 1800
SCREEN_EVERY = 30
TOLERANCE = 8  # bytes
OUTSIDE_STACK = np.r_[0:0x100, 0x200:0x800]
HEAD_START = {"fceumm": 1, "nestopia": 0}
"""The idle frames that each needs to reach its first vblank when we do."""


class Agreement(NamedTuple):
    close: float
    """The share of frames in which RAM outside the stack page is within the tolerance."""
    equal: float
    same_screens: float
    """The share of the screens compared in which every pixel matches."""
    same_pixels: float


def matching_pixels(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The share of pixels that match when the colours of an RGB picture are paired with another emulator's."""
    codes = ours.astype(np.int64) @ [1 << 16, 1 << 8, 1]
    rows, columns = (np.unique(picture, return_inverse=True)[1].ravel() for picture in (codes, theirs))
    width = columns.max() + 1
    pairs = np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(-1, width)
    return min(pairs.max(axis=0).sum(), pairs.max(axis=1).sum()) / rows.size


def compare(rom: Path, core: str, lead: np.ndarray, play: np.ndarray) -> Agreement:
    nes = NES(rom, timing="ntsc" if core == "fceumm" else None)  # FCEUmm ignores an old header's PAL flag.
    differences, pixels = [], []
    with closing(Libretro(find_core(core), rom)) as peer:
        for _ in range(HEAD_START[core]):
            peer.step()
        for frame, buttons in enumerate([*lead, *play], -len(lead)):
            nes.step(buttons)
            peer.step(buttons)
            if frame >= 0:
                differences.append(np.count_nonzero((nes.ram[0] != peer.ram)[OUTSIDE_STACK]))
            if frame >= 0 and frame % SCREEN_EVERY == 0:
                pixels.append(matching_pixels(nes.screen(), peer.pixels()))
    differences, pixels = np.array(differences), np.array(pixels)
    return Agreement(np.mean(differences <= TOLERANCE), np.mean(differences == 0), np.mean(pixels == 1), pixels.mean())


def main() -> None:
    roms = {Path(path).stem: Path(path) for path in sys.argv[1:]} or games()
    print(f"| Game | Beside | RAM within {TOLERANCE} bytes | RAM equal | Screens equal | Pixels equal |")
    print("|---|---|---|---|---|---|")
    for name, rom in roms.items():
        buttons = surviving_inputs(name, rom, FRAMES)
        for core, title in (("fceumm", "FCEUmm"), ("nestopia", "Nestopia")):
            if find_core(core):
                *shares, pixels = compare(rom, core, *buttons)
                print("|", " | ".join([name, title, *(f"{share:.1%}" for share in shares), f"{pixels:.3%}"]), "|")


if __name__ == "__main__":
    main()
