import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import ramcade

# It reads both controllers for ever, into $00 and $01. A is the highest bit.
PROGRAM = bytes.fromhex("A901 8D1640 A900 8D1640 A208 AD1640 4A 2602 AD1740 4A 2603 CA D0F1 A502 8500 A503 8501 4C0080")
GAME = """
format = 1
console = "nes"
rom = "pads.nes"
frame_skip = 2
[actions]
default = ["none", "A", "B"]
[variables]
first = "u8(0)"
second = "u8(1)"
[episode]
failure = "first == 64 and second == 64"
max_frames = 20
[rewards.default]
held = { value = "first == 128" }
[rewards.player_2]
held = { value = "second == 128", weight = 10 }
[starts.play]
script = [{ frames = 2 }]
"""


@pytest.fixture
def game(tmp_path):
    vectors = bytes.fromhex("0080") * 3
    (tmp_path / "pads.nes").write_bytes(b"NES\x1a\x01".ljust(16, b"\0") + PROGRAM.ljust(0x4000 - 6, b"\0") + vectors)
    (tmp_path / "pads.toml").write_text(GAME)
    return tmp_path / "pads.toml"


def test_each_player_has_a_controller_and_a_reward(game):
    env = ramcade.make_parallel(game)
    env.reset(seed=0)
    observations, rewards, _, _, infos = env.step({"player_1": 1, "player_2": 2})
    assert (
        observations["player_2"][:2].tolist() == [infos["player_1"]["first"], infos["player_1"]["second"]] == [128, 64]
    )
    assert rewards == {"player_1": 2, "player_2": 0}
    assert env.step({"player_1": 0, "player_2": 1})[1] == {"player_1": 0, "player_2": 20}
    assert env.step({"player_1": 2, "player_2": 2})[2] == {"player_1": True, "player_2": True}
    assert env.agents == []


@pytest.mark.parametrize(("second_reward", "expected"), [("opposite", -2), ("same", 2), ("default", 2)])
def test_the_second_reward_can_follow_the_first(game, second_reward, expected):
    env = ramcade.make_parallel(game, second_reward=second_reward)
    env.reset()
    assert env.step({"player_1": 1, "player_2": 0})[1] == {"player_1": 2, "player_2": expected}


def test_it_passes_pettingzoos_own_tests(game):
    parallel_api_test(ramcade.make_parallel(game), num_cycles=30)
    parallel_seed_test(lambda: ramcade.make_parallel(game, idle=5), num_cycles=5)


@pytest.mark.parametrize(
    ("name", "message"),
    [("cavern", r"no \[rewards.player_2\]"), ("meadow", "no second controller"), ("CartPole-v1", "two controllers")],
)
def test_a_game_that_is_not_for_two_is_refused(name, message):
    with pytest.raises(ramcade.RamcadeError, match=message):
        ramcade.make_parallel(name)
