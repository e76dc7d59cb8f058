import numpy as np

import ramcade


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    whole = ramcade.train("CartPole-v1", "a2c", steps=4000, out=tmp_path / "whole")
    halves = ramcade.resume(ramcade.train("CartPole-v1", "a2c", steps=2000, out=tmp_path / "halves"), steps=4000)
    np.testing.assert_equal(ramcade.load(whole).weights(), ramcade.load(halves).weights())


def test_it_begins_to_learn_a_console_game(tmp_path):
    rounds = ramcade.train("cavern", "a2c", steps=12_000, patience=120, out=tmp_path, quiet=True).metrics()
    assert rounds[-1]["mean_return"] > 1.5 * rounds[0]["mean_return"] > 0
