import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sksurv.metrics import brier_score
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from mammocast.stats.calibration import (
    brier_statistic,
    calibration_curve,
    observed_over_expected_statistic,
    observed_risk_statistic,
)
from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.recalibration import Recalibration, fit_recalibration
from mammocast.stats.risk_labels import risk_labels

HORIZON_YEARS = np.arange(1, 6)


@pytest.fixture(scope="module")
def cohort():
    """True risks with odds proportional to time, the true times, and what heavy censoring leaves of them."""
    random = np.random.default_rng(5)
    log_odds = random.normal(-3.5, 1, 30_000)
    times, censored_at = np.exp(random.logistic(-log_odds)), random.uniform(0, 9, 30_000)
    return (
        expit(log_odds[:, None] + np.log(HORIZON_YEARS)),
        times,
        FollowUp(np.minimum(times, censored_at), times < censored_at),
    )


def test_observed_risk_is_kaplan_meiers_with_tied_times(random):
    times, events = random.integers(1, 9, 200), random.random(200) < 0.4
    steps, cancer_free = kaplan_meier_estimator(events, times)
    observed = observed_risk_statistic(FollowUp(times, events), 5).value()
    assert observed == pytest.approx(1 - cancer_free[steps < 5][-1])


def test_brier_score_agrees_with_scikit_survival(random):
    times, events, risks = random.exponential(5, 300), random.random(300) < 0.5, random.random(300)
    outcomes = Surv.from_arrays(events, times)
    expected = brier_score(outcomes, outcomes, 1 - risks, 4)[1][0]
    assert brier_statistic(FollowUp(times, events), risks, 4).value() == pytest.approx(expected)


def test_censoring_does_not_bias_true_risks(cohort):
    risks, times, follow_up = cohort
    assert observed_over_expected_statistic(follow_up, risks[:, 4], 5).value() == pytest.approx(1, abs=0.04)
    assert observed_over_expected_statistic(follow_up, risks[:, 4] / 2, 5).value() == pytest.approx(
        2, abs=0.08
    )
    uncensored = np.mean(((times < 5) - risks[:, 4]) ** 2)
    assert brier_statistic(follow_up, risks[:, 4], 5).value() == pytest.approx(uncensored, rel=0.03)


def test_true_risks_lie_on_the_diagonal(cohort):
    risks, _, follow_up = cohort
    curve = calibration_curve(follow_up, risks[:, 4], 5, bins=5, resamples=60)
    assert [each.n for each in curve] == [6000] * 5
    for each in curve:
        assert each.observed.value == pytest.approx(each.mean_risk, abs=3 * each.observed.standard_error)
        assert each.observed.high - each.observed.low == pytest.approx(
            3.92 * each.observed.standard_error, rel=0.02
        )


def test_tied_risks_share_a_bin_and_one_without_cancers_keeps_its_uncertainty():
    labels, risks = [0] * 70 + [1] * 10, [0.01] * 50 + [0.3] * 30
    low, high = calibration_curve(FollowUp.from_labels(labels), risks, 1, resamples=50)
    assert (low.n, low.observed.value, high.n, high.observed.value) == (50, 0, 30, pytest.approx(1 / 3))
    assert low.observed.high == pytest.approx(binomtest(0, 50).proportion_ci(method="wilson").high)


def test_a_horizon_beyond_all_follow_up_is_undefined():
    follow_up = FollowUp([1, 2, 3], [1, 0, 0])
    with pytest.raises(UndefinedStatisticError, match="nobody was followed to the horizon of 5"):
        brier_statistic(follow_up, [0.1] * 3, 5).value()
    (only,) = calibration_curve(follow_up, [0.1] * 3, 5, resamples=5)
    assert only.observed is None
    assert "nobody was followed" in only.undefined_reason


def test_no_cancers_give_no_ratio():
    with pytest.raises(UndefinedStatisticError, match="no cancers"):
        observed_over_expected_statistic(FollowUp.from_labels([0, 0]), [0.1, 0.2], 1).value()


def test_whole_years_overstate_risk_only_if_follow_up_ends_between_anniversaries(random):
    times, ends = random.exponential(50, 400_000), random.uniform(0, 9, 400_000)

    def overstatement(ends, rounding):
        labels = risk_labels(rounding(np.where(times < ends, times, np.nan)), rounding(ends))
        return observed_risk_statistic(labels.follow_up, 5).value() / -np.expm1(-5 / 50)

    assert overstatement(ends, np.asarray) == pytest.approx(1, abs=0.015)
    assert overstatement(np.floor(ends), np.floor) == pytest.approx(1, abs=0.015)
    assert overstatement(ends, np.floor) == pytest.approx(1.08, abs=0.015)


def test_percentages_are_refused():
    with pytest.raises(InvalidInputError, match=r"from 0 to 1; found 1\.7"):
        brier_statistic(FollowUp.from_labels([0, 1]), [0.5, 1.7], 1)


@pytest.mark.parametrize("x", ["logit", "probability"])
def test_recalibration_recovers_true_risks_under_censoring(cohort, x):
    risks, _, follow_up = cohort
    slope, intercept = (0.5, -1) if x == "logit" else (20, -10)
    inputs = (logit(risks) - intercept) / slope
    raw = expit(inputs) if x == "logit" else inputs
    fitted = fit_recalibration(follow_up, raw, x=x)
    assert fitted.slopes == pytest.approx([slope] * 5, rel=0.08)
    assert fitted.apply(raw).mean(axis=0) == pytest.approx(risks.mean(axis=0), rel=0.06)


def test_detection_fit_is_logistic_regression_on_platts_targets(random):
    labels = random.random(200) < 0.2
    raw = expit(random.normal(labels, 1))
    targets = np.where(labels, (labels.sum() + 1) / (labels.sum() + 2), 1 / ((~labels).sum() + 2))
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(
        np.tile(logit(raw), 2)[:, None], np.repeat([1, 0], 200), np.concatenate([targets, 1 - targets])
    )
    fitted = fit_recalibration(FollowUp.from_labels(labels), raw)
    assert fitted.apply(raw) == pytest.approx(expected.predict_proba(logit(raw)[:, None])[:, 1], abs=1e-6)


def test_separated_classes_and_scores_of_0_and_1_still_fit():
    fitted = fit_recalibration(FollowUp.from_labels([0, 0, 0, 1, 1]), [0, 0, 0, 1, 1])
    assert fitted.apply([0, 1]) == pytest.approx([1 / 5, 3 / 4])


def test_risk_never_falls_where_the_lines_cross():
    crossing = Recalibration("probability", slopes=(8, 1), intercepts=(-5, -2))
    assert crossing.apply([[0, 0], [1, 1]]) == pytest.approx(expit([[-5, -2], [3, 3]]))


@pytest.mark.parametrize(
    ("follow_up", "raw", "reason"),
    [
        (FollowUp.from_labels([0, 0, 1, 1]), [0.9, 0.6, 0.7, 0.1], "do not have the higher scores"),
        (FollowUp.from_labels([0, 0, 1, 1]), [0.5] * 4, "same score"),
        (FollowUp([1.5, 3], [1, 0]), [[0.5, 0.6], [0.1, 0.2]], "in year 1, there are no cancers"),
    ],
)
def test_a_fit_that_would_mislead_is_undefined(follow_up, raw, reason):
    with pytest.raises(UndefinedStatisticError, match=reason):
        fit_recalibration(follow_up, raw)
