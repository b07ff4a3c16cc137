"""Performance on cancers resampled to a given distribution of tumour sizes (Lotter 2021)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    Floats,
    as_flags,
    as_fractions,
    as_non_negative,
    as_numbers,
    common_length,
    require,
    totals,
)
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.roc import NO_CANCERS, auc_statistic


@dataclass(frozen=True)
class SizeDistribution:
    """Shares of tumours up to and including each edge, and last the share above every edge."""

    edges_mm: tuple[float, ...]
    shares: tuple[float, ...]

    def __post_init__(self) -> None:
        edges, shares = as_non_negative("edges_mm", self.edges_mm), as_fractions("shares", self.shares)
        require(np.diff(edges, prepend=0) > 0, edges, "edges_mm must rise")
        require(len(shares) == len(edges) + 1, len(shares), f"there must be {len(edges) + 1} shares")
        require(math.isclose(shares.sum(), 1), shares.sum(), "shares must add up to 1")

    def describe_band(self, band: int) -> str:
        if band == len(self.edges_mm):
            return f"over {self.edges_mm[-1]:g} mm"
        return f"of {(0, *self.edges_mm)[band]:g} to {self.edges_mm[band]:g} mm"


# The paper's approximation of the US National Radiology Data Registry.
US_SCREENING = SizeDistribution(edges_mm=(10, 15, 20), shares=(0.49, 0.25, 0.11, 0.15))


def size_adjusted(
    statistic: Statistic, labels: ArrayLike, size_mm: ArrayLike, target: SizeDistribution = US_SCREENING
) -> Statistic:
    """Any statistic of these cases, with the cancers reweighted to the target. Only cancers need a size.

    The paper averages the AUC over populations drawn towards the target; the weighted AUC is the limit of
    that mean. Reweighting inside an ordinary bootstrap also shows the uncertainty of a band with few cancers,
    which drawing many times from those few would hide.
    """
    cancer, sizes = as_flags("labels", labels), as_numbers("size_mm", size_mm, missing=True)
    common_length(labels=cancer, size_mm=sizes, statistic=range(statistic.rows))
    require(~cancer | (sizes > 0), sizes, "every cancer must have a size above 0")
    band_of_cancer = np.searchsorted(target.edges_mm, sizes[cancer], "left")
    shares = np.array(target.shares)

    def weighted(weights: Floats) -> float:
        found = totals(band_of_cancer, weights[cancer], len(shares))
        if not found.any():
            raise UndefinedStatisticError(NO_CANCERS)
        for band in np.flatnonzero((found == 0) & (shares > 0)).tolist():
            raise UndefinedStatisticError(f"there are no cancers {target.describe_band(band)}")
        adjusted = weights.copy()
        adjusted[cancer] *= (shares * found.sum() / np.where(found > 0, found, 1))[band_of_cancer]
        return statistic.weighted(adjusted)

    return Statistic(weighted, statistic.rows, statistic.n)


def size_adjusted_auc(
    labels: ArrayLike,
    scores: ArrayLike,
    size_mm: ArrayLike,
    target: SizeDistribution = US_SCREENING,
    *,
    weights: ArrayLike | None = None,
) -> float:
    return size_adjusted(auc_statistic(labels, scores), labels, size_mm, target).value(weights)
