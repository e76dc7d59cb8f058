"""blargg's test ROMs, and agreement with Gambatte and PyBoy."""

import numpy as np
import pytest

from benchmarks.gameboy import accuracy, agreement
from ramcade.consoles.gameboy.pyboy.console import PyBoyConsole
from tests.consoles.gameboy.cartridges import DOWN, LEFT, MEADOW, press, started_game


@pytest.mark.parametrize(
    ("name", "count"),
    [("cpu_instrs", 11), ("instr_timing", 1), ("mem_timing", 3), ("interrupt_time", 1), ("halt_bug.gb", 1)],
)
def test_blarggs_roms_pass(public, name, count):
    found = public(f"gb-test-roms/{name}")
    paths = sorted(found.rglob("*.gb")) if found.is_dir() else [found]
    assert [accuracy.passes_blargg(accuracy.Ours(accuracy.read_test_rom(path))) for path in paths] == [True] * count


def test_meadow_plays_as_on_gambatte():
    differing_bytes, equal_pixels = agreement.compare(MEADOW, frames=1200)
    assert np.mean(differing_bytes == 0) > 0.97
    assert differing_bytes[-1] == 0
    assert np.mean(equal_pixels == 1) > 0.97


def test_meadow_plays_as_on_pyboy():
    ours, theirs = started_game(), started_game(emulator=PyBoyConsole)
    assert np.array_equal(press(ours, DOWN, LEFT, DOWN), press(theirs, DOWN, LEFT, DOWN))
    assert np.array_equal(ours.screen(), theirs.screen())
