import numpy as np

from ramcade.envs.curriculum import LOOKAHEAD, PROOF, REACH, Curriculum, Route

LANES = 200


def route(cells, start=0, success=True):
    """Each snapshot is the number of its step."""
    return Route(start, np.arange(len(cells) + 1), 1, np.array(cells), success)


def place_all(curriculum, start=0):
    placed = [curriculum.place(lane, start, np.array([lane])) for lane in range(LANES)]
    return np.array([0 if snapshot is None else snapshot[0] for snapshot in placed])


def test_episodes_begin_near_the_end_and_move_back_on_success():
    curriculum = Curriculum([route(range(100))], LANES, backward=True, guide=0)
    steps = place_all(curriculum)
    assert (steps.min(), steps.max()) == (100 - REACH, 99)
    assert curriculum.judge(steps.argmin(), success=False)
    assert curriculum.left == 1
    for _ in range(5):
        place_all(curriculum)
        for lane in range(LANES):
            curriculum.judge(lane, success=True)
    assert curriculum.left == 0
    assert 70 < np.count_nonzero(place_all(curriculum)) < 130  # the others begin at the true start


def test_following_the_way_well_past_the_frontier_moves_it():
    curriculum = Curriculum([route(range(1000))], LANES, backward=True, guide=0)
    curriculum.load_state(curriculum.state() | {"frontiers": np.array([500])})
    steps, lefts = place_all(curriculum), []
    for step in range(REACH + PROOF):
        curriculum.follow(steps + step)
        lefts.append(curriculum.left)
    assert lefts[PROOF - 1] == 0.5
    assert lefts[-1] < 0.49


def test_the_way_is_paid_once_and_only_in_order():
    curriculum = Curriculum([route([7, 7, 8, 9, 8, *range(100, 200)])], 1, backward=False, guide=0.5)
    assert curriculum.place(0, 0, np.array([0])) is None
    visits = [7, 7, 5, 8, 9, 100 + LOOKAHEAD, 100]  # the loop through 9 is cut, and the sixth is too far ahead
    assert [curriculum.follow(np.array([cell]))[0] for cell in visits] == [1, 0, 0, 1.5, 0, 0, 0.5]


def test_an_episode_takes_only_a_route_of_its_own_start():
    curriculum = Curriculum([route(range(100), start=1)], LANES, backward=True, guide=1)
    assert not place_all(curriculum, start=0).any()
    assert not curriculum.follow(np.zeros(LANES, int)).any()
    assert not curriculum.judge(0, success=True)
    assert curriculum.left == 1
    assert place_all(curriculum, start=1).all()


def test_all_of_a_route_that_failed_is_open_at_once():
    steps = place_all(Curriculum([route(range(100), success=False)], LANES, backward=True, guide=0))
    assert set(steps // 10) == set(range(10))
