import hashlib
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyboy import PyBoy

from ramcade import RamcadeError
from ramcade.consoles.gameboy.console import GameBoy
from ramcade.consoles.gameboy.rom import describe
from ramcade.games.game import LIBRARY

ROM = LIBRARY / "meadow.gb"
START, DOWN, LEFT, RIGHT = 0x08, 0x20, 0x40, 0x80
PLACE, NOTHING = np.array([0xD35E, 0xD362, 0xD361]), np.zeros(0, np.int64)


def press(console, *buttons, watch=PLACE):
    for button in buttons:
        pads = np.zeros((console.count, 24, 2), np.uint8)
        pads[:, :8, 0] = np.reshape(button, (-1, 1))
        trace = console.run(pads, watch)
    return trace


def started_game(count=1, threads=1, rom=ROM):
    console = GameBoy(rom, count, threads)
    press(console, 0, 0, 0, 0, START)
    return console


def with_header(path, **changes):
    """Write Meadow with other header bytes and a checksum that fits them."""
    data = bytearray(ROM.read_bytes())
    for name, value in changes.items():
        data[{"colour": 0x143, "board": 0x147, "rom_size": 0x148, "ram_size": 0x149}[name]] = value
    data[0x14D] = -sum(byte + 1 for byte in data[0x134:0x14D]) % 256
    path.write_bytes(data)
    return path


def test_it_plays_as_bare_pyboy_does():
    console, bare = started_game(), PyBoy(io.BytesIO(ROM.read_bytes()), window="null", sound_emulated=False)
    press(console, DOWN, LEFT, DOWN)
    bare.tick(96)
    for button in ("start", "down", "left", "down"):
        bare.button(button, 8)
        bare.tick(24)
    assert console.ram[0].tolist() == bare.memory[0xC000:0xE000]
    assert np.array_equal(console.screen(), bare.screen.ndarray[:, :, :3])


def test_each_machine_has_its_own_pad_on_any_number_of_threads():
    one, two = started_game(3), started_game(3, threads=2)
    for console in (one, two):
        assert press(console, [LEFT, RIGHT, DOWN]).tolist() == [[[4, 2, 4]], [[4, 4, 4]], [[4, 3, 5]]]
    assert np.array_equal(one.ram, two.ram)


@pytest.fixture(scope="module")
def random_memory(tmp_path_factory):
    """A colour cartridge with RAM of its own, and random bytes everywhere."""
    console = GameBoy(with_header(tmp_path_factory.mktemp("rom") / "c.gbc", colour=0x80, board=0x1B, ram_size=2))
    addresses = [*range(0xA000, 0xE000), *range(0xFF80, 0xFFFF)]
    values = dict(zip(addresses, np.random.default_rng(0).integers(256, size=len(addresses)).tolist(), strict=True))
    for address, value in values.items():
        console.write(0, address, value)
    return console, values


EDGES = st.builds(int.__add__, st.sampled_from([0xA010, 0xB000, 0xC000, 0xD000, 0xDFF0, 0xFFEE]), st.integers(-15, 15))


@given(st.lists(EDGES, max_size=40))
def test_any_addresses_read_in_any_order_across_banks(random_memory, addresses):
    console, values = random_memory
    assert console.read(np.array(addresses, np.int64))[0].tolist() == [values[address] for address in addresses]


def test_whole_memories_are_read_and_other_addresses_refused(random_memory):
    console, values = random_memory
    assert [*console.wram[0], *console.ram[0]] == [values[address] for address in range(0xA000, 0xE000)]
    with pytest.raises(RamcadeError, match="0x8000 is not RAM"):
        console.read(np.array([0x8000]))


@pytest.mark.parametrize("steps_since_the_last", [0, 3, 30])
def test_a_snapshot_continues_as_the_machine_did(steps_since_the_last):
    console, first, second = started_game(2), np.array([0]), np.array([1])
    console.snapshot(first)
    press(console, *[[DOWN, LEFT]] * steps_since_the_last, [DOWN, 0])
    console.run(np.array([[[RIGHT, 0]] * 3, [[LEFT, 0]] * 3], np.uint8), NOTHING)  # a button is still held
    console.restore(console.snapshot(first), second)
    assert np.array_equal(console.screen(0), console.screen(1))
    press(console, RIGHT, DOWN)
    assert np.array_equal(*console.ram)


def test_a_snapshot_holds_a_write():
    console = started_game()
    console.snapshot(np.array([0]))
    console.write(0, 0xD356, 7)
    console.restore(console.snapshot(np.array([0])), np.array([0]))
    assert console.read(np.array([0xD356])).item() == 7


def test_a_screen_that_was_not_drawn_can_be_asked_for_and_changes_nothing():
    drawn, undrawn = started_game(), started_game()
    undrawn.drawing = False
    for console in (drawn, undrawn):
        press(console, LEFT)
    assert np.array_equal(undrawn.screen(), drawn.screen())
    for console in (drawn, undrawn):
        press(console, DOWN)
    assert np.array_equal(drawn.ram, undrawn.ram)


