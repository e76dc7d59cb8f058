import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.agents.ppo import PPO
from ramcade.games.game import LIBRARY
from ramcade.runs.folder import Run, locked
from ramcade.runs.storage import CHECKPOINTS, fetch, fetch_checkpoint

SMALL = {"envs": 8, "horizon": 16, "batch_size": 32, "hidden": [16], "quiet": True, "validation_episodes": 0}
pytestmark = pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
DQN = {"learning_starts": 100, "replay_size": 400, "target_period": 7, "schedule_steps": 3000}


def train(out, agent="ppo", game="cavern", **settings):
    return ramcade.train(game, agent, out=out, **{"steps": 256} | SMALL | settings)


def same(first, second):
    """Whether two runs have the same weights, optimiser, replay, consoles, best policy and logs."""
    arrays = [fetch_checkpoint(run.path)[0] | fetch(run.path / "policy.safetensors")[0] for run in (first, second)]
    logs = [
        [row | {"seconds": 0, "core_seconds": 0} for row in run.metrics()] + run.episodes() for run in (first, second)
    ]
    return logs[0] == logs[1] and all(np.array_equal(array, arrays[1][name]) for name, array in arrays[0].items())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


@pytest.fixture
def run(trained, tmp_path):
    return Run.open(shutil.copytree(trained.path, tmp_path / "moved é"))


def test_the_same_seed_gives_the_same_weights_on_any_number_of_threads(trained, tmp_path):
    assert same(trained, train(tmp_path / "again", threads=1))
    assert not same(trained, train(tmp_path / "other", seed=1))


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("ppo", {"validation_episodes": 2, "validate_every": 300}),
        ("ppo", {"obs": "active+features", "stack": 2}),
        ("dueling-double-dqn", DQN | {"prioritised": True, "stack": 2}),
        ("dqn", DQN | {"epsilon_curve": "smooth", "prioritised": False}),
    ],
)
def test_a_run_resumed_half_way_ends_as_an_unbroken_one(tmp_path, agent, settings):
    whole = train(tmp_path / "whole", agent, steps=1024, **settings)
    halves = ramcade.resume(train(tmp_path / "halves", agent, steps=512, **settings), steps=1024, quiet=True)
    assert whole.episodes()
    assert same(whole, halves)
    assert halves.plan == whole.plan
    epsilons = [row.get("epsilon", 0) for row in halves.metrics()]
    assert epsilons == sorted(epsilons, reverse=True)


def test_validating_changes_no_weight(trained, tmp_path):
    validated = train(tmp_path, validation_episodes=2, validate_every=100)
    ours, theirs = (fetch_checkpoint(run.path)[0] for run in (trained, validated))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert "validation_return" in validated.metrics()[0]


def test_the_best_policy_is_kept_and_not_the_last(tmp_path, monkeypatch):
    merits = iter([[0.1, 0], [0.9, 0], [0.5, 0]])
    monkeypatch.setattr("ramcade.runs.trainer.Trainer._validate", lambda self: next(merits))
    run = train(tmp_path, steps=384, validation_episodes=2, validate_every=128)
    assert fetch(run.path / "policy.safetensors")[1]["steps"] == 256


def test_a_target_stops_a_run_until_it_is_given_a_new_limit(tmp_path, monkeypatch):
    merits = {128: [0.5, 0], 256: [0.9, 0], 384: [0.5, 0]}
    monkeypatch.setattr("ramcade.runs.trainer.Trainer._validate", lambda self: merits[self.steps])
    run = train(tmp_path, steps=1024, target=0.9, validation_episodes=2, validate_every=128)
    assert run.steps == ramcade.resume(run, quiet=True).steps == 256
    assert ramcade.resume(run, steps=384, quiet=True).steps == 384
    with pytest.raises(RamcadeError, match="validation_episodes above 0"):
        train(tmp_path / "blind", target=0.9)


@pytest.mark.parametrize("limit", ["minutes", "core_minutes"])
def test_a_time_limit_stops_a_run_and_is_not_spent_twice(tmp_path, limit):
    run = train(tmp_path, steps=None, **{limit: 0.005})
    steps = run.steps
    assert ramcade.resume(run, quiet=True).steps == steps > 0
    assert ramcade.resume(run, minutes=1e-6, quiet=True).steps == steps + 128


def test_a_moved_run_evaluates_the_same(trained, run):
    assert ramcade.evaluate(run.path, 3).returns == ramcade.evaluate(ramcade.load(trained.path), 3).returns


