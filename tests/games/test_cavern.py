"""cavern's game file, and through it each kind of reward, from buttons to pay."""

import numpy as np
import pytest

import ramcade
from ramcade.consoles.specs import CONSOLES
from ramcade.games.game import every_action, parse_buttons
from tests.cartridges.plays import winning_play

MINIMAL = [parse_buttons(buttons) for buttons in ("right", "right+A", "up", "left", "left+A")]
FRAME_SKIP = 6


def win(start, **options):
    """The first info, then the reward and the info of each step of the winning play."""
    with ramcade.make("cavern", start=start, **options) as env:
        _, first = env.reset(seed=0)
        steps = [env.step(MINIMAL.index(pad)) for pad in winning_play(start)[::FRAME_SKIP]]
    _, rewards, ended, _, infos = zip(*steps, strict=True)
    assert ended[-1] and not any(ended[:-1])
    assert infos[-1]["success"]
    return first, np.array(rewards), infos


def test_the_trial_is_the_default_start():
    with ramcade.make("cavern") as env:
        _, info = env.reset(seed=0)
    assert (info["room"], info["health"], info["score"]) == (12, 3, 0)


def test_the_default_reward_pays_for_distance_the_ladder_and_the_treasure():
    _, rewards, _ = win("trial")
    assert (rewards >= 0).all()
    assert rewards.sum() == pytest.approx(0.01 * (736 - 40) + 0.02 * 80 + 5, abs=0.03)


def test_height_pays_for_the_highest_footing():
    first, rewards, infos = win("quest", reward="height")
    highest = min(info["y"] for info in infos if info["stance"] != 1)
    assert first["y"] - highest > 2 * 208
    assert rewards.sum() == pytest.approx(0.01 * (first["y"] - highest), abs=0.03)


def test_a_jump_on_the_spot_gains_no_height():
    with ramcade.make("cavern", reward="height", actions=["A"]) as env:
        _, first = env.reset(seed=0)
        steps = [env.step(0) for _ in range(10)]
    assert min(info["y"] for *_, info in steps) < first["y"] - 32
    assert not any(reward for _, reward, *_ in steps)


def test_score_pays_what_the_status_line_shows():
    _, rewards, infos = win("quest", reward="score")
    assert infos[-1]["score"] == 3610
    assert rewards.cumsum() == pytest.approx([0.01 * info["score"] for info in infos])


def test_health_costs_one_for_each_heart_lost():
    assert not win("quest", reward="health")[1].any()
    with ramcade.make("cavern", reward="health") as env:
        env.reset(seed=0)
        rewards, ended = [], False
        while not ended and len(rewards) < 100:
            _, reward, ended, _, info = env.step(0)
            rewards.append(reward)
    assert [reward for reward in rewards if reward] == [-1, -1, -1]
    assert info["ending"] == "failure"


def test_pickups_pay_for_each_item_and_more_for_the_pick():
    _, rewards, infos = win("quest", reward="pickups")
    assert rewards.sum() == infos[-1]["items"] + 5 == 20
    assert rewards[[info["gear"] for info in infos].index(1)] == 6


def test_waypoints_pay_in_every_room_of_the_route_and_lead_left_first():
    _, rewards, infos = win("quest", reward="waypoints")
    rooms = np.array([info["room"] for info in infos])
    assert all(rewards[rooms == room].sum() > 1 for room in range(12))
    with ramcade.make("cavern", start="quest", reward="waypoints") as env:
        env.reset(seed=0)
        assert env.step(0)[1] < 0


def test_features_see_the_floor_and_the_lava_ahead():
    with ramcade.make("cavern", obs="features") as env:
        features, _ = env.reset(seed=0)
    floors, hazards = features[:42].reshape(6, 7), features[51:72].reshape(3, 7)
    assert floors[3].tolist() == [1, 1, 1, 1, 1, 1, 0]
    assert np.argwhere(hazards).tolist() == [[2, 6]]


@pytest.mark.parametrize("player", ["random", "constant"])
def test_the_trial_takes_skill(player):
    actions = every_action(CONSOLES["nes"]) if player == "constant" else "minimal"
    envs = ramcade.make_vec("cavern", 36, threads=1, actions=actions, sticky=0.25, idle=30)
    envs.reset(seed=0)
    rng, endings = np.random.default_rng(0), []
    for _ in range(1800 // FRAME_SKIP):
        _, rewards, ended, cut, _ = envs.step(np.arange(36) if player == "constant" else rng.integers(5, size=36))
        endings += list(rewards[ended | cut] > 4)  # only the treasure pays that much
    envs.close()
    assert len(endings) >= 36
    assert sum(endings) <= (0 if player == "constant" else 3)


@pytest.mark.slow
def test_the_policy_that_ships_wins_the_trial(cli, tmp_path):
    assert ramcade.evaluate("cavern", 20).success_rate >= 0.9
    assert cli("watch", "cavern", "--episodes", 1, "--out", "cavern.mp4").status == 0
    assert (tmp_path / "cavern.mp4").stat().st_size > 10_000
