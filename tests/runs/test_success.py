"""A success rate is shown for a task that defines success, however badly it is played, and for no other."""

import pytest

import ramcade
from ramcade.games.game import LIBRARY
from ramcade.runs.evaluation import Evaluation
from ramcade.runs.run import Run
from tests.agents import tiny  # noqa: F401 (it registers tiny/Counter-v0)

pytestmark = pytest.mark.slow

SHORT_CAVERN = ["--rom", LIBRARY / "cavern.nes", "--set", "max_frames=16"]
TASKS = {
    "an env that terminates": (["tiny/Counter-v0", "--set", "env.terminates=true"], False),
    "an env that is only ever truncated": (["tiny/Counter-v0"], False),
    "a console game played for points": (["points.toml", *SHORT_CAVERN], False),
    "an env whose goal is out of reach": (["FrozenLake-v1", "--set", "env.max_episode_steps=1"], True),
    "a console game whose goal is out of reach": (["cavern", *SHORT_CAVERN], True),
}


@pytest.mark.parametrize("task", TASKS)
def test_train_and_eval_show_a_success_rate_only_where_there_is_a_goal(cli, tmp_path, monkeypatch, task):
    arguments, has_success = TASKS[task]
    monkeypatch.setattr("ramcade.runs.progress.LOG_SECONDS", 0)
    (tmp_path / "points.toml").write_text((LIBRARY / "cavern.toml").read_text().replace('success = "won"', ""))
    trained = cli("train", *arguments, "--agent", "random", "--set", "envs=2", "--steps", 1, "--out", "run")
    assert (trained.status, "  return " in trained.err) == (0, True)
    assert ("success 0%" in trained.err) == has_success
    assert ("success" in trained.err + trained.out) == has_success

    evaluated = cli("eval", "run", "--episodes", 2)
    assert "mean return" in evaluated.out
    assert ("0% success" in evaluated.out) == ("success" in evaluated.out) == has_success
    assert cli("eval", "run", "--episodes", 2, "--json").json["has_success"] == has_success

    run = Run.open("run")
    ramcade.evaluate(run, 1).save(run)
    assert Evaluation.load(run, 1).has_success == has_success
