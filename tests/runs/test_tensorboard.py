import sys
from contextlib import closing

import pytest

import ramcade
from ramcade.runs.tensorboard import TensorBoardWriter

events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


def scalars(folder):
    reader = events.EventAccumulator(str(folder)).Reload()
    return {tag: [(event.step, event.value) for event in reader.Scalars(tag)] for tag in reader.Tags()["scalars"]}


def test_tensorboard_reads_the_rows_under_stable_baselines_names(tmp_path):
    with closing(TensorBoardWriter(tmp_path / "new")) as writer:
        writer.log({"steps": 10, "seconds": 1.0, "mean_return": None, "loss": 0.5})
        writer.log({"steps": 30, "seconds": 1.5, "mean_return": 2.0, "loss": 0.25})
    assert scalars(tmp_path / "new") == {
        "time/time_elapsed": [(10, 1), (30, 1.5)],
        "train/loss": [(10, 0.5), (30, 0.25)],
        "rollout/ep_rew_mean": [(30, 2)],
        "time/fps": [(30, 40)],
    }


def test_steps_that_a_resumed_run_plays_again_are_shown_once(tmp_path):
    for steps, loss in (([1, 2, 3], 9), ([2, 3, 4], 5)):
        with closing(TensorBoardWriter(tmp_path)) as writer:
            for step in steps:
                writer.log({"steps": step, "loss": loss})
    assert scalars(tmp_path)["train/loss"] == [(1, 9), (2, 5), (3, 5), (4, 5)]


def test_a_run_logs_each_iteration(tmp_path):
    run = ramcade.train("FrozenLake-v1", "random", out=tmp_path, envs=2, steps=128, tensorboard=True, quiet=True)
    assert [step for step, _ in scalars(run.path)["time/time_elapsed"]] == [64, 128]


def test_a_failure_to_log_is_one_warning(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    (tmp_path / "file").touch()
    with pytest.warns(ramcade.RamcadeWarning, match="Training goes on") as caught:
        writers = TensorBoardWriter(tmp_path / "file"), TensorBoardWriter(tmp_path)
        monkeypatch.setattr("tensorboard.summary.writer.record_writer.RecordWriter.write", full)
        for writer in writers:
            writer.log({"steps": 1, "loss": 1.0})
            writer.log({"steps": 2, "loss": 1.0})
            writer.close()
    assert len(caught) == 2


def test_without_the_extra_the_install_command_is_given(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto", None)
    with pytest.raises(ramcade.RamcadeError, match=r"pip install '\.\[tensorboard\]'"):
        TensorBoardWriter(tmp_path)
