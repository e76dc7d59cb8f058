"""Resuming loses nothing: not the policy, the logs or a checkpoint."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.agents.ppo import PPO
from ramcade.runs import train as training
from ramcade.runs.checkpoint import CHECKPOINTS, load_checkpoint
from ramcade.runs.run import Run
from ramcade.runs.trainer import Trainer, Validation
from ramcade.tensor_file import load_tensors, save_tensors
from tests.runs.small import same, train

STORED = Path(__file__).parents[1] / "stored"
POLICY = "policy.safetensors"
VALIDATED = {"validation_episodes": 2, "validate_every": 256}
pytestmark = pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")


def pole(out, **settings):
    return train(out, game="CartPole-v1", **settings)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def published_steps(run):
    return load_tensors(run.path / POLICY)[1]["steps"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED / "run", tmp_path / "r")


@pytest.fixture
def success_rates(monkeypatch):
    """Maps a number of steps to the validation success rate of the weights as they were after so many."""
    rates, steps_of = {}, {}
    train_iteration = PPO.train_iteration

    def fingerprint(weights):
        return weights["actor.0.weight"].tobytes()

    def train_and_note(agent):
        metrics = train_iteration(agent)
        steps_of[fingerprint(agent.get_weights())] = agent.steps
        return metrics

    monkeypatch.setattr(PPO, "train_iteration", train_and_note)
    monkeypatch.setattr(Trainer, "_validate", lambda _, weights: Validation(rates[steps_of[fingerprint(weights)]], 0))
    return rates


def test_a_run_with_no_checkpoint_is_refused_and_points_to_init(cli, stored):
    (stored / CHECKPOINTS[0]).unlink()
    before = contents(stored)
    result = cli("resume", stored, "--minutes", 0.001)
    assert (result.status, "--init" in result.err, contents(stored)) == (2, True, before)
    (stored / POLICY).unlink()
    assert "lost its checkpoint and its policy" in cli("resume", stored).err


def test_a_run_killed_before_its_first_checkpoint_begins_again(tmp_path):
    whole = pole(tmp_path / "whole")
    killed = shutil.copytree(whole.path, tmp_path / "killed", ignore=shutil.ignore_patterns("*.safetensors"))
    assert same(ramcade.resume(killed, quiet=True), whole)


def test_a_refused_resume_changes_no_file(tmp_path):
    run = pole(tmp_path)
    with (run.path / "metrics.jsonl").open("ab") as log:  # as when it was killed after its last checkpoint
        log.write((run.path / "metrics.jsonl").read_bytes())
    before = contents(run.path)
    for limits in ({"steps": 1}, {"steps": -1}, {"minutes": 0}, {"device": "gpu"}):
        with pytest.raises(RamcadeError):
            ramcade.resume(run, **limits)
        assert contents(run.path) == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays, metadata: (arrays, {}),
        lambda arrays, metadata: (arrays, []),
        lambda arrays, metadata: (arrays, metadata | {"logs": {"metrics.jsonl": -1}}),
        lambda arrays, metadata: (arrays, metadata | {"clock": {"hours": 1}}),
        lambda arrays, metadata: (arrays, metadata | {"recent": [[1]]}),
        lambda arrays, metadata: (arrays, metadata | {"best_merit": "high"}),
        lambda arrays, metadata: ({name: array for name, array in arrays.items() if "actor" not in name}, metadata),
    ],
)
def test_a_checkpoint_with_damaged_contents_is_named_and_changes_no_file(tmp_path, damage):
    run = pole(tmp_path, steps=128)
    save_tensors(run.path / CHECKPOINTS[0], *damage(*load_tensors(run.path / CHECKPOINTS[0])))
    before = contents(run.path)
    with pytest.raises(RamcadeError, match=CHECKPOINTS[0]):
        ramcade.resume(run, steps=512)
    assert contents(run.path) == before


def test_a_damaged_policy_is_written_again_from_the_checkpoint(tmp_path):
    run = pole(tmp_path, steps=128)
    whole = (run.path / POLICY).read_bytes()
    save_tensors(run.path / POLICY, load_tensors(run.path / POLICY)[0], {"steps": "many"})
    with pytest.warns(RamcadeWarning, match="takes its place"):
        ramcade.resume(run, quiet=True)
    assert (run.path / POLICY).read_bytes() == whole


def test_falling_back_keeps_the_previous_checkpoint_and_the_later_policy(tmp_path):
    run = ramcade.resume(pole(tmp_path, steps=128), steps=512, quiet=True)
    previous = (run.path / CHECKPOINTS[1]).read_bytes()
    (run.path / CHECKPOINTS[0]).write_bytes(b"damaged")
    with pytest.warns(RamcadeWarning, match="Using the checkpoint before it"):
        ramcade.resume(run, steps=256, quiet=True)
    assert ((run.path / CHECKPOINTS[1]).read_bytes(), published_steps(run)) == (previous, 512)


@pytest.mark.parametrize("edit", ["\n[rewards.default.more]\nchange = 'x'\n", "\n[memory.extra]\nnext = 'x'\n"])
def test_an_edited_game_file_is_named_and_changes_no_file(cli, stored, edit):
    (stored / "game.toml").write_text((stored / "game.toml").read_text() + edit)
    before = contents(stored)
    result = cli("resume", stored, "--steps", 16_640)
    assert (result.status, "game.toml" in result.err, contents(stored)) == (2, True, before)


def test_a_comment_in_the_game_file_is_no_edit(stored):
    (stored / "game.toml").write_text("# A note.\n" + (stored / "game.toml").read_text())
    assert ramcade.resume(stored, quiet=True).steps == 16_384


@pytest.mark.slow
def test_the_published_policy_never_gets_worse_across_stops(tmp_path, success_rates, monkeypatch):
    # These made-up rates have no noise, so a policy that is ahead in validation wins its rematch too.
    monkeypatch.setattr("ramcade.runs.validation.Validator.wins_rematch", lambda *_: True)
    success_rates |= {128: 0.3, 256: 0.2, 384: 0.7, 512: 0.4, 640: 0.5, 768: 0.1, 896: 0.6, 1024: 0.8}
    run, published = pole(tmp_path / "stopped", steps=128, **VALIDATED), []
    for steps in (256, 384, 384, 512, 640, 896, 1024):
        published.append(published_steps(ramcade.resume(run, steps=steps, quiet=True)))
    assert published == [128, 384, 384, 384, 384, 384, 1024]
    assert same(run, pole(tmp_path / "whole", steps=1024, **VALIDATED))


@pytest.mark.slow
def test_a_policy_that_won_at_a_stop_outlasts_a_real_resume(tmp_path):
    settings = {"seed": 5, "validate_every": 4096, "validation_episodes": 8, "quiet": True}
    settings |= {"envs": 32, "horizon": 16, "learning_rate": 6e-3, "gae_lambda": 0.9}  # It improves, and then worsens.
    run = ramcade.train("CartPole-v1", "a2c", steps=6144, out=tmp_path, **settings)
    assert published_steps(run) == 6144
    assert published_steps(ramcade.resume(run, steps=7680, quiet=True)) >= 6144


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminating_signal_saves_even_if_it_comes_twice(cli, monkeypatch, name):
    number = getattr(signal, name)
    train_iteration = PPO.train_iteration

    def signal_and_train(agent):
        assert callable(signal.getsignal(number)), "the signal would end the tests"
        signal.raise_signal(number)
        signal.raise_signal(number)
        return train_iteration(agent)

    monkeypatch.setattr(PPO, "train_iteration", signal_and_train)
    before = signal.signal(number, signal.SIG_DFL)
    try:
        for command, steps in ((["train", "CartPole-v1", "--out", "r"], 1024), (["resume", "r"], 2048)):
            result = cli(*command)
            assert (result.status, f"Saved at step {steps:,}" in result.err) == (128 + number, True)
            assert load_checkpoint(Path("r")).metadata.logs == Run.open("r").log_sizes()
        assert signal.getsignal(number) == signal.SIG_DFL
    finally:
        signal.signal(number, before)


def test_two_trains_begun_together_get_two_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    together = Barrier(2, timeout=120)

    def wait_for_the_other(config):
        together.wait()
        return config

    monkeypatch.setattr(training, "probe", wait_for_the_other)
    with ThreadPoolExecutor(2) as threads:
        runs = threads.map(lambda _: ramcade.train("FrozenLake-v1", "q-learning", steps=1, quiet=True), range(2))
    assert sorted(run.path.name for run in runs) == ["FrozenLake-v1-q-learning-1", "FrozenLake-v1-q-learning-2"]


def test_a_new_run_replaces_no_checkpoint(tmp_path):
    (tmp_path / CHECKPOINTS[0]).write_bytes(b"precious")
    with pytest.raises(RamcadeError, match="would overwrite the checkpoint"):
        pole(tmp_path)


def hold_open(monkeypatch, name):
    """Refuse to replace a file as Windows does while another program has it open."""
    replace = os.replace

    def refusing(source, target):
        if Path(target).name == name and Path(target).exists():
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_policy_file_that_is_open_stops_no_training_and_is_written_later(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(RamcadeWarning, match="another program has it open"):
        hold_open(patch, POLICY)
        run = pole(tmp_path, steps=512, save_seconds=0)
    assert (run.steps, published_steps(run)) == (512, 128)
    assert published_steps(ramcade.resume(run, quiet=True)) == 512


def test_a_checkpoint_that_is_open_stops_no_training(tmp_path, monkeypatch):
    run = ramcade.resume(pole(tmp_path, steps=128, save_seconds=0), steps=256, quiet=True)
    hold_open(monkeypatch, CHECKPOINTS[1])
    with pytest.warns(RamcadeWarning, match="has it open"), pytest.raises(RamcadeError, match="was not written"):
        ramcade.resume(run, steps=512, quiet=True)
    assert published_steps(run) == 512


@pytest.mark.parametrize(
    ("log", "sound", "damaged"),
    [
        ("metrics", b'"steps"', b'"steqs"'),
        ("metrics", b'"seconds": 0.271', b'"seconds": "0.2"'),
        ("metrics", b'"mean_return": null', b'"mean_return": [[]]'),
        ("episodes", b'"return"', b'"retune"'),
        ("episodes", b'"length": 93', b'"length": NaN'),
    ],
)
def test_a_damaged_row_of_a_log_is_left_out_with_a_warning(cli, stored, log, sound, damaged):
    rows, path = getattr(Run.open(stored), log)(), stored / f"{log}.jsonl"
    path.write_bytes(path.read_bytes().replace(sound, damaged, 1) + b'{"steps": 1')
    with pytest.warns(RamcadeWarning, match=r"is damaged. Leaving out line 1\."):
        assert getattr(Run.open(stored), log)() == rows[1:]


def test_a_log_that_was_cut_short_spoils_no_later_row(tmp_path):
    run = pole(tmp_path, steps=128)
    os.truncate(run.path / "metrics.jsonl", 20)
    with pytest.warns(RamcadeWarning, match="Leaving out line 1"):
        assert [row["steps"] for row in ramcade.resume(run, steps=256, quiet=True).metrics()] == [256]
