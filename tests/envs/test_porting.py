"""What scripts for other emulators' envs call, and saving an env's state."""

import copy

import gymnasium
import numpy as np
import pytest

import ramcade

GAMES = [
    ("cavern", {"stack": 2, "sticky": 0.25, "idle": 30}),
    ("meadow", {}),
    ("atari-breakout", {}),
    ("treechop", {"obs": "compact", "actions": "basic"}),
    ("Taxi-v4", {}),
    ("Pendulum-v1", {}),
]


def play(env, actions):
    return [env.step(action) for action in actions]


@pytest.mark.parametrize(("game", "options"), GAMES, ids=[game for game, _ in GAMES])
def test_a_state_and_a_deep_copy_go_on_as_the_env_does(game, options):
    with ramcade.make(game, **options) as env:
        env.reset(seed=3)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(12)]
        observation = play(env, actions)[-1][0]
        state, twin = env.get_state(), copy.deepcopy(env)
        expected = play(env, actions)
        with twin:
            np.testing.assert_equal(play(twin, actions), expected)
        for _ in range(2):
            np.testing.assert_equal(env.set_state(state), observation)
            np.testing.assert_equal(play(env, actions), expected)


def test_the_state_of_one_console_goes_to_every_env_of_a_batch():
    env, envs = ramcade.make("cavern"), ramcade.make_vec("cavern", 3)
    env.reset(seed=0)
    play(env, [0] * 5)
    envs.set_state(env.get_state())
    observations = envs.step([0, 1, 0])[0]
    np.testing.assert_equal(observations[[0, 2]], [env.step(0)[0]] * 2)
    with pytest.raises(ramcade.RamcadeError, match="of 3 envs"):
        env.set_state(envs.get_state())
    with pytest.raises(ramcade.RamcadeError, match="another game or other options"):
        ramcade.make("cavern", frame_skip=1).set_state(env.get_state())


def test_a_state_that_replay_could_not_reach_is_refused():
    env = ramcade.make("CartPole-v1")
    env.reset(options={"low": 0.1, "high": 0.1})
    with pytest.raises(ramcade.RamcadeError, match="leaves out reset's options"):
        env.get_state()


def test_a_script_for_gym_super_mario_bros_finds_its_names(mario):
    movement = [["NOOP"], ["right"], ["right", "A", "B"]]
    env = gymnasium.make("ramcade/mario-v0", actions=movement, obs="ram")
    observation, info = env.reset(seed=0)
    assert env.unwrapped.get_action_meanings() == ["NOOP", "right", "right A B"]
    np.testing.assert_equal(env.unwrapped.ram, observation)
    env.unwrapped.ram[0x75A] = 7
    assert (info["lives"], copy.deepcopy(env).step(0)[-1]["lives"]) == (2, 7)


def test_a_script_for_ale_or_minerl_finds_its_names():
    with ramcade.make("atari-breakout", actions=["none", "A", "A+right+up"]) as env:
        assert env.get_action_meanings() == ["NOOP", "FIRE", "UPRIGHTFIRE"]
    env = ramcade.make("obtain-diamond")
    observation, _ = env.reset(seed=0)
    action = env.action_space.noop()
    assert action in env.action_space
    np.testing.assert_equal(env.step(action)[0], observation)
    assert not hasattr(env, "ram")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("SuperMarioBros-4-2-v0", "`mario --start 4-2`"),
        ("SuperMarioBros-v3", "`mario --start power-on`"),
        ("SuperMarioBrosRandomStages-v0", "`mario --start all`"),
        ("MineRLTreechop-v0", "`treechop`"),
        ("BreakoutNoFrameskip-v4", "`atari-breakout --frame-skip 1`"),
        ("PongNoFrameskip-v4", "`atari-pong --frame-skip 1`"),
        ("IceClimber-Nes-v0", "`retro:IceClimber-Nes-v0`"),
    ],
)
def test_another_packages_id_gets_an_error_that_names_ours(cli, monkeypatch, theirs, ours):
    monkeypatch.delitem(gymnasium.registry, theirs, raising=False)
    for command in ("train", "info"):
        assert ours in cli(command, theirs).err
