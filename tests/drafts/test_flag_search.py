import numpy as np

from ramcade.drafts.flag_search import FlagCandidates


def test_a_value_or_a_bit_that_is_never_seen_while_off_is_a_flag_and_the_steadiest_byte_comes_first():
    # The bytes are a clock, a constant, a mode, and flags among other bits.
    off = np.array([[0, 7, 1, 0x01], [1, 7, 1, 0x02], [2, 7, 1, 0x01]], np.uint8)
    on = np.array([[3, 7, 4, 0x81], [2, 7, 4, 0x82]], np.uint8)
    search = FlagCandidates(np.array([0x10, 0x11, 0x12, 0x6000]))
    search.add_on(on[0])
    assert search.results(on[0]) == (None, [])
    search.add_off(off)
    assert [row[0] for row in search.results(on[0])[1]] == ["u8(0x12) == 4", "u8(0x6000) == 129", "u8(0x10) == 3"]
    search.add_on(on[1])
    assert search.results(on[1]) == (2, [("u8(0x12) == 4", 1), ("u8(0x6000) & 0x80 != 0", 1)])
    assert [value for _, value in search.results(off[0])[1]] == [0, 0]
    assert search.addresses == [0x12, 0x6000]
