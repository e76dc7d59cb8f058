"""Random play on ramcade's Game Boy beside Gambatte: how often their RAM and their pictures are the same.

python -m benchmarks.gameboy.agreement roms/*.gb*
"""

import argparse
from pathlib import Path

import numpy as np

import ramcade
from benchmarks.gameboy.play import BUTTONS, STEP_FRAMES, bare_pyboy, random_buttons, to_frames
from benchmarks.libretro import Libretro, find_core
from ramcade.consoles.gameboy.power import BOOT_FRAMES
from ramcade.consoles.gameboy.rom import RAM, read_rom
from ramcade.consoles.libretro.core import SAVE_RAM

FRAMES = 3600
SCREEN_PERIOD = 10
STATE_FRAME = 120
"""A second comparison begins from Gambatte's state at this frame."""
SLACK = 15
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


def equal_pixels(picture, rgb565, colour):
    """Return the share of the pixels that are the same, at five bits a channel or, without colour, by their shade."""
    picture, rgb565 = picture.astype(np.int64), rgb565.astype(np.int64)
    channels = np.stack([rgb565 >> 11, (rgb565 >> 6) & 31, rgb565 & 31], axis=2)
    if colour:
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
            pixels.append(equal_pixels(ours.screen(), theirs.pixels(), ours.rom.colour))
    theirs.close()
    return np.array(differences), np.array(pixels)


def pyboy_beside_gambatte(rom, seed=0):
    """Return the share of Gambatte's screens that PyBoy shows too, within SLACK frames either way."""
    pyboy, gambatte = bare_pyboy(rom), Libretro(find_core("gambatte"), Path(rom))
    gambatte.memory(SAVE_RAM)[:] = 0
    pyboy.tick(BOOT_FRAMES, False, False)
    ours, theirs = [], {}
    for frame, pad in enumerate(to_frames(random_buttons(FRAMES // STEP_FRAMES, seed)).tolist()):
        for bit, name in enumerate(BUTTONS):
            (pyboy.button_press if pad >> bit & 1 else pyboy.button_release)(name)
        pyboy.tick(1, True, False)
        gambatte.step(pad)
        ours.append(pyboy.screen.ndarray[:, :, :3].copy())
        if frame % (6 * SCREEN_PERIOD) == 6 * SCREEN_PERIOD - 1:
            theirs[frame] = gambatte.pixels()
    gambatte.close()
    colour = read_rom(rom).colour
    return np.mean(
        [
            any(equal_pixels(each, screen, colour) == 1 for each in ours[frame - SLACK : frame + SLACK])
            for frame, screen in theirs.items()
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("roms", type=Path, nargs="+")
    print("| Game | RAM equal | Screens equal | From a state: RAM | Screens | PyBoy's screens |\n|" + "---|" * 6)
    for path in parser.parse_args().roms:
        shares = []
        for from_state in (False, True):
            differences, pixels = compare(path, from_state)
            shares += [np.mean(differences == 0), np.mean(pixels == 1)]
        shares.append(pyboy_beside_gambatte(path))
        print(f"| {path.stem} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
