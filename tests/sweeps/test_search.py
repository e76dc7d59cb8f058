"""Hyperparameter search, and a user's code in a study."""

import json
from pathlib import Path

import pytest

import ramcade
from tests.runs.small import same

SMALL = """
evaluation_episodes = 20
game = "FrozenLake-v1"
env.is_slippery = false
agent = "q-learning"
envs = 8
steps = 4096
schedule_steps = 4096
"""
RANGES = """
learning_rate = { low = 0.01, high = 1, log = true }
epsilon_end = { low = 0, high = 1 }
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sweep(text, **settings):
    Path("study.toml").write_text(text)
    return ramcade.sweep("study.toml", "out", workers=1, quiet=True, **settings)


@pytest.mark.slow
def test_a_search_prunes_resumes_and_names_its_best_trial(cli):
    # Without exploration or a discount the goal is not learned, so those trials fall below the median.
    study = f"{SMALL}{RANGES}discount = [0, 0.9, 0.95, 0.99]\n[search]\ntrials = 6"
    first = sweep(study)
    modified = {path: path.stat().st_mtime_ns for path in Path("out").glob("*/metrics.jsonl")}
    result = cli("sweep", "study.toml", "--out", "out", "--set", "search.trials=16", "--workers", 1, "--json")
    swept = ramcade.Sweep.open("out")
    assert swept.trials[:6] == first.trials and len(swept.trials) == 16
    assert modified == {path: path.stat().st_mtime_ns for path in modified}
    assert result.json["best"]["value"] == 1 and result.json["best"]["settings"]["discount"] > 0
    assert any(0 < trial.settings["epsilon_end"] < 1 for trial in swept.trials)

    pruned = [name for name, entry in swept.index.entries.items() if entry.state == "pruned"]
    assert pruned and all(ramcade.Run.open(f"out/{name}").steps <= 2048 for name in pruned)
    assert "have not finished" not in Path("out/report.html").read_text()

    settings = {"env": {"is_slippery": False}, "envs": 8, "steps": 4096, "schedule_steps": 4096, "threads": 1}
    alone = ramcade.train("FrozenLake-v1", "q-learning", out="alone", quiet=True, **settings | first.trials[0].settings)
    assert same(alone, ramcade.Run.open("out/trial-1-seed-0"))


@pytest.mark.slow
def test_a_trial_that_was_interrupted_goes_on():
    study = f"{SMALL}{RANGES}[search]\ntrials = 2"
    expected = sweep(study).trials
    index = json.loads(Path("out/sweep.json").read_text())
    index["search"]["trials"][1] |= {"state": "running", "value": None, "intermediate": [0]}
    Path("out/sweep.json").write_text(json.dumps(index))
    for name in ("evaluation.json", "search-100.json"):
        Path("out/trial-2-seed-0", name).unlink()
    assert sweep(study).trials == expected


@pytest.mark.slow
def test_the_objective_can_be_the_steps_to_a_target_over_several_seeds():
    validation = "validation_episodes = 1\nvalidate_every = 256\ntarget_return = 1\nseed = [0, 1]\n"
    swept = sweep(f'{SMALL}{validation}discount = [0, 0.9]\n[search]\ntrials = 9\nobjective = "steps"')
    assert sorted(trial.settings["discount"] for trial in swept.trials) == [0, 0.9]  # No trial is tried twice.
    reached = [run.steps for run in swept.runs if run.config.settings["discount"]]
    assert (swept.best.settings, swept.best.value) == ({"discount": 0.9}, sum(reached) / 2)
    assert max(reached) < 4096
    assert [trial.value for trial in swept.trials].count(None) == 1


def test_no_trial_begins_after_the_time_is_spent():
    assert sweep(f"{SMALL}{RANGES}[search]\nminutes = 1e-9").trials == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RANGES, r"needs a \[search\] table"),
        (f"{RANGES}[search]", "needs a budget"),
        ("[search]\ntrials = 1", "nothing to search"),
        ("discount = { low = 1, high = 0.5 }\n[search]\ntrials = 1", "low must be below high"),
        ("discount = { low = 0, high = 1, log = true }\n[search]\ntrials = 1", "above 0 if log"),
        ("discount = { low = 0, high = 2 }\n[search]\ntrials = 1", "discount: Input should be less than"),
        ("discount = { low = 0, hihg = 1 }\n[search]\ntrials = 1", "Did you mean 'high'"),
        (f'{RANGES}[search]\ntrials = 1\nobjective = "seconds"', "Set `target`"),
        ("variants = [1]", "a list of tables"),
    ],
)
def test_a_wrong_search_is_refused_before_anything_is_written(text, message):
    with pytest.raises(ramcade.RamcadeError, match=message):
        sweep(SMALL + text)
    assert not Path("out").exists()


@pytest.mark.slow
def test_a_study_names_code_beside_it_and_an_edit_makes_new_runs():
    Path("study").mkdir()
    wrapper = "from gymnasium.wrappers.vector import ClipReward\ndef clip(envs): return ClipReward(envs, 0, {})"
    variants = 'variants = [{ agent = "sarsa" }, { wrap = "mine.py:clip", discount = 0.5 }]'
    Path("study/study.toml").write_text(SMALL + variants)
    for limit, names in ((0.5, 2), (0.5, 2), (0.25, 3)):
        Path("study/mine.py").write_text(wrapper.format(limit))
        swept = ramcade.sweep("study/study.toml", "out", workers=1, quiet=True)
        assert [(run.config.agent, len(run.config.code)) for run in swept.runs] == [("sarsa", 0), ("q-learning", 1)]
        assert len(list(Path("out").glob("*/run.json"))) == names
    assert "wrap=clip" in ramcade.write_report(swept, clips=False).path.read_text()
    with pytest.raises(ramcade.RamcadeError, match="top level of a file"):
        ramcade.sweep("study/study.toml", "out", wrap=lambda envs: envs)
