import numpy as np
import pytest

from ramcade.report.statistics import (
    MAX_KEPT_POINTS,
    Curve,
    align_seeds,
    confidence_interval,
    iqm,
    moving_average,
    summarise_metrics,
    summarise_returns,
)


@pytest.mark.parametrize(
    ("values", "expected"), [([7], 7), ([1, 2, 9], 4), ([100, 2, 3, -50], 2.5), ([8, 1, 2, 3, 4, 5, 6, 700], 4.5)]
)
def test_the_iqm_drops_a_quarter_from_each_end(values, expected):
    assert iqm(values) == expected


def test_the_interval_is_that_of_the_exact_bootstrap():
    # The mean of three draws from 0, 0, 3 is 0 with probability 8/27 and 3 with probability 1/27; both exceed 2.5%.
    assert confidence_interval([0, 3, 0]).tolist() == [0, 3]
    # Of eight draws from seven zeros and an 8, three or more are 8 with probability 6.7%, and four or more with 1.1%.
    assert confidence_interval([0] * 7 + [8]).tolist() == [0, 2]


def test_the_interval_usually_holds_the_true_centre():
    low, high = confidence_interval(np.random.default_rng(0).normal(size=(20, 300)))
    assert 0.9 <= np.mean((low < 0) & (high > 0)) <= 0.98


def test_a_moving_average_begins_with_what_there_is():
    assert moving_average(Curve(np.arange(5.0), np.array([2.0, 4, 6, 8, 1])), 3).values.tolist() == [2, 3, 4, 6, 5]


def test_seeds_are_compared_only_as_far_as_all_of_them_got():
    short, long, empty = (np.array(steps, float) for steps in ([10, 30], [0, 20, 90], []))
    steps, values = align_seeds([Curve(short, short), Curve(long, 2 * long), Curve(empty, empty)])
    assert (steps[0], steps[-1]) == (10, 30)
    assert np.allclose(values, [steps, 2 * steps])


@pytest.mark.parametrize(("count", "tolerance"), [(700, 1e-9), (20_000, 0.5)])
def test_the_summarised_curve_is_that_of_the_whole_log(count, tolerance):
    steps = 10.0 * np.arange(count)
    returns = np.linspace(0, 100, count) + np.random.default_rng(0).normal(size=count)
    summary = summarise_returns({"steps": step, "return": value} for step, value in zip(steps, returns, strict=True))
    assert (summary.count, summary.best, summary.mean) == (count, returns.max(), pytest.approx(returns.mean()))
    for window, curve in summary.smoothed.items():
        assert len(curve.steps) <= MAX_KEPT_POINTS
        whole = align_seeds([moving_average(Curve(steps, returns), window)])
        assert np.abs(align_seeds([curve]).values - whole.values).max() < tolerance


def test_the_greatest_q_keeps_the_action_of_its_own_row():
    rows = [{"steps": 1, "max_q": 1}, {"steps": 2, "max_q": 9, "max_q_action": 3}, {"steps": 3, "max_q": None}]
    summary = summarise_metrics(rows)
    assert (summary.max_q_row["max_q_action"], summary.last["steps"]) == (3, 3)
