import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import ramcade
from ramcade import RamcadeError, RamcadeWarning


class Echo(gymnasium.Env):
    """Observes at random, notes its actions, and ends after three steps."""

    def __init__(self, observations=None, actions=None, reward=1.0, info=None, seeded=True):
        self.observation_space = observations or spaces.Box(0, 1, (2,))
        self.action_space = spaces.Discrete(2) if actions is None else actions
        self.reward, self.info, self.seeded = reward, info or {}, seeded

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed if self.seeded else None)
        self.taken = []
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.taken.append(action)
        return self.observation_space.sample(), self.reward, len(self.taken) == 3, False, self.info


@pytest.fixture
def echo():
    def register(threshold=None, **arguments):
        gymnasium.register("Echo-v0", Echo, reward_threshold=threshold, kwargs=arguments)
        return "Echo-v0"

    yield register
    gymnasium.registry.pop("Echo-v0", None)


def ending_of(game, actions, **arguments):
    env = ramcade.make(game, env=arguments)
    env.reset(seed=0)
    *_, terminated, truncated, info = [env.step(action) for action in actions][-1]
    return info["ending"], terminated, truncated


@pytest.mark.parametrize("game", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_an_episode_is_the_one_that_gymnasium_gives_for_its_seed(game):
    ours, theirs = ramcade.make(game), gymnasium.make(game)
    for seed in range(5):
        assert np.array_equal(ours.reset(seed=seed)[0], theirs.reset(seed=seed)[0])
        over = False
        while not over:
            mine, expected = ours.step(1), theirs.step(1)
            assert np.array_equal(mine[0], expected[0]) and mine[1:4] == expected[1:4]
            over = mine[2] or mine[3]


def test_endings_tell_success_failure_and_the_limit_apart():
    lake = {"is_slippery": False}
    assert ending_of("FrozenLake-v1", [1, 1, 2, 2, 1, 2], **lake) == ("success", True, False)
    assert ending_of("FrozenLake-v1", [1, 2], **lake) == ("failure", True, False)
    assert ending_of("FrozenLake-v1", [0, 0], max_episode_steps=2, **lake) == ("time_limit", False, True)
    assert ending_of("FrozenLake-v1", [1, 2], max_episode_steps=2, **lake) == ("failure", True, False)


def test_a_classic_env_succeeds_at_its_goal_whatever_its_arguments():
    assert ending_of("CartPole-v1", [0, 1, 0], max_episode_steps=3) == ("success", False, True)
    assert ending_of("CartPole-v1", [0] * 11) == ("failure", True, False)
    assert ending_of("CliffWalking-v1", [0, *[1] * 11, 2]) == ("success", True, False)
    assert ending_of("MountainCar-v0", [0], max_episode_steps=1) == ("time_limit", False, True)
    rewarded_for_holes = {"is_slippery": False, "reward_schedule": (0, 5, 0)}
    assert ending_of("FrozenLake-v1", [1, 2], **rewarded_for_holes) == ("failure", True, False)


@pytest.mark.parametrize(("threshold", "ending"), [(3, "success"), (4, "failure"), (None, "terminated")])
def test_any_other_env_is_judged_by_its_reward_threshold_if_it_has_one(echo, threshold, ending):
    assert ending_of(echo(threshold), [0, 0, 0]) == (ending, True, False)


@pytest.mark.parametrize(("said", "ending"), [(True, "success"), (False, "failure")])
def test_an_env_may_say_what_success_is(echo, said, ending):
    assert ending_of(echo(info={"is_success": said}), [0, 0, 0])[0] == ending


def test_an_env_with_no_limit_gets_one():
    assert ramcade.make_vec("CliffWalking-v1").backend.instances[0].env.spec.max_episode_steps == 10_000


@pytest.mark.parametrize(
    ("game", "arguments", "message"),
    [
        ("FrozenLake-v0", {}, "retired FrozenLake-v0. Use its successor, FrozenLake-v1"),
        ("gymnasium:CliffWalking-v0", {}, "successor, gymnasium:CliffWalking-v1"),
        ("FrozenLake-v9", {}, "`v1`"),
        ("frozenlake-v1", {}, "Did you mean: `FrozenLake`"),
        ("no_such_module:Maze-v0", {}, "needs the module no_such_module"),
        ("maze.py:Maze-v0", {}, "Write maze:Maze-v0"),
        ("FrozenLake-v1", {"map_name": None}, r"""never saw.*'env.desc=\["S"""),
        ("FrozenLake-v1", {"is_slipery": False}, "Did you mean 'is_slippery'"),
        ("FrozenLake-v1", {"is_slippery": "no"}, "must be true or false, not 'no'"),
        ("FrozenLake-v1", {"map_name": "5x5"}, "refuses the arguments.*5x5"),
        ("FrozenLake-v1", {"max_episode_steps": 0}, "refuses the arguments"),
        ("FrozenLake-v1", {"render_mode": "human"}, "ramcade watch"),
    ],
)
def test_what_cannot_be_made_is_refused_with_the_cause(game, arguments, message):
    with pytest.raises(RamcadeError, match=message):
        ramcade.make(game, env=arguments)


def test_a_refused_env_leaves_no_run_behind(cli, tmp_path):
    result = cli("train", "Pendulum-v1", "--agent", "dqn", "--out", "run")
    assert (result.status, list(tmp_path.iterdir())) == (2, [])


def test_actions_that_do_not_count_from_zero_reach_the_env_as_its_own(echo):
    game = echo(actions=spaces.Discrete(3, start=-1))
    envs = ramcade.make_vec(game)
    envs.reset(seed=0)
    envs.step([0])
    assert envs.backend.instances[0].env.unwrapped.taken == [-1]
    assert ramcade.evaluate(lambda _: -1, 1, game=game).best.actions.tolist() == [-1] * 3


@pytest.mark.parametrize(("space", "last"), [(spaces.MultiDiscrete([2, 3]), [1, 2]), (spaces.MultiBinary(2), [1, 1])])
def test_multidiscrete_and_multibinary_actions_are_flattened(echo, space, last):
    game = echo(actions=space)
    envs = ramcade.make_vec(game)
    envs.reset(seed=0)
    index = envs.single_action_space.n - 1
    envs.step([index])
    assert envs.backend.instances[0].env.unwrapped.taken[0].tolist() == last
    assert ramcade.evaluate(lambda _: last, 1, game=game).best.actions.tolist() == [index] * 3


def test_too_many_combinations_are_refused(echo):
    with pytest.raises(RamcadeError, match="combine in"):
        ramcade.make(echo(actions=spaces.MultiBinary(60)))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=5),
        spaces.MultiBinary(3),
        spaces.Box(0, 1, (), np.float64),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
        spaces.Dict(at=spaces.Discrete(3), inner=spaces.Dict(speed=spaces.Box(0, 1, (2,)))),
    ],
    ids=str,
)
@pytest.mark.parametrize("stack", [1, 2])
def test_any_observation_of_fixed_size_can_be_learned_from(echo, space, stack, tmp_path):
    game = echo(observations=space)
    env = ramcade.make(game, stack=stack)
    assert env.reset(seed=0)[0] in env.observation_space
    run = ramcade.train(game, steps=16, envs=2, horizon=8, stack=stack, out=tmp_path, quiet=True)
    result = ramcade.evaluate(run, 1, trace=True)
    assert result.returns == [3]
    assert str(result.traces[0]).count("observation") == 3


