import shutil

import numpy as np
import pytest

import ramcade
from ramcade.drafts.branch_runner import LEFT, RIGHT, A, B
from ramcade.drafts.random_play import STEP_FRAMES, RamTrace, random_pads
from ramcade.drafts.variables import Part, Variable
from ramcade.games.game import LIBRARY, load_game
from tests.consoles.nes.cartridges import WAIT_FOR_VBLANK, image

CAVERN = LIBRARY / "cavern.nes"
TILE_MAP = f"""
    {WAIT_FOR_VBLANK}; again: bit $2002; bpl again
    lda #$FF; ldx #$0; hide: sta $2004; inx; bne hide
    lda #$80; sta $10; sta $2000; lda #$1E; sta $2001; jmp end
    nmi: lda #$20; sta $2006; lda #$40; sta $2006; ldx #$0
    copy: lda $40,x; sta $2007; inx; cpx #$18; bne copy
    lda #$0; sta $2003; lda #$64; sta $2004; lda #$1; sta $2004; sta $2004; lda $10; sta $2004
    lda #$1; sta $4016; lda #$0; sta $4016; ldx #$6
    skip: lda $4016; dex; bne skip
    lda $4016; and #$1; beq right; dec $10
    right: lda $4016; and #$1; beq done; inc $10
    done: rti
"""
"""A sprite that moves sideways, and a row of 24 background tiles that are copied from RAM, as a level's map is."""


@pytest.mark.slow
def test_marios_variables_are_found_without_the_library(cli, mario):
    found = cli("new", mario, "--no-library", "--out", "m.toml", "--json").json
    assert {name: variable["expression"] for name, variable in found["variables"].items()} == {
        "x": "256 * u8(0x6D) + u8(0x86)",
        "y": "256 * u8(0xB5) + u8(0xCE)",
        "lives": "u8(0x75A)",
        "level": "u8(0x75C)",
        "timer": "digits(0x7F8, 3)",
        "score": "10 * digits(0x7DE, 5)",
        "counter_1": "digits(0x7ED, 2)",
    }
    assert (found["variables"]["x"]["addresses"], found["missing"]) == ([0x6D, 0x86], [])
    assert ramcade.make_vec("m.toml").action_names == ["right+B", "right+B+A"]


@pytest.mark.slow
def test_a_draft_agrees_with_the_known_file_and_moves_with_its_rom(tmp_path):
    (first := tmp_path / "first").mkdir()
    draft = ramcade.draft(shutil.copy(CAVERN, first / 'Zoë "2".nes'), first / "g.toml", use_library=False, quiet=True)
    assert draft.missing == ["timer", "level"] and "It did not find: timer, level." in draft.path.read_text("utf-8")
    path = first.rename(tmp_path / "second") / "g.toml"
    assert load_game(str(path)).file.title == 'Zoë "2"'
    envs, rng, scores = ramcade.make_vec(path, 16, obs="full"), np.random.default_rng(0), set()
    envs.reset(seed=0)
    for actions in np.repeat(rng.integers(len(envs.action_names), size=(100, 16)), 5, axis=0):
        full, *_, info = envs.step(actions)
        assert np.array_equal(info["x"], 256 * full[:, 0x16].astype(int) + full[:, 0x20])
        assert np.array_equal(info["score"], full[:, 0x803:0x808] @ 10 ** np.arange(5)[::-1])
        scores.update(info["score"].tolist())
    assert len(scores) > 1


@pytest.mark.slow
def test_a_rom_that_never_plays_still_gets_a_file_that_says_so(cli, tmp_path):
    (tmp_path / "still.nes").write_bytes(image())
    result = cli("new", "still.nes")
    assert result.status == 0 and "Not found: a way into play, x, y" in result.out
    assert "--demos" in (tmp_path / "still.toml").read_text("utf-8")
    assert ramcade.make("still.toml").reset()[0].shape == (2048,)


@pytest.mark.slow
def test_a_row_of_map_tiles_is_not_taken_for_a_number(tmp_path, monkeypatch):
    monkeypatch.setattr("ramcade.drafts.experiments.RANDOM_PLAY_STEPS", 20)
    (rom := tmp_path / "map.nes").write_bytes(image(TILE_MAP))
    draft = ramcade.draft(rom, tmp_path / "map.toml", timing="pal", quiet=True)
    assert {name: variable["expression"] for name, variable in draft.variables.items()} == {"x": "u8(0x10)"}
    assert ramcade.make_vec(draft).backend.console.timing == "pal"


