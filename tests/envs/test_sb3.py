import numpy as np
import pytest
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env

import ramcade
from ramcade.envs.sb3 import SB3VecEnv


def test_it_steps_and_ends_as_stable_baselines3s_own_batch_does():
    arguments = {"is_slippery": False, "max_episode_steps": 7}
    ours = SB3VecEnv(ramcade.make_vec("FrozenLake-v1", 4, env=arguments))
    theirs = make_vec_env("FrozenLake-v1", 4, env_kwargs=arguments)
    assert ours.reset().tolist() == theirs.reset().tolist()
    truncations = set()
    for actions in np.random.default_rng(0).integers(4, size=(100, 4)):
        (*mine, my_infos), (*expected, their_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(mine, expected)
        for env_id in np.flatnonzero(mine[2]):
            mine_info, their_info = my_infos[env_id], their_infos[env_id]
            for key in ("terminal_observation", "TimeLimit.truncated"):
                assert mine_info[key] == their_info[key]
            assert [mine_info["episode"][key] for key in "rl"] == [their_info["episode"][key] for key in "rl"]
            truncations.add(mine_info["TimeLimit.truncated"])
    assert truncations == {True, False}


def test_a_seed_holds_for_one_reset():
    envs = SB3VecEnv(ramcade.make_vec("CartPole-v1", 2))
    firsts = []
    for _ in range(2):
        envs.seed(3)
        firsts.append(envs.reset().tolist())
    assert firsts[0] == firsts[1] != envs.reset().tolist()


def test_the_info_of_an_ending_holds_the_variables_of_the_episode_that_ended():
    envs = SB3VecEnv(ramcade.make_vec("cavern", 2, obs="ram+features", patience=60, render_mode="rgb_array"))
    envs.reset()
    start, ended = envs.reset_infos[0]["x"], [False]
    while not ended[0]:
        _, _, ended, infos = envs.step(np.zeros(2, int))
    assert infos[0]["x"] > start == envs.reset_infos[0]["x"]
    assert infos[0]["terminal_observation"]["ram"].shape == (2048,)
    assert envs.render().shape == (480, 256, 3)
    with pytest.raises(ramcade.RamcadeError, match="change together"):
        envs.set_attr("render_mode", None, indices=0)


def test_another_autoreset_mode_is_refused():
    with pytest.raises(ramcade.RamcadeError, match="needs same-step autoreset"):
        SB3VecEnv(ramcade.make_vec("CartPole-v1", autoreset_mode="NextStep"))


def test_one_env_passes_stable_baselines3s_check():
    check_env(ramcade.make("cavern", obs="features"))
