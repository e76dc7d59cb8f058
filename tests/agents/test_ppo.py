import math

import numpy as np
import pytest
import torch

import ramcade
from ramcade.agents.learner import Prediction
from ramcade.agents.ppo import PPO, PPOSettings
from ramcade.agents.returns import IdleSteps, ReturnNormalizer, generalized_advantages
from ramcade.agents.rollout_buffer import RolloutBatch
from ramcade.policies.spec import input_specs
from tests.agents.tiny import Cue, build, collect, cue_accuracy, loss_of, run_iterations, set_outputs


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
    # Advantages are normalised in each minibatch, so a second step has the opposite one, at a ratio of 1.
    loss = loss_of(agent, [0.25, 0.75], 0, [0, 1], [0.25 / ratio, 0.75], [advantage, -advantage], [0, 0])
    assert loss.statistics["policy_loss"] == pytest.approx(-(objective - advantage) / 2, abs=1e-6)

    # By the first logit, log p(0) has the slope 0.75, and log p(1) has -0.25. A ratio's slope is that times the ratio.
    first_step = 0 if is_clipped else advantage * ratio * 0.75
    second_step = -advantage * -0.25
    slopes = -np.array([first_step, second_step]) / 2
    assert loss.logit_gradients == pytest.approx(np.column_stack([slopes, -slopes]), abs=1e-6)


def test_the_whole_loss_worked_by_hand():
    agent = build("ppo", clip=0.3, entropy=0.1, value_weight=0.25)
    # The ratios are 2 and 0.5, and the advantages normalise to 1 and -1, so both steps are clipped.
    loss = loss_of(agent, [0.5, 0.5], 1, actions=[0, 1], old_probabilities=[0.25, 1], advantages=[7, 1], returns=[2, 4])
    expected = {"policy_loss": -(1.3 - 0.7) / 2, "value_loss": (1 + 9) / 2, "entropy": math.log(2), "kl": 0.25}
    assert loss.statistics == pytest.approx(expected, rel=1e-5)
    assert loss.logit_gradients == pytest.approx(0)  # The entropy is at its maximum.
    assert loss.value_gradients.tolist() == pytest.approx([0.25 * 2 * -1 / 2, 0.25 * 2 * -3 / 2])


def test_the_gradients_are_those_that_torch_finds_for_the_papers_loss():
    rng = np.random.default_rng(0)
    logits, actions = rng.normal(size=(64, 5)), rng.integers(5, size=64)
    values, advantages, returns, noise = rng.normal(size=(4, 64))
    our_logits, our_values = (torch.tensor(each, requires_grad=True) for each in (logits, values))
    distribution = torch.distributions.Categorical(logits=our_logits)
    log_probs = distribution.log_prob(torch.tensor(actions))
    old_log_probs = log_probs.detach() + 0.3 * torch.tensor(noise)
    ratio = (log_probs - old_log_probs).exp()
    normalised = torch.tensor((advantages - advantages.mean()) / advantages.std())
    policy_loss = -torch.min(ratio * normalised, ratio.clamp(0.8, 1.2) * normalised).mean()
    value_loss = (our_values - torch.tensor(returns)).square().mean()
    bonuses = 0.1 * distribution.entropy().mean() + 0.05 * our_logits.log_softmax(dim=1).mean()
    (policy_loss + 0.7 * value_loss - bonuses).backward()

    batch = RolloutBatch([], None, None, actions, old_log_probs.numpy(), advantages, returns)
    agent = build("ppo", clip=0.2, value_weight=0.7, entropy=0.1, log_barrier=0.05)
    loss = agent.loss(batch, Prediction(logits, values, None))
    np.testing.assert_allclose(loss.logit_gradients, our_logits.grad, atol=1e-8)
    np.testing.assert_allclose(loss.value_gradients, our_values.grad, atol=1e-8)


def test_the_probability_ratio_starts_at_1_although_the_normalisation_has_moved():
    agent = build("ppo", "tiny/Cue-v0", envs=4, horizon=8, learning_rate=0.01)
    run_iterations(agent, 2)
    buffer = collect(agent)
    assert agent.gradient_step(buffer.batch(agent.sequences(buffer)), 0.01)["kl"] == pytest.approx(0, abs=1e-9)


