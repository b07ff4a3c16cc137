import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from mammocast.stats.calibration_line import calibration_line
from mammocast.stats.conditional_risk import conditional_risk
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp


def test_the_slope_is_scikit_learns_and_the_intercept_balances_the_cancers(random):
    risks, weights = random.beta(2, 20, 2000), random.uniform(1, 4, 2000)
    cancer = random.random(2000) < expit(0.6 * logit(risks) - 0.5)
    line = calibration_line(FollowUp.from_labels(cancer), risks, 1, weights=weights)
    fit = LogisticRegression(C=1e12, tol=1e-12).fit(logit(risks)[:, None], cancer, weights)
    assert line.slope.value == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    assert weights @ expit(logit(risks) + line.intercept.value) == pytest.approx(weights @ cancer)


def test_a_known_distortion_is_found_under_censoring(random):
    true = expit(random.normal(-2.5, 0.8, 40_000))
    onset, end = random.exponential(-5 / np.log1p(-true)), random.uniform(0, 9, 40_000)
    follow_up = FollowUp(np.minimum(onset, end), onset < end)
    too_extreme = calibration_line(follow_up, expit(2 * logit(true) + 2), 5).slope
    too_low = calibration_line(follow_up, expit(logit(true) - 0.4), 5).intercept
    assert (too_extreme.value, too_low.value) == pytest.approx((0.5, 0.4), abs=0.05)


@pytest.mark.parametrize(
    ("labels", "risks", "reason"),
    [
        ([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.4], "no cancers"),
        ([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4], "separate"),
        ([0, 1, 0, 1], [0.2, 0.2, 0.2, 0.2], "all alike"),
        ([1, 0, 1, 0], [0.0, 0.2, 0.3, 0.4], "exactly 0 or 1"),
    ],
)
def test_a_line_that_does_not_exist_says_why(labels, risks, reason):
    with pytest.raises(UndefinedStatisticError, match=reason):
        calibration_line(FollowUp.from_labels(labels), risks, 1)


@pytest.mark.parametrize("years", [(1, 2, 3, 4, 5), (5,)])
@pytest.mark.parametrize("months", [0, 6, 12, 30])
def test_a_constant_hazard_forgets_the_first_months(years, months):
    hazard = np.array([0, 0.004, 0.3])
    risks = {year: -np.expm1(-hazard * year) for year in years}
    assert conditional_risk(risks, 5, months) == pytest.approx(-np.expm1(-hazard * (5 - months / 12)))


def test_conditional_risk_follows_the_models_own_years():
    risks = {1: [0.5, 1.0], 2: [0.6, 1.0]}
    assert conditional_risk(risks, 2, 12) == pytest.approx([0.2, 1])
    with pytest.raises(UndefinedStatisticError, match="first 12 months"):
        conditional_risk(risks, 1, 12)
