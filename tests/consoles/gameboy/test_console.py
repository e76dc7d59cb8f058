import hashlib
import shutil

import numpy as np
import pytest

from ramcade import GameBoy, RamcadeError
from ramcade.consoles.gameboy.rom import describe
from ramcade.games.game import LIBRARY
from tests.consoles.gameboy.cartridges import DOWN, LEFT, MBC5, MEADOW, NOTHING, RIGHT, meadow_with, press, started_game


def test_each_machine_has_its_own_pad_on_any_number_of_threads():
    one, two = started_game(3), started_game(3, threads=2)
    for console in (one, two):
        assert press(console, [LEFT, RIGHT, DOWN]).tolist() == [[4, 2, 4], [4, 4, 4], [4, 3, 5]]
    assert np.array_equal(one.ram, two.ram)


def test_watched_bytes_are_given_for_every_frame():
    pads = np.full((1, 12, 2), LEFT, np.uint8)
    pixels_left = started_game().run(pads, [0xCFC5])[0, :, 0].astype(int)
    assert len(set(pixels_left.tolist())) > 6


def test_all_ram_is_read_and_written_and_other_addresses_are_refused(tmp_path):
    console = GameBoy(meadow_with(tmp_path / "c.gbc", colour=0x80, board=MBC5, ram_size=2), 2)
    addresses = [0x8000, 0x9FFF, 0xA000, 0xBFFF, 0xC000, 0xD000, 0xDFFF, 0xFF80, 0xFFFE]
    for value, address in enumerate(addresses, 1):
        console.write(1, address, value)
    assert console.read(addresses).tolist() == [[0] * 9, [*range(1, 10)]]
    assert [*console.wram[1, [0, -1]], *console.ram[1, [0, 0x1000, -1]]] == [3, 4, 5, 6, 7]
    for address in (-1, 0x7FFF, 0xE000, 0xFF44, 0xFFFF, 0x1C000):
        with pytest.raises(RamcadeError, match=f"{address:#x} is not RAM"):
            console.read([address])


def test_a_snapshot_continues_as_the_machine_did():
    console, first, second = started_game(2), np.array([0]), np.array([1])
    press(console, [DOWN, LEFT], [DOWN, 0])
    console.run(np.array([[[RIGHT, 0]] * 3, [[LEFT, 0]] * 3], np.uint8), NOTHING)  # a button is still held
    assert not np.array_equal(console.screen(0), console.screen(1))
    console.restore(console.snapshot(first), second)
    assert np.array_equal(console.screen(0), console.screen(1))
    press(console, RIGHT, DOWN)
    assert np.array_equal(*console.machine_bytes)


def test_drawing_changes_nothing():
    console = started_game()
    before = console.machine_bytes.copy()
    assert len(np.unique(console.screen())) == 4
    assert np.array_equal(console.machine_bytes, before)


def test_reset_begins_again_and_keeps_cartridge_ram(tmp_path):
    console = started_game(2, rom=meadow_with(tmp_path / "c.gb", board=MBC5, ram_size=2))
    console.write(0, 0xA123, 7)
    console.reset(0)
    assert console.read([0xA123, 0xD35E]).tolist() == [[7, 0], [0, 4]]


def test_nothing_beside_a_battery_cartridge_is_read_or_written(tmp_path):
    rom = meadow_with(tmp_path / "game.gb", board=0x10, ram_size=2)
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
        (lambda path: meadow_with(path, board=0xFC), "board that is not emulated"),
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
    (path := tmp_path / "homebrew.gb").write_bytes(data := HOMEBREW[flaw](MEADOW.read_bytes()))
    console, intact = started_game(rom=path), started_game()
    assert np.array_equal(press(console, DOWN, LEFT), press(intact, DOWN, LEFT))
    assert np.array_equal(console.screen(), intact.screen())
    assert console.sha1 == describe(path)["sha1"] == hashlib.sha1(data).hexdigest() != intact.sha1
    assert path.read_bytes() == data


def test_a_rom_of_less_than_one_bank_runs(tmp_path):
    program = bytes([0x3E, 42, 0xEA, 0x00, 0xC0, 0x18, 0xFE])  # ld a, 42; ld [$C000], a; loop
    (path := tmp_path / "tiny.gb").write_bytes(bytes(0x100) + b"\x00\xc3\x50\x01".ljust(0x50, b"\0") + program)
    trace = GameBoy(path).run(np.zeros((1, 120, 2), np.uint8), np.array([0xC000]))
    assert trace[0, -1, 0] == 42


def test_a_rom_is_described_and_registered(cli, tmp_path):
    shutil.copy(MEADOW, tmp_path / "My Game.GBC")
    assert cli("info", "My Game.GBC", "--json").json.items() >= {"mapper": "none", "games": ["meadow"]}.items()
    assert cli("roms", "add", tmp_path, "--json").json["added"][0]["console"] == "gameboy"
