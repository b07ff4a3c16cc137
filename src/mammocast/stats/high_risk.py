"""High-risk thresholds matched to a comparator, and the test of their sensitivities (Yala 2021).

The paper uses exams with a cancer within five years or five years of follow-up (`RiskLabels.outcome_known`),
without the cancers of the first six months.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import as_weights, cluster_numbers, totals
from mammocast.stats.estimate import Difference, UndefinedStatisticError
from mammocast.stats.operating_points import as_calls, specificity_statistic
from mammocast.stats.roc import roc_curve
from mammocast.stats.significance import t_difference


@dataclass(frozen=True)
class MatchedThreshold:
    threshold: float
    specificity: float
    comparator_specificity: float


def match_specificity(
    labels: ArrayLike, scores: ArrayLike, comparator_called: ArrayLike, *, weights: ArrayLike | None = None
) -> MatchedThreshold:
    """The lowest threshold at least as specific as the comparator's calls, on development data.

    An exam is at high risk when its score is at or above the threshold.
    """
    target = specificity_statistic(labels, comparator_called).value(weights)
    point = roc_curve(labels, scores, weights=weights).at_specificity(target)
    return MatchedThreshold(point.threshold, point.specificity, target)


def sensitivity_t_test(
    labels: ArrayLike,
    first_called: ArrayLike,
    second_called: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Difference:
    """The first sensitivity minus the second, by the paired t test of the calls on the cancers.

    The paper names only a two-tailed t test. Its P of 0.02 for 41.5% against 36.1% of 441 cancers needs
    pairing: unpaired, it would be 0.10. Like the paper, this takes exams to be independent, unless `clusters`
    is given for a cluster-robust standard error.
    """
    cancer, first = as_calls(labels, first_called)
    _, second = as_calls(labels, second_called)
    patients, patient_of_cancer = np.unique(
        cluster_numbers(clusters, len(cancer))[cancer], return_inverse=True
    )
    count = len(patients)
    if count < 2:
        raise UndefinedStatisticError(f"the t test needs at least two patients with cancer; found {count}")
    gains = first[cancer].astype(np.float64) - second[cancer]
    sampling = as_weights(weights, len(cancer))[cancer]
    gain = float(np.average(gains, weights=sampling))
    residuals = totals(patient_of_cancer, sampling * (gains - gain))
    standard_error = math.sqrt(count / (count - 1) * np.sum(residuals**2)) / float(sampling.sum())
    return t_difference(gain, standard_error, len(gains), count - 1)
