"""Random play on ramcade's Game Boy beside Gambatte: how often their RAM and their pictures are the same.

python -m benchmarks.gameboy.agreement roms/*.gb*
"""

import argparse
from pathlib import Path

import numpy as np

import ramcade
from benchmarks.gameboy.play import STEP_FRAMES, random_buttons, to_frames
from benchmarks.libretro import SAVE_RAM, Libretro, find_core
from ramcade.consoles.gameboy.power import BOOT_FRAMES
from ramcade.consoles.gameboy.rom import RAM

FRAMES = 3600
SCREEN_PERIOD = 10
STATE_FRAME = 120
NEARLY = 8
FRAME_COUNTS = (1, 0, 2, 3)
"""The two end their frames differently round a time with the LCD off. So for each of Gambatte's, ours runs whichever
number of frames leaves RAM nearest to Gambatte's, with the same buttons."""
FIRST = np.zeros(1, np.int64)


def differing_bytes(ours, theirs):
    """Gambatte stops just after it has pushed PC for the vblank interrupt, and ours just before: that is left out."""
    differs = ours.ram[0] != theirs.ram[: len(RAM)]
    top = int(ours._machines["sp"][0]) - RAM.start
    differs[max(top - 2, 0) : max(top, 0)] = False
    return int(differs.sum())


def equal_pixels(ours, theirs):
    """Return the share of the pixels that are the same, at five bits a channel or, without colour, by their shade."""
    picture, rgb565 = ours.screen().astype(np.int64), theirs.screen().astype(np.int64)
    channels = np.stack([rgb565 >> 11, (rgb565 >> 6) & 31, rgb565 & 31], axis=2)
    if ours.rom.colour:
        return float((picture >> 3 == channels).all(axis=2).mean())
    return float((np.rint(picture[..., 0] / 85) == np.rint(channels[..., 0] * 3 / 31)).mean())


def compare(rom, from_state=False, frames=FRAMES, seed=0):
    """Return for each frame how many bytes of work RAM differ, and for some frames the share of equal pixels."""
    ours, theirs = ramcade.GameBoy(rom), Libretro(find_core("gambatte"), Path(rom))
    theirs.memory(SAVE_RAM)[:] = 0
    ours.step(0, BOOT_FRAMES)
    if from_state:
        theirs.play(np.zeros(STATE_FRAME))
        ours.load(theirs.save())
    differences, pixels = [], []
    for frame, pad in enumerate(to_frames(random_buttons(frames // STEP_FRAMES, seed)).tolist()):
        theirs.step(pad)
        before = ours.snapshot(FIRST)
        best = None
        for count in FRAME_COUNTS:
            ours.restore(before, FIRST)
            ours.step(pad, count)
            if best is None or differing_bytes(ours, theirs) < best[0]:
                best = differing_bytes(ours, theirs), ours.snapshot(FIRST)
            if not best[0]:
                break
        ours.restore(best[1], FIRST)
        differences.append(best[0])
        if frame % SCREEN_PERIOD == SCREEN_PERIOD - 1:
            pixels.append(equal_pixels(ours, theirs))
    theirs.close()
    return np.array(differences), np.array(pixels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("roms", type=Path, nargs="+")
    parser.add_argument("--from-state", action="store_true", help=f"begin from Gambatte's state at frame {STATE_FRAME}")
    options = parser.parse_args()
    print(f"| Game | RAM within {NEARLY} bytes | RAM equal | Screens equal | Pixels equal |\n|---|---|---|---|---|")
    for path in options.roms:
        differences, pixels = compare(path, options.from_state)
        shares = [np.mean(differences <= NEARLY), np.mean(differences == 0), np.mean(pixels == 1)]
        print(f"| {path.stem} | {' | '.join(f'{share:.1%}' for share in shares)} | {pixels.mean():.3%} |", flush=True)
