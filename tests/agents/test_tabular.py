from itertools import pairwise

import gymnasium
import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.agents.planning import PlannerSettings, ValueIteration
from ramcade.agents.tabular import MonteCarlo, QLearning, Sarsa, TabularSettings, Transition
from ramcade.policies.spec import input_specs

LAKE = "FrozenLake-v1"
PLANNERS = ["value-iteration", "policy-iteration"]


def table(run):
    return ramcade.load(run).weights["actor.values"]


def learner(kind, count=1, env=None, **settings):
    envs = ramcade.make_vec(LAKE, count, env=env)
    envs.reset(seed=0)
    return kind(envs, input_specs(envs), TabularSettings(**settings), 0, "cpu")


@pytest.mark.parametrize("agent", PLANNERS)
def test_planning_finds_the_six_steps_on_firm_ice(cli, agent):
    assert cli("train", LAKE, "--agent", agent, "--set", "env.is_slippery=false", "--out", "run").status == 0
    outcome = ramcade.evaluate("run", 1).episodes[0].outcome
    assert (outcome.success, outcome.steps) == (True, 6)
    assert table("run")[0].max() == pytest.approx(0.99**5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "least"),
    [("value-iteration", 0.7), ("policy-iteration", 0.7), ("q-learning", 0.7), ("sarsa", 0.6), ("monte-carlo", 0.6)],
)
def test_slippery_ice_is_crossed_with_default_settings(agent, least, tmp_path):
    run = ramcade.train(LAKE, agent, out=tmp_path, quiet=True)
    assert least <= ramcade.evaluate(run, 2000).success_rate < 0.744 + 0.03


def test_the_table_of_transitions_allows_744_in_a_thousand_within_the_limit():
    envs = ramcade.make_vec(LAKE)
    planner = ValueIteration(envs, input_specs(envs), PlannerSettings.model_construct(discount=1), 0, "cpu")
    values = np.zeros(16)
    for _ in range(100):
        values = planner.bellman_backup(values).max(axis=1)
    assert values[0] == pytest.approx(0.744, abs=0.0005)


@pytest.mark.parametrize("game", ["FrozenLake8x8-v1", "CliffWalking-v1"])
def test_the_planners_agree(game, tmp_path):
    by_values, by_policies = (table(ramcade.train(game, agent, envs=1, out=tmp_path / agent)) for agent in PLANNERS)
    np.testing.assert_allclose(by_values, by_policies, atol=1e-5)
    assert np.ptp(by_values) > 0.5


def test_a_planner_is_done_in_one_iteration_and_stays_done(tmp_path):
    run = ramcade.train(LAKE, "policy-iteration", envs=2, out=tmp_path)
    assert len(ramcade.resume(run, steps=10**6).metrics()) == 1
    assert run.episodes()


@pytest.mark.parametrize(
    ("game", "agent", "settings", "message"),
    [
        ("Blackjack-v1", "value-iteration", {}, "needs a table of transitions"),
        (LAKE, "value-iteration", {"stack": 2}, "Remove --stack"),
        (LAKE, "policy-iteration", {"discount": 1}, "discount"),
        (LAKE, "value-iteration", {"env": {"success_rate": 2}}, "does not fit the env"),
        ("CartPole-v1", "sarsa", {}, "needs discrete observations"),
    ],
)
def test_what_a_table_cannot_hold_is_refused(game, agent, settings, message, tmp_path):
    with pytest.raises(RamcadeError, match=message):
        ramcade.train(game, agent, out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("kind", "terminated", "target"),
    [(QLearning, False, 10), (Sarsa, False, 5.5), (MonteCarlo, False, 5.5)]
    + [(kind, True, 1) for kind in (QLearning, Sarsa, MonteCarlo)],
)
def test_a_truncation_is_bootstrapped_and_a_termination_is_not(kind, terminated, target):
    agent = learner(kind, learning_rate=0.5, discount=0.9)
    agent.q[1] = [10, 5, 0, 0]
    agent.update(0, Transition(0, 2, 1.0, 1, 1, terminated, not terminated))
    assert agent.q[0].tolist() == pytest.approx([0, 0, target / 2, 0])


def test_monte_carlo_learns_from_first_visits_once_the_episode_ends():
    agent = learner(MonteCarlo, learning_rate=1, discount=0.5)
    agent.update(0, Transition(0, 0, 1.0, 1, 0, False, False))
    agent.update(0, Transition(1, 0, 2.0, 0, 0, False, False))
    assert not agent.q.any()
    agent.update(0, Transition(0, 0, 8.0, 5, 0, True, False))
    assert agent.q[:2, 0].tolist() == [4, 6]


def test_steps_join_up_and_never_span_a_reset():
    agent = learner(Sarsa, env={"is_slippery": False, "max_episode_steps": 3})
    steps = []
    agent.update = lambda env_id, step: steps.append(step)
    for _ in range(3):
        agent.train_iteration()
    transitions = gymnasium.make(LAKE, is_slippery=False).unwrapped.P
    for step, following in pairwise(steps):
        if not step.terminated:
            assert step.next_state == transitions[step.state][step.action][0][1]
        if not (step.terminated or step.truncated):
            assert (step.next_state, step.next_action) == (following.state, following.action)
    assert any(step.truncated and step.next_state for step in steps)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["sarsa", "monte-carlo"])
def test_a_resumed_run_ends_with_the_same_table(agent, tmp_path):
    settings = {"envs": 8, "initial_value": 0.5, "quiet": True}
    whole = ramcade.train(LAKE, agent, steps=2000, out=tmp_path / "whole", **settings)
    halves = ramcade.resume(ramcade.train(LAKE, agent, steps=1000, out=tmp_path / "halves", **settings), steps=2000)
    assert np.array_equal(table(whole), table(halves))
    assert np.ptp(table(whole)) > 0
