import json
from contextlib import closing

import pytest

import ramcade
from ramcade.games.game import LIBRARY, load_game

DATA = {"info": {"x": {"address": 0x20, "type": "|u1"}, "health": {"address": 0x6000, "type": "|u1"}}}
SCENARIO = {"reward": {"variables": {"x": {"reward": 0.5}}}, "done": {"variables": {"health": {"op": "negative"}}}}


@pytest.fixture
def integration(tmp_path):
    (folder := tmp_path / "project" / "Cavern-Nes").mkdir(parents=True)
    (folder / "data.json").write_text(json.dumps(DATA), "utf-8-sig")
    (folder / "scenario.json").write_text(json.dumps(SCENARIO))
    (folder / "rom.nes").write_bytes((LIBRARY / "cavern.nes").read_bytes())
    return folder


def test_a_users_integration_becomes_a_readable_file_that_moves_with_it(cli, integration, tmp_path):
    assert cli("convert", integration, "project/game.toml").status == 0
    (tmp_path / "project").rename("moved")
    text = (tmp_path / "moved" / "game.toml").read_text()
    for line in ('health = "u8(0x6000)"', 'x = {gain = "x", weight = 0.5}', 'failure = "health < 0"'):
        assert line in text.splitlines()
    assert set(ramcade.make("moved/game.toml").reset()[1]) == {"x", "health"}


def test_another_scenario_of_the_folder_can_be_named(cli, integration):
    (integration / "hard.json").write_text(json.dumps({"done": {"variables": {"x": {"op": "zero"}}}}))
    cli("convert", integration / "hard.json", "hard.toml")
    assert load_game("hard.toml").file.episode.failure == "x == 0"


def test_file_names_may_be_in_capitals(cli, integration):
    cli("convert", integration, "lower.toml")
    for name in ("data.json", "scenario.json"):
        (integration / name).rename(integration / name.upper())
    cli("convert", integration, "upper.toml")
    assert load_game("upper.toml").file == load_game("lower.toml").file


def test_a_missing_scenario_does_not_pass_in_silence(cli, integration):
    (integration / "scenario.json").unlink()
    result = cli("convert", integration, "game.toml")
    assert result.status == 0
    assert "scenario.json is missing" in result.err


def test_a_european_rom_runs_at_ntsc_timing_as_in_stable_retro(cli, integration):
    rom = bytearray((integration / "rom.nes").read_bytes())
    rom[9] = 1
    (integration / "rom.nes").write_bytes(rom)
    assert cli("info", integration / "rom.nes", "--json").json["timing"] == "pal"
    cli("convert", integration, "game.toml")
    with closing(ramcade.make_vec("game.toml")) as envs:
        assert envs.backend.console.timing == "ntsc"


def test_a_game_of_the_catalogue_can_be_written_out(cli):
    pytest.importorskip("stable_retro")
    assert cli("convert", "retro:KungFu-Nes-v0", "games/mine.toml", "--json").status == 0
    game = load_game("games/mine.toml")
    assert game.file.variables["score"] == "digits(0x531, 6)"
    assert (game.folder / game.start("1Player.Level1").state).is_file()


def test_a_game_file_is_replaced_only_on_request(cli, integration, tmp_path):
    (mine := tmp_path / "game.toml").write_text("# my work")
    result = cli("convert", integration, mine)
    assert (result.status, mine.read_text()) == (2, "# my work")
    assert "--force" in result.err
    assert cli("convert", integration, mine, "--force").status == 0
    assert "[variables]" in mine.read_text()


def test_a_failed_conversion_leaves_the_old_file(cli, integration, tmp_path):
    (mine := tmp_path / "game.toml").write_text("# my work")
    (integration / "scenario.json").write_text('{"done": {},}')
    result = cli("convert", integration, mine, "--force")
    assert (result.status, mine.read_text()) == (2, "# my work")
    assert "scenario.json is not valid JSON" in result.err
    assert "line 1" in result.err


def test_another_consoles_integration_is_refused(cli, integration):
    result = cli("convert", integration.rename(integration.with_name("Pong-N64-v0")), "game.toml")
    assert "for the N64" in result.err


def test_an_integration_given_as_a_game_points_to_convert(cli, integration):
    assert "ramcade convert" in cli("check", integration).err


def test_a_recording_goes_to_a_movie_and_back(cli, tmp_path):
    played = ramcade.evaluate(lambda _: 1, 1, game="cavern", patience=120).best
    played.save("play.rec")
    assert cli("convert", "play.rec", "play.fm2").status == 0
    assert (tmp_path / "play.fm2").read_text().startswith("version 3")
    assert cli("convert", "play.fm2", "back.rec", "--game", "cavern").status == 0
    assert (ramcade.Recording.load("back.rec").pads[-played.length :] == played.pads).all()


def test_a_run_goes_to_onnx(cli, monkeypatch):
    """tests/runs tests the export itself, which takes seconds."""
    calls = []
    monkeypatch.setattr("ramcade.export_onnx", lambda *paths, force: calls.append(tuple(map(str, paths))))
    assert cli("convert", "runs/mine", "agent.onnx", "--json").json == {"out": "agent.onnx"}
    assert calls == [("runs/mine", "agent.onnx")]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["a.rec", "b.mp4"], "What can be converted"),
        (["a.txt", "b.fm2"], "What can be converted"),
        (["missing", "game.toml"], "no file or folder"),
        ([".", "game.toml"], "no data.json"),
        (["missing.rec", "b.fm2"], "Cannot read"),
        (["missing", "b.onnx"], "not a run"),
        ([".", "game.toml", "--rom", "a.nes"], "--rom means nothing"),
    ],
)
def test_what_cannot_be_converted_is_explained(cli, tmp_path, arguments, complaint):
    result = cli("convert", *arguments)
    assert result.status == 2
    assert complaint in result.err
    assert not list(tmp_path.iterdir())
