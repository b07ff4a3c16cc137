"""Sampling weights: a row of weight k must count as k copies of it that belong to one patient."""

from dataclasses import asdict, is_dataclass

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mammocast.stats import concordance, delong, readers, roc
from mammocast.stats.bootstrap import interval
from mammocast.stats.calibration import brier_statistic, calibration_curve, observed_over_expected_statistic
from mammocast.stats.calibration_line import calibration_line
from mammocast.stats.estimate import InvalidInputError
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.high_risk import match_specificity, sensitivity_t_test
from mammocast.stats.panels import simulated_panels
from mammocast.stats.recalibration import fit_recalibration
from mammocast.stats.risk_labels import risk_labels
from mammocast.stats.risk_metrics import risk_statistics


class Cohort:
    def __init__(self, rows, weights):
        random = np.random.default_rng(4)
        risk = random.uniform(0.05, 0.6, 300)
        onset, end = random.exponential(-5 / np.log1p(-risk)), random.uniform(2, 9, 300)
        ratings = 4 * (onset < 5)[:, None] + random.normal(0, 3, (300, 3)).round()
        self.labels = risk_labels(np.where(onset < end, onset, np.nan), end).subset(rows)
        self.cancer, self.follow_up = self.labels.event, self.labels.follow_up
        self.risk, self.ratings, self.recalls = risk[rows], ratings[rows], ratings[rows] > 2
        self.weighted = {"weights": weights}
        self.clustered = self.weighted | {"clusters": rows // 2}
        self.resampled = self.clustered | {"resamples": 20}


STATISTICS = {
    "ROC curve": lambda c: roc.roc_curve(c.cancer, c.risk, **c.weighted),
    "AUC interval": lambda c: roc.auc_interval(c.cancer, c.risk, **c.resampled),
    "threshold": lambda c: roc.threshold_at_specificity(c.cancer, c.risk, 0.8, **c.weighted),
    "matched threshold": lambda c: match_specificity(c.cancer, c.risk, c.recalls[:, 0], **c.weighted),
    "DeLong": lambda c: delong.paired_delong(c.cancer, c.risk, c.ratings[:, 0], **c.clustered),
    "t test": lambda c: sensitivity_t_test(c.cancer, c.risk > 0.3, c.recalls[:, 0], **c.clustered),
    "risk metrics": lambda c: [
        interval(statistic, **c.resampled) for statistic in risk_statistics(c.labels, c.risk).values()
    ],
    "Harrell's C": lambda c: concordance.harrell_c(c.follow_up, c.risk, **c.weighted),
    "Uno's C": lambda c: concordance.uno_c(c.follow_up, c.risk, horizon=5, **c.weighted),
    "dynamic AUC": lambda c: concordance.cumulative_dynamic_auc(c.follow_up, c.risk, [2, 4], **c.weighted),
    "O/E": lambda c: interval(observed_over_expected_statistic(c.follow_up, c.risk, 5), **c.resampled),
    "Brier": lambda c: interval(brier_statistic(c.follow_up, c.risk, 5), **c.resampled),
    "calibration curve": lambda c: calibration_curve(c.follow_up, c.risk, 5, bins=3, **c.resampled),
    "calibration line": lambda c: calibration_line(c.follow_up, c.risk, 5, **c.clustered),
    "reader sensitivity": lambda c: readers.sensitivity_against_readers(
        c.cancer, c.risk, c.recalls, **c.resampled
    ),
    "reader specificity": lambda c: readers.specificity_against_readers(
        c.cancer, c.risk, c.recalls, **c.resampled
    ),
    "reader AUC": lambda c: readers.auc_against_readers(c.cancer, c.risk, c.ratings, **c.resampled),
    "panels": lambda c: simulated_panels(c.cancer, c.ratings, scores=c.risk, recall_from=2, **c.weighted),
}


def numbers_in(result):
    """Every number but `n`, which counts rows."""
    if is_dataclass(result):
        result = asdict(result)
    if isinstance(result, dict):
        result = [value for name, value in result.items() if name != "n"]
    if isinstance(result, list | tuple | np.ndarray):
        return [number for part in result for number in numbers_in(part)]
    return [] if result is None else [result]


@pytest.mark.parametrize("name", STATISTICS)
def test_a_weight_counts_as_copies(name, random):
    weights, rows = random.integers(1, 5, 300), np.arange(300)
    weighted = numbers_in(STATISTICS[name](Cohort(rows, weights)))
    assert weighted == pytest.approx(numbers_in(STATISTICS[name](Cohort(rows.repeat(weights), None))))
    assert weighted != pytest.approx(numbers_in(STATISTICS[name](Cohort(rows, None))))


@pytest.mark.parametrize("name", ["AUC interval", "DeLong", "t test", "O/E", "calibration line"])
def test_the_scale_of_the_weights_changes_no_interval(name, random):
    weights, rows = random.uniform(1, 5, 300), np.arange(300)
    small, large = (numbers_in(STATISTICS[name](Cohort(rows, weights * scale))) for scale in (0.001, 50))
    assert small == pytest.approx(large)


def test_weighted_auc_is_scikit_learns(random):
    cohort, weights = Cohort(np.arange(300), None), random.uniform(0.1, 9, 300)
    expected = roc_auc_score(cohort.cancer, cohort.ratings[:, 0], sample_weight=weights)
    assert roc.auc(cohort.cancer, cohort.ratings[:, 0], weights=weights) == pytest.approx(expected)


def test_recalibration_on_a_case_cohort_sample_gives_the_whole_cohorts_risk(random):
    risk = random.beta(2, 200, 20_000)
    cancer = random.random(20_000) < risk
    kept = cancer | (random.random(20_000) < 0.02)
    weights = np.where(cancer, 1, (~cancer).sum() / (kept & ~cancer).sum())[kept]
    fit = fit_recalibration(FollowUp.from_labels(cancer[kept]), risk[kept], weights=weights)
    assert np.average(fit.apply(risk[kept]), weights=weights) == pytest.approx(cancer.mean(), rel=0.002)


@pytest.mark.parametrize("weights", [[1, 0, 1], [1, -2, 1], [1, np.nan, 1], [1, 1]])
def test_unusable_weights_are_refused(weights):
    with pytest.raises(InvalidInputError, match="weights"):
        roc.auc([0, 1, 0], [0.1, 0.2, 0.3], weights=weights)
