"""The agents, the search and the report, on the Game Boy and with the observations that depend on history."""

from pathlib import Path

import numpy as np
import pytest

import ramcade
from ramcade import RamcadeWarning
from ramcade.consoles.gameboy.pyboy.console import PyBoyConsole
from ramcade.games.game import load_game
from ramcade.policies.network import Network
from ramcade.runs.checkpoint import load_checkpoint
from tests.cartridges.meadow_recordings import scripted

STORED = Path(__file__).parents[1] / "stored"
SMALL = {"envs": 2, "horizon": 8, "max_frames": 10 * 24, "idle": 2, "hidden": [16], "quiet": True}
PARTS = "features+bits+thumbnails+visited+actions+rewards"


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    """The random play before training has its own tests."""
    monkeypatch.setattr("ramcade.runs.train.probe", lambda config: config)
    monkeypatch.setattr("ramcade.agents.a2c.ITERATION_STEPS", 16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "settings"),
    [("ppo", {"recurrent": True, "unroll": 4}), ("a2c", {}), ("dqn", {"learning_starts": 4, "batch_size": 8})],
)
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, agent, settings):
    def train(name, steps):
        options = SMALL | settings | {"obs": PARTS, "reward": "screens"}
        return ramcade.train("meadow", agent, steps=steps, out=tmp_path / name, **options)

    whole, halves = train("whole", 48), ramcade.resume(train("halves", 16).path, steps=48, quiet=True)
    np.testing.assert_equal(ramcade.load(halves).weights, ramcade.load(whole).weights)
    assert halves.episodes() == whole.episodes()
    assert list(whole.episodes()[0]["terms"]) == ["explore", "levels", "events", "badge"]


@pytest.mark.slow
def test_cloning_follows_a_demonstration_from_history_observations(tmp_path):
    buttons = ["left", "right", "right", "left", "b", "down"]
    options = SMALL | {"obs": "visited+actions+bits", "held_out": 0, "hidden": [64], "learning_rate": 0.01}
    run = ramcade.train("meadow", "bc", demos=scripted(*buttons), steps=32, out=tmp_path / "run", **options)
    (trace,) = ramcade.evaluate(run, 1, trace=True).traces
    assert [step.action_name.lower() for step in trace.steps[:6]] == buttons


def test_under_another_pyboy_a_run_keeps_its_weights_and_says_that_episodes_restart(tmp_path, monkeypatch):
    # A short schedule ends at a negligible rate: the first iteration moves the weights, and the second does not.
    schedule = {"learning_rate": 0.01, "schedule_steps": 16, "final_rate": 1e-9}
    on_pyboy = STORED / "recordings" / "gameboy.rec"
    options = SMALL | schedule | {"demos": on_pyboy, "overlap": False, "shared": False}
    run = ramcade.train("meadow", steps=16, out=tmp_path / "run", **options)
    policy = ramcade.load(run)
    trained = policy.weights["actor.0.weight"]
    assert np.abs(trained - Network(policy.spec, run.config.run.seed).get_weights()["actor.0.weight"]).max() > 0.005
    monkeypatch.setattr(PyBoyConsole, "core", "pyboy-9.0")
    with pytest.warns(RamcadeWarning, match="episodes under way restart"):
        run = ramcade.resume(run.path, steps=32, quiet=True)
    assert run.steps == 32
    assert load_checkpoint(run.path).arrays["agent.policy.actor.0.weight"] == pytest.approx(trained, abs=1e-6)


@pytest.mark.slow
def test_the_report_has_the_maps(tmp_path):
    run = ramcade.train("meadow", steps=32, out=tmp_path / "run", **SMALL)
    report = ramcade.write_report(run, out=tmp_path / "page.html", episodes=2)
    assert report.problems == []
    assert report.path.read_text().count('src="data:image/png') == 3


@pytest.mark.slow
def test_the_search_finds_its_way_out_of_the_house(tmp_path):
    (path := tmp_path / "out.toml").write_text(load_game("meadow").text.replace('"badges > 0"', '"map == 0"'))
    recording = ramcade.solve(path, passes=0, quiet=True)
    assert recording.outcome.success
    assert ramcade.watch(recording, speed=4).seconds == pytest.approx(recording.length / 59.73 / 4, rel=0.1)
