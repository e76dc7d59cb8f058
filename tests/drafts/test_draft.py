import itertools
import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import ramcade
from ramcade.drafts.branch_runner import LEFT, RIGHT, SELECT, START, UP, A, B, BranchRunner
from ramcade.drafts.failure import Failure
from ramcade.drafts.hardware import HARDWARE
from ramcade.drafts.hints import find_hinted_variables, read_hints, with_hinted_losses
from ramcade.drafts.loss_flags import Flag
from ramcade.drafts.random_play import STEP_FRAMES, PlayLog, RamTrace, random_pads
from ramcade.drafts.title_screen import skip_title_screen
from ramcade.drafts.variables import Part, Variable
from ramcade.envs.playback import record
from ramcade.games.game import LIBRARY, load_game
from ramcade.games.roms import look_up
from ramcade.tasks.resolve import configure, resolve
from tests.consoles.nes.cartridges import WAIT_FOR_VBLANK, image
from tests.drafts import games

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

ADDRESSES = HARDWARE["nes"].addresses


@pytest.fixture
def short_check(monkeypatch):
    monkeypatch.setattr("ramcade.drafts.self_check.TRAINING_STEPS", 2000)


def drafted(folder, data, **options):
    (rom := folder / "game.nes").write_bytes(data)
    return ramcade.draft(rom, folder / "game.toml", force=True, quiet=True, **options)


def expressions(draft):
    return {name: variable["expression"] for name, variable in draft.variables.items()}


def play(game, action, **options):
    """Repeat one action until the episode ends. Return the last RAM, the steps, and whether the game ended it."""
    env = ramcade.make(game, obs="ram", idle=0, sticky=0, **options)
    index = env.envs.action_names.index(action)
    env.reset(seed=0)
    for steps in itertools.count(1):
        ram, _, terminated, truncated, _ = env.step(index)
        if terminated or truncated:
            return ram, steps, terminated


@pytest.mark.slow
def test_marios_variables_are_found_without_the_library(cli, mario, short_check):
    result = cli("new", mario, "--no-library", "--out", "m.toml", "--json")
    found = {name: variable["expression"] for name, variable in result.json["variables"].items()}
    assert found.pop("y").endswith("u8(0xCE)")
    assert found == {
        "x": "256 * u8(0x6D) + u8(0x86)",
        "lives": "u8(0x75A)",
        "level": "u8(0x75C)",
        "timer": "digits(0x7F8, 3)",
        "score": "10 * digits(0x7DE, 5)",
        "counter_1": "digits(0x7ED, 2)",
    }
    assert (result.status, result.json["variables"]["x"]["addresses"], result.json["missing"]) == (0, [0x6D, 0x86], [])
    assert ramcade.make_vec("m.toml").action_names == ["right+B", "right+B+A"]
    ram, _, terminated = play("m.toml", "right+B")
    assert terminated and ram[0x75A] == 2  # The first Goomba ends the episode, well before the life is taken.


@pytest.mark.slow
def test_a_game_of_one_button_is_play_and_surviving_it_is_rewarded(tmp_path):
    draft = drafted(tmp_path, games.FLAPPING)
    file = load_game(str(draft.path)).file
    assert (expressions(draft), draft.problems) == ({"y": "u8(0x14)"}, [])
    assert (file.actions, file.press_frames) == ({"useful": ["none", "A"]}, 2)
    assert set(file.rewards["default"]) == {"survival", "death"}
    ram, steps, terminated = play(draft, "none")
    assert terminated and ram[games.MODE] == games.STOPPED
    assert steps * file.frame_skip > 30  # The start ends with a flap, so that no no-op start is fatal.
    assert not play(draft, "A", max_frames=600)[2]


@pytest.mark.slow
def test_a_loss_with_no_counter_and_a_count_that_is_not_shown_are_found(tmp_path, short_check):
    draft = drafted(tmp_path, games.RESPAWNING)
    # Neither the clock nor the count of presses is taken for progress.
    assert expressions(draft) == {"x": "u8(0x13)", "y": "u8(0x14)", "counter": f"u8(0x{games.COUNT:X})"}
    ram, _, terminated = play(draft, "up")
    assert terminated and ram[games.MODE] == games.STOPPED
    assert not play(draft, "left", max_frames=600)[2]
    assert Image.open(draft.contact_sheet).width > 4 * 256
    assert ramcade.Recording.load(draft.recording).outcome.ending == "failure"


