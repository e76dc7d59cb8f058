import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError, RamcadeWarning
from ramcade.agents.ppo import PPO
from ramcade.runs.checkpoint import CHECKPOINTS
from ramcade.runs.run import Run, locked
from ramcade.tensor_file import load_tensors
from tests.runs.small import DQN, same, train

pytestmark = pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals or limits")


@contextmanager
def files_limited_to(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def names(run):
    return sorted(path.name for path in run.path.iterdir())


@pytest.mark.slow
@posix
def test_a_run_that_is_killed_fifty_times_ends_as_an_unbroken_one(tmp_path):
    killed = train(tmp_path / "killed", "dqn", max_frames=120, save_seconds=0, **DQN)
    subprocess.run([sys.executable, Path(__file__).with_name("killing.py"), killed.path, "50"], check=True)
    steps = killed.steps + 256
    assert steps > 50 * 128
    killed = ramcade.resume(killed, steps=steps, quiet=True)
    unbroken = train(tmp_path / "unbroken", "dqn", max_frames=120, steps=steps, **DQN)
    assert same(killed, unbroken) and set(names(killed)) - set(names(unbroken)) <= {CHECKPOINTS[1]}
    for log in ("metrics.jsonl", "episodes.jsonl"):
        assert len({(run.path / log).read_bytes().count(b"\n") for run in (killed, unbroken)}) == 1


@pytest.mark.slow
@posix
def test_a_full_disk_keeps_the_earlier_checkpoint(run, tmp_path):
    before, files = (run.path / CHECKPOINTS[0]).read_bytes(), names(run)
    with files_limited_to(len(before) // 2), pytest.raises(RamcadeError, match="free space"):
        ramcade.resume(run, steps=512, quiet=True)
    assert ((run.path / CHECKPOINTS[0]).read_bytes(), names(run)) == (before, files)
    assert same(ramcade.resume(run, quiet=True), train(tmp_path / "unbroken", steps=512))


@posix
def test_a_row_that_does_not_fit_is_not_left_torn(run):
    before = (run.path / "metrics.jsonl").read_bytes()
    with files_limited_to(len(before) + 5), pytest.warns(RamcadeWarning, match="Cannot write"):
        run.log("metrics.jsonl", [{"steps": 384}])
    assert (run.path / "metrics.jsonl").read_bytes() == before


@pytest.mark.parametrize("name", ["metrics.jsonl", "episodes.jsonl", "activity.json"])
def test_a_log_that_cannot_be_written_stops_no_training(run, name):
    (run.path / name).unlink(missing_ok=True)
    (run.path / name).mkdir()
    with pytest.warns(RamcadeWarning, match="Cannot write"):
        ramcade.resume(run, steps=512, quiet=True)
    assert load_tensors(run.path / "policy.safetensors")[1]["steps"] == 512


@pytest.mark.slow
@pytest.mark.parametrize("error", [BrokenPipeError(), OSError(28, "No space left on device")])
def test_progress_that_cannot_be_printed_stops_no_work(tmp_path, monkeypatch, error):
    def fail(_):
        raise error

    monkeypatch.setattr(sys.stderr, "write", fail)
    monkeypatch.setattr("ramcade.search.progress.LOG_SECONDS", 0)
    assert train(tmp_path / "run", quiet=False).steps == 256
    assert ramcade.solve("cavern", "trial", passes=0).outcome.success
    assert ramcade.audit("CartPole-v1", steps=80).steps > 0
    (study := tmp_path / "study.toml").write_text('game = "FrozenLake-v1"\nagent = "random"\nsteps = 1')
    assert len(ramcade.sweep(study, tmp_path / "sweep").runs) == 1


def test_a_run_that_breaks_down_before_any_checkpoint_keeps_its_last_good_weights(trained, tmp_path, monkeypatch):
    train_iteration = PPO.train_iteration

    def diverge_late(agent):
        return train_iteration(agent) | {"kl": np.nan if agent.steps > 256 else 0}

    monkeypatch.setattr(PPO, "train_iteration", diverge_late)
    with pytest.raises(RamcadeError, match="keeps the last good weights"):
        train(tmp_path, steps=512)
    kept, good = (ramcade.load(run).weights for run in (tmp_path, trained))
    assert all(np.array_equal(kept[name], good[name]) for name in good)


def test_a_runs_files_can_all_be_read_by_the_same_people(trained):
    assert len({path.stat().st_mode for path in trained.path.glob("[a-z]*.*")}) == 1


def test_a_damaged_checkpoint_falls_back_and_doubles_no_metric(run):
    ramcade.resume(run, steps=384, quiet=True)
    damaged = bytearray((run.path / CHECKPOINTS[0]).read_bytes())
    damaged[-100] ^= 1
    (run.path / CHECKPOINTS[0]).write_bytes(damaged)
    with pytest.warns(RamcadeWarning, match="Using the checkpoint before it"):
        ramcade.resume(run, steps=512, quiet=True)
    assert [row["steps"] for row in run.metrics()] == [128, 256, 384, 512]


def test_a_loss_of_nan_stops_the_run_and_keeps_its_weights(run, monkeypatch):
    before = (run.path / "policy.safetensors").read_bytes()
    real_loss = PPO.loss

    def nan_loss(agent, batch, prediction):
        return real_loss(agent, batch, prediction._replace(values=prediction.values * np.nan))

    monkeypatch.setattr(PPO, "loss", nan_loss)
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


@pytest.mark.slow
@posix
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
