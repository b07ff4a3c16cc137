"""Multi-reader multi-case (MRMC) intervals, which extend to other readers as well as to other cases.

The variance is the unbiased U-statistic one (Gallas 2009), for any pattern of who read what. It is the one
that the FDA's iMRMC reports. In clinical readings, where volumes are uneven, that form is often negative; the
same statistic of wins centred on their mean then takes its place, as it does under sampling weights.

Values are those of the mean reader in `readers`. A sensitivity or a specificity is treated as the AUC of the
recalls against a constant, so that one calculation serves all three.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    ROUNDING,
    Flags,
    Floats,
    Integers,
    as_weights,
    cluster_numbers,
    rank_among,
    require,
    totals,
)
from mammocast.stats.delong import share_below
from mammocast.stats.draws import Draws
from mammocast.stats.estimate import Difference, Estimate, InvalidInputError, UndefinedStatisticError
from mammocast.stats.readers import NO_READER_OF_BOTH, as_readings, as_recalls
from mammocast.stats.roc import NO_CANCERS, NO_CONTROLS
from mammocast.stats.significance import critical_value, t_difference

Measure = Literal["auc", "sensitivity", "specificity"]

# The most by which the published variance may differ from the centred one and still be used.
_MOST_VARIANCE_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class _Cases:
    cancer: Flags
    weights: Floats
    patients: Integers


class _Wins:
    """The pairs of a cancer and a control that each reader ranked rightly; a tie counts half.

    `by_case` is cases by readers, and holds the weight of the wins in which each case takes part.
    """

    def __init__(self, cases: _Cases, scores: Floats) -> None:
        self.scores, self.by_case = scores, np.zeros(scores.shape)
        weights = cases.weights
        for column, wins in zip(scores.T, self.by_case.T, strict=True):
            cancers, controls = (
                np.flatnonzero(~np.isnan(column) & kind) for kind in (cases.cancer, ~cases.cancer)
            )
            if len(cancers) and len(controls):
                for rows, others, sign in ((cancers, controls, 1), (controls, cancers, -1)):
                    beaten = share_below(sign * column[rows], sign * column[others], weights[others])
                    wins[rows] = weights[rows] * weights[others].sum() * beaten
        self.by_reader = self.by_case[cases.cancer].sum(axis=0)
        self.total = float(self.by_reader.sum())


class _Arm:
    """One set of readings. `pairs` counts every pair that was read, as if each were a win."""

    def __init__(self, cases: _Cases, scores: Floats) -> None:
        self.wins = _Wins(cases, scores)
        self.pairs = _Wins(cases, np.where(np.isnan(scores), np.nan, cases.cancer[:, None]))
        if self.pairs.total == 0:
            raise UndefinedStatisticError(NO_READER_OF_BOTH)
        self.value = self.wins.total / self.pairs.total
        # How far each reading moves the value.
        self.influence = (self.wins.by_case - self.value * self.pairs.by_case) / self.pairs.total


def _joint_wins(cancer: Flags, weights: Floats, first: Floats, second: Floats) -> float:
    """Over all pairs of a cancer and a control, the sum of the win by one score times the win by another."""
    controls = np.flatnonzero(~cancer)
    order = controls[np.argsort(first[controls])]
    cancers = np.flatnonzero(cancer)[np.argsort(first[cancer])]
    levels = np.unique(second[cancer])
    ranks, total = rank_among(levels, second), 0.0
    for side in ("left", "right"):
        partners = np.searchsorted(first[order], first[cancers], side)
        lower, equal, _ = Draws.once(weights).partners(
            order, ranks[order], partners, ranks[cancers], 2 * len(levels) + 1
        )[..., 0]
        total += float(weights[cancers] @ (lower + equal / 2)) / 2
    return total


def _unrelated_products(cases: _Cases, first: _Wins, second: _Wins) -> float:
    """The sum of a win times a win, over those that share no reader, no cancer and no control.

    It is found by inclusion and exclusion, so that no table of cancers by controls is ever built.
    """
    same_case = first.by_case.sum(axis=1) @ second.by_case.sum(axis=1)
    same_case_and_reader = np.sum(first.by_case * second.by_case)
    same_pair_other_reader = 0.0
    for reader, column in enumerate(first.scores.T):
        rows = np.flatnonzero(~np.isnan(column))
        for other, others_column in enumerate(second.scores[rows].T):
            shared = ~np.isnan(others_column)
            both = rows[shared]
            if other != reader and cases.cancer[both].any():
                weights = cases.weights[both] ** 2
                same_pair_other_reader += _joint_wins(
                    cases.cancer[both], weights, column[both], others_column[shared]
                )
    other_reader = first.total * second.total - first.by_reader @ second.by_reader
    return float(other_reader - (same_case - same_case_and_reader) + same_pair_other_reader)


def _covariances(cases: _Cases, first: _Arm, second: _Arm) -> Floats:
    """The covariance of two values: as published, and with each win first centred on its mean."""
    (wins, wins_by_pairs), (pairs_by_wins, pairs) = (
        [_unrelated_products(cases, left, right) for right in (second.wins, second.pairs)]
        for left in (first.wins, first.pairs)
    )
    if pairs <= ROUNDING * first.pairs.total * second.pairs.total:
        raise UndefinedStatisticError("it needs at least two readers, two cancers and two other cases")
    product = first.value * second.value
    crossed = first.value * pairs_by_wins + second.value * wins_by_pairs
    return np.array([product - wins / pairs, (crossed - wins) / pairs - product])


def _within_patient_variance(cases: _Cases, influence: Floats) -> float:
    """What different readers' readings of one patient's different cases add to the variance."""

    def across_readers(cells: Floats) -> float:
        return float(np.sum(cells.sum(axis=1) ** 2) - np.sum(cells**2))

    by_patient = np.column_stack([totals(cases.patients, column) for column in influence.T])
    return across_readers(by_patient) - across_readers(influence)


def _error_and_freedom(cases: _Cases, arm: _Arm, variances: Floats, influence: Floats) -> tuple[float, float]:
    """The standard error, and Satterthwaite's degrees of freedom over readers, cancers and controls."""
    kinds, pairs_of_case = (cases.cancer, ~cases.cancer), arm.pairs.by_case.sum(axis=1)
    sources = [influence[cases.cancer].sum(axis=0), *(influence[kind].sum(axis=1) for kind in kinds)]
    squares = np.array([source @ source for source in sources])
    if squares.max() <= ROUNDING**2:
        return 0.0, math.inf
    reader_shares = arm.pairs.by_reader / arm.pairs.total
    other_reader = 1 - reader_shares @ reader_shares
    published, centred = variances + _within_patient_variance(cases, influence) / other_reader
    # A busy reader pulls the mean towards herself, which hides part of her distance from it.
    centred += sources[0] ** 2 @ (1 / (2 - 2 * reader_shares - other_reader) - 1 / other_reader)
    # An unbiased variance can fall to 0 by chance, but the true one is no less than any one source's.
    centred = max(centred, squares.max())
    # Where readers' volumes or cases' weights are uneven, the published form gains noise that can swamp it.
    is_stable = 1 / _MOST_VARIANCE_RATIO <= published / centred <= _MOST_VARIANCE_RATIO
    variance = published if is_stable and np.ptp(cases.weights) == 0 else centred
    # A few busy readers among many count as few (Kish's effective number of their variances).
    shares = [reader_shares**2, *((pairs_of_case[kind] / arm.pairs.total) ** 2 for kind in kinds)]
    freedoms = np.array([max(share.sum() ** 2 / (share @ share) - 1, 1) for share in shares])
    return math.sqrt(variance), float(centred**2 / np.sum(squares**2 / freedoms))


