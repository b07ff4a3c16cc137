"""The empirical ROC curve and its area.

Labels are 1 for cancer and 0 otherwise. A higher score means cancer, and a case is called positive when its
score is at or above the threshold. Cases with tied scores are always called alike.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    ROUNDING,
    Flags,
    Floats,
    as_flags,
    as_fraction,
    as_numbers,
    as_weights,
    common_length,
    optional_flags,
    rank_among,
    totals,
)
from mammocast.stats.bootstrap import Statistic, interval
from mammocast.stats.draws import Bins, Draws, OfDraws, defined, running_totals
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
        if index == len(self.thresholds):
            raise UndefinedStatisticError(f"no threshold reaches a sensitivity of {asked:g}")
        return OperatingPoint(
            float(self.thresholds[index]), float(self.sensitivity[index]), float(self.specificity[index])
        )


def as_cases(labels: ArrayLike, scores: ArrayLike) -> tuple[Flags, Floats]:
    cancer, values = as_flags("labels", labels), as_numbers("scores", scores)
    common_length(labels=cancer, scores=values)
    return cancer, values


def require_both_classes(cancers: float | np.integer, controls: float | np.integer) -> None:
    if cancers == 0:
        raise UndefinedStatisticError(NO_CANCERS)
    if controls == 0:
        raise UndefinedStatisticError(NO_CONTROLS)


def above_every(levels: Floats) -> float:
    """A threshold that none of the sorted `levels` reaches."""
    highest = float(levels[-1]) if len(levels) else 0.0
    # The margin survives a comparison in single precision, and unlike infinity it can be written as JSON.
    return highest + 1e-6 * max(1.0, abs(highest))


class RankedCases:
    """Cases sorted once, from which the ROC curve under any row weights takes one pass.

    With `located`, a cancer counts as found only where that is 1, so the curve can end below full
    sensitivity.
    """

    def __init__(self, labels: ArrayLike, scores: ArrayLike, located: ArrayLike | None = None) -> None:
        self.cancer, values = as_cases(labels, scores)
        self.rows = len(values)
        levels, level_of_row = np.unique(values, return_inverse=True)
        self._thresholds = np.append(above_every(levels), levels[::-1])
        misplaced = self.cancer & ~optional_flags("located", located, self.rows)
        # Three bins at each threshold: non-cancers, cancers that are found, and cancers marked elsewhere.
        self._bins = 3 * (len(levels) - level_of_row) + self.cancer + misplaced

    def curve(self, weights: Floats | None = None) -> RocCurve:
        weights = np.ones(self.rows) if weights is None else weights
        called = totals(self._bins, weights, 3 * len(self._thresholds)).reshape(-1, 3).cumsum(axis=0)
        controls, cancers = called[-1, 0], called[-1, 1] + called[-1, 2]
        require_both_classes(cancers, controls)
        return RocCurve(self._thresholds, called[:, 1] / cancers, (controls - called[:, 0]) / controls)


class CasePairs:
    """Every pair of a row in `cancers` and a row in `controls`, counted under any row weights in one pass."""

    def __init__(self, cancers: Flags, controls: Flags, scores: Floats) -> None:
        levels = np.unique(scores[cancers])
        ranks, self._ranks = rank_among(levels, scores), 2 * len(levels) + 1
        # The controls by their rank, and then the cancers by their level.
        numbers = np.where(cancers, self._ranks + ranks // 2, ranks)
        self._bins = Bins.of(numbers, self._ranks + len(levels), cancers | controls)

    def count(self, draws: Draws) -> tuple[Floats, Floats, Floats]:
        """In each resample: the pairs that the cancer wins (a tie is half), the cancers and the controls."""
        tallies = draws.totals(self._bins)
        at_or_below, cancers = running_totals(tallies[: self._ranks]), tallies[self._ranks :]
        wins = np.einsum("lr,lr->r", cancers, at_or_below[:-1:2] + at_or_below[1::2]) / 2
        return wins, cancers.sum(axis=0), at_or_below[-1]


def pooled_auc(groups: Iterable[CasePairs], draws: Draws) -> Floats:
    """The share of wins among the pairs of several groups: their AUCs' mean, weighted by their pairs."""
    wins, cancers, controls = np.stack([group.count(draws) for group in groups], axis=1)
    pairs = (cancers * controls).sum(axis=0)
    return defined(wins.sum(axis=0) / pairs, pairs > 0, NO_CONTROLS if cancers.any() else NO_CANCERS)


def roc_curve(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    located: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> RocCurve:
    cases = RankedCases(labels, scores, located)
    return cases.curve(as_weights(weights, cases.rows))


def auc_statistic(labels: ArrayLike, scores: ArrayLike, *, among: ArrayLike | None = None) -> Statistic:
    """`auc` for `bootstrap`. Rows outside `among` are left out, but stay in step with other statistics."""
    cancer, values = as_cases(labels, scores)
    used = optional_flags("among", among, len(cancer))
    pairs = [CasePairs(used & cancer, used & ~cancer, values)]
    return Statistic(OfDraws(partial(pooled_auc, pairs)), len(cancer), int(used.sum()))


def auc(labels: ArrayLike, scores: ArrayLike, *, weights: ArrayLike | None = None) -> float:
    """The chance that a cancer outscores a non-cancer, a tie counting half (Mann-Whitney)."""
    return auc_statistic(labels, scores).value(weights)


def auc_interval(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    clusters: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> Estimate:
    """`auc` with a percentile bootstrap interval. Give patients as `clusters` if they have several rows."""
    statistic = auc_statistic(labels, scores)
    return interval(statistic, clusters=clusters, weights=weights, resamples=resamples, seed=seed)


def threshold_at_specificity(
    labels: ArrayLike, scores: ArrayLike, specificity: float, *, weights: ArrayLike | None = None
) -> float:
    """The lowest score that, as a threshold, gives at least this specificity.

    If no score does, the threshold lies just above them all and nothing is called positive.
    """
    return roc_curve(labels, scores, weights=weights).at_specificity(specificity).threshold


def threshold_at_sensitivity(
    labels: ArrayLike, scores: ArrayLike, sensitivity: float, *, weights: ArrayLike | None = None
) -> float:
    """The highest score that, as a threshold, gives at least this sensitivity."""
    return roc_curve(labels, scores, weights=weights).at_sensitivity(sensitivity).threshold
