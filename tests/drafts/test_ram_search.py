import numpy as np
import pytest

from ramcade.drafts.ram_search import Candidates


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
