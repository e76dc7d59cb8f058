import math

import numpy as np
import pytest

import ramcade
from tests.agents.tiny import build, cue_accuracy, loss_of, run_iterations


def test_the_loss_and_its_gradient_worked_by_hand():
    agent = build("a2c", hidden=[], value_weight=0.5, entropy=0.1)
    # The advantages normalise to 1 and -1. A2C has no probability ratio, so the old probabilities must not matter.
    loss = loss_of(
        agent, [0.75, 0.25], 1, actions=[0, 1], old_probabilities=[0.1, 0.9], advantages=[7, 1], returns=[2, 4]
    )

    policy_loss = -(math.log(0.75) - math.log(0.25)) / 2
    value_loss = (1**2 + 3**2) / 2
    entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    assert loss.statistics == pytest.approx({"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy})

    # By the first logit: log p(0) has the slope 0.25, log p(1) has -0.75, and the entropy has -0.75 * 0.25 * log 3.
    slope = -(0.25 + 0.75) / 2 + 0.1 * 0.75 * 0.25 * math.log(3)
    assert loss.logit_gradients.sum(axis=0).tolist() == pytest.approx([slope, -slope], rel=1e-5)
    assert loss.value_gradients.sum() == pytest.approx(0.5 * (2 * (1 - 2) + 2 * (1 - 4)) / 2)


def test_it_learns_to_follow_a_cue():
    agent = build("a2c", "tiny/Cue-v0", envs=8, discount=0)
    run_iterations(agent, 1)
    assert cue_accuracy(agent) == 1


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    whole = ramcade.train("CartPole-v1", "a2c", steps=4000, validation_episodes=0, out=tmp_path / "whole")
    halves = ramcade.resume(
        ramcade.train("CartPole-v1", "a2c", steps=2000, validation_episodes=0, out=tmp_path / "halves"), steps=4000
    )
    np.testing.assert_equal(ramcade.load(whole).weights, ramcade.load(halves).weights)


@pytest.mark.slow
def test_it_beats_random_play_on_a_console_game(tmp_path):
    def training_returns(agent, steps):
        run = ramcade.train("cavern", agent, steps=steps, patience=120, out=tmp_path / agent, quiet=True)
        return np.array([episode["return"] for episode in run.episodes()])

    learned, random = training_returns("a2c", 24_000)[-100:], training_returns("random", 8000)
    standard_error = math.sqrt(learned.var() / len(learned) + random.var() / len(random))
    assert learned.mean() > random.mean() + 4 * standard_error
