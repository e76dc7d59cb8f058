import csv

import numpy as np
import pytest
import torch

import ramcade
from examples.own_policy import lean


def log_run(out, seed, label="mine", **settings):
    logger = ramcade.Logger(out, "CartPole-v1", label, seed, {"seed": seed, "optimizer": torch.optim.Adam} | settings)
    for step in range(1, 6):
        logger.log_episode(np.int64(100 * step), np.float32(10 * step + seed), 10, success=np.True_)
        logger.log(100 * step, {"losses/q": torch.tensor(1 / step)}, undefined=np.nan)
    return logger


def test_a_report_groups_logged_seeds_beside_a_run_of_ours(tmp_path):
    loggers = [log_run(tmp_path / f"seed-{seed}", seed) for seed in range(3)]
    returns = [logger.evaluate(lean, 4).mean_return for logger in loggers]
    ours = ramcade.train("CartPole-v1", out=tmp_path / "ours", steps=1, quiet=True)
    assert loggers[1].run.metrics()[-1] | {"seconds": 0, "core_seconds": 0} == {
        "steps": 500,
        "seconds": 0,
        "core_seconds": 0,
        "recent_episodes": 5,
        "mean_return": 31,
        "success_rate": 1,
        "losses/q": pytest.approx(0.2),
        "undefined": None,
    }

    report = ramcade.write_report(*loggers, ours, out=tmp_path / "report.html", episodes=5, clips=False)
    assert not report.problems
    rows = [row for table in report.tables for row in csv.reader(table.read_text("utf-8-sig").splitlines())]
    assert any(row[0] == "mine" and "3" in row and any(f"{returns[0]:.1f}" in cell for cell in row) for row in rows)
    assert "<summary>losses/q</summary>" in report.path.read_text()


def test_a_logged_run_says_what_it_lacks(tmp_path, cli):
    logger = log_run(tmp_path / "run", 0)
    assert "Call `Logger.evaluate`" in cli("report", "run").out
    assert cli("info", "run", "--json").json["steps"] == 500
    assert "holds no policy" in cli("eval", "run").err
    assert "cannot resume" in cli("resume", "run").err
    with pytest.raises(ramcade.RamcadeError, match="already holds a run"):
        log_run(logger, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda logger: logger.log(499), "has gone from 500 to 499"),
        (lambda logger: logger.log(600, mean_return=1), "ramcade logs itself"),
        (lambda logger: logger.log(600, loss=np.zeros(2)), "one number"),
        (lambda logger: logger.log_episode(600, np.nan, 1), "episode_return: Input should be a finite number"),
    ],
)
def test_a_wrong_row_is_refused_and_nothing_is_written(tmp_path, call, message):
    logger = log_run(tmp_path, 0)
    with pytest.raises(ramcade.RamcadeError, match=message):
        call(logger)
    assert len(logger.run.metrics()) == len(logger.run.episodes()) == 5
