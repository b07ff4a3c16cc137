"""Thresholds that select a given share of a cohort, and the net benefit of acting on a selection.

Tied scores are always treated alike, so a share is never exceeded and may not be reached.
"""

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import ROUNDING, Flags, Floats, as_fraction, as_numbers, as_weights, totals
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.roc import above_every


class ScoreShares:
    """Scores sorted once, from which the threshold for any share is read."""

    def __init__(self, scores: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = as_numbers("scores", scores)
        if len(values) == 0:
            raise UndefinedStatisticError("there are no scores to take a threshold from")
        levels, level_of_row = np.unique(values, return_inverse=True)
        so_far = totals(level_of_row, as_weights(weights, len(values))).cumsum()
        self._thresholds = np.append(levels, above_every(levels))
        self._share_below = np.append(0, so_far / so_far[-1])

    def for_lowest(self, share: float) -> float:
        """The highest threshold that has at most this share of the scores below it."""
        asked = as_fraction("share", share) + ROUNDING
        return float(self._thresholds[np.searchsorted(self._share_below, asked, "right") - 1])

    def for_highest(self, share: float) -> float:
        """The lowest threshold that has at most this share of the scores at or above it."""
        asked = 1 - as_fraction("share", share) - ROUNDING
        return float(self._thresholds[np.searchsorted(self._share_below, asked, "left")])


def benefits(cancer: Flags, selected: Flags, threshold_risk: float) -> Floats:
    """Each row's benefit, whose mean is the net benefit (Vickers and Elkin 2006).

    Selecting a cancer gains 1. Selecting anyone else costs the odds of the risk at which acting is just
    worthwhile. Under censoring, weight the rows of known outcome by `OutcomeAtHorizon.censoring_weights`.
    """
    return np.asarray(selected * np.where(cancer, 1, -threshold_risk / (1 - threshold_risk)))
