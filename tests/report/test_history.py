import numpy as np
import pytest

from ramcade.report.history import MAX_POINTS, summarise_metrics, summarise_returns
from ramcade.report.statistics import Series, aligned, moving_mean


@pytest.mark.parametrize(("count", "tolerance"), [(700, 1e-9), (20_000, 0.5)])
def test_the_summarised_curve_is_that_of_the_whole_log(count, tolerance):
    steps = 10.0 * np.arange(count)
    returns = np.linspace(0, 100, count) + np.random.default_rng(0).normal(size=count)
    summary = summarise_returns({"steps": step, "return": value} for step, value in zip(steps, returns, strict=True))
    assert (summary.count, summary.best, summary.mean) == (count, returns.max(), pytest.approx(returns.mean()))
    for window, curve in summary.smoothed.items():
        assert len(curve.steps) <= MAX_POINTS
        whole = aligned([moving_mean(Series(steps, returns), window)])
        assert np.abs(aligned([curve]).values - whole.values).max() < tolerance


def test_the_greatest_q_keeps_the_action_of_its_own_row():
    rows = [{"steps": 1, "max_q": 1}, {"steps": 2, "max_q": 9, "max_q_action": 3}, {"steps": 3, "max_q": None}]
    summary = summarise_metrics(rows)
    assert (summary.peak["max_q_action"], summary.last["steps"]) == (3, 3)