@pytest.mark.slow
def test_a_draft_agrees_with_the_known_file_and_moves_with_its_rom(tmp_path, short_check):
    (first := tmp_path / "first").mkdir()
    draft = ramcade.draft(shutil.copy(CAVERN, first / 'Zoë "2".nes'), first / "g.toml", use_library=False, quiet=True)
    assert "timer" in draft.missing and "It did not find: timer" in draft.path.read_text("utf-8")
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
def test_a_rom_that_never_plays_gets_a_file_that_says_so_and_is_not_trained_on(cli, tmp_path):
    (tmp_path / "still.nes").write_bytes(image())
    result = cli("new", "still.nes")
    assert result.status == 1 and "Not found: a way into play, x, y" in result.out
    assert "not fit to train on" in result.out and "--demos" in result.out and "ramcade train" not in result.out
    assert "--demos" in (tmp_path / "still.toml").read_text("utf-8")
    assert ramcade.make("still.toml").reset()[0].shape == (2048,)
    (tmp_path / "still.toml").unlink()
    result = cli("train", "still.nes")
    assert (result.status, "not fit to train on" in result.err, (tmp_path / "runs").exists()) == (1, True, False)
    assert sorted(path.name for path in tmp_path.glob("*.rec")) == ["still-1.rec", "still-2.rec"]


@pytest.mark.slow
def test_a_row_of_map_tiles_is_not_taken_for_a_number(tmp_path, short_check):
    (rom := tmp_path / "map.nes").write_bytes(image(TILE_MAP))
    draft = ramcade.draft(rom, tmp_path / "map.toml", timing="pal", quiet=True)
    assert expressions(draft) == {"x": "u8(0x10)"}
    assert ramcade.make_vec(draft).backend.console.timing == "pal"


