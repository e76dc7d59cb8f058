import numpy as np

from ramcade.envs.guide import LOOKAHEAD, SPAN, Guide, follow_all


def guide_of(*routes, first_waypoint=0):
    guide = Guide.empty(1, 0.5)
    for cells in routes:
        guide = guide.with_route(np.array(cells), first_waypoint + 1 + np.arange(len(cells)))
    return guide


def bonuses(guide, visits):
    rewards = np.zeros((len(visits), 1))
    for cell, reward in zip(visits, rewards, strict=True):
        follow_all(guide, np.array([cell]), reward)
    return rewards[:, 0].tolist()


def test_each_cell_earns_its_bonus_once_and_only_in_order():
    guide = guide_of([7, 7, 8, 9, 8, *range(100, 200)])
    visits = [7, 7, 5, 8, 9, 100 + LOOKAHEAD, 100]  # the loop through 9 is cut, and the sixth is too far ahead
    assert bonuses(guide, visits) == [1, 0, 0, 1.5, 0, 0, 0.5]


def test_an_episode_may_change_from_one_route_to_another():
    assert bonuses(guide_of([1, 2, 3, 4], [11, 12, 13, 14]), [1, 12, 2, 3, 14]) == [0.5, 0.5, 0, 0.5, 0.5]


def test_a_route_from_another_start_earns_nothing():
    guide = guide_of([1, 2, 3], first_waypoint=SPAN)
    assert bonuses(guide, [1, 2]) == [0, 0]
    guide.reached[0] = SPAN
    assert bonuses(guide, [1, 2]) == [0.5, 0.5]
