import pytest

from ramcade.games.game import LIBRARY
from ramcade.games.rules.runtime import FAILURE, SUCCESS
from tests.games.made_up_ram import play


def paid(term, *xs, flags=()):
    """What a term pays as x takes these values."""
    frames = [{0: x % 256, 1: x // 256, 2: flag} for x, flag in zip(xs, flags or [0] * len(xs), strict=True)]
    return play(f"[variables]\nx = 'u16le(0)'\nflag = 'u8(2)'\n[rewards.default]\nterm = {{ {term} }}", frames)[0]


def test_each_kind_pays_as_documented():
    assert paid("change = 'x', weight = 2", 5, 8, 6, 9) == [6, -4, 6]
    assert paid("gain = 'x'", 5, 8, 6, 9) == [3, 0, 3]
    assert paid("record = 'x'", 5, 8, 6, 9) == [3, 0, 1]
    assert paid("event = 'x > 6'", 5, 8, 7, 6, 9) == [1, 0, 0, 1]
    assert paid("value = 'x'", 5, 8, 6) == [8, 6]


def test_a_score_held_at_the_start_pays_nothing():
    assert paid("gain = 'x'", 500, 500) == paid("record = 'x'", 500, 500) == paid("event = 'x'", 500, 500) == [0]


@pytest.mark.parametrize("kind", ["change", "gain", "record"])
def test_a_counter_that_rolls_over_pays_its_true_rise(kind):
    assert paid(f"{kind} = 'x', wrap = 10000", 9990, 10, 15) == [20, 5]


@pytest.mark.parametrize("kind", ["change", "gain", "record"])
def test_a_jump_pays_nothing_and_play_goes_on_from_it(kind):
    assert paid(f"{kind} = 'x', max_jump = 30", 1274, 252, 254) == [0, 2]


def test_a_mask_hides_the_reset_at_either_edge():
    assert paid("change = 'x', when = 'flag'", 5, 6, 0, 50, 51, flags=[1, 1, 0, 1, 1]) == [1, 0, 0, 1]


def test_waypoints_pay_the_fall_in_distance_and_turn_at_each_target():
    term = "waypoints = [[8], [2]], position = ['x'], bonus = 10"
    assert paid(term, 5, 4, 7, 8, 6, 2, 1) == [-1, 3, 11, 2, 14, 0]
    assert paid(term + ", advance = 'flag'", 5, 8, 9, 9, 8, flags=[0, 0, 0, 1, 1]) == [3, -1, 10, 1]


def test_a_flag_that_lasts_one_frame_of_four_ends_the_episode_and_its_pay():
    text = "[episode]\nfailure = 'u8(0)'\n[rewards.default]\nx = { change = 'u8(1)' }"
    assert play(text, [{}, {1: 1}, {0: 1, 1: 2}, {0: 0, 1: 50}, {}], skip=4)[:2] == ([2], FAILURE)


MARIO = (LIBRARY / "mario.toml").read_text()
PLAYING = {0x770: 1, 0x772: 3, 0x0E: 8, 0xB5: 1, 0x6D: 11, 0x86: 184}
BACK_TO_ZERO = {0x6D: 0, 0x86: 0, 0x772: 0}


@pytest.mark.parametrize("skip", [1, 4])
def test_marios_flag_and_death_are_paid_once_and_the_reset_after_them_is_not(skip):
    rewards, ending, _ = play(MARIO, [PLAYING, {0x86: 186}, {0x0E: 4}, BACK_TO_ZERO | {0x75C: 1}, {}], skip)
    assert (sum(rewards), ending) == (5.02, SUCCESS)
    rewards, ending, _ = play(MARIO, [PLAYING, {}, {0x0E: 11}, BACK_TO_ZERO, {}], skip)
    assert (sum(rewards), ending) == (-0.5, FAILURE)


def test_walking_a_maze_loop_again_earns_nothing():
    again = [{0x6D: 7}, {0x86: 190}, {0x86: 200}]
    assert sum(play(MARIO, [PLAYING, *again])[0]) == 0
