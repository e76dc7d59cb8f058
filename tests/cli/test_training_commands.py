import shlex
import subprocess
import sys

import pytest

from ramcade.games.game import LIBRARY


def test_help_and_import_load_neither_torch_nor_the_emulator():
    code = "import sys, ramcade.cli; ramcade.cli.main([]); print(sorted({'torch', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"


@pytest.mark.slow
def test_train_resume_eval_info_and_watch_answer_in_json(cli, tmp_path):
    small = ["--set", "envs=4", "--set", "hidden=16,16", "--set", "patience=60"]
    trained = cli("train", "cavern", "--steps", 128, *small, "--json").json
    assert trained.keys() >= {"run", "steps", "seconds"}
    assert cli("resume", trained["run"], "--steps", 256, "--json").json["steps"] == 256
    assert cli("info", trained["run"], "--json").json["settings"]["hidden"] == [16, 16]
    evaluated = cli("eval", trained["run"], "--episodes", 3, "--out", "episodes", "--json").json
    assert evaluated.keys() >= {"mean_return", "success_rate", "distinct_episodes", "mean_score", "rule"}
    assert cli("info", "episodes/episode-002.rec", "--json").json["returns"] == evaluated["returns"][1:2]
    assert cli("watch", "episodes/episode-002.rec", "--out", "x.gif").status == 0
    assert (tmp_path / "x.gif").read_bytes().startswith(b"GIF")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian", "cavern"], "Did you mean 'train'"),
        (["train", "cavren"], "Did you mean 'cavern'"),
        (["train", "cavern", "--minuts", 1], "Did you mean '--minutes'"),
        (["train", "cavern", "--gamma", 0.9], "calls it 'discount': write --set discount=VALUE"),
        (["train", "cavern", "--lr=0.1"], "write --set learning_rate=VALUE"),
        (["train", "cavern", "--total-timesteps", 5], "write --steps VALUE"),
        (["train", "cavern", "--n_steps", 5], "--set n_step=VALUE or --set horizon=VALUE"),
        (["train", "cavern", "--batch-size", 5], "Write --set batch_size=VALUE"),
        (["eval", "cavern", "--deterministic"], "write --rule VALUE"),
        (["eval", "cavern", "--gamma", 0.9], "Did you mean '--game'"),
        (["train", "cavern", "--minutes", "-1"], "minutes: Input should be greater than 0"),
        (["train", "cavern", "--agent", "pop"], "Did you mean 'ppo'"),
        (["train", "cavern", "--start", "qest"], "Did you mean 'quest'"),
        (["train", "cavern", "--preset", "barajas"], "Did you mean 'barajas2020'"),
        (["train", "cavern", "--device", "gpu"], "Choose from: cpu, cuda, mps"),
        (["train", "cavern", "--device", "cuda:99"], "finds no device"),
        (["train", "cavern", "--set", "learning_rte=1"], "Did you mean 'learning_rate'"),
        (["train", "cavern", "--set", "discount=0,9"], "discount: Input should be a valid number"),
        (["train", "cavern", "--set", "discount"], "KEY=VALUE"),
        (["train", "cavern", "--agent", "dqn", "--set", "replay_size=1e12"], "Use --set replay_size="),
        (["train", "cavern", "--rom", "absent.nes"], "absent.nes"),
        (["train", "mario", "--rom", LIBRARY / "cavern.nes"], "another game or revision"),
        (["train", "cavern", "--rom", LIBRARY / "cavern.toml"], "cavern.toml"),
        (["train", "FrozenLake-v1", "--set", "is_slippery=false"], "--set env.is_slippery="),
        (["resume", "nowhere"], "not a run"),
    ],
)
def test_bad_input_gets_cause_and_remedy_before_anything_is_written(cli, tmp_path, arguments, message):
    result = cli(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_a_suggested_command_can_be_pasted_whatever_the_folder_is_called(cli):
    training = ["train", "FrozenLake-v1", "--agent", "random", "--steps", 1, "--out", "Ann's runs/$HOME; no. 1"]
    trained, refused = cli(*training), cli(*training)
    for text, verb in ((trained.out, "eval"), (refused.err, "resume")):
        program, *words = shlex.split(text.split("`")[1])
        assert [program, *words] == ["ramcade", verb, training[-1]]
        assert cli(*words).status == 0


@pytest.mark.parametrize("command", ["train", "check", "solve", "demos"])
def test_the_game_is_not_a_setting(cli, command):
    assert "game is not a setting" in cli(command, "cavern", "--set", "game=mario").err
