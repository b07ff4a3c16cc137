"""Sensitivity and specificity, of fixed calls or at a point of the ROC curve (Lotter 2021).

A higher score means cancer. A point on the curve is that of a real threshold and meets at least the rate that
was asked; nothing is interpolated. The threshold is chosen anew in each resample, so that its uncertainty is
part of the interval. With `located`, a cancer counts as found only where that is 1.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    ROUNDING,
    Flags,
    Floats,
    Integers,
    as_flags,
    as_fraction,
    common_length,
    optional_flags,
    rank_among,
)
from mammocast.stats.bootstrap import Statistic, share_statistic
from mammocast.stats.draws import Bins, OfDraws, defined, running_totals
from mammocast.stats.roc import NO_CANCERS, NO_CONTROLS, as_cases


class RocCorners:
    """The points of an ROC curve at the cancers' own scores, among which is the best for any rate asked."""

    def __init__(self, labels: ArrayLike, scores: ArrayLike, located: ArrayLike | None = None) -> None:
        cancer, values = as_cases(labels, scores)
        self.rows = len(values)
        found = cancer & optional_flags("located", located, self.rows)
        levels = np.unique(values[found])
        # Each half counts the levels that a row reaches. A cancer that is marked elsewhere reaches none.
        reached, self._half = (rank_among(levels, values) + 1) // 2, len(levels) + 1
        self._numbers = np.where(cancer, self._half + reached * found, reached)
        self.bins = Bins.of(self._numbers, 2 * self._half)

    def bins_of(self, rows: Integers, groups: Integers) -> Bins:
        """Bins in which these rows count once for each of their groups."""
        return replace(self.bins, rows=rows, numbers=self._numbers[rows], groups=groups)

    def _rates(self, tallies: Floats) -> tuple[Floats, Floats]:
        """Sensitivity and specificity from each level upwards, and last from above every level."""
        cleared, missed = running_totals(tallies[: self._half]), running_totals(tallies[self._half :])
        cancers = defined(missed[-1], missed[-1] > 0, NO_CANCERS)
        return (cancers - missed) / cancers, cleared / defined(cleared[-1], cleared[-1] > 0, NO_CONTROLS)

    def sensitivity_at(self, tallies: Floats, specificity: Floats | float) -> Floats:
        """The sensitivity of each resample at this specificity.

        `tallies` are the totals of the bins in each resample.
        """
        return _best(*self._rates(tallies), specificity)

    def specificity_at(self, tallies: Floats, sensitivity: Floats | float) -> Floats:
        return _best(*self._rates(tallies)[::-1], sensitivity)


def _best(rate: Floats, other: Floats, asked: Floats | float) -> Floats:
    """The highest `rate` at which the `other` is at least what was asked."""
    best = np.where(other >= asked - ROUNDING, rate, -1).max(axis=0)
    return defined(best, best >= 0, "no threshold reaches the rate that was asked")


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
    cases, asked = RocCorners(labels, scores, located), as_fraction("specificity", specificity)
    return Statistic(
        OfDraws(lambda draws: cases.sensitivity_at(draws.totals(cases.bins), asked)), cases.rows, cases.rows
    )


def specificity_at_sensitivity_statistic(
    labels: ArrayLike, scores: ArrayLike, sensitivity: float
) -> Statistic:
    cases, asked = RocCorners(labels, scores), as_fraction("sensitivity", sensitivity)
    return Statistic(
        OfDraws(lambda draws: cases.specificity_at(draws.totals(cases.bins), asked)), cases.rows, cases.rows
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
