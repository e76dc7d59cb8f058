import io
import subprocess
import sys

import pytest

import ramcade
from ramcade.cli import main
from ramcade.games.blocks import BLOCK_GAMES
from ramcade.games.game import LIBRARY, library, load_game
from tests.sweeps.faulty_env import FAULTY

CAVERN = LIBRARY / "cavern.nes"
NOT_RUN = ["donkey-kong", "ice-climber", "kung-fu", "metroid", "pokemon-red"]


def test_games_says_which_roms_are_found_and_which_files_were_never_run_on_their_rom(cli):
    games = {game["name"]: game for game in cli("games", "--json").json["games"]}
    assert list(games) == [*library(), *BLOCK_GAMES]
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


@pytest.mark.slow
@pytest.mark.parametrize("name", library())
def test_every_game_of_the_library_compiles(cli, name):
    facts = cli("info", name, "--json").json
    assert (facts["kind"], facts["name"]) == ("game", name)
    assert facts["rewards"][0] == ("v2" if name == "pokemon-red" else "default")


@pytest.mark.slow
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
    [
        ("maryo", "Did you mean 'mario'"),
        ("cartpole", "Did you mean 'CartPole-v1'"),
        ("seaquest", "Did you mean 'atari-seaquest'"),
        ("runs/gone", "no file or folder"),
        (".", "neither a run nor"),
    ],
)
def test_info_on_nothing(cli, path, complaint):
    result = cli("info", path)
    assert result.status == 2
    assert complaint in result.err


@pytest.mark.slow
def test_check_passes_a_working_game_and_saves_its_start(cli, tmp_path):
    result = cli("check", "cavern", "--start", "trial", "--json")
    assert (result.status, result.json["ok"]) == (0, True)
    low, high = result.json["variables"]["x"]
    assert low < high
    assert (tmp_path / result.json["screenshots"][0]).is_file()
    assert result.json["starts"]["trial"]["failure"] > 0
    assert result.json["variables"]["health"] == [0, 3]  # an episode's last frame counts


def test_check_without_the_rom_says_how_to_register_it(cli):
    result = cli("check", "metroid")
    assert result.status == 2
    assert "ramcade roms add" in result.err


def check_own(cli, tmp_path, text, *options):
    """Check a game file for cavern's ROM, which stays on its title screen."""
    (tmp_path / "mine.toml").write_text(f'sha1 = "{load_game("cavern").file.sha1[0]}"\n{text}')
    return cli("check", "mine.toml", *options)


TICKING = '[variables]\nclock = "1234567 + u8(0x0F)"\n[rewards.default]\ntick = { gain = "clock" }\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no reward to learn from"),
        ('[rewards.default]\nstill = { gain = "u8(0x7F00)" }', "'default' was always 0"),
        (TICKING + '[episode]\nfailure = "clock > 0"', "end on their first step"),
        (TICKING + "[presets.slow.dqn]\ndiscont = 0.9", "Preset 'slow': Unknown dqn setting 'discont'. Did you"),
        (TICKING + '[presets.default]\nreward = "defalt"', "Preset 'default': Unknown reward 'defalt'"),
    ],
)
def test_check_fails_a_file_that_is_unfit_to_train_on(cli, tmp_path, text, complaint):
    result = check_own(cli, tmp_path, text)
    assert result.status == 1
    assert complaint in result.out


def test_check_tries_every_reward_and_lets_events_be_rare(cli, tmp_path):
    text = TICKING + '[rewards.rare]\nwin = { event = "clock < 0" }'
    result = check_own(cli, tmp_path, text)
    assert result.status == 0
    assert "Reward terms that were always 0 in random play: rare.win." in result.out
    assert "1234567 to 1234822" in result.out
    assert check_own(cli, tmp_path, text, "--reward", "rare").status == 0


@pytest.mark.parametrize(
    ("game", "complaint"),
    [("mine.toml", "does not say which ROM"), ("mine", "the game file mine.toml"), (".", "Did you mean mine.toml")],
)
def test_check_on_what_is_nearly_a_game(cli, tmp_path, game, complaint):
    (tmp_path / "mine.toml").write_text('title = "Mine"')
    result = cli("check", game)
    assert result.status == 2
    assert complaint in result.err
    assert not (tmp_path / "runs").exists()


def test_info_on_a_gymnasium_env(cli):
    facts = cli("info", "CartPole-v1", "--json").json
    assert (facts["actions"], facts["max_steps"]) == ("Discrete(2)", 500)


def test_info_on_a_game_of_the_block_world(cli):
    facts = cli("info", "TreeChop", "--json").json
    assert (facts["kind"], facts["name"], facts["follows"]) == ("game", "treechop", "MineRLTreechop-v0")


def test_info_gives_no_success_rate_for_an_env_with_no_goal(cli):
    run = ramcade.train(FAULTY, "random", envs=1, steps=64, out="run", quiet=True)
    assert run.episodes()
    text = cli("info", "run").out
    assert "mean_return" in text and "success" not in text


@pytest.mark.slow
def test_info_on_a_trained_policy_does_not_import_torch():
    code = "import sys, ramcade.cli; ramcade.cli.main(['info', sys.argv[1]]); print('torch' in sys.modules)"
    lines = subprocess.check_output(
        [sys.executable, "-c", code, LIBRARY / "cavern.safetensors"], text=True
    ).splitlines()
    assert (lines[0].split(), lines[-1]) == (["kind", "policy"], "False")


def test_info_on_another_kind_of_file_says_what_it_reads(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("text")
    assert "recordings (.rec)" in cli("info", "notes.txt").err


def test_a_title_that_the_output_cannot_spell_is_escaped(tmp_path, monkeypatch):
    (path := tmp_path / "game.toml").write_text('title = "マリオ"', "utf-8")
    monkeypatch.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["info", str(path)]) == 0 and rb"\u30de" in out.buffer.getvalue()