def test_returns_are_normalised_by_their_root_mean_square_worked_by_hand():
    normalize = ReturnNormalizer(1, discount=0.5)
    assert normalize(np.zeros((1, 1)), np.array([[False]])).tolist() == [[0]]
    rewards = normalize(np.array([[2.0], [1], [4]]), np.array([[False], [True], [False]]))
    # The returns so far are 0, 2, 2 * 0.5 + 1 and, in a new episode, 4.
    assert rewards.ravel() == pytest.approx(np.array([2, 1, 4]) / math.sqrt((0 + 4 + 4 + 16) / 4))


@pytest.mark.parametrize("scale", [2**-20, 2**20])
def test_the_scale_of_the_rewards_changes_no_weight(scale, monkeypatch):
    plain, scaled = (build("ppo", "tiny/Cue-v0", envs=4, horizon=8) for _ in range(2))
    run_iterations(plain, 3)
    step = Cue.step
    monkeypatch.setattr(
        Cue, "step", lambda *arguments: ((result := step(*arguments))[0], result[1] * scale, *result[2:])
    )
    run_iterations(scaled, 3)
    np.testing.assert_equal(scaled.get_weights(), plain.get_weights())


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
    settings = {"hidden": [], "horizon": 4, "discount": 0.9, "gae_lambda": 0, "normalize_returns": False}
    agent = build("ppo", env={"terminates": terminates}, **settings)
    set_outputs(agent, "critic", [10.0])
    assert collect(agent).returns[:, 0].tolist() == pytest.approx([10, 10, target, 10])


@pytest.mark.parametrize(
    ("obs", "steps", "penalty"), [("features", 0, 0), ("features", 500, 1.5), ("actions", 1000, 3)]
)
def test_the_penalties_for_idling_and_for_a_stall_grow_over_the_schedule(obs, steps, penalty):
    settings = PPOSettings(envs=1, horizon=4, discount=0, outcome_weight=3, schedule_steps=1000)
    with ramcade.make_vec("cavern", 1, obs=obs, actions="up", patience=18) as envs:
        envs.reset(seed=0)
        agent = PPO(envs, input_specs(envs), settings.replace(normalize_returns=False, reward_scale=1e-9), 0, "cpu")
        agent.steps = steps
        buffer = collect(agent)
    assert buffer.dones.any()
    # With so little patience every step is idle, and with no discounting each costs the whole weight.
    assert buffer.returns == pytest.approx(-penalty * (1 + buffer.dones), abs=1e-5)


def test_idle_steps_are_counted_from_the_last_reward_or_reset_across_rollouts():
    rng = np.random.default_rng(0)
    rewards, dones = rng.choice([-1.0, 0, 1], (60, 9), p=[0.1, 0.8, 0.1]), rng.random((60, 9)) < 0.1
    idle_steps = IdleSteps(9, grace=3)
    found = np.concatenate([idle_steps(rewards[t : t + 5], dones[t : t + 5]) for t in range(0, 60, 5)])
    counts = np.zeros(9)
    for t in range(60):
        counts = np.where(rewards[t] > 0, 0, counts + 1)
        assert (found[t] == (counts > 3)).all()
        counts[dones[t]] = 0
    assert 0.1 < found.mean() < 0.9


@pytest.mark.slow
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
    agent.steps = steps
    loss = loss_of(agent, [0.75, 0.25], 0, actions=[0], old_probabilities=[0.75], advantages=[0], returns=[0])
    # By the first logit, the entropy has the slope -0.75 * 0.25 * log 3.
    assert loss.logit_gradients[0, 0] == pytest.approx(weight * 0.75 * 0.25 * math.log(3))


def test_a_rollout_is_kept_as_bytes_and_its_chunk_size_changes_no_advantage(monkeypatch):
    whole = collect(build("ppo", "tiny/Cue-v0", envs=4, horizon=8))
    monkeypatch.setattr("ramcade.agents.ppo.CHUNK_SIZE", 5)
    assert whole.observations[0].dtype == np.uint8
    chunked = collect(build("ppo", "tiny/Cue-v0", envs=4, horizon=8))
    assert chunked.advantages == pytest.approx(whole.advantages, abs=1e-4)


@pytest.mark.slow
def test_default_settings_win_cavern(tmp_path):
    def success_rate(agent, steps):
        run = ramcade.train("cavern", agent, steps=steps, out=tmp_path / agent, quiet=True)
        return ramcade.evaluate(run).success_rate

    # The README's demo takes 150,000 steps. Two thirds of that are enough.
    assert success_rate("ppo", 100_000) >= 0.8
    assert success_rate("random", 1) <= 0.1