def test_a_run_outlives_its_game_file(tmp_path):
    game = shutil.copy(LIBRARY / "cavern.toml", tmp_path / "mine.toml")
    run = train(tmp_path / "run", game=game)
    game.unlink()
    assert ramcade.resume(run, steps=384, quiet=True).steps == 384


def test_a_damaged_checkpoint_falls_back_and_doubles_no_metric(run):
    ramcade.resume(run, steps=384, quiet=True)
    damaged = bytearray((run.path / CHECKPOINTS[0]).read_bytes())
    damaged[-100] ^= 1
    (run.path / CHECKPOINTS[0]).write_bytes(damaged)
    with pytest.warns(RamcadeWarning, match="Using the checkpoint before it"):
        ramcade.resume(run, steps=512, quiet=True)
    assert [row["steps"] for row in run.metrics()] == [128, 256, 384, 512]


def test_a_loss_that_is_no_number_stops_the_run_and_keeps_its_weights(run, monkeypatch):
    before, loss = (run.path / "policy.safetensors").read_bytes(), PPO.loss
    monkeypatch.setattr(PPO, "loss", lambda *arguments: [part * np.nan for part in loss(*arguments)])
    with pytest.raises(RamcadeError, match="keeps the last good weights"):
        ramcade.resume(run, steps=512, quiet=True)
    assert (run.path / "policy.safetensors").read_bytes() == before


def test_two_trainers_cannot_share_a_run(run):
    with locked(run.path), pytest.raises(RamcadeError, match="Another process"):
        ramcade.resume(run, steps=512)


def test_a_run_is_never_overwritten_and_a_newer_one_is_refused(run):
    with pytest.raises(RamcadeError, match="already holds a run"):
        train(run.path)
    (run.path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(RamcadeError, match=r"format 99.*Upgrade"):
        ramcade.load(run.path)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_saves_the_run(tmp_path):
    command = [sys.executable, "-m", "ramcade", "train", "cavern", "--minutes", "5", "--out", tmp_path]
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background job ignores Ctrl-C)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=default) as process:
        assert any(line.startswith("Training") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said = process.stderr.read()
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert f"Saved at step {Run.open(tmp_path).steps:,}" in said
    assert ramcade.load(tmp_path)


def test_bytes_that_wake_up_are_reported_and_can_be_the_next_runs_observation(tmp_path, capsys):
    first = train(tmp_path / "first", obs="active", active=[0x20], quiet=False)
    assert f"{len(first.activity()) - 1} bytes that the agent cannot see have woken up" in capsys.readouterr().err
    assert train(tmp_path / "next", obs="active", active=first.path).plan.task.active == list(first.activity())


@pytest.mark.parametrize(("other", "named"), [("", "the reward"), ("moving = { change = 'x' }", "term 'nothing'")])
def test_a_reward_on_a_constant_byte_is_warned_of_by_file(tmp_path, other, named):
    text = (LIBRARY / "cavern.toml").read_text() + "\n[rewards.dead]\nnothing = { change = 'u8(0x7000)' }\n"
    (tmp_path / "edited.toml").write_text(text + other)
    with pytest.warns(RamcadeWarning, match=rf"{named} of .*edited\.toml paid nothing"):
        train(tmp_path / "run", game=tmp_path / "edited.toml", reward="dead")


def test_pictures_and_the_random_agent_train_too(tmp_path):
    assert train(tmp_path / "pixels", obs="pixels+named", steps=1).steps == 128
    run = ramcade.train("cavern", "random", steps=1, envs=2, out=tmp_path / "random", quiet=True)
    assert ramcade.evaluate(run, 4).rule == "sampled"


def test_a_run_can_begin_from_anothers_weights(trained, tmp_path):
    run = ramcade.train("cavern", init=trained, start="quest", learning_rate=1e-12, steps=1, envs=2, out=tmp_path / "a")
    assert ramcade.load(run).weights()["actor.0.weight"] == pytest.approx(
        ramcade.load(trained).weights()["actor.0.weight"]
    )
    with pytest.raises(RamcadeError, match="differ in head"):
        ramcade.train("cavern", "dqn", init=trained, out=tmp_path / "b")
    assert not (tmp_path / "b").exists()


def test_a_game_that_cannot_be_won_shows_its_score(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ramcade.runs.progress.LOG_SECONDS", 0)
    (tmp_path / "endless.toml").write_text((LIBRARY / "cavern.toml").read_text().replace('success = "won"', ""))
    run = train(tmp_path / "run", game=tmp_path / "endless.toml", patience=30, quiet=False)
    said = capsys.readouterr().err
    assert f"score {run.metrics()[-1]['mean_score']:,.0f}" in said
    assert "success" not in said
