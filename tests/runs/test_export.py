import json

import numpy as np
import onnxruntime
import pytest

import ramcade
from ramcade.runs.export import export_onnx


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "agent", "task_options", "settings"),
    [
        ("CartPole-v1", "dueling-double-dqn", {"stack": 2}, {"steps": 3000}),
        ("Blackjack-v1", "q-learning", {}, {"steps": 4000}),
        ("cavern", "ppo", {"obs": "ram+features+pixels"}, {"steps": 64, "envs": 4, "horizon": 16, "hidden": [16]}),
        ("cavern", "dqn", {"obs": "scene+location", "stack": 2}, {"steps": 64, "envs": 2, "hidden": [16]}),
    ],
)
def test_onnxruntime_picks_the_same_actions_from_raw_observations(game, agent, task_options, settings, tmp_path):
    run = ramcade.train(game, agent, out=tmp_path / "run", quiet=True, **task_options, **settings)
    path = export_onnx(run, tmp_path / "policy.onnx")
    policy, session = ramcade.load(run), onnxruntime.InferenceSession(path)
    envs = ramcade.make_vec(game, 5, **task_options)
    rng = np.random.default_rng(0)
    seen_scores = set()
    observation, _ = envs.reset(seed=0)
    for _ in range(30):
        named = observation if isinstance(observation, dict) else {"observation": observation}
        actions, scores = session.run(["action", "scores"], named)
        assert actions.tolist() == policy.act(observation).tolist()
        np.testing.assert_allclose(scores, policy.scores(observation, policy.initial_state(5))[0], atol=1e-4)
        assert session.run(["action"], {name: part[:1] for name, part in named.items()})[0] == actions[0]
        seen_scores |= {*(scores[:, 0] - scores[:, 1]).round(3)}
        observation, *_ = envs.step(rng.integers(envs.single_action_space.n, size=5))
    assert len(seen_scores) > 1
    assert json.loads(session.get_modelmeta().custom_metadata_map["task"])["game"] == game
    assert b".py" not in path.read_bytes().replace(b".pytorch", b"")


def test_the_random_agent_and_a_missing_extra_are_refused(tmp_path, monkeypatch):
    run = ramcade.train("CartPole-v1", "random", steps=1, out=tmp_path / "run")
    with pytest.raises(ramcade.RamcadeError, match="random agent"):
        export_onnx(run, tmp_path / "policy.onnx")
    monkeypatch.setattr("ramcade.runs.export.find_spec", lambda name: None)
    with pytest.raises(ramcade.RamcadeError, match=r"pip install '\.\[onnx\]'"):
        export_onnx(run, tmp_path / "policy.onnx")
    assert not (tmp_path / "policy.onnx").exists()
