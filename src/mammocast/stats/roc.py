"""The empirical ROC curve and its area.

Labels are 1 for cancer and 0 otherwise. A higher score means cancer, and a case is called positive when its
score is at or above the threshold. Cases with tied scores are always called alike.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    ROUNDING,
    Flags,
    Floats,
    as_flags,
    as_fraction,
    as_numbers,
    common_length,
    rank_among,
    totals,
)
from mammocast.stats.bootstrap import Statistic, interval
from mammocast.stats.estimate import Estimate, UndefinedStatisticError

NO_CANCERS = "there are no cancers"
NO_CONTROLS = "there are no cases without cancer"


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    sensitivity: float
    specificity: float


@dataclass(frozen=True, eq=False)
class RocCurve:
    """One point for each distinct score, from a threshold above every score down to the lowest score.

    Points are never interpolated, so that each can be reached by a real threshold.
    """

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats

    def at_specificity(self, specificity: float) -> OperatingPoint:
        """The lowest threshold whose specificity is at least the one asked."""
        return self._point(np.count_nonzero(self.specificity >= specificity - ROUNDING) - 1, specificity)

    def at_sensitivity(self, sensitivity: float) -> OperatingPoint:
        """The highest threshold whose sensitivity is at least the one asked."""
        return self._point(np.count_nonzero(self.sensitivity < sensitivity - ROUNDING), sensitivity)

    def _point(self, index: int | np.intp, asked: float) -> OperatingPoint:
        if not -ROUNDING <= asked <= 1 + ROUNDING:
            as_fraction("a sensitivity or specificity", asked)
        return OperatingPoint(
            float(self.thresholds[index]), float(self.sensitivity[index]), float(self.specificity[index])
        )


def as_cases(labels: ArrayLike, scores: ArrayLike) -> tuple[Flags, Floats]:
    cancer, values = as_flags("labels", labels), as_numbers("scores", scores)
    common_length(labels=cancer, scores=values)
    return cancer, values


def require_both_classes(cancers: float, controls: float) -> None:
    if cancers == 0:
        raise UndefinedStatisticError(NO_CANCERS)
    if controls == 0:
        raise UndefinedStatisticError(NO_CONTROLS)


class RankedCases:
    """Cases sorted once, from which the ROC curve under any row weights takes one pass."""

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        self.cancer, self.scores = as_cases(labels, scores)
        levels, level_of_row = np.unique(self.scores, return_inverse=True)
        highest = levels[-1] if len(levels) else 0.0
        # The margin survives a comparison in single precision, and unlike infinity it can be written as JSON.
        self._thresholds = np.append(highest + 1e-6 * max(1.0, abs(highest)), levels[::-1])
        self._bins = 2 * (len(levels) - level_of_row) + self.cancer

    def curve(self, weights: Floats | None = None) -> RocCurve:
        weights = np.ones(len(self.scores)) if weights is None else weights
        called = totals(self._bins, weights, 2 * len(self._thresholds)).reshape(-1, 2).cumsum(axis=0)
        controls, cancers = called[-1]
        require_both_classes(cancers, controls)
        return RocCurve(self._thresholds, called[:, 1] / cancers, (controls - called[:, 0]) / controls)


def roc_curve(labels: ArrayLike, scores: ArrayLike) -> RocCurve:
    return RankedCases(labels, scores).curve()


def auc_statistic(labels: ArrayLike, scores: ArrayLike, *, among: ArrayLike | None = None) -> Statistic:
    """`auc` for `bootstrap`. Rows outside `among` are left out, but stay in step with other statistics."""
    cancer, values = as_cases(labels, scores)
    used = np.ones_like(cancer) if among is None else as_flags("among", among)
    rows = common_length(labels=cancer, among=used)
    cancer_rows = np.flatnonzero(cancer & used)
    levels = np.unique(values[cancer_rows])
    ranks = rank_among(levels, values)
    cancer_ranks = ranks[cancer_rows]
    spare_bin = 2 * len(levels) + 1
    control_bins = np.where(used & ~cancer, ranks, spare_bin)

    def weighted(weights: Floats) -> float:
        controls = totals(control_bins, weights, spare_bin + 1)[:spare_bin]
        at_or_below = controls.cumsum()
        cancer_weights = weights[cancer_rows]
        cancers = cancer_weights.sum()
        require_both_classes(cancers, at_or_below[-1])
        outscored = (at_or_below - controls / 2)[cancer_ranks]
        return float((cancer_weights * outscored).sum() / (cancers * at_or_below[-1]))

    return Statistic(weighted, rows, int(used.sum()))


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a cancer outscores a non-cancer, a tie counting half (Mann-Whitney)."""
    return auc_statistic(labels, scores).value()


def auc_interval(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> Estimate:
    """`auc` with a percentile bootstrap interval. Give patients as `clusters` if they have several rows."""
    return interval(auc_statistic(labels, scores), clusters=clusters, resamples=resamples, seed=seed)


def threshold_at_specificity(labels: ArrayLike, scores: ArrayLike, specificity: float) -> float:
    """The lowest score that, as a threshold, gives at least this specificity.

    If no score does, the threshold lies just above them all and nothing is called positive.
    """
    return roc_curve(labels, scores).at_specificity(specificity).threshold


def threshold_at_sensitivity(labels: ArrayLike, scores: ArrayLike, sensitivity: float) -> float:
    """The highest score that, as a threshold, gives at least this sensitivity."""
    return roc_curve(labels, scores).at_sensitivity(sensitivity).threshold
