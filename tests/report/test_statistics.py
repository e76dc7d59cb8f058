import numpy as np
import pytest

from ramcade.report.statistics import Series, aligned, interval, iqm, moving_mean


@pytest.mark.parametrize(
    ("values", "expected"), [([7], 7), ([1, 2, 9], 4), ([100, 2, 3, -50], 2.5), ([8, 1, 2, 3, 4, 5, 6, 700], 4.5)]
)
def test_the_iqm_drops_a_quarter_from_each_end(values, expected):
    assert iqm(values) == expected


def test_the_interval_is_that_of_the_exact_bootstrap():
    # The mean of three draws from 0, 0, 3 is 0 with chance 8/27 and 3 with chance 1/27; both exceed 2.5%.
    assert interval([0, 3, 0]).tolist() == [0, 3]
    # Of eight draws from seven zeros and an 8, three or more are 8 with chance 6.7%, and four or more with 1.1%.
    assert interval([0] * 7 + [8]).tolist() == [0, 2]


def test_the_interval_usually_holds_the_true_centre():
    low, high = interval(np.random.default_rng(0).normal(size=(20, 300)))
    assert 0.9 <= np.mean((low < 0) & (high > 0)) <= 0.98


def test_a_moving_mean_begins_with_what_there_is():
    assert moving_mean(Series(np.arange(5.0), np.array([2.0, 4, 6, 8, 1])), 3).values.tolist() == [2, 3, 4, 6, 5]


def test_seeds_are_compared_only_as_far_as_all_of_them_got():
    short, long, empty = (np.array(steps, float) for steps in ([10, 30], [0, 20, 90], []))
    steps, values = aligned([Series(short, short), Series(long, 2 * long), Series(empty, empty)])
    assert (steps[0], steps[-1]) == (10, 30)
    assert np.allclose(values, [steps, 2 * steps])