def test_only_a_drafts_own_screenshot_is_replaced_without_force(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("ramcade.drafts.draft.skip_title_screen", lambda *_: None)
    (tmp_path / "still.nes").write_bytes(image())
    (picture := tmp_path / "still-start.png").write_bytes(b"\x89PNG drawn by the user")
    result = cli("new", "still.nes")
    assert (result.status, "still-start.png already exists" in result.err) == (2, True)
    assert picture.read_bytes().endswith(b"user") and not (tmp_path / "still.toml").exists()
    assert cli("new", "still.nes", "--force").status == 1
    (tmp_path / "still.toml").unlink()
    assert cli("new", "still.nes", "--timing", "pal").status == 1
    assert load_game("still.toml").file.timing == "pal"


@pytest.mark.slow
def test_a_demonstration_gets_past_a_title_screen_that_taps_do_not(tmp_path, short_check):
    assert "a way into play" in drafted(tmp_path, games.LOCKED).missing
    task = resolve(configure(tmp_path / "game.toml"))
    demo = record(task, np.repeat([0, B | SELECT, 0, RIGHT], [50, 4, 20, 30]), "script")
    draft = drafted(tmp_path, games.LOCKED, demos=demo)
    assert not draft.problems and ramcade.make(draft).reset()[0][games.MODE] == games.PLAY
    draft.path.unlink()
    with pytest.raises(ramcade.RamcadeError, match=r"game-start\.rec already exists"):
        ramcade.draft(tmp_path / "game.nes", draft.path, demos=demo)
    with pytest.raises(ramcade.RamcadeError, match="timing"):
        ramcade.draft(tmp_path / "game.nes", tmp_path / "pal.toml", demos=demo, timing="pal")


@pytest.mark.slow
def test_hints_give_the_start_the_score_and_the_ending_and_labels_name_them(cli, tmp_path, short_check):
    (tmp_path / "game.nes").write_bytes(games.LOCKED)
    (tmp_path / "bare.toml").write_text('rom = "game.nes"')
    # It presses A 7 times, and then goes to the top, which kills. The presses are what no experiment would reward.
    inputs = np.concatenate(
        [np.repeat([0, B | SELECT], [50, 4]), np.tile([A, 0, 0], 7), np.full(400, 0), np.full(90, UP)]
    )
    (tmp_path / "notes").mkdir()
    record(resolve(configure("bare.toml")), inputs, "script").save(tmp_path / "notes" / "play.rec")
    (tmp_path / "game.nl").write_text(f"${games.SHOTS:04X}#shots#\n${games.X:04X}#x#\n")
    (tmp_path / "notes" / "hints.toml").write_text("""
        start = { script = [{ frames = 20 }, { hold = "select+B", frames = 4 }, { until = "u8(0x13) > 0" }] }
        moments = [
            { recording = "play.rec", frame = 62, values = { score = 3 } },
            { recording = "play.rec", frame = 100, values = { score = 7 } },
            { recording = "play.rec", frame = 565, lost = true },
        ]
    """)
    result = cli("new", "game.nes", "--hints", "notes/hints.toml", "--labels", "game.nl")
    file = load_game("game.toml").file
    assert (result.status, file.variables["score"], file.variables["x"]) == (0, "u8(shots)", "u8(x)")
    assert file.rewards["default"]["score"].gain == "score"
    ram, _, terminated = play("game.toml", "down")
    assert terminated and ram[games.MODE] == games.STOPPED


def test_the_way_into_play_does_not_go_on_into_a_pause_menu_that_has_a_free_cursor(tmp_path):
    pausing = "jsr walk; lda $11; eor #$FF; and $10; and #$10; beq going; inc $12; inc $13; going: rts"
    (rom := tmp_path / "game.nes").write_bytes(games.game(pausing, stopped="jmp walk"))
    with closing(BranchRunner(rom, 1)) as runner:
        pads = skip_title_screen(runner, np.random.default_rng(0))
        assert runner.run(runner.power_on, pads).memory[0, games.MODE] == games.PLAY


def test_hints_find_digits_that_are_kept_as_tiles_and_warn_where_they_fit_several_numbers(tmp_path):
    counting = """
        lda $11; eor #$FF; and $10; bpl counted
        inc $18; inc $231; lda $231; cmp #$B; bne counted; lda #$1; sta $231; inc $225
        counted: rts
    """
    (rom := tmp_path / "game.nes").write_bytes(games.game(counting, begin="inc $231; inc $225; inc $18; inc $18; rts"))
    (tmp_path / "bare.toml").write_text('rom = "game.nes"')
    inputs = np.concatenate([np.repeat([0, START], [20, 4]), np.tile([A, 0, 0, 0], 30)])
    path = record(resolve(configure(tmp_path / "bare.toml")), inputs, "script").save(tmp_path / "play.rec")

    def find(scores_by_presses):
        moments = [
            {"recording": str(path), "frame": 24 + 4 * presses, "values": {"score": score}}
            for presses, score in scores_by_presses.items()
        ]
        hints = read_hints({"moments": moments}, rom, "ntsc")
        with closing(BranchRunner(rom, 1)) as runner:
            log = PlayLog(runner, np.random.default_rng(0), runner.power_on)
            demo = hints.demos[0]
            log.play(runner.run(demo.start, demo.pads[:24]).states, demo.pads[None, 24:])
            return find_hinted_variables(log, hints, [])["score"]

    assert find({3: 3, 11: 11, 28: 28}).expression(ADDRESSES) == "10 * u8(0x225) + u8(0x231) - 11"
    with pytest.warns(ramcade.RamcadeWarning, match="also fit"):
        assert find({3: 5}).confidence == "low"
    with pytest.raises(ramcade.RamcadeError, match="Nothing in RAM is 3, 500"):
        find({3: 3, 11: 500})


def test_a_hinted_loss_overrides_an_ending_that_disagrees(tmp_path):
    (rom := tmp_path / "game.nes").write_bytes(games.RESPAWNING)
    (tmp_path / "bare.toml").write_text('rom = "game.nes"')
    inputs = np.repeat([0, START, 0, UP], [20, 4, 400, 90])
    record(resolve(configure(tmp_path / "bare.toml")), inputs, "script").save(tmp_path / "play.rec")
    hints = read_hints(
        {"moments": [{"recording": str(tmp_path / "play.rec"), "frame": 514, "lost": True}]}, rom, "ntsc"
    )
    with closing(BranchRunner(rom, 1)) as runner:
        log = PlayLog(runner, np.random.default_rng(0), runner.power_on)
        right, never, always = (Failure(flags=(Flag(games.MODE, value),)) for value in (games.STOPPED, 9, games.PLAY))
        assert with_hinted_losses(log, hints, right) is right
        for wrong in (never, always):
            with pytest.warns(ramcade.RamcadeWarning, match="replace it"):
                assert with_hinted_losses(log, hints, wrong).flags == right.flags


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ("start = [", "not valid TOML"),
        ("moment = []", "Did you mean 'moments'"),
        ('[[moments]]\nrecording = "play.rec"\nframe = 3', "Say what this frame shows"),
        ('[[moments]]\nrecording = "gone.rec"\nframe = 3\nlost = true', "gone.rec"),
        ('[[moments]]\nrecording = "play.rec"\nframe = 999\nlost = true', "frame 999 is past the 30"),
        ('[start]\nscript = [{ hold = "strat" }]', "hints.toml: start: Unknown button 'strat'"),
        ('[start]\nscript = [{ until = "u8(0) == 9", limit = 9 }]', "hints.toml: start: in step 1"),
        ('[[moments]]\nrecording = "other.rec"\nframe = 3\nlost = true', "other.rec was played on another ROM"),
    ],
)
def test_a_mistake_in_the_hints_is_named_and_nothing_is_written(cli, tmp_path, hints, message):
    (tmp_path / "game.nes").write_bytes(games.LOCKED)
    (tmp_path / "bare.toml").write_text('rom = "game.nes"')
    record(resolve(configure("bare.toml")), np.zeros(30, np.int64), "script").save("play.rec")
    record(resolve(configure("cavern")), np.zeros(30, np.int64), "script").save("other.rec")
    (tmp_path / "hints.toml").write_text(hints)
    result = cli("new", "game.nes", "--hints", "hints.toml")
    assert (result.status, message in result.err, (tmp_path / "game.toml").exists()) == (2, True, False)


