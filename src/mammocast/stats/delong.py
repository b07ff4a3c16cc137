"""DeLong's variance of an AUC, and its tests (DeLong 1988), with the conventions of R's pROC.

A higher score means cancer, and a tie counts half. Rows are taken to be independent, as in both papers,
unless `clusters` is given: each patient's rows are then summed first (Obuchowski 1997). With sampling
`weights`, the variance is that of the weighted AUC, so weighting rows up does not narrow the interval.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Floats, Integers, as_weights, cluster_numbers, totals
from mammocast.stats.estimate import Difference, Estimate, UndefinedStatisticError
from mammocast.stats.roc import as_cases, require_both_classes
from mammocast.stats.significance import critical_value, t_difference


@dataclass(frozen=True, eq=False)
class AucCovariance:
    aucs: Floats
    covariance: Floats
    n: int
    independent_units: int


def share_below(scores: Floats, others: Floats, weights: Floats) -> Floats:
    """For each score, the weighted share of `others` below it. An equal one counts half."""
    order = np.argsort(others)
    ordered, so_far = others[order], np.append(0, weights[order].cumsum())
    below, up_to = np.searchsorted(ordered, scores, "left"), np.searchsorted(ordered, scores, "right")
    return np.asarray((so_far[below] + so_far[up_to]) / (2 * so_far[-1]))


def _influence(placements: Floats, weights: Floats, cluster_of_row: Integers, clusters: int) -> Floats:
    deviations = placements - np.average(placements, weights=weights)
    return totals(cluster_of_row, weights * deviations, clusters) / float(weights.sum())


def _unbiasing_factor(cluster_of_row: Integers, kind: str) -> float:
    count = len(np.unique(cluster_of_row))
    if count < 2:
        raise UndefinedStatisticError(f"a variance needs at least two patients {kind}; found {count}")
    return count / (count - 1)


def auc_covariance(
    labels: ArrayLike, *scores: ArrayLike, clusters: ArrayLike | None = None, weights: ArrayLike | None = None
) -> AucCovariance:
    """The AUCs of several scores of the same cases, and their covariance matrix."""
    cases = [as_cases(labels, model) for model in scores]
    cancer = cases[0][0]
    require_both_classes(cancer.sum(), (~cancer).sum())
    cluster = cluster_numbers(clusters, len(cancer))
    units = int(cluster.max()) + 1
    sampling = as_weights(weights, len(cancer))
    of_cancers = [share_below(values[cancer], values[~cancer], sampling[~cancer]) for _, values in cases]
    of_controls = [1 - share_below(values[~cancer], values[cancer], sampling[cancer]) for _, values in cases]
    by_cancers = np.array(
        [_influence(placed, sampling[cancer], cluster[cancer], units) for placed in of_cancers]
    )
    by_controls = np.array(
        [_influence(placed, sampling[~cancer], cluster[~cancer], units) for placed in of_controls]
    )
    shared = by_cancers @ by_controls.T
    covariance = (
        _unbiasing_factor(cluster[cancer], "with cancer") * by_cancers @ by_cancers.T
        + _unbiasing_factor(cluster[~cancer], "without cancer") * by_controls @ by_controls.T
        + units / (units - 1) * (shared + shared.T)
    )
    aucs = np.average(of_cancers, axis=1, weights=sampling[cancer])
    return AucCovariance(aucs, covariance, len(cancer), units)


def delong_interval(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Estimate:
    """The AUC with a normal interval, cut off at 0 and 1."""
    result = auc_covariance(labels, scores, clusters=clusters, weights=weights)
    value, error = float(result.aucs[0]), math.sqrt(result.covariance[0, 0])
    margin = critical_value() * error
    return Estimate(value, max(0.0, value - margin), min(1.0, value + margin), result.n, error)


def paired_delong(
    labels: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Difference:
    """The first AUC minus the second on the same cases. Its z is `value / standard_error`."""
    result = auc_covariance(labels, first, second, clusters=clusters, weights=weights)
    variance = result.covariance.trace() - 2 * result.covariance[0, 1]
    return t_difference(float(result.aucs[0] - result.aucs[1]), math.sqrt(max(variance, 0)), result.n)


def unpaired_delong(
    first_labels: ArrayLike,
    first_scores: ArrayLike,
    second_labels: ArrayLike,
    second_scores: ArrayLike,
    *,
    first_clusters: ArrayLike | None = None,
    second_clusters: ArrayLike | None = None,
    first_weights: ArrayLike | None = None,
    second_weights: ArrayLike | None = None,
) -> Difference:
    """The first AUC minus the second on data sets that share no patient, by Welch's t."""
    first = auc_covariance(first_labels, first_scores, clusters=first_clusters, weights=first_weights)
    second = auc_covariance(second_labels, second_scores, clusters=second_clusters, weights=second_weights)
    variance = float(first.covariance[0, 0] + second.covariance[0, 0])
    spread = sum(float(part.covariance[0, 0]) ** 2 / (part.independent_units - 1) for part in (first, second))
    degrees_of_freedom = variance**2 / spread if spread else math.inf
    value = float(first.aucs[0] - second.aucs[0])
    return t_difference(value, math.sqrt(variance), first.n + second.n, degrees_of_freedom)