def _prepare(
    labels: ArrayLike,
    readings: list[ArrayLike],
    measure: Measure,
    clusters: ArrayLike | None,
    weights: ArrayLike | None,
) -> tuple[_Cases, list[_Arm], int]:
    """The cases, an arm for each set of readings, and the number of cases that were read."""
    require(measure in get_args(Measure), measure, f"measure must be one of {get_args(Measure)}")
    checked = [
        as_readings("ratings", labels, given) if measure == "auc" else as_recalls(labels, given)
        for given in readings
    ]
    cancer, matrices = checked[0][0], [values for _, values in checked]
    if matrices[0].shape[1] == 1:  # a model, which meets each reader's cases
        matrices[0] = np.where(np.isnan(matrices[-1]), np.nan, matrices[0])
    if matrices[0].shape != matrices[-1].shape:
        raise InvalidInputError(
            f"the readers must be the same; found shapes {matrices[0].shape} and {matrices[-1].shape}"
        )
    read = ~np.isnan(np.hstack(matrices)).all(axis=1)
    sampling, patients = as_weights(weights, len(cancer))[read], cluster_numbers(clusters, len(cancer))[read]
    cancer, matrices = cancer[read], [values[read] for values in matrices]
    if measure != "auc":
        counted = cancer if measure == "sensitivity" else ~cancer
        if not counted.any():
            raise UndefinedStatisticError(NO_CANCERS if measure == "sensitivity" else NO_CONTROLS)
        if np.count_nonzero(~counted) < 2:
            # The other kind of case only weights the readers. Two stand-ins that all read weight them alike.
            cancer = np.append(cancer[counted], [measure != "sensitivity"] * 2)
            sampling = np.append(sampling[counted], [sampling[counted][0]] * 2)
            patients = np.append(patients[counted], patients.max() + np.array([1, 2]))
            matrices = [np.vstack([values[counted], np.zeros((2, values.shape[1]))]) for values in matrices]
        constant = (cancer != (measure == "sensitivity"))[:, None]
        matrices = [np.where(constant & ~np.isnan(values), 0.5, values) for values in matrices]
    cases = _Cases(cancer, sampling, patients)
    return cases, [_Arm(cases, values) for values in matrices], int(read.sum())


def mrmc_interval(
    labels: ArrayLike,
    readings: ArrayLike,
    measure: Measure,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Estimate:
    """The mean reader's AUC, sensitivity or specificity, with an interval for other readers and cases.

    `readings` is cases by readers, with NaN where there is no reading: ratings for an AUC, else recalls.
    """
    cases, (arm,), n = _prepare(labels, [readings], measure, clusters, weights)
    error, freedom = _error_and_freedom(cases, arm, _covariances(cases, arm, arm), arm.influence)
    margin = critical_value(freedom) * error
    return Estimate(arm.value, max(0.0, arm.value - margin), min(1.0, arm.value + margin), n, error)


def mrmc_difference(
    labels: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    measure: Measure,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Difference:
    """The first readings' measure minus the second's, with an interval for other readers and cases.

    Both are cases by the same readers, as with and without AI. Or `first` is a model's, with one value for
    each case: its scores for an AUC, else its calls at a threshold that was fixed beforehand.
    """
    cases, (left, right), n = _prepare(labels, [first, second], measure, clusters, weights)
    variances = (
        _covariances(cases, left, left)
        + _covariances(cases, right, right)
        - 2 * _covariances(cases, left, right)
    )
    error, freedom = _error_and_freedom(cases, right, variances, left.influence - right.influence)
    return t_difference(left.value - right.value, error, n, freedom)
