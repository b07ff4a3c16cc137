import numpy as np
import pytest
from scipy.stats import betabinom

from mammocast.stats.control_limits import controlled_quantile, controlled_share


def test_a_shares_limits_are_the_beta_binomials():
    baseline = (np.arange(500) < 40).astype(float)
    found = controlled_share(np.zeros(200), baseline, np.ones(500), 0.01)
    assert [found.low, found.high] == pytest.approx(betabinom(200, 40.5, 460.5).ppf([0.005, 0.995]) / 200)
    assert found.is_outside


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_steady_quantile_leaves_its_limits_about_as_often_as_asked(level):
    draw, weights = np.random.default_rng(0), np.ones(900)
    outside = [
        controlled_quantile(
            draw.exponential(size=100), draw.exponential(size=900), weights, level, 0.1
        ).is_outside
        for _ in range(1000)
    ]
    assert np.mean(outside) == pytest.approx(0.09, abs=0.03)
