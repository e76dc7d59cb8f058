import pytest

import ramcade
from ramcade.games.game import LIBRARY, library, load_game

CAVERN = LIBRARY / "cavern.nes"
NOT_RUN = ["donkey-kong", "ice-climber", "kung-fu", "metroid"]


def test_games_says_which_roms_are_found_and_which_files_never_met_their_cartridge(cli):
    games = {game["name"]: game for game in cli("games", "--json").json["games"]}
    assert list(games) == list(library())
    assert (games["cavern"]["rom_found"], games["metroid"]["rom_found"]) == (True, False)
    assert (games["cavern"]["console"], games["atari-bowling"]["console"]) == ("nes", "atari")
    lines = cli("games").out.splitlines()
    assert [line.split()[0] for line in lines if "not run on the cartridge" in line] == NOT_RUN


def test_games_lists_stable_retros_on_request(cli):
    pytest.importorskip("stable_retro")
    games = {game["name"]: game for game in cli("games", "--retro", "--json").json["games"]}
    assert len(games) >= 298
    assert games["retro:KungFu-Nes-v0"]["starts"] == ["1Player.Level1"]
    assert cli("info", "retro:KungFu-Nes-v0", "--json").json["variables"] == ["health", "lives", "score"]


def test_roms_add_names_the_game_and_what_it_skipped(cli, tmp_path):
    (tmp_path / "copy.nes").write_bytes(CAVERN.read_bytes())
    (tmp_path / "empty.nes").touch()
    result = cli("roms", "add", ".")
    assert result.status == 0
    assert "Added copy.nes: cavern" in result.out
    assert "Skipped: empty.nes is not an NES ROM" in result.out


@pytest.mark.parametrize(("path", "complaint"), [(".", "No ROM"), ("missing.nes", "no file or folder")])
def test_roms_add_fails_when_it_adds_nothing(cli, path, complaint):
    result = cli("roms", "add", path)
    assert result.status == 2
    assert complaint in result.err


def test_info_on_a_rom(cli):
    facts = cli("info", CAVERN, "--json").json
    assert (facts["mapper"], [facts["sha1"]], facts["games"]) == (1, load_game("cavern").file.sha1, ["cavern"])


@pytest.mark.parametrize("name", library())
def test_every_game_of_the_library_compiles(cli, name):
    facts = cli("info", name, "--json").json
    assert (facts["kind"], facts["name"]) == ("game", name)
    assert "default" in facts["rewards"]


def test_info_on_a_run_its_policy_and_its_recordings(cli):
    run = ramcade.train("cavern", steps=64, envs=2, horizon=32, validation_episodes=0, out="run", quiet=True)
    played = cli("eval", "run", "--episodes", 2, "--out", "played", "--json").json
    assert cli("info", "run", "--json").json["steps"] == run.steps
    assert cli("info", "run/policy.safetensors", "--json").json["game"] == "cavern"
    each = [cli("info", f"played/episode-00{number}.rec", "--json").json for number in (1, 2)]
    both = cli("info", "played", "--json").json
    assert (both["episodes"], both["returns"]) == (2, played["returns"])
    assert both["steps"] == each[0]["steps"] + each[1]["steps"]


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("maryo", "Did you mean 'mario'"), ("runs/gone", "no file or folder"), (".", "neither a run nor")],
)
def test_info_on_nothing(cli, path, complaint):
    result = cli("info", path)
    assert result.status == 2
    assert complaint in result.err


def test_check_passes_a_working_game_and_saves_its_start(cli, tmp_path):
    result = cli("check", "cavern", "--start", "trial", "--json")
    assert (result.status, result.json["ok"]) == (0, True)
    low, high = result.json["variables"]["x"]
    assert low < high
    assert (tmp_path / result.json["screenshots"][0]).is_file()


def test_check_fails_a_reward_on_a_byte_that_never_moves(cli, tmp_path):
    text = f'sha1 = "{load_game("cavern").file.sha1[0]}"\n[rewards.default]\nstill = {{ gain = "u8(0x7F00)" }}'
    (tmp_path / "mine.toml").write_text(text)
    result = cli("check", "mine.toml")
    assert result.status == 1
    assert "never paid" in result.out


def test_check_without_the_rom_says_how_to_register_it(cli):
    result = cli("check", "metroid")
    assert result.status == 2
    assert "ramcade roms add" in result.err