@pytest.fixture(scope="module")
def states():
    console, bare = started_game(), PyBoy(io.BytesIO(ROM.read_bytes()), window="null")
    press(console, LEFT)
    bare.tick(96)
    for button in ("start", "right"):
        bare.button(button, 8)
        bare.tick(24)
    bare.save_state(raw := io.BytesIO())
    return console.save(), raw.getvalue(), started_game()


def test_it_loads_its_own_states_and_pyboys(states):
    ours, raw, _ = states
    console = GameBoy(ROM, 2)
    console.load(ours, 0)
    console.load(raw, 1)
    assert press(console, DOWN)[:, 0].tolist() == [[4, 2, 5], [4, 4, 5]]


@settings(max_examples=15)
@given(st.data())
def test_a_state_that_is_cut_or_padded_is_refused_and_loses_nothing(states, data):
    *saved, console = states
    state, before = data.draw(st.sampled_from(saved)), console.ram
    damaged = data.draw(st.just(saved[1] + b"\0") | st.integers(0, len(state) - 1).map(lambda end: state[:end]))
    with pytest.raises(RamcadeError, match="save state"):
        console.load(damaged)
    assert np.array_equal(console.ram, before)


def test_a_state_of_a_newer_pyboy_or_another_rom_is_named(states, tmp_path):
    ours, raw, console = states
    with pytest.raises(RamcadeError, match="newer version of PyBoy"):
        console.load(b"\xf0" + raw[1:])
    with pytest.raises(RamcadeError, match="another ROM"):
        GameBoy(with_header(tmp_path / "other.gb", board=1)).load(ours)


def test_nothing_beside_a_battery_cartridge_is_read_or_written(tmp_path):
    rom = with_header(tmp_path / "game.gb", board=0x10, ram_size=2)
    (tmp_path / "game.gb.ram").write_bytes(b"\x55" * 8192)
    console = started_game(rom=rom)
    assert not console.wram.any()
    console.close()
    del console
    assert sorted(path.name for path in tmp_path.iterdir()) == ["game.gb", "game.gb.ram"]
    assert (tmp_path / "game.gb.ram").read_bytes() == b"\x55" * 8192


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not a Game Boy ROM"),
        (lambda path: path.write_bytes(b"PK\x03\x04" + bytes(40_000)), "is a zip"),
        (lambda path: shutil.copy(LIBRARY / "cavern.nes", path), "not a Game Boy ROM"),
        (lambda path: path.write_bytes(bytes(32_768)), "not a Game Boy ROM"),
        (lambda path: path.write_bytes(b"Not Found\n" * 4000), "not a Game Boy ROM"),
        (lambda path: with_header(path, board=0xFC), "board that PyBoy lacks"),
    ],
)
def test_a_bad_rom_is_refused_with_its_cause(tmp_path, make, cause):
    make(tmp_path / "bad.gb")
    with pytest.raises(RamcadeError, match=cause):
        describe(tmp_path / "bad.gb")


HOMEBREW = {
    "a wrong checksum": lambda data: data[:0x14D] + bytes([data[0x14D] ^ 0xFF]) + data[0x14E:],
    "no padding": lambda data: data.rstrip(data[-1:]) + data[-1:] * 99,
    "bytes after the last bank": lambda data: data + b"built today",
    "a larger size in its header": lambda data: data[:0x148] + b"\x03" + data[0x149:],
    "sizes that are not filled in": lambda data: data[:0x148] + b"\xff\xff" + data[0x14A:],
}


@pytest.mark.parametrize("flaw", HOMEBREW)
def test_homebrew_with_a_careless_header_runs_and_keeps_the_hash_of_its_file(tmp_path, flaw):
    (path := tmp_path / "homebrew.gb").write_bytes(data := HOMEBREW[flaw](ROM.read_bytes()))
    console, intact = started_game(rom=path), started_game()
    assert np.array_equal(press(console, DOWN, LEFT), press(intact, DOWN, LEFT))
    assert np.array_equal(console.screen(), intact.screen())
    assert console.sha1 == describe(path)["sha1"] == hashlib.sha1(data).hexdigest() != intact.sha1
    assert path.read_bytes() == data


def test_a_rom_of_less_than_one_bank_runs(tmp_path):
    program = bytes([0x3E, 42, 0xEA, 0x00, 0xC0, 0x18, 0xFE])  # ld a, 42; ld [$C000], a; loop
    (path := tmp_path / "tiny.gb").write_bytes(bytes(0x100) + b"\x00\xc3\x50\x01".ljust(0x50, b"\0") + program)
    trace = GameBoy(path).run(np.zeros((1, 120, 2), np.uint8), np.array([0xC000]))
    assert trace.item() == 42


def test_a_rom_is_described_and_registered(cli, tmp_path):
    shutil.copy(ROM, tmp_path / "My Game.GBC")
    assert cli("info", "My Game.GBC", "--json").json.items() >= {"mapper": "none", "games": ["meadow"]}.items()
    assert cli("roms", "add", tmp_path, "--json").json["added"][0]["console"] == "gameboy"


@pytest.mark.slow
def test_without_pyboy_the_extra_is_named():
    program = "import sys; sys.modules['pyboy'] = None; import ramcade; ramcade.make('meadow')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "needs the 'gameboy' extra" in result.stderr.splitlines()[-1]
