"""Run 83 of blargg's emulator test ROMs on our core and on FCEUmm, and print the table in docs/nes.md.

RAMCADE_TEST_ROMS names a folder that holds `nes-test-roms/`, a checkout of christopherpow/nes-test-roms.
"""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.libretro import Libretro, find_core
from ramcade.consoles.nes.console import NES
from ramcade.consoles.nes.state_files import state_fields

SUITES = (
    "instr_test-v5/rom_singles",
    "instr_timing/rom_singles",
    "instr_misc/rom_singles",
    "branch_timing_tests",
    "cpu_interrupts_v2/rom_singles",
    "apu_test/rom_singles",
    "ppu_vbl_nmi/rom_singles",
    "vbl_nmi_timing",
    "sprite_hit_tests_2005.10.05",
    "sprite_overflow_tests",
    "mmc3_test_2/rom_singles",
    "mmc3_irq_tests",
)
SIGNATURE = b"\xde\xb0\x61"
RUNNING = 0x80
OLD_RESULT, OLD_PASS, OLD_FRAMES = 0xF8, 1, 480
LONGEST = 3600  # frames
STRIDE = 60

Run = Callable[[int], tuple[bytes, bytes]]
"""Runs so many frames, and returns console RAM and cartridge RAM."""


def verdict(path: Path, run: Run) -> str:
    """The word "pass", or else what went wrong."""
    if path.parent.name != "rom_singles":  # The older ones only leave a code in RAM.
        code = run(OLD_FRAMES)[0][OLD_RESULT]
        return "pass" if code == OLD_PASS else f"code {code}"
    for _ in range(0, LONGEST, STRIDE):
        wram = run(STRIDE)[1]
        if wram[1:4] == SIGNATURE and wram[0] < RUNNING:
            text = wram[4:].split(b"\0")[0].decode("latin-1")
            return f"code {wram[0]}: {text}" if wram[0] else "pass"
    return "timeout"


def our_verdict(path: Path, nes: NES | None = None) -> str:
    nes = nes or NES(path)

    def run(frames: int) -> tuple[bytes, bytes]:
        nes.step(frames=frames)
        return nes.ram.tobytes(), nes.wram.tobytes()

    return verdict(path, run)


def fceumm_verdict(path: Path) -> str:
    with closing(Libretro(find_core("fceumm"), path)) as peer:

        def run(frames: int) -> tuple[bytes, bytes]:
            for _ in range(frames):
                peer.step()
            return peer.ram.tobytes(), state_fields(peer.save()).get("WRAM", b"")

        return verdict(path, run)


def main() -> None:
    if "RAMCADE_TEST_ROMS" not in os.environ or not find_core("fceumm"):
        raise SystemExit(f"{__doc__}FCEUmm comes with the `retro` extra.")
    print("| Suite | ROMs | ramcade | FCEUmm | ramcade fails |\n|---|---|---|---|---|")
    rows = []
    for suite in SUITES:
        roms = sorted(Path(os.environ["RAMCADE_TEST_ROMS"], "nes-test-roms", suite).glob("*.nes"))
        failed = [rom.stem for rom in roms if our_verdict(rom) != "pass"]
        rows.append((len(roms), len(roms) - len(failed), sum(fceumm_verdict(rom) == "pass" for rom in roms)))
        print("|", " | ".join([suite.split("/")[0], *map(str, rows[-1]), ", ".join(failed)]), "|", flush=True)
    print("| All |", " | ".join(str(sum(column)) for column in zip(*rows, strict=True)), "| |")


if __name__ == "__main__":
    main()