def test_an_observation_of_no_fixed_size_is_refused(echo):
    with pytest.raises(RamcadeError, match="no fixed size"):
        ramcade.make(echo(observations=spaces.Sequence(spaces.Discrete(2))))


def test_a_reward_that_is_no_number_is_refused(echo):
    with pytest.raises(RamcadeError, match="reward of nan"):
        ending_of(echo(reward=float("nan")), [0])


@pytest.mark.parametrize(
    ("space", "step", "message"),
    [
        (spaces.Discrete(2), lambda: (0, 0, False, {}), r"expected 5, got 4\). reset must return"),
        (spaces.Discrete(2), lambda: 1 / 0, r"raised ZeroDivisionError.*\(test_gym_backend.py, line \d+\)"),
        (spaces.Discrete(2), lambda: (2, 0, False, False, {}), r"observed 2, which is not in .*Discrete\(2\)"),
        (spaces.Box(0, 1, (3,)), lambda: ([0, 0], 0, False, False, {}), r"observed \[0, 0\], which is not in"),
        (spaces.Dict(at=spaces.Discrete(2)), lambda: ({"x": 0}, 0, False, False, {}), "observed {'x': 0}"),
    ],
)
def test_a_faulty_env_is_told_its_fault(echo, monkeypatch, space, step, message):
    monkeypatch.setattr(Echo, "step", lambda self, action: step())
    with pytest.raises(RamcadeError, match=message):
        ending_of(echo(observations=space), [0])


@pytest.mark.filterwarnings("error::ramcade.RamcadeWarning")
def test_a_restored_batch_goes_on_as_the_stored_one_does():
    first, second = (ramcade.make_vec("CartPole-v1", 3, stack=2) for _ in range(2))
    actions = np.random.default_rng(0).integers(2, size=(80, 3))
    first.reset(seed=0)
    for row in actions[:40]:
        first.step(row)
    second.load_state_dict(first.state_dict())
    for row in actions[40:]:
        np.testing.assert_equal(first.step(row)[:4], second.step(row)[:4])


@pytest.mark.parametrize("stack", [1, 2])
def test_an_env_that_ignores_its_seed_is_noticed_on_restoring(echo, stack):
    envs = ramcade.make_vec(echo(seeded=False), stack=stack)
    envs.reset(seed=0)
    with pytest.warns(RamcadeWarning, match="does not repeat itself"):
        envs.load_state_dict(envs.state_dict())


def test_drawing_without_pygame_gives_the_install_command(monkeypatch):
    env = ramcade.make("FrozenLake-v1", render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (256, 256, 3)
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(RamcadeError, match=r"pip install '\.\[toys\]'"):
        env.render()


def test_an_env_that_draws_nothing_cannot_be_watched(echo):
    with pytest.raises(RamcadeError, match="draws no picture"):
        ramcade.watch(lambda _: 0, game=echo(), episodes=1)
