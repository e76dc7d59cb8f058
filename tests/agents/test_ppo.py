import math

import numpy as np
import pytest

import ramcade
from ramcade.agents.ppo import generalized_advantages
from tests.agents.tiny import build, counter_batch, cue_accuracy, run_iterations, set_outputs


@pytest.mark.parametrize(
    ("advantage", "ratio", "objective", "is_clipped"),
    [
        (1, 0.5, 0.5, False),  # A good action that became less likely is pulled back, however far it went.
        (1, 1.1, 1.1, False),
        (1, 1.5, 1.2, True),
        (-1, 0.5, -0.8, True),
        (-1, 0.9, -0.9, False),
        (-1, 1.5, -1.5, False),  # So is a bad action that became more likely.
    ],
)
def test_the_clipped_objective_and_its_gradient_worked_by_hand(advantage, ratio, objective, is_clipped):
    agent = build("ppo", hidden=[], clip=0.2, entropy=0, value_weight=0)
    set_outputs(agent.network.actor, [math.log(0.25), math.log(0.75)])
    # Advantages are normalised in each minibatch, so a second step has the opposite one, at a ratio of 1.
    batch = counter_batch([0, 1], [0.25 / ratio, 0.75], advantages=[1.0 * advantage, -advantage], returns=[0.0, 0.0])
    loss, _ = agent.loss(batch)
    assert loss.item() == pytest.approx(-(objective - advantage) / 2, abs=1e-6)

    loss.backward()
    # By the first logit, log p(0) has the slope 0.75, and log p(1) has -0.25. A ratio's slope is that times the ratio.
    first_step = 0 if is_clipped else advantage * ratio * 0.75
    second_step = -advantage * -0.25
    slope = -(first_step + second_step) / 2
    assert agent.network.actor[0].bias.grad.tolist() == pytest.approx([slope, -slope], abs=1e-6)


def test_the_whole_loss_worked_by_hand():
    agent = build("ppo", hidden=[], clip=0.3, entropy=0.1, value_weight=0.25)
    set_outputs(agent.network.actor, [0.0, 0.0])
    set_outputs(agent.network.critic, [1.0])
    # The ratios are 2 and 0.5, and the advantages normalise to 1 and -1, so both steps are clipped.
    batch = counter_batch(actions=[0, 1], old_probabilities=[0.25, 1.0], advantages=[7.0, 1.0], returns=[2.0, 4.0])
    loss, statistics = agent.loss(batch)
    expected = {"policy_loss": -(1.3 - 0.7) / 2, "value_loss": (1 + 9) / 2, "entropy": math.log(2), "kl": 0.25}
    assert {name: value.item() for name, value in statistics.items()} == pytest.approx(expected, rel=1e-5)
    assert loss.item() == pytest.approx(-0.3 + 0.25 * 5 - 0.1 * math.log(2), rel=1e-5)


def test_the_probability_ratio_starts_at_1_although_the_normalisation_has_moved():
    agent = build("ppo", "tiny/Cue-v0", envs=4, horizon=8, learning_rate=0.01)
    run_iterations(agent, 2)
    agent.collect_rollout(agent.iteration_rng())
    _, statistics = agent.loss(agent.buffer.batch(agent.buffer.sequences))
    assert statistics["kl"].item() == pytest.approx(0, abs=1e-9)


def test_advantages_worked_by_hand():
    rewards = np.array([[1.0], [0], [2]])
    values = np.array([[0.5], [1], [3], [4]])
    dones = np.zeros((3, 1), bool)
    # With discount 0.5 the TD errors are 1, 0.5 and 1, and each step back counts 0.5 * 0.8.
    assert generalized_advantages(rewards, values, dones, 0.5, 0.8).ravel() == pytest.approx([1.36, 0.9, 1])
    dones[1] = True
    assert generalized_advantages(rewards, values, dones, 0.5, 0.8).ravel() == pytest.approx([0.6, -1, 1])


def test_the_last_step_of_a_rollout_gets_its_advantage():
    advantages = generalized_advantages(np.array([[0.0], [1]]), np.zeros((3, 1)), np.zeros((2, 1), bool), 0.9, 0)
    assert advantages[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(("terminates", "target"), [(False, 10), (True, 1)])
def test_a_truncation_is_bootstrapped_and_a_termination_is_not(terminates, target):
    agent = build("ppo", env={"terminates": terminates}, hidden=[], horizon=4, discount=0.9, gae_lambda=0)
    set_outputs(agent.network.critic, [10.0])
    agent.collect_rollout(np.random.default_rng(0))
    assert agent.buffer.returns[:, 0].tolist() == pytest.approx([10, 10, target, 10])


@pytest.mark.parametrize("shown", ["numbers", "image", "dict"])
def test_it_learns_to_follow_a_cue(shown):
    agent = build("ppo", "tiny/Cue-v0", {"shown": shown}, envs=8, horizon=16, batch_size=64, discount=0)
    run_iterations(agent, 8)
    assert cue_accuracy(agent) == 1


def test_past_its_schedule_it_still_learns():
    agent = build("ppo", "tiny/Cue-v0", envs=4, horizon=8, schedule_steps=32)
    agent.train_iteration()
    before = agent.get_weights()["actor.0.weight"]
    assert agent.train_iteration()["learning_rate"] == agent.train_iteration()["learning_rate"] > 0
    assert not np.array_equal(before, agent.get_weights()["actor.0.weight"])


@pytest.mark.parametrize(("final", "steps", "weight"), [(1, 100, 0.5), (0.2, 0, 0.5), (0.2, 50, 0.3), (0.2, 900, 0.1)])
def test_the_entropy_coefficient_follows_its_schedule(final, steps, weight):
    agent = build("ppo", horizon=4, entropy=0.5, final_entropy=final, value_weight=0, schedule_steps=100)
    agent.collect_rollout(agent.iteration_rng())
    agent.steps = steps
    loss, statistics = agent.loss(agent.buffer.batch(agent.buffer.sequences))
    assert loss.item() == pytest.approx((statistics["policy_loss"] - weight * statistics["entropy"]).item())


def test_a_rollout_is_kept_as_bytes_and_its_chunk_size_changes_no_advantage(monkeypatch):
    def collect():
        agent = build("ppo", "tiny/Cue-v0", envs=4, horizon=8)
        agent.collect_rollout(agent.iteration_rng())
        return agent.buffer

    whole = collect()
    monkeypatch.setattr("ramcade.agents.ppo.CHUNK_SIZE", 5)
    assert whole.observations[0].dtype == np.uint8
    assert collect().advantages == pytest.approx(whole.advantages, abs=1e-4)


def test_default_settings_win_cavern(tmp_path):
    def success_rate(agent, steps):
        run = ramcade.train("cavern", agent, steps=steps, out=tmp_path / agent, quiet=True)
        return ramcade.evaluate(run).success_rate

    # The README's demo takes 150,000 steps. Two thirds of that are enough.
    assert success_rate("ppo", 100_000) >= 0.8
    assert success_rate("random", 1) <= 0.1
