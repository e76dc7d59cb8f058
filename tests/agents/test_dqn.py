import numpy as np
import pytest
import torch

from ramcade.agents.dqfd import margin_loss
from ramcade.agents.replay_buffer import ReplayBatch
from tests.agents.tiny import build, cue_accuracy, run_iterations, set_outputs

VARIANTS = ["dqn", "double-dqn", "dueling-dqn", "dueling-double-dqn"]


@pytest.mark.parametrize(
    ("name", "online", "target", "expected"),
    [
        ("dqn", [5.0, 1], [2.0, 8], 1 + 0.5 * 8),
        ("double-dqn", [5.0, 1], [2.0, 8], 1 + 0.5 * 2),
        # A value of 3 and advantages of 2 and 8, whose mean is 5, make Q-values of 0 and 6.
        ("dueling-dqn", [9.0, 5, 1], [3.0, 2, 8], 1 + 0.5 * 6),
        ("dueling-double-dqn", [9.0, 5, 1], [3.0, 2, 8], 1 + 0.5 * 0),
    ],
)
def test_targets_worked_by_hand(name, online, target, expected):
    agent = build(name, hidden=[])
    set_outputs(agent.network, "actor", online)
    set_outputs(agent.target_network, "actor", target)
    observations = [np.zeros((2, 1), np.float32)]
    rows = np.zeros(2, np.int64)
    batch = ReplayBatch(rows, observations, rows, np.float32([1, 7]), observations, np.float32([0.5, 0]))
    assert agent.td_targets(batch).tolist() == [expected, 7]


@pytest.mark.parametrize(
    ("terminates", "n_step", "expected"),
    [(False, 1, [10, 10, 10]), (True, 1, [10, 10, 1]), (False, 2, [10, 10, 10]), (True, 2, [10, 1.9, 1])],
)
def test_a_time_limit_is_bootstrapped_from_its_own_last_observation(terminates, n_step, expected):
    agent = build("dqn", env={"terminates": terminates}, hidden=[], replay_size=7, horizon=30, scaling="none")
    agent.train_iteration()
    set_outputs(agent.target_network, "actor", [10.0, 0])
    batch = agent.buffer.sample(50, n_step, 0.9, np.random.default_rng(0))
    counts = batch.observations[0][:, 0].astype(int)
    assert set(counts) == {0, 1, 2}
    assert agent.td_targets(batch).tolist() == pytest.approx(np.take(expected, counts))
    assert terminates or np.array_equal(batch.next_observations[0][:, 0], np.minimum(counts + n_step, 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shown", "options"),
    [
        *((name, "numbers", {}) for name in VARIANTS),
        ("dueling-double-dqn", "dict", {"prioritised": False}),
        ("dqn", "image", {"epsilon_curve": "smooth"}),
    ],
)
def test_it_learns_to_follow_a_cue(name, shown, options):
    small = {"envs": 8, "horizon": 8, "learning_starts": 64, "steps_per_update": 4, "batch_size": 32, "hidden": [32]}
    agent = build(name, "tiny/Cue-v0", {"shown": shown}, **small, n_step=1, discount=0.5, replay_size=999, **options)
    run_iterations(agent, 12)
    assert cue_accuracy(agent) == 1


@pytest.mark.parametrize(("curve", "halfway"), [("linear", 0.55), ("smooth", 0.411)])
def test_epsilon_falls_and_then_holds(curve, halfway):
    agent = build("dqn", epsilon_curve=curve, epsilon_end=0.1, epsilon_share=1, schedule_steps=100)
    epsilons = []
    for steps in range(0, 200, 10):
        agent.steps = steps
        epsilons.append(agent.scheduled_epsilon())
    assert epsilons == sorted(epsilons, reverse=True)
    assert [epsilons[i] for i in (0, 5, 10, 19)] == pytest.approx([1, halfway, 0.1, 0.1], abs=0.002)


def test_the_margin_loss_worked_by_hand():
    values = torch.tensor([[3.0, 1], [3, 2.75], [1, 3]])
    assert margin_loss(values, torch.zeros(3, dtype=torch.int64), 0.5).item() == pytest.approx((0 + 0.25 + 2.5) / 3)
