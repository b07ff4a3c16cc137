"""Sensitivity and specificity, of fixed calls or at a point of the ROC curve (Lotter 2021).

A higher score means cancer. A point on the curve is that of a real threshold and meets at least the rate that
was asked; nothing is interpolated. The threshold is chosen anew in each resample, so that its uncertainty is
part of the interval. With `located`, a cancer counts as found only where that is 1.
"""

from numpy.typing import ArrayLike

from mammocast.stats.arrays import Flags, as_flags, as_fraction, common_length, optional_flags
from mammocast.stats.bootstrap import Statistic, share_statistic
from mammocast.stats.roc import NO_CANCERS, NO_CONTROLS, RankedCases


def as_calls(labels: ArrayLike, called: ArrayLike) -> tuple[Flags, Flags]:
    cancer, positive = as_flags("labels", labels), as_flags("called", called)
    common_length(labels=cancer, called=positive)
    return cancer, positive


def sensitivity_statistic(
    labels: ArrayLike, called: ArrayLike, *, located: ArrayLike | None = None
) -> Statistic:
    """The share of cancers that are called positive."""
    cancer, positive = as_calls(labels, called)
    return share_statistic(positive & optional_flags("located", located, len(cancer)), cancer, NO_CANCERS)


def specificity_statistic(labels: ArrayLike, called: ArrayLike) -> Statistic:
    """The share of non-cancers that are called negative."""
    cancer, positive = as_calls(labels, called)
    return share_statistic(~positive, ~cancer, NO_CONTROLS)


def sensitivity_at_specificity_statistic(
    labels: ArrayLike, scores: ArrayLike, specificity: float, *, located: ArrayLike | None = None
) -> Statistic:
    cases, asked = RankedCases(labels, scores, located), as_fraction("specificity", specificity)
    return Statistic(
        lambda weights: cases.curve(weights).at_specificity(asked).sensitivity, cases.rows, cases.rows
    )


def specificity_at_sensitivity_statistic(
    labels: ArrayLike, scores: ArrayLike, sensitivity: float
) -> Statistic:
    cases, asked = RankedCases(labels, scores), as_fraction("sensitivity", sensitivity)
    return Statistic(
        lambda weights: cases.curve(weights).at_sensitivity(asked).specificity, cases.rows, cases.rows
    )


def sensitivity_at_specificity(
    labels: ArrayLike,
    scores: ArrayLike,
    specificity: float,
    *,
    located: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """The best sensitivity of any threshold with at least this specificity."""
    return sensitivity_at_specificity_statistic(labels, scores, specificity, located=located).value(weights)


def specificity_at_sensitivity(
    labels: ArrayLike, scores: ArrayLike, sensitivity: float, *, weights: ArrayLike | None = None
) -> float:
    """The best specificity of any threshold with at least this sensitivity."""
    return specificity_at_sensitivity_statistic(labels, scores, sensitivity).value(weights)
