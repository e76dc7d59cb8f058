import numpy as np
import pytest

import ramcade
from ramcade.drafts.branch_runner import START, A
from ramcade.drafts.ram_search import Candidates
from ramcade.envs.playback import record
from ramcade.games.game import LIBRARY
from ramcade.tasks.resolve import configure, resolve
from tests.drafts import games


@pytest.mark.parametrize(
    ("stored", "expression"),
    [
        (lambda n: [n & 255, n >> 8], "u16le(0x6010)"),
        (lambda n: list(bytes.fromhex(f"{n:06}")), "bcd(0x6010, 3)"),
        (lambda n: list(f"{n:05}".encode())[::-1], "digits_le(0x6010, 5)"),
        (lambda n: list(map(int, f"{n // 10:04}")), "10 * digits(0x6010, 4)"),
        (lambda n: [(n - 1) >> 8, (n - 1) & 255], "u16be(0x6010) + 1"),
    ],
)
def test_the_number_on_screen_is_found_in_any_encoding(stored, expression):
    def memory(number):
        ram = np.random.default_rng(number).integers(256, size=512, dtype=np.uint8)
        ram[16 : 16 + len(stored(number))] = stored(number)
        return ram

    search = Candidates(np.arange(0x6000, 0x6200), memory(120))
    search.narrow("rose", memory(4350))
    search.narrow("equals", memory(12_900), 12_900)
    search.narrow("equals", memory(30_470), 30_470)
    count, rows = search.results(memory(20_010))
    assert count <= 2 and dict(rows)[expression] == 20_010  # a last digit that is always 0 may be left out


@pytest.fixture
def rom(tmp_path):
    (tmp_path / "game.nes").write_bytes(games.RESPAWNING)
    return tmp_path / "game.nes"


def test_a_console_is_searched_as_it_is_stepped(rom):
    nes = ramcade.NES(rom)
    nes.step(frames=20)
    nes.step(START, frames=4)
    search = ramcade.RamSearch(nes)
    for presses in (1, 2, 3):
        nes.step(A, frames=2)
        nes.step(frames=40)
        search.rose().equals(presses)
    assert search.expressions[0] == f"u8(0x{games.SHOTS:X})" and search.expressions[0] in repr(search)
    assert len(search.same()) > 0 and len(search.changed()) == 0
    with pytest.raises(ramcade.RamcadeError, match="leave out `frame`"):
        search.same(frame=3)


def test_a_recording_is_searched_at_any_frames_in_any_order(rom, tmp_path):
    (tmp_path / "game.toml").write_text('rom = "game.nes"')
    inputs = np.concatenate([np.repeat([0, START], [20, 4]), np.tile([A, 0, 0], 9)])
    path = record(resolve(configure(tmp_path / "game.toml")), inputs, "script").save(tmp_path / "play.rec")
    search = ramcade.RamSearch(path).equals(9, frame=51).fell(frame=30).equals(2, frame=30)
    assert search.expressions[0] == f"u8(0x{games.SHOTS:X})"
    for frame in (None, -1, 52):
        with pytest.raises(ramcade.RamcadeError, match="from 0 to 51"):
            search.same(frame)


def test_the_game_boys_high_ram_is_searched():
    console = ramcade.GameBoy(LIBRARY / "meadow.gb")
    search = ramcade.RamSearch(console)
    for number in (123, 77):
        console.write(0, 0xFFA0, number)
        search.equals(number)
    assert search.expressions[0] == "u8(0xFFA0)"