@pytest.mark.slow
def test_training_on_a_rom_drafts_its_file_once_and_then_keeps_the_users_edits(cli, tmp_path, short_check):
    (tmp_path / "roms").mkdir()
    (tmp_path / "roms" / "errands.nes").write_bytes(games.RESPAWNING)
    assert cli("train", "roms/errands.nes", "--steps", 1000, "--out", "first").status == 0
    path = tmp_path / "errands.toml"
    path.write_text(path.read_text().replace("max_frames = 7200", "max_frames = 123"))
    run = ramcade.train("roms/errands.nes", steps=1000, out="second", quiet=True)
    assert run.config.task.load_game().file.episode.max_frames == 123
    (tmp_path / "roms" / "errands.nes").write_bytes(games.FLAPPING)
    result = cli("train", "roms/errands.nes")
    assert (result.status, "errands.toml is for another ROM" in result.err) == (2, True)


def test_training_on_a_known_rom_uses_the_library_and_writes_no_game_file(cli, tmp_path):
    shutil.copy(CAVERN, "mine.NES")
    run = ramcade.train(tmp_path / "mine.NES", steps=500, out="run", quiet=True)
    assert (run.config.task.game, list(tmp_path.glob("*.toml"))) == ("cavern", [])
    for arguments, message in [(["mine.NES", "--rom", CAVERN], "Leave out --rom"), (["gone.nes"], "gone.nes")]:
        result = cli("train", *arguments)
        assert (result.status, message in result.err) == (2, True)


def test_a_known_rom_gets_the_librarys_file_and_nothing_is_overwritten(cli, tmp_path):
    found = cli("new", CAVERN, "--json").json
    assert (found["library"], found["variables"]["x"]["addresses"]) == ("cavern", [0x16, 0x20])
    (tmp_path / "notes.nes").write_text("not a ROM")
    for arguments, message in [
        ([CAVERN], "already exists"),
        ([CAVERN, "--out", "x.txt"], "ends in .toml"),
        ([CAVERN, "--out", "x.toml", "--timing", "secam"], "secam"),
        (["notes.nes"], "notes.nes"),
        ([look_up("atari", load_game("atari-bowling").file.sha1), "--no-library"], "only NES and Game Boy"),
        ([LIBRARY / "meadow.gb", "--no-library", "--timing", "pal"], "one timing"),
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
    assert (variable.expression(ADDRESSES), variable.read(np.array([0x34, 0x12], np.uint8))) == (expression, value)


def test_a_variable_across_two_ram_regions_or_with_a_byte_twice_is_read_correctly():
    assert Variable((Part(0x7FF, 256), Part(0x800))).expression(ADDRESSES) == "256 * u8(0x7FF) + u8(0x6000)"
    trace = RamTrace(np.array([[5, 1]], np.uint8), np.array([1]), np.array([[[1], [2]]], np.uint8), None, None, None)
    assert trace.bytes_at([1, 0, 1]).tolist() == [[[1, 5, 1], [2, 5, 2]]]


def test_random_play_chooses_once_a_step_and_favours_a_direction():
    pads = random_pads(np.random.default_rng(0), 64, 100, favoured=LEFT)
    steps = pads.reshape(64, 100, STEP_FRAMES)
    assert (steps[..., :-2] == steps[..., :1]).all()
    taps = ~steps[..., -1].any(axis=1)
    assert 8 < taps.sum() < 32
    # These are the means of the distributions from which each machine draws its probabilities.
    shares = [np.mean(pads[~taps] & button > 0) for button in (LEFT, RIGHT, A, B)]
    assert shares == pytest.approx([7 / 9.7, 1 / 9.7, 0.55, 0.55], abs=0.08)


@pytest.mark.slow
def test_a_game_boy_rom_is_drafted(tmp_path):
    drafted = ramcade.draft(LIBRARY / "meadow.gb", tmp_path / "meadow.toml", use_library=False, quiet=True)
    with ramcade.make(drafted.path) as env:
        env.reset(seed=0)
        console = env.unwrapped.envs.backend.console
        assert console.read([0xC0A0, 0xD35E]).tolist() == [[1, 4]]  # walking, at home
    assert drafted.contact_sheet.is_file()
