"""Search as a teacher, and practice, in whole runs."""

from contextlib import ExitStack

import pytest

import ramcade
from ramcade.envs.curriculum import Curriculum
from ramcade.envs.timestep import Episode
from ramcade.runs import teacher
from ramcade.tasks.config import TaskConfig
from ramcade.tasks.recording import Outcome
from ramcade.tasks.resolve import resolve
from tests.runs.small import same, train

pytestmark = pytest.mark.slow
STUCK = {"start": "trial", "reward": "health", "max_frames": 600, "learning_rate": 1e-9}


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(teacher, "PATIENCE_STEPS", 400)
    monkeypatch.setattr(teacher, "STEPS_PER_ITERATION", 100)


def test_a_start_with_no_headway_gets_several_routes_and_no_more(tmp_path):
    run = train(tmp_path, steps=30_000, **STUCK)
    assert run.metrics()[-1]["routes"] == teacher.MAX_ROUTES
    assert run.metrics()[-20]["searched_frames"] == run.metrics()[-1]["searched_frames"]
    # Episodes that begin near the end of a route do win, and none of them is counted.
    assert {episode["ending"] for episode in run.episodes()} <= {"failure", "time_limit", "stalled"}


def test_the_search_keeps_to_its_budget(tmp_path):
    budget, steps = 5000, 8192
    last = train(tmp_path, steps=steps, search_frames=budget, **STUCK | {"start": "quest"}).metrics()[-1]
    one_iteration = teacher.STEPS_PER_ITERATION * 8 * 6
    assert last["routes"] == 0
    assert budget <= last["searched_frames"] <= budget + teacher.TRAINING_SHARE * 6 * steps + one_iteration


@pytest.mark.parametrize(("ending", "searches"), [("stalled", True), ("time_limit", True), ("failure", False)])
def test_an_agent_that_is_lost_gets_a_search_sooner_than_one_that_fails(ending, searches):
    task = resolve(TaskConfig(game="cavern", start="trial"))
    outcome = Outcome(ending=ending, steps=100, total_reward=0)
    with ExitStack() as cleanup:
        watcher = teacher.Teacher(task, Curriculum(task, 1, 0, 0.5, True, 0.1), 0, 1, cleanup)
        watcher.update([Episode(0, "trial", outcome, {}, None)] * 6, 600)
    assert bool(watcher.searched_frames) == searches


def test_it_can_be_turned_off(tmp_path):
    assert "searched_frames" not in train(tmp_path, steps=4096, search_frames=0, **STUCK).metrics()[-1]


@pytest.mark.parametrize("obs", ["features", "scene+location", "scene+actions"])
def test_a_run_resumes_exactly_during_a_search_and_after_it_on_any_number_of_threads(tmp_path, obs):
    settings = STUCK | {"obs": obs, "learning_rate": 1e-3}
    whole = train(tmp_path / "whole", steps=5120, threads=2, **settings)
    found_at = next(row["steps"] for row in whole.metrics() if row.get("routes"))
    parts = train(tmp_path / "parts", steps=found_at - 128, threads=1, **settings)
    for steps in (found_at + 640, 5120):
        parts = ramcade.resume(parts, steps=steps, quiet=True)
    assert same(whole, parts)
