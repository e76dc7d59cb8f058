import numpy as np

from ramcade.envs.curriculum import LOOKAHEAD, START_WINDOW, STEPS_TO_PASS, DemoCurriculum, DemoTrajectory

NUM_ENVS = 200


def demo(cells, start="a", success=True):
    """Each snapshot is the number of its step."""
    return DemoTrajectory(start, np.arange(len(cells) + 1), 1, np.array(cells), success)


def start_all(curriculum, start="a"):
    snapshots = [curriculum.start_episode(env_id, start, seed=env_id) for env_id in range(NUM_ENVS)]
    return np.array([0 if snapshot is None else snapshot[0] for snapshot in snapshots])


def test_episodes_begin_near_the_end_and_move_back_on_success():
    curriculum = DemoCurriculum([demo(range(100))], NUM_ENVS, backward=True, step_bonus=0)
    steps = start_all(curriculum)
    assert (steps.min(), steps.max()) == (100 - START_WINDOW, 99)
    assert not curriculum.end_episode(steps.argmin(), success=False)
    assert curriculum.remaining == 1
    for _ in range(5):
        start_all(curriculum)
        for env_id in range(NUM_ENVS):
            curriculum.end_episode(env_id, success=True)
    assert curriculum.remaining == 0
    assert 70 < np.count_nonzero(start_all(curriculum)) < 130  # the others begin at the true start


def test_following_a_demonstration_well_past_the_frontier_moves_it():
    curriculum = DemoCurriculum([demo(range(1000))], NUM_ENVS, backward=True, step_bonus=0)
    curriculum.load_state_dict(curriculum.state_dict() | {"frontiers": np.array([500])})
    steps, remaining = start_all(curriculum), []
    for step in range(START_WINDOW + STEPS_TO_PASS):
        curriculum.bonus(steps + step)
        remaining.append(curriculum.remaining)
    assert remaining[STEPS_TO_PASS - 1] == 0.5
    assert remaining[-1] < 0.49


def test_each_cell_earns_its_bonus_once_and_only_in_order():
    curriculum = DemoCurriculum([demo([7, 7, 8, 9, 8, *range(100, 200)])], 1, backward=False, step_bonus=0.5)
    assert curriculum.start_episode(0, "a", seed=0) is None
    visits = [7, 7, 5, 8, 9, 100 + LOOKAHEAD, 100]  # the loop through 9 is cut, and the sixth is too far ahead
    assert [curriculum.bonus(np.array([cell]))[0] for cell in visits] == [1, 0, 0, 1.5, 0, 0, 0.5]


def test_an_episode_takes_only_a_demonstration_of_its_own_start():
    curriculum = DemoCurriculum([demo(range(100), start="b")], NUM_ENVS, backward=True, step_bonus=1)
    assert not start_all(curriculum, start="a").any()
    assert not curriculum.bonus(np.zeros(NUM_ENVS, int)).any()
    assert curriculum.end_episode(0, success=True)
    assert curriculum.remaining == 1
    assert start_all(curriculum, start="b").all()


def test_all_of_a_demonstration_that_failed_is_open_at_once():
    steps = start_all(DemoCurriculum([demo(range(100), success=False)], NUM_ENVS, backward=True, step_bonus=0))
    assert set(steps // 10) == set(range(10))
