import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramcade import RamcadeError
from ramcade.games.game import Game
from ramcade.games.rules.compiler import Compiler
from tests.games.made_up_ram import play, value

RAM = {0: 0x1F, 1: 0xA4, 2: 0xFF, 3: 0xFF, 4: 2, 0x6000: 7}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("u8(1)", 0xA4),
        ("i8(2)", -1),
        ("u16le(2)", 65535),
        ("u16le(0)", 0xA41F),
        ("i16be(1)", 0xA4FF - 0x10000),
        ("u24be(0)", 0x1FA4FF),
        ("bcd(0, 2)", 1504),
        ("digits_le(0, 2)", 45),
        ("bits(0, 4)", 5 + 3 + 8 + 8),
        ("u8(0x6000)", 7),
        ("u8(u8(4))", 255),
        ("u8(0x7FF + u8(4))", 0),
        ("[10, 20, 30][u8(4)]", 30),
        ("[10, 20][u8(0)]", 20),
        ("[[1, 2], [3, 4], [5, 6]][u8(4)][1]", 6),
        ("max(u8(i) for i in range(2))", 0xA4),
        ("sum(u8(i) == 255 for i in range(5))", 2),
        ("u8(4) in (1, 2)", 1),
        ("1 < u8(4) < 2", 0),
        ("u8(0) // u8(5) + u8(0) % 0", 0),
        ("clip(i8(1), -3, 3)", -3),
        ("u8(0) / u8(4)", 15.5),
        ("u8(0)  # the low byte\n + 1", 32),
    ],
)
def test_values_worked_by_hand(expression, expected):
    assert value(expression, RAM) == expected


def test_prev_and_change_look_one_frame_back():
    assert value("prev(u8(0))", {0: 5}) == 5
    assert value("prev(prev(u8(0)))", {0: 5}, {0: 6}, {0: 9}) == 5
    assert value("change(i8(0))", {0: 0}, {0: 0xFF}) == -1


def test_memory_keeps_a_count():
    text = "[memory]\nfalls = { start = 10, next = 'falls + (change(u8(0)) < 0)' }"
    assert play(text, [{0: 3}, {0: 2}, {}, {0: 5}, {0: 1}])[2] == {"falls": 12}


def _combine(parts):
    operators = st.sampled_from(["+", "-", "&", "|", "^", "<", ">=", "==", "!=", "and", "or"])
    return st.one_of(
        st.builds("({} {} {})".format, parts, operators, parts),
        st.builds("({} {} {})".format, parts, st.sampled_from(["*", "//", "%", ">>", "<<"]), st.integers(1, 5)),
        st.builds("({} if {} else {})".format, parts, parts, parts),
        st.builds("({} {})".format, st.sampled_from(["-", "~", "not"]), parts),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), parts, parts),
        st.builds("abs({})".format, parts),
    )


EXPRESSIONS = st.recursive(st.sampled_from(["u8(0)", "u8(1)", "i8(2)", "0", "7", "300"]), _combine, max_leaves=6)


@pytest.mark.slow
@given(EXPRESSIONS, st.binary(min_size=3, max_size=3))
def test_results_are_pythons_and_lie_within_the_declared_bounds(expression, ram):
    expected = eval(expression, {"u8": ram.__getitem__, "i8": lambda address: (ram[address] ^ 128) - 128})
    assert value(expression, dict(enumerate(ram))) == expected
    node = Compiler(Game.parse(f"[variables]\nv = '{expression}'"), "power-on").number("v")
    assert node.low <= expected <= node.high


TOKENS = [
    *"()[],+-*/%<.:01 ",
    "**",
    "<<",
    "u8",
    "bcd",
    "range",
    "sum",
    "prev",
    "lambda x",
    "x",
    "v",
    " for x in ",
    "1e99",
]


@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_any_text_gives_a_number_or_a_message(text):
    with contextlib.suppress(RamcadeError):
        assert abs(value(text)) <= 2**62


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("__import__('os').getcwd()", "not part of the expression language"),
        ("u8(0).real", "not part of the expression language"),
        ("u9(0)", "Did you mean 'u8'"),
        ("u8($75)", "hexadecimal as 0x1F"),
        ("u8(0) = 1", "Compare with =="),
        ("u8(0x2002)", "no RAM at 0x2002"),
        ("bcd(0)", "cannot take 1 arguments"),
        ("v + 1", "depends on itself"),
        ("sum(i * j for i in range(9999) for j in range(9999))", "more than 100,000 operations"),
        ("sum(range(10**15))", "more than 100,000 operations"),
        ("(" * 500 + "1" + ")" * 500, "Cannot read"),
        ("1+" * 6000 + "1", "may have 10,000 characters"),
    ],
)
def test_mistakes_are_named(expression, message):
    with pytest.raises(RamcadeError, match=message):
        value(expression)
