import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ramcade import RamcadeError
from ramcade.games.game import Game, library, load_game
from ramcade.games.rules.compiler import Compiler

TEXT = """title = "Café"
[actions]
minimal = ["right", "right+A"]
[variables]
lives = "u8(0x75)"
[episode]
failure = "lives == 0"
[rewards.default]
kept = { change = "lives", weight = 2 }
[starts.first]
script = [{ tap = "start", until = "lives > 0" }]
"""


def compiled(game):
    Compiler(game, next(iter(game.file.starts))).check()
    return game


@pytest.mark.slow
@pytest.mark.parametrize("name", library())
def test_the_library_compiles(name):
    assert compiled(load_game(name)).file.variables


def test_the_manuals_example_compiles():
    manual = (Path(__file__).parents[2] / "docs" / "game-files.md").read_text("utf-8")
    assert "x" in compiled(Game.parse(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])).file.variables


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "my gamé.TOML").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert compiled(load_game(str(path))).file == Game.parse(TEXT).file


def test_buttons_take_any_case_and_spacing():
    assert Game.parse(TEXT).pads(["Right + a", "RIGHT+A", "none", "Start"]) == [0x81, 0x81, 0, 8]


def test_the_default_actions_cannot_pause():
    game = Game.parse("")
    pads = game.pads(game.action_sets["full"])
    assert len(set(pads)) == 36
    assert not any(pad & 0x0C for pad in pads)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weight", "wieght", r"line 9: .*Did you mean 'weight'"),
        ("[variables]", "[varaibles]", r"line 4: .*Did you mean 'variables'"),
        ('"lives == 0"', '"live == 0"', r"line 7: .*Did you mean 'lives'"),
        ('"lives > 0"', '"live > 0"', r"line 10: .*Did you mean 'lives'"),
        ('"right+A"', '"rigth+A"', r"line 3: .*Did you mean 'right'"),
        ("weight = 2 }", "weight = 2,, }", r"not valid TOML.*line 9"),
        ("weight = 2", "gain = 'lives'", "exactly one of"),
        ('title = "Café"', "format = 99", "format 99.*Upgrade"),
        ('title = "Café"', "console = 'ness'", "Did you mean 'nes'"),
        ('lives = "', 'success = "', "'success' is taken"),
    ],
)
def test_a_mistake_gets_its_line_and_the_nearest_name(old, new, message):
    with pytest.raises(RamcadeError, match=message):
        compiled(Game.parse(TEXT.replace(old, new)))


def test_files_that_are_not_game_files_are_named(tmp_path):
    (tmp_path / "wide.toml").write_text(TEXT, "utf-16")
    (tmp_path / "huge.toml").write_bytes(b"#" * 2**21)
    (tmp_path / "deep.toml").write_text("a = " + "[" * 5000)
    messages = {"wide": "not UTF-8", "huge": "larger than", "deep": "nested too deeply", "absent": "Cannot read"}
    for name, message in messages.items():
        with pytest.raises(RamcadeError, match=message):
            load_game(str(tmp_path / f"{name}.toml"))
    with pytest.raises(RamcadeError, match="Did you mean 'mario'"):
        load_game("maryo")


@given(
    st.integers(0, len(TEXT)), st.integers(0, 12), st.sampled_from(["", '"', "[", "]", "{}", "1", "-1", "nan", "\n"])
)
def test_a_damaged_file_gives_a_game_or_a_message(at, length, put):
    with contextlib.suppress(RamcadeError):
        assert compiled(Game.parse(TEXT[:at] + put + TEXT[at + length :])).action_sets
