import numpy as np
import pytest
from sklearn import metrics

from mammocast.stats.estimate import InvalidInputError, UndefinedStatisticError
from mammocast.stats.operating_points import (
    sensitivity_at_specificity,
    sensitivity_statistic,
    specificity_at_sensitivity,
    specificity_statistic,
)
from mammocast.stats.roc import (
    auc,
    auc_interval,
    auc_statistic,
    roc_curve,
    threshold_at_sensitivity,
    threshold_at_specificity,
)


@pytest.fixture
def cases(random):
    labels = random.random(300) < 0.3
    return labels, np.round(random.normal(labels, 1), 1)


def test_curve_and_area_agree_with_scikit_learn_under_ties(cases):
    false_positive_rate, sensitivity, thresholds = metrics.roc_curve(*cases, drop_intermediate=False)
    curve = roc_curve(*cases)
    assert curve.sensitivity == pytest.approx(sensitivity)
    assert curve.specificity == pytest.approx(1 - false_positive_rate)
    assert curve.thresholds[1:] == pytest.approx(thresholds[1:])
    assert auc(*cases) == pytest.approx(metrics.roc_auc_score(*cases), abs=1e-14)


def test_weights_and_left_out_rows(cases, random):
    labels, scores = cases
    weights, among = random.poisson(1, 300).astype(float), random.random(300) < 0.7
    statistic = auc_statistic(labels, scores, among=among)
    expected = metrics.roc_auc_score(labels[among], scores[among], sample_weight=weights[among])
    assert (statistic.weighted(weights), statistic.n) == (pytest.approx(expected), among.sum())


@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 0.7, 0.9, 1])
def test_operating_points_are_the_best_that_any_threshold_reaches(cases, rate):
    labels, scores = cases
    points = {
        threshold: ((scores[labels] >= threshold).mean(), (scores[~labels] < threshold).mean())
        for threshold in scores
    }
    specific = {threshold: found for threshold, (found, cleared) in points.items() if cleared >= rate}
    sensitive = {threshold: cleared for threshold, (found, cleared) in points.items() if found >= rate}
    assert threshold_at_specificity(labels, scores, rate) == min(specific)
    assert sensitivity_at_specificity(labels, scores, rate) == pytest.approx(max(specific.values()))
    assert specificity_at_sensitivity(labels, scores, rate) == pytest.approx(max(sensitive.values()))
    if rate:
        assert threshold_at_sensitivity(labels, scores, rate) == max(sensitive)


def test_a_specificity_met_exactly_is_not_lost_to_rounding():
    labels, scores = [0] * 10 + [1], [*range(10), 20]
    assert threshold_at_specificity(labels, scores, 0.1 + 0.2) == 3


def test_threshold_above_a_top_scoring_control_holds_in_single_precision():
    scores = np.array([0.9, 0.5, 0.1], dtype=np.float32)
    threshold = threshold_at_specificity([0, 1, 0], scores, 1)
    assert np.isfinite(threshold)
    assert not (scores >= threshold).any()


def test_misplaced_cancers_are_missed_but_still_counted():
    labels, scores, located = [1, 1, 1, 1, 0, 0], [9, 8, 7, 1, 5, 2], [1, 0, 1, 1, 0, 0]
    assert sensitivity_at_specificity(labels, scores, 1, located=located) == 0.5
    with pytest.raises(UndefinedStatisticError, match="no threshold reaches"):
        roc_curve(labels, scores, located=located).at_sensitivity(0.8)


def test_rates_of_fixed_calls():
    labels, called = [1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 1, 0, 0]
    assert sensitivity_statistic(labels, called).value() == 3 / 4
    assert sensitivity_statistic(labels, called, located=[0, 1, 1, 1, 1, 1, 1]).value() == 2 / 4
    assert specificity_statistic(labels, called).value() == 2 / 3


@pytest.mark.parametrize("function", [auc, auc_interval, roc_curve])
@pytest.mark.parametrize(
    ("labels", "reason"), [([], "no cancers"), ([0, 0], "no cancers"), ([1, 1], "no cases without cancer")]
)
def test_one_class_is_undefined(function, labels, reason):
    with pytest.raises(UndefinedStatisticError, match=reason):
        function(labels, range(len(labels)))


@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([1, 2], [0.1, 0.2], "labels must be 0 or 1; found 2.0 at index 1"),
        ([0, 1], [0.1, None], "scores must be finite; found nan at index 1"),
        ([0, 1], [np.inf, 1], "found inf at index 0"),
        ([0, 1], ["low", "high"], "scores must be numbers.*low"),
        ([0, 1], [0.1], "2 in labels, 1 in scores"),
        ([0, 1], [[0.1], [0.2]], r"found shape \(2, 1\)"),
    ],
)
def test_invalid_input_is_named(labels, scores, message):
    with pytest.raises(InvalidInputError, match=message):
        auc(labels, scores)


@pytest.mark.parametrize("function", [threshold_at_specificity, threshold_at_sensitivity])
@pytest.mark.parametrize("rate", [90, -0.1, np.nan])
def test_a_rate_must_be_a_fraction(cases, function, rate):
    with pytest.raises(InvalidInputError, match=f"found {rate}"):
        function(*cases, rate)
