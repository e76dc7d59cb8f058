import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import ramcade
from ramcade.runs.export import export_onnx
from tests.agents.tiny import build, collect, run_iterations
from tests.runs.small import same


class Recall(gymnasium.Env):
    """Shows a cue, then nothing for two steps. The third action is rewarded if it equals the cue."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        self.count = 0
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.count += 1
        return np.float32([0]), float(self.count == 3 and action == self.cue), self.count == 3, False, {}


gymnasium.register("tiny/Recall-v0", Recall)
SETTINGS = {"envs": 16, "horizon": 16, "batch_size": 64, "hidden": [16], "core_size": 16, "learning_rate": 0.01}


def train(folder, **settings):
    options = SETTINGS | {"steps": 3072, "validation_episodes": 0} | settings
    return ramcade.train("tiny/Recall-v0", out=folder, quiet=True, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("recall") / "run", recurrent=True)


@pytest.mark.slow
def test_only_a_recurrent_policy_learns_what_takes_memory(run, tmp_path):
    assert ramcade.evaluate(run, 100).mean_return == 1
    assert ramcade.evaluate(train(tmp_path / "plain"), 100).mean_return < 0.7


@pytest.mark.slow
def test_recurrent_behavioural_cloning_remembers_resumes_and_warm_starts_ppo(run, tmp_path):
    demos = ramcade.evaluate(run, 40).recordings
    settings = {"demos": demos, "recurrent": True, "core_size": 16, "hidden": [16], "batch_size": 32, "unroll": 4}
    settings |= {"learning_rate": 0.01, "horizon": 4, "validation_episodes": 0, "quiet": True}
    cloned = ramcade.train("tiny/Recall-v0", "bc", out=tmp_path / "bc", steps=256, **settings)
    assert ramcade.evaluate(cloned, 50).mean_return == 1
    half = ramcade.train("tiny/Recall-v0", "bc", out=tmp_path / "half", steps=128, **settings)
    assert same(cloned, ramcade.resume(half, steps=256, quiet=True))
    tuned = ramcade.train("tiny/Recall-v0", out=tmp_path / "ppo", init=cloned, steps=1, quiet=True)
    assert tuned.metrics()[0]["mean_return"] > 0.9


def test_reset_clears_the_envs_that_it_names(run):
    policy, nothing = ramcade.load(run), np.zeros((2, 1), np.float32)
    for cue in (0, 1):
        policy.reset()
        policy.act(np.full((2, 1), 2 * cue - 1, np.float32))
        policy.reset([False, True])
        policy.act(np.float32([[0], [1 - 2 * cue]]))
        assert policy.act(nothing)[0] == cue
        assert policy.act(nothing)[1] == 1 - cue


def test_backpropagation_through_time_unrolls_the_very_states_of_the_rollout():
    agent = build("ppo", "tiny/Recall-v0", recurrent=True, unroll=5, scaling="none", **SETTINGS)
    run_iterations(agent, 1)
    buffer = collect(agent)
    sequences = agent.sequences(buffer)
    assert sequences.shape == (64, 4)
    batch = buffer.batch(sequences)
    unrolled = agent.learner.predict(batch.observations, batch.state, batch.episode_starts)
    stepped = agent.learner.predict(batch.observations, buffer.states.reshape(256, -1)[sequences.ravel()])
    np.testing.assert_allclose(unrolled.values, stepped.values, atol=1e-5)


def test_a_run_begun_from_it_is_recurrent_too(run, tmp_path):
    assert ramcade.load(train(tmp_path / "next", init=run.path, steps=1)).spec.core == 16


@pytest.mark.slow
def test_onnx_takes_and_gives_the_state(run, tmp_path):
    session = onnxruntime.InferenceSession(export_onnx(run, tmp_path / "p.onnx"))
    state = np.zeros((3, 16), np.float32)
    for observation in ([[1], [-1], [1]], [[0]] * 3, [[0]] * 3):
        action, _, state = session.run(None, {"observation": np.float32(observation), "state": state})
    assert action.tolist() == [1, 0, 1]
