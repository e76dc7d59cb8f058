"""Continuous and factored actions, and action masks."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces

import ramcade
from ramcade.envs.playback import render_frames
from ramcade.tensor_file import load_tensors, save_tensors
from tests.runs.small import same

QUICK = {"quiet": True, "validation_episodes": 0, "envs": 8}
SPACES = {
    "box": spaces.Box(np.float32([[0, -8]]), np.float32([[10, -4]])),
    "binary": spaces.MultiBinary(20),
    "multi": spaces.MultiDiscrete([3, 5, 4], start=[1, -2, 0]),
}
TARGETS = {"box": [[7, -7]], "binary": [0, 1] * 10, "multi": [3, -1, 0]}


class Match(gymnasium.Env):
    """Each of five steps costs the distance from the action to a target."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Box(0, 5, (1,))

    def __init__(self, kind):
        self.action_space, self.target = SPACES[kind], np.array(TARGETS[kind])

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        return np.float32([self.steps]), -float(np.abs(action - self.target).sum()), self.steps == 5, False, {}

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class Forbidding(gymnasium.Env):
    """The reward is the action's number, and an action that the mask forbids is a fault."""

    observation_space = spaces.Discrete(4)
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe()

    def observe(self):
        self.best = int(self.np_random.integers(1, 4))
        self.mask = np.int8([0 < action <= self.best for action in range(5)])
        return self.best, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action], "a forbidden action"
        self.steps += 1
        reward = action - self.best
        observation, info = self.observe()
        return observation, reward, False, self.steps == 6, info


@pytest.mark.parametrize("agent", ["ppo", "a2c"])
@pytest.mark.parametrize("kind", SPACES)
def test_the_on_policy_agents_learn_array_actions(tmp_path, agent, kind):
    run = ramcade.train(Match, agent, out=tmp_path, env={"kind": kind}, steps=8000, learning_rate=0.003, **QUICK)
    evaluation = ramcade.evaluate(run, 5, baseline=True, rule="sampled")
    policy = ramcade.load(run)
    assert policy.spec.action_space is not None
    assert policy.act(np.zeros(1)) in SPACES[kind]
    assert evaluation.mean_return > 0.6 * evaluation.baseline.mean_return


@pytest.mark.filterwarnings("error::ramcade.envs.playback.ReplayDrift")
@pytest.mark.parametrize("kind", SPACES)
def test_array_actions_resume_replay_and_trace_exactly(tmp_path, kind):
    settings = {"env": {"kind": kind}, "horizon": 7} | QUICK
    whole = ramcade.train(Match, out=tmp_path / "whole", steps=168, **settings)
    parts = ramcade.resume(ramcade.train(Match, out=tmp_path / "parts", steps=56, **settings), steps=168, quiet=True)
    assert same(whole, parts)
    evaluation = ramcade.evaluate(whole, 1, rule="sampled", trace=True)
    recording = ramcade.Recording.load(evaluation.best.save(tmp_path / "a.rec"))
    assert recording.actions.tolist() == [np.ravel(step.action).tolist() for step in evaluation.traces[0].steps]
    outcomes = []
    assert len(list(render_frames(recording, on_outcome=outcomes.append)[0])) == 6
    assert outcomes == [recording.outcome]


def test_the_other_agents_keep_combinations_and_refuse_continuous_actions(tmp_path):
    run = ramcade.train(Match, "dqn", out=tmp_path / "multi", env={"kind": "multi"}, steps=1, **QUICK)
    assert ramcade.load(run).spec.actions == 60
    with pytest.raises(ramcade.RamcadeError, match=r"continuous actions.*Use ppo or a2c"):
        ramcade.train("Pendulum-v1", "dqn", out=tmp_path / "box")
    with pytest.raises(ramcade.RamcadeError, match="--actions native"):
        ramcade.train(Match, "dqn", out=tmp_path / "binary", env={"kind": "binary"})


def test_a_recording_of_arrays_teaches_an_agent_that_has_combinations(tmp_path):
    expert = ramcade.evaluate(lambda _: TARGETS["multi"], 1, game=Match, env={"kind": "multi"}, actions="native")
    run = ramcade.train(Match, "bc", demos=expert.recordings, out=tmp_path, steps=256, **QUICK)
    assert ramcade.evaluate(run, 1).mean_return == 0


