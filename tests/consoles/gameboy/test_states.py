"""Save states: our own, Gambatte's and PyBoy's. And what was stored on PyBoy, which stays on it."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ramcade
from benchmarks.libretro import Libretro, find_core
from ramcade import GameBoy, RamcadeError
from ramcade.consoles.gameboy import savestate
from ramcade.consoles.gameboy.pyboy.console import PyBoyConsole
from ramcade.consoles.savestate import pack, unpack
from ramcade.tasks.resolve import resolve_recording
from tests.consoles.gameboy import cartridges as c
from tests.consoles.gameboy.cartridges import DOWN, LEFT, MEADOW, START, meadow_with, press, started_game

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture(scope="module")
def states():
    """By their makers, each of Meadow after a step to the left."""
    ours, pyboy = started_game(), started_game(emulator=PyBoyConsole)
    press(ours, LEFT)
    press(pyboy, LEFT)
    gambatte = Libretro(find_core("gambatte"), MEADOW)
    gambatte.play(np.repeat([0, START, 0, LEFT, 0], [96, 8, 16, 8, 16]))
    theirs = gambatte.save()
    gambatte.close()
    by_pyboy = {"pyboy": pyboy.machines[0].save(), "format 1": pyboy.save()}
    return {"ours": ours.save(), "gambatte": theirs, "gzipped": gzip.compress(theirs), **by_pyboy}


@pytest.mark.parametrize("maker", ["ours", "gambatte", "gzipped", "pyboy", "format 1"])
def test_play_goes_on_from_a_state(states, maker):
    console, unbroken = GameBoy(MEADOW), started_game()
    console.load(states[maker])
    press(unbroken, LEFT, DOWN)
    assert press(console, DOWN).tolist() == [[4, 2, 5]]
    assert np.array_equal(console.screen(), unbroken.screen())


def test_gambattes_bank_registers_are_ignored_on_a_cartridge_that_has_none(states):
    before, name, after = states["gambatte"].partition(b"rombank\0\0\0\x02")
    console = GameBoy(MEADOW)
    console.load(before + name + b"\x00\x30" + after[2:])
    assert name and press(console, DOWN).tolist() == [[4, 2, 5]]


@pytest.mark.parametrize("colour", [0, 0x80])
@pytest.mark.parametrize("board", [c.MBC1, c.MBC3, c.MBC5])
def test_a_pyboy_state_keeps_its_banks_and_its_halt(tmp_path, board, colour):
    set_up = c.store(0x0000, 0x0A) + c.store(0x6000, 1) + c.store(0x2000, 5) + c.store(0x4000, 2) + c.store(0xA000, 77)
    set_up += c.store(0xFF70, 3) + c.store(0xD000, 88) + c.store(0xFFFF, 1) + c.EI
    loop = c.HALT + c.copy(0x7FFF, 0xC000) + c.copy(0xA000, 0xC001) + c.copy(0xD000, 0xC002) + c.count_in(0xC003)
    rom = c.cartridge(set_up + c.repeat(loop), {0x40: c.RETI}, banks=8, board=board, ram_size=3, colour=colour)
    pyboy, console = PyBoyConsole(rom), GameBoy(rom)
    pyboy.run(np.zeros((1, 100, 2), np.uint8), c.NOTHING)
    console.load(pyboy.machines[0].save())
    console.ram[0, :4] = 0
    console.step(0, 11)
    assert c.results(console, 4) == [5, 77, 88, 10]


@settings(max_examples=25)
@given(st.data())
def test_a_state_that_is_cut_short_is_refused_and_loses_nothing(states, data):
    console = GameBoy(MEADOW)
    before, state = console.machine_bytes.copy(), data.draw(st.sampled_from(sorted(states.values())))
    with pytest.raises(RamcadeError, match="save state"):
        console.load(state[: data.draw(st.integers(0, len(state) * 9 // 10))])
    assert np.array_equal(console.machine_bytes, before)


@given(
    st.sampled_from([name for name, field in savestate.STORED.items() if not field.shape]), st.integers(-(2**62), 2**62)
)
def test_a_state_with_any_number_in_a_field_is_refused_or_runs(states, name, number):
    console = GameBoy(MEADOW, translate=False)
    with unpack(states["ours"], savestate.MAGIC, savestate.FORMAT, console.sha1) as arrays:
        changed = pack(savestate.MAGIC, savestate.FORMAT, console.sha1, arrays | {name: np.int64(number)})
    try:
        console.load(changed)
    except RamcadeError as error:
        assert "damaged" in str(error)
    else:
        console.step(0, 3)
        assert console.screen().shape == (144, 160, 3)


def test_a_state_of_a_newer_pyboy_of_another_rom_or_of_another_model_is_named(states, tmp_path):
    with pytest.raises(RamcadeError, match="newer version of PyBoy"):
        GameBoy(MEADOW).load(b"\xf0" + states["pyboy"][1:])
    other = GameBoy(meadow_with(tmp_path / "other.gb", colour=0x80))
    for maker, cause in {"ours": "another ROM", "format 1": "another ROM", "gambatte": "another model"}.items():
        with pytest.raises(RamcadeError, match=cause):
            other.load(states[maker])


@pytest.mark.parametrize(
    ("state", "cause"), [(b"junk", "no save state of"), (b"ramcade NES state\n", "another console")]
)
def test_what_is_no_game_boy_state_is_not_blamed_on_pyboy(state, cause):
    with pytest.raises(RamcadeError, match=cause):
        GameBoy(MEADOW).load(state)


def test_a_recording_made_on_pyboy_stays_on_it_and_a_new_one_does_not(tmp_path):
    old = ramcade.Recording.load(STORED / "recordings" / "gameboy.rec")
    new = ramcade.evaluate(lambda _: 0, 1, game="meadow", max_frames=48).best
    for recording, core in ((old, "pyboy-2.8.1"), (new, "gameboy-1")):
        saved = ramcade.Recording.load(recording.save(tmp_path / f"{core}.rec"))
        assert resolve_recording(saved).open_console().core == core


@pytest.mark.slow
def test_training_from_a_policy_of_pyboys_leaves_it(tmp_path):
    run = ramcade.train("meadow", init=STORED / "runs" / "gameboy", steps=1, envs=2, out=tmp_path / "run", quiet=True)
    assert run.config.task.rom_identity.emulator == "ramcade"


@pytest.mark.slow
def test_only_what_was_stored_on_pyboy_needs_it():
    program = (
        "import sys; sys.modules['pyboy'] = None; import ramcade; print(ramcade.make('meadow').reset()[1]['map']); "
        f"ramcade.make('meadow', start={str(STORED / 'states' / 'meadow.state')!r})"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert float(result.stdout) == 4
    assert "needs the 'gameboy' extra" in result.stderr.splitlines()[-1]
