import shutil

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.games.game import LIBRARY
from ramcade.runs.checkpoint import load_checkpoint
from ramcade.runs.validation import Validation
from ramcade.tasks.recording import Outcome
from ramcade.tensor_file import load_tensors
from tests.runs.small import DQN, same, train

pytestmark = pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")


@pytest.mark.slow
def test_the_same_seed_gives_the_same_weights_on_any_number_of_threads(trained, tmp_path):
    assert same(trained, train(tmp_path / "again", threads=1))
    assert not same(trained, train(tmp_path / "other", seed=1))


@pytest.mark.slow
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
    # With validation, the policy at the stop competes too. The checkpoint's best policy is still compared.
    assert same(whole, halves, policy_file="validate_every" not in settings)
    assert halves.config == whole.config
    epsilons = [row.get("epsilon", 0) for row in halves.metrics()]
    assert epsilons == sorted(epsilons, reverse=True)


def test_validating_changes_no_weight(trained, tmp_path):
    validated = train(tmp_path, validation_episodes=2, validate_every=100)
    ours, theirs = (load_checkpoint(run.path).arrays for run in (trained, validated))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert "validation_return" in validated.metrics()[0]


@pytest.mark.parametrize(("earlier_wins", "later_wins", "kept"), [(58, 32, 256), (58, 56, 384), (50, 60, 384)])
def test_an_earlier_policy_is_kept_only_if_it_is_clearly_better_than_the_last(
    tmp_path, monkeypatch, earlier_wins, later_wins, kept
):
    results = {128: [0.1, 0], 256: [1, 0], 384: [0.9, 0]}
    monkeypatch.setattr("ramcade.runs.trainer.Trainer._validate", lambda self, _: Validation(*results[self.steps]))
    rematch = iter([range(earlier_wins), range(64 - later_wins, 64)])

    def play(validator, policy, seeds):
        assert len(seeds) == 64 and set(seeds).isdisjoint(validator._seeds(32))
        won = next(rematch)
        return [Outcome(ending="success" if i in won else "failure", steps=1, total_reward=i in won) for i in range(64)]

    monkeypatch.setattr("ramcade.runs.validation.Validator._play", play)
    run = train(tmp_path, steps=384, validation_episodes=32, validate_every=128)
    assert load_tensors(run.path / "policy.safetensors")[1]["steps"] == kept


@pytest.mark.slow
def test_a_target_stops_a_run_until_it_is_given_a_new_limit(tmp_path, monkeypatch):
    results = {128: [0.5, 0], 256: [0.9, 0], 384: [0.5, 0]}
    monkeypatch.setattr("ramcade.runs.trainer.Trainer._validate", lambda self, _: Validation(*results[self.steps]))
    run = train(tmp_path, steps=1024, target=0.9, validation_episodes=2, validate_every=128)
    assert run.steps == ramcade.resume(run, quiet=True).steps == 256
    assert ramcade.resume(run, steps=384, quiet=True).steps == 384
    with pytest.raises(RamcadeError, match="validation_episodes above 0"):
        train(tmp_path / "blind", target=0.9)


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["minutes", "core_minutes"])
def test_a_time_limit_stops_a_run_and_is_not_spent_twice(tmp_path, limit):
    run = train(tmp_path, steps=None, **{limit: 0.005})
    steps = run.steps
    assert ramcade.resume(run, quiet=True).steps == steps > 0
    assert ramcade.resume(run, minutes=1e-6, quiet=True).steps == steps + 128


def test_a_moved_run_evaluates_the_same(trained, run):
    assert ramcade.evaluate(run.path, 3).returns == ramcade.evaluate(ramcade.load(trained.path), 3).returns


@pytest.mark.slow
def test_a_run_outlives_its_game_file(tmp_path):
    game = shutil.copy(LIBRARY / "cavern.toml", tmp_path / "mine.toml")
    run = train(tmp_path / "run", game=game)
    game.unlink()
    assert ramcade.resume(run, steps=384, quiet=True).steps == 384


@pytest.mark.slow
def test_bytes_that_first_change_in_training_are_reported_and_can_be_the_next_runs_observation(tmp_path, capsys):
    first = train(tmp_path / "first", obs="active", active=[0x20], quiet=False)
    assert f"{len(first.activity()) - 1} bytes that the agent does not observe have changed" in capsys.readouterr().err
    assert train(tmp_path / "next", obs="active", active=first.path).config.task.active == list(first.activity())


@pytest.mark.slow
@pytest.mark.parametrize(("other", "named"), [("", "the reward"), ("moving = { change = 'x' }", "term 'nothing'")])
def test_a_reward_on_a_constant_byte_is_warned_of_by_file(tmp_path, other, named):
    text = (LIBRARY / "cavern.toml").read_text() + "\n[rewards.dead]\nnothing = { change = 'u8(0x7000)' }\n"
    (tmp_path / "edited.toml").write_text(text + other)
    with pytest.warns(RamcadeWarning, match=rf"{named} of .*edited\.toml was always 0"):
        train(tmp_path / "run", game=tmp_path / "edited.toml", reward="dead")


@pytest.mark.slow
def test_images_and_the_random_agent_train_too(tmp_path):
    assert train(tmp_path / "pixels", obs="pixels+named", steps=1).steps == 128
    run = ramcade.train("cavern", "random", steps=1, envs=2, out=tmp_path / "random", quiet=True)
    assert ramcade.evaluate(run, 4).rule == "sampled"


@pytest.mark.slow
def test_a_run_can_begin_from_anothers_weights(trained, tmp_path):
    run = ramcade.train("cavern", init=trained, start="quest", learning_rate=1e-12, steps=1, envs=2, out=tmp_path / "a")
    assert ramcade.load(run).weights["actor.0.weight"] == pytest.approx(ramcade.load(trained).weights["actor.0.weight"])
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