@pytest.mark.parametrize("action", [[1, 2], [np.nan, 0, 0], [0, 0, 0], [1.5, 0, 0], "up"])
def test_an_array_that_is_no_action_is_refused(action):
    env = ramcade.make(Match, env={"kind": "multi"}, actions="native")
    env.reset()
    with pytest.raises(ramcade.RamcadeError, match="Expected 1 of the actions"):
        env.step(action)


@pytest.mark.parametrize("agent", ["ppo", "a2c", "dqn", "double-dqn", "q-learning", "sarsa", "monte-carlo"])
def test_every_agent_obeys_a_mask_and_learns_the_best_allowed_action(tmp_path, agent):
    run = ramcade.train(Forbidding, agent, out=tmp_path, steps=6000, schedule_steps=6000, discount=0.5, **QUICK)
    evaluation = ramcade.evaluate(run, 10, baseline=True)
    assert evaluation.mean_return == 0 > evaluation.baseline.mean_return + 1


@pytest.mark.parametrize("agent", ["dqn", "q-learning"])
def test_q_targets_leave_out_forbidden_actions(tmp_path, agent):
    # Action 4 is never tried, so its optimistic value would otherwise raise every target.
    settings = {"initial_value": 100} if agent == "q-learning" else {}
    if not settings:
        run = ramcade.train(Forbidding, agent, out=tmp_path / "start", steps=1, **QUICK)
        weights, metadata = load_tensors(run.path / "policy.safetensors")
        weights["actor.4.bias"][4] = 100
        save_tensors(run.path / "policy.safetensors", weights, metadata)
        settings = {"init": run, "n_step": 1}
    run = ramcade.train(Forbidding, agent, out=tmp_path / "run", steps=6000, discount=0.5, **QUICK | settings)
    policy = ramcade.load(run)
    q_values, _ = policy.scores(np.array([3]), policy.initial_state(1))
    assert q_values[0, 4] > 90
    assert abs(q_values[0, 3]) < 1


def test_a_mask_can_be_turned_off(tmp_path):
    with pytest.raises(ramcade.RamcadeError, match="a forbidden action"):
        ramcade.train(Forbidding, out=tmp_path, action_mask=False, **QUICK)


def test_a_mask_for_each_choice_applies_to_arrays_and_to_combinations():
    class Masked(Match):
        def reset(self, *, seed=None, options=None):
            return super().reset()[0], {"action_mask": ([0, 0, 1], [1, 1, 0, 0, 0], [0, 0, 0, 0])}

    native, listed = (ramcade.make_vec(Masked, env={"kind": "multi"}, actions=each) for each in ("native", None))
    native.reset()
    listed.reset()
    assert native.action_masks.tolist() == [[0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1, 1]]
    allowed = np.array(listed.action_names)[listed.action_masks[0]].tolist()
    assert allowed == [f"3,{second},{third}" for second in (-2, -1) for third in range(4)]


def test_the_info_of_an_env_comes_through_as_gymnasium_batches_it():
    ours = ramcade.make_vec("Taxi-v4", 3, autoreset_mode="NextStep")
    theirs = gymnasium.make_vec("Taxi-v4", 3)
    for expected, found in [(theirs.reset(seed=5), ours.reset(seed=5)), (theirs.step([0, 1, 2]), ours.step([0, 1, 2]))]:
        np.testing.assert_equal(found[-1], expected[-1])
    np.testing.assert_equal(ramcade.make("Taxi-v4").reset(seed=5), gymnasium.make("Taxi-v4").reset(seed=5))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["box", "multi", "mask"])
def test_an_export_acts_as_its_policy_does(tmp_path, kind):
    game, env = (Forbidding, None) if kind == "mask" else (Match, {"kind": kind})
    run = ramcade.train(game, out=tmp_path / "run", env=env, steps=1000, **QUICK)
    session = onnxruntime.InferenceSession(ramcade.export_onnx(run, tmp_path / "a.onnx"))
    envs = ramcade.make_vec(game, 5, env=env)
    observations, _ = envs.reset(seed=0)
    masks = {"action_mask": envs.action_masks} if kind == "mask" else {}
    (actions,) = session.run(["action"], {"observation": observations} | masks)
    np.testing.assert_allclose(actions, ramcade.load(run).act(observations, **masks), rtol=1e-5)
