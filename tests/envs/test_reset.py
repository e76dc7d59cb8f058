import gymnasium
import numpy as np
import pytest

import ramcade
from ramcade import RamcadeError
from ramcade.envs.sb3 import SB3VecEnv
from tests.envs.playing import recording_env

POLE = "CartPole-v1"


def tilted(angle):
    return {"low": angle, "high": angle}


@pytest.mark.parametrize("seed", [np.array([5, 6]), (5, 6), range(5, 7), [np.uint8(5), 6], np.int64(5), np.array(5)])
def test_seeds_may_be_any_integers_in_any_sequence(seed):
    expected = [gymnasium.make(POLE).reset(seed=each)[0] for each in (5, 6)]
    np.testing.assert_equal(ramcade.make_vec(POLE, 2).reset(seed=seed)[0], expected)


def test_one_env_takes_a_numpy_seed():
    np.testing.assert_equal(ramcade.make(POLE).reset(seed=np.int64(5))[0], gymnasium.make(POLE).reset(seed=5)[0])


def test_an_env_whose_seed_is_none_draws_one():
    observations, _ = ramcade.make_vec(POLE, 3).reset(seed=[None, 6, None])
    np.testing.assert_equal(observations[1], gymnasium.make(POLE).reset(seed=6)[0])
    assert len(np.unique(observations, axis=0)) == 3


@pytest.mark.parametrize("seed", [1.5, "7", -1, [1], [1, 2.5], np.zeros((2, 2), int), [1, [2]], 2**63])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(RamcadeError, match="Give one seed or 2"):
        ramcade.make_vec(POLE, 2).reset(seed=seed)


def test_options_reach_a_gymnasium_env_for_the_first_episodes_only():
    assert ramcade.make(POLE).reset(options=tilted(0.125))[0].tolist() == [0.125] * 4
    envs = ramcade.make_vec(POLE, 2, env={"max_episode_steps": 1})
    assert envs.reset(seed=0, options=tilted(0.125))[0].tolist() == [[0.125] * 4] * 2
    assert np.abs(envs.step([0, 0])[0]).max() <= 0.05


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("cavern", {"strat": "x"}, "Unknown reset option 'strat'. Did you mean 'start'"),
        ("treechop", {"start": "x"}, "Unknown reset option 'start'"),
        (POLE, {"reset_mask": np.array([True])}, "reset_mask belongs in the options of a whole vector env"),
        ("cavern", {"reset_mask": np.array([True])}, "Unknown reset option 'reset_mask'"),
        (POLE, "low", "one dictionary of options"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(game, options, message):
    with ramcade.make(game) as env, pytest.raises(RamcadeError, match=message):
        env.reset(options=options)


def test_an_episode_that_would_not_replay_is_not_recorded():
    envs = recording_env(POLE)
    with pytest.raises(RamcadeError, match="cannot keep the reset option 'low'"):
        envs.reset(options=tilted(0.1))
    envs.reset(options={"reset_mask": np.array([True])})


def test_stable_baselines3s_options_hold_for_one_reset():
    envs = SB3VecEnv(ramcade.make_vec(POLE, 2))
    envs.set_options(tilted(0.125))
    assert envs.reset()[:, 0].tolist() == [0.125, 0.125]
    envs.set_options([tilted(0.125), tilted(-0.125)])
    assert envs.reset()[:, 0].tolist() == [0.125, -0.125]
    assert np.abs(envs.reset()).max() <= 0.05


def test_each_console_may_have_its_own_options():
    envs = ramcade.make_vec("cavern", 2, idle=30)
    each = [envs.reset(seed=0, options={"idle": idle})[0][0] for idle in (3, 20)]
    assert not np.array_equal(*each)
    np.testing.assert_equal(envs.reset(seed=0, options=[{"idle": 3}, {"idle": 20}])[0], each)
