"""Test ROMs on ramcade's Game Boy and on PyBoy, and whether any other ROMs hang its CPU.

python -m benchmarks.gameboy.accuracy mooneye FOLDER    # Mooneye's, which leave their verdict in the registers
python -m benchmarks.gameboy.accuracy blargg FOLDER     # blargg's, which show it on the screen
python -m benchmarks.gameboy.accuracy games FOLDER      # random play, interpreted and translated
"""

import argparse
from pathlib import Path

import numpy as np

import ramcade
from benchmarks.gameboy.play import bare_pyboy, random_buttons, to_frames
from ramcade.consoles.gameboy.rom import COLOUR_FLAG, Rom, read_rom

MAX_SECONDS = 60
MOONEYE_PASS, MOONEYE_FAIL = (0x0305, 0x080D, 0x1522), (0x4242,) * 3
"""In BC, DE and HL."""
TILE_MAP = np.arange(0x9800, 0x9C00)
GAME_STEPS = 150


class Ours:
    def __init__(self, rom):
        self.console = ramcade.GameBoy(rom, translate=False)

    def run_second(self):
        self.console.step(0, 60)

    def registers(self):
        return tuple(int(self.console._machines[name][0]) for name in ("bc", "de", "hl"))

    def tiles(self):
        return self.console.read(TILE_MAP).tobytes()


class Theirs:
    def __init__(self, rom):
        self.pyboy = bare_pyboy(rom, sound_emulated=True)

    def run_second(self):
        self.pyboy.tick(60, False, True)

    def registers(self):
        file = self.pyboy.register_file
        return (256 * file.B + file.C, 256 * file.D + file.E, file.HL)

    def tiles(self):
        return bytes(self.pyboy.memory[TILE_MAP[0] : TILE_MAP[-1] + 1])


def passes_mooneye(emulator):
    for _ in range(MAX_SECONDS // 3):
        emulator.run_second()
        if emulator.registers() in (MOONEYE_PASS, MOONEYE_FAIL):
            break
    return emulator.registers() == MOONEYE_PASS


def passes_blargg(emulator):
    for _ in range(MAX_SECONDS):
        emulator.run_second()
        if b"Passed" in emulator.tiles() or b"Failed" in emulator.tiles():
            break
    return b"Passed" in emulator.tiles()


def read_test_rom(path):
    """On a Color, and so on Gambatte too, `03-op sp,hl` writes its verdict while VRAM is locked. It runs without."""
    data = bytearray(path.read_bytes())
    if path.name.startswith("03-op"):
        data[COLOUR_FLAG] = 0
    return Rom(bytes(data))


def count_passes(paths, passes):
    for emulator in (Ours, Theirs):
        failed = [path.stem for path in paths if not passes(emulator(read_test_rom(path)))]
        print(
            f"{emulator.__name__}: {len(paths) - len(failed)} of {len(paths)}. Failed: {', '.join(failed)}", flush=True
        )


def play_games(paths):
    pads = to_frames(random_buttons((1, GAME_STEPS)))
    pads, nothing = np.stack([pads, 0 * pads], axis=2), np.zeros(0, np.int64)
    problems = {}
    for path in paths:
        try:
            rom = read_rom(path)
        except ramcade.RamcadeError as error:
            problems[path.stem] = str(error)
            continue
        slow, fast = ramcade.GameBoy(rom, translate=False), ramcade.GameBoy(rom)
        slow.run(pads, nothing)
        fast.run(pads[:, : pads.shape[1] // 4], nothing)
        fast.translator.translate()
        fast.run(pads[:, pads.shape[1] // 4 :], nothing)
        fast.screen()
        if slow.jammed[0]:
            problems[path.stem] = "met an illegal opcode"
        if slow.machine_bytes.tobytes() != fast.machine_bytes.tobytes():
            problems[path.stem] = "differs when it is translated"
    print(f"{len(paths) - len(problems)} of {len(paths)} ran. {problems}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["mooneye", "blargg", "games"])
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    roms = sorted([*options.folder.rglob("*.gb"), *options.folder.rglob("*.gbc")])
    if options.kind == "games":
        play_games(roms)
    else:
        count_passes(roms, passes_mooneye if options.kind == "mooneye" else passes_blargg)
