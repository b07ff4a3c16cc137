"""Whether predicted risks agree with the cancers observed before a horizon, under censoring.

Observed risk is one minus the Kaplan-Meier estimate, so censoring must be independent of the outcome. For
detection, use `FollowUp.from_labels` and a horizon of 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    Floats,
    Integers,
    as_fractions,
    as_weights,
    cluster_numbers,
    common_length,
    require,
)
from mammocast.stats.bootstrap import Statistic, interval
from mammocast.stats.draws import Bins, Draws, OfDraws, defined
from mammocast.stats.estimate import Estimate, UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp, OutcomeAtHorizon
from mammocast.stats.roc import NO_CANCERS
from mammocast.stats.significance import wilson_interval


@dataclass(frozen=True)
class CalibrationBin:
    """The predicted and the observed risk of one group of exams.

    `observed` is None where it has no value, and `undefined_reason` then says why.
    """

    lowest_risk: float
    highest_risk: float
    mean_risk: float
    n: int
    observed: Estimate | None
    undefined_reason: str | None = None


def _as_risks(follow_up: FollowUp, risks: ArrayLike) -> Floats:
    values = as_fractions("risks", risks)
    common_length(follow_up=follow_up.times, risks=values)
    return values


def observed_risk_statistic(follow_up: FollowUp, horizon: float) -> Statistic:
    """The chance of a cancer before the horizon."""
    return Statistic(OfDraws(OutcomeAtHorizon(follow_up, horizon).risk), follow_up.rows, follow_up.rows)


def observed_over_expected_statistic(follow_up: FollowUp, risks: ArrayLike, horizon: float) -> Statistic:
    """The observed risk over the mean predicted risk. Above 1, the model predicts too few cancers.

    Without a cancer it is undefined, since its interval would be 0 to 0.
    """
    values, outcome, rows = _as_risks(follow_up, risks), OutcomeAtHorizon(follow_up, horizon), follow_up.rows
    expected_cancers = Bins(np.arange(rows), np.zeros(rows, np.intp), 1, values)

    def ratio(draws: Draws) -> Floats:
        observed, (expected,) = outcome.cancers(draws), draws.totals(expected_cancers)
        if not outcome.cancer.any():
            raise UndefinedStatisticError(NO_CANCERS)
        return defined(observed / expected, expected > 0, "every predicted risk is 0")

    return Statistic(OfDraws(ratio), rows, rows)


def brier_statistic(follow_up: FollowUp, risks: ArrayLike, horizon: float) -> Statistic:
    """The mean squared error of the risks, weighted by the inverse chance of being followed (Graf 1999)."""
    outcome = OutcomeAtHorizon(follow_up, horizon)
    errors = (outcome.cancer - _as_risks(follow_up, risks)) ** 2
    return Statistic(outcome.mean_of(errors), follow_up.rows, follow_up.rows)


def _with_wilson_interval(estimate: Estimate, known_patients: int) -> Estimate:
    """Wilson's interval at the sample size that the bootstrap implies (Korn and Graubard 1998).

    A bin of low risk often has no cancer, and its percentile interval would be 0 to 0.
    """
    share = estimate.value
    variance = share * (1 - share)
    size = variance / estimate.standard_error**2 if variance and estimate.standard_error else known_patients
    return Estimate(share, *wilson_interval(share, size), estimate.n, estimate.standard_error)


def calibration_curve(
    follow_up: FollowUp,
    risks: ArrayLike,
    horizon: float,
    *,
    bins: int = 10,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> tuple[CalibrationBin, ...]:
    """Observed against predicted risk in quantiles of the prediction, each with its own censoring curve.

    Tied risks share a bin, so there can be fewer bins than asked. With `weights`, the quantiles are those
    of the whole cohort.
    """
    values = _as_risks(follow_up, risks)
    require(bins >= 1, bins, "bins must be at least 1")
    if len(values) == 0:
        raise UndefinedStatisticError("there are no exams")
    cluster, outcome = cluster_numbers(clusters, len(values)), OutcomeAtHorizon(follow_up, horizon)
    known = outcome.cancer | outcome.cancer_free
    sampling, order = as_weights(weights, len(values)), np.argsort(values)
    weight_below = np.append(0, sampling[order].cumsum())[np.searchsorted(values[order], values, "left")]
    bin_of_row = weight_below * bins // sampling.sum()

    def summarise(rows: Integers) -> CalibrationBin:
        mean_risk = float(np.average(values[rows], weights=sampling[rows]))
        summary = float(values[rows].min()), float(values[rows].max()), mean_risk, len(rows)
        observed = observed_risk_statistic(FollowUp(follow_up.times[rows], follow_up.events[rows]), horizon)
        try:
            estimate = interval(
                observed, clusters=cluster[rows], weights=sampling[rows], resamples=resamples, seed=seed
            )
        except UndefinedStatisticError as reason:
            return CalibrationBin(*summary, None, str(reason))
        known_patients = len(np.unique(cluster[rows][known[rows]]))
        return CalibrationBin(*summary, _with_wilson_interval(estimate, known_patients))

    return tuple(summarise(np.flatnonzero(bin_of_row == number)) for number in np.unique(bin_of_row))
