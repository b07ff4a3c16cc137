"""The limits within which a new sample's quantile or share stays, if nothing changed since a baseline.

They allow for chance in both the baseline and the new sample, and assume nothing of the distribution.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from mammocast.stats.arrays import Floats

# With enough exams any difference is significant. Limits are never closer to the baseline than this.
_LEAST_PERCENTILES = 0.02
_LEAST_RELATIVE_CHANGE = 0.1


class Controlled(NamedTuple):
    """A statistic of the new sample and of the baseline, and the limits for the former."""

    value: float
    baseline: float
    low: float
    high: float

    @property
    def is_outside(self) -> bool:
        return not self.low <= self.value <= self.high


def controlled_quantile(
    sample: Floats, baseline: Floats, weights: Floats, level: float, alpha: float
) -> Controlled:
    """Compare the sample's quantile with the weighted baseline's. It falls outside with probability `alpha`.

    The share of the baseline that lies below a given order statistic of the sample is beta-binomial. A beta
    distribution with the same mean and variance stands in for it.
    """
    count, size = len(sample), _effective_size(weights)
    rank = max(int(np.ceil(level * count)), 1)
    mean = rank / (count + 1)
    concentration = (count + 2) * size / (size + count + 1) - 1
    tails = special.betaincinv(mean * concentration, (1 - mean) * concentration, [alpha / 2, 1 - alpha / 2])
    margin = 1 / size
    levels = (
        min(tails[0], level - _LEAST_PERCENTILES) - margin,
        max(tails[1], level + _LEAST_PERCENTILES) + margin,
    )
    centre, low, high = np.quantile(
        baseline, np.clip([level, *levels], 0, 1), weights=weights, method="inverted_cdf"
    ).tolist()
    # A limit beyond the baseline's least or greatest value cannot be known.
    low, high = low if levels[0] > 0 else -np.inf, high if levels[1] < 1 else np.inf
    return Controlled(float(np.partition(sample, rank - 1)[rank - 1]), centre, low, high)


def controlled_share(sample: Floats, baseline: Floats, weights: Floats, alpha: float) -> Controlled:
    """Compare shares of ones, by the beta-binomial prediction from Jeffreys' prior."""
    count, size = len(sample), _effective_size(weights)
    share = float(np.average(baseline, weights=weights))
    ones, zeros = share * size + 0.5, (1 - share) * size + 0.5
    outcomes = np.arange(count + 1)
    log_chances = special.betaln(outcomes + ones, count - outcomes + zeros)
    log_chances -= special.betaln(outcomes + 1, count - outcomes + 1)
    cumulative = np.cumsum(special.softmax(log_chances))
    low, high = (np.searchsorted(cumulative, [alpha / 2, 1 - alpha / 2]) / count).tolist()
    least_change = _LEAST_RELATIVE_CHANGE * min(share, 1 - share)
    return Controlled(
        float(sample.mean()), share, min(low, share - least_change), max(high, share + least_change)
    )


def _effective_size(weights: Floats) -> float:
    """Kish's: how many equally weighted values would be as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())