def test_only_a_drafts_own_screenshot_is_replaced_without_force(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("ramcade.drafts.experiments.skip_title_screen", lambda *_: None)
    (tmp_path / "still.nes").write_bytes(image())
    (picture := tmp_path / "still-start.png").write_bytes(b"\x89PNG drawn by the user")
    result = cli("new", "still.nes")
    assert (result.status, "still-start.png already exists" in result.err) == (2, True)
    assert picture.read_bytes().endswith(b"user") and not (tmp_path / "still.toml").exists()
    assert cli("new", "still.nes", "--force").status == 0
    (tmp_path / "still.toml").unlink()
    assert cli("new", "still.nes", "--timing", "pal").status == 0
    assert load_game("still.toml").file.timing == "pal"


@pytest.mark.slow
def test_a_demonstration_gets_past_the_title_screen(tmp_path, monkeypatch):
    demo = ramcade.evaluate("cavern", 1).best
    monkeypatch.setattr("ramcade.drafts.experiments.skip_title_screen", lambda *_: None)
    draft = ramcade.draft(CAVERN, tmp_path / "g.toml", demos=demo, use_library=False, quiet=True)
    assert "a way into play" not in draft.missing and draft.variables["score"]["addresses"][0] == 0x6003
    assert ramcade.make(draft).reset()[1]["lives"] == 3
    draft.path.unlink()
    with pytest.raises(ramcade.RamcadeError, match=r"g-start\.rec already exists"):
        ramcade.draft(CAVERN, draft.path, demos=demo, use_library=False)
    with pytest.raises(ramcade.RamcadeError, match="timing"):
        ramcade.draft(CAVERN, tmp_path / "pal.toml", demos=demo, use_library=False, timing="pal")


def test_a_known_rom_gets_the_librarys_file_and_nothing_is_overwritten(cli, tmp_path):
    found = cli("new", CAVERN, "--json").json
    assert (found["library"], found["variables"]["x"]["addresses"]) == ("cavern", [0x16, 0x20])
    (tmp_path / "notes.nes").write_text("not a ROM")
    for arguments, message in [
        ([CAVERN], "already exists"),
        ([CAVERN, "--out", "x.txt"], "ends in .toml"),
        ([CAVERN, "--out", "x.toml", "--timing", "secam"], "secam"),
        (["notes.nes"], "notes.nes"),
        ([LIBRARY / "meadow.gb", "--no-library"], "not an NES ROM"),
    ]:
        result = cli("new", *arguments)
        assert (result.status, message in result.err) == (2, True)


@pytest.mark.parametrize(
    ("variable", "expression", "value"),
    [
        (Variable((Part(1, 256), Part(0)), 16), "u16le(0x0) // 16", 0x123),
        (Variable((Part(0, 1000, "bcd"), Part(1, 10, "bcd"))), "10 * bcd(0x0, 2)", 34_120),
        (Variable((Part(1, 10, "digit"), Part(0, 1, "digit"))), "digits_le(0x0, 2)", 24),
        (Variable((Part(1, 100), Part(0))), "100 * u8(0x1) + u8(0x0)", 1852),
    ],
)
def test_a_variables_expression_and_value_agree(variable, expression, value):
    assert (variable.expression, variable.read(np.array([0x34, 0x12], np.uint8))) == (expression, value)


def test_a_variable_across_two_ram_regions_or_with_a_byte_twice_is_read_correctly():
    assert Variable((Part(0x7FF, 256), Part(0x800))).expression == "256 * u8(0x7FF) + u8(0x6000)"
    trace = RamTrace(np.array([[5, 1]], np.uint8), np.array([1]), np.array([[[1], [2]]], np.uint8))
    assert trace.bytes_at([1, 0, 1]).tolist() == [[[1, 5, 1], [2, 5, 2]]]


def test_random_play_holds_each_action_for_a_step_and_favours_a_direction():
    pads = random_pads(np.random.default_rng(0), 64, 100, favoured=LEFT)
    steps = pads.reshape(64, 100, STEP_FRAMES)
    assert (steps == steps[..., :1]).all()
    # These are the means of the distributions from which each machine draws its probabilities.
    shares = [np.mean(pads & button > 0) for button in (LEFT, RIGHT, A, B)]
    assert shares == pytest.approx([7 / 9.1, 1 / 9.1, 0.55, 0.55], abs=0.08)
