import numpy as np
import pytest
import torch
from ramcade.runs.devices import steady_torch

from ramcade import RamcadeError
from ramcade.agents.rollout_buffer import advantages, collect
from ramcade.policies.spec import InputSpec, Numbers
from tests.agents.tiny import build, cue_accuracy, set_outputs


def test_advantages_worked_by_hand():
    rewards, values = np.array([[1.0], [0], [2]]), np.array([[0.5], [1], [3], [4]])
    # With discount 0.5 the errors are 1, 0.5 and 1, and each step back counts 0.5 * 0.8.
    assert advantages(rewards, values, np.zeros((3, 1), bool), 0.5, 0.8).ravel() == pytest.approx([1.36, 0.9, 1])
    ended = np.array([[False], [True], [False]])
    assert advantages(rewards, values, ended, 0.5, 0.8).ravel() == pytest.approx([0.6, -1, 1])


def test_the_last_step_of_a_rollout_gets_its_advantage():
    assert advantages(np.array([[0.0], [1]]), np.zeros((3, 1)), np.zeros((2, 1), bool), 0.9, 0)[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(("terminates", "target"), [(False, 10), (True, 1)])
def test_a_time_limit_is_bootstrapped_and_a_true_ending_is_not(terminates, target):
    agent = build("ppo", env={"terminates": terminates}, hidden=[], horizon=4, discount=0.9, gae_lambda=0)
    set_outputs(agent.policy.critic, [10.0])
    rollout = collect(agent.envs, agent.policy, agent.settings, np.random.default_rng(0))
    assert rollout.returns.tolist() == pytest.approx([10, 10, target, 10])


@pytest.mark.parametrize("shown", ["numbers", "picture", "dict"])
def test_it_learns_to_follow_a_cue(shown):
    agent = build("ppo", "tiny/Cue-v0", {"shown": shown}, envs=8, horizon=16, batch_size=64, discount=0)
    with steady_torch():
        for _ in range(8):
            agent.learn()
    assert cue_accuracy(agent) == 1


def test_past_its_schedule_it_still_learns():
    agent = build("ppo", "tiny/Cue-v0", envs=4, horizon=8, schedule_steps=32)
    agent.learn()
    before = agent.policy.weights()["actor.0.weight"]
    assert agent.learn()["learning_rate"] == agent.learn()["learning_rate"] > 0
    assert not np.array_equal(before, agent.policy.weights()["actor.0.weight"])


@pytest.mark.parametrize(("final", "steps", "weight"), [(1, 100, 0.5), (0.2, 0, 0.5), (0.2, 50, 0.3), (0.2, 900, 0.1)])
def test_the_weight_of_entropy_follows_its_schedule(final, steps, weight):
    agent = build("ppo", horizon=4, entropy=0.5, final_entropy=final, value_weight=0, schedule_steps=100)
    rollout = collect(agent.envs, agent.policy, agent.settings, agent.round_rng(), agent.policy.blank_state(1), 1)
    agent.envs.total_steps = steps
    loss, (policy_loss, _, entropy, _) = agent.loss(rollout, rollout.experience.sequences)
    assert loss.item() == pytest.approx((policy_loss - weight * entropy).item())


def test_scaling_measured_in_batches_equals_that_of_the_whole():
    scaler = Numbers(InputSpec(kind="numbers", shape=(3,), dtype="uint8"), "standard")
    data = np.random.default_rng(0).integers(256, size=(100, 3), dtype=np.uint8)
    for batch in np.split(data, [10, 70]):
        scaler.measure(torch.from_numpy(batch))
    assert scaler(torch.from_numpy(data)).numpy() == pytest.approx((data - data.mean(0)) / data.std(0), abs=1e-4)


def test_a_policy_takes_one_observation_or_a_batch_and_names_a_wrong_shape():
    policy = build("ppo", "tiny/Cue-v0").policy
    assert isinstance(policy.act(np.zeros(3, np.uint8)), int)
    assert policy.act(np.zeros((5, 3), np.uint8)).shape == (5,)
    with pytest.raises(RamcadeError, match=r"shape \(3,\).*not \(4,\)"):
        policy.act(np.zeros(4))
