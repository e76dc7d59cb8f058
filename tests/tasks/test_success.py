"""Whether a task has a success is a fact of the task, and not a guess from how its episodes happened to end."""

import gymnasium
import pytest

import ramcade
from ramcade.tasks.resolve import configure, resolve
from tests.search.trial import GAME

pytestmark = pytest.mark.filterwarnings("ignore:.*episodes were identical")


class Endless(gymnasium.Env):
    """Never terminates, so its time limit ends every episode."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, info=None):
        self.info = info or {}

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, self.info


@pytest.fixture
def endless():
    def register(reward_threshold=None, **arguments):
        gymnasium.register("Endless-v0", Endless, reward_threshold, max_episode_steps=3, kwargs=arguments)
        return "Endless-v0"

    yield register
    gymnasium.registry.pop("Endless-v0", None)


def evaluate(game, **options):
    return ramcade.evaluate(lambda _: 0, 2, game=game, **options)


def assert_has_no_goal(game, **options):
    assert not resolve(configure(game)).has_success
    result = evaluate(game, **options)
    assert not result.has_success
    assert "success" not in repr(result)
    return result


def assert_missed_its_goal(game, **options):
    result = evaluate(game, **options)
    assert {episode.outcome.ending for episode in result.episodes} == {"time_limit"}
    assert result.has_success
    assert repr(result).startswith("0% success")


def test_blackjack_has_no_goal():
    assert_has_no_goal("Blackjack-v1")


def test_an_env_that_only_truncates_has_no_goal(endless):
    assert_has_no_goal(endless())


def test_a_game_file_without_success_has_no_goal_even_if_its_episodes_fail(tmp_path):
    text = GAME.replace('success = "mode >= 5"', "").replace("mode in (3, 4)", "x > 50")
    (tmp_path / "game.toml").write_text(text)
    result = assert_has_no_goal(tmp_path / "game.toml")
    assert {episode.outcome.ending for episode in result.episodes} == {"failure"}


def test_an_env_that_reports_no_success_at_its_time_limit_has_a_goal(endless):
    assert_missed_its_goal(endless(info={"is_success": False}))


def test_an_env_with_a_reward_threshold_has_a_goal(endless):
    game = endless(reward_threshold=4)
    assert resolve(configure(game)).has_success
    assert_missed_its_goal(game)


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("cavern", {"max_frames": 12}),
        ("treechop", {"max_frames": 2, "actions": "basic", "obs": "compact"}),
        ("MountainCar-v0", {"env": {"max_episode_steps": 2}}),
    ],
)
def test_a_goal_counts_even_if_no_episode_comes_near_it(game, options):
    assert resolve(configure(game)).has_success
    assert_missed_its_goal(game, **options)
