"""Rates of fixed decisions and their paired differences, with intervals that hold for rare events.

A pathway may lose two cancers, or none, and a percentile interval would then be too narrow or have no width.
So a share takes Wilson's interval at its effective sample size (Korn and Graubard 1998), which allows for
sampling weights and for patients with several exams. A difference combines the intervals of its two parts and
their correlation (MOVER; Zou and Donner 2008). Nothing is resampled.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    ROUNDING,
    Flags,
    Floats,
    as_flags,
    as_numbers,
    as_weights,
    cluster_numbers,
    common_length,
    optional_flags,
    totals,
)
from mammocast.stats.estimate import Estimate, UndefinedStatisticError
from mammocast.stats.significance import critical_value, wilson_interval

_NOBODY = "there are no exams to take the share of"


@dataclass(frozen=True)
class Rate(Estimate):
    """An estimate that keeps each patient's influence on it, so that it can be paired with another."""

    influence: Floats = field(repr=False, compare=False)

    def times(self, factor: float) -> Rate:
        """The rate in another unit, such as for each 1,000. `factor` must be above 0."""
        value, low, high, error = (
            factor * part for part in (self.value, self.low, self.high, self.standard_error)
        )
        return Rate(value, low, high, self.n, error, factor * self.influence)

    def minus(self, other: Rate) -> Rate:
        """The difference from another rate of the same `Rates`."""
        errors = self.standard_error * other.standard_error
        correlation = float(self.influence @ other.influence) / errors if errors else 0.0

        def margin(first: float, second: float) -> float:
            return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))

        value, influence = self.value - other.value, self.influence - other.influence
        low = value - margin(self.value - self.low, other.high - other.value)
        high = value + margin(self.high - self.value, other.value - other.low)
        return Rate(value, low, high, max(self.n, other.n), float(np.linalg.norm(influence)), influence)


class Rates:
    """A cohort's rows with their patients (`clusters`) and sampling weights, from which rates are taken."""

    def __init__(
        self, rows: int, *, clusters: ArrayLike | None = None, weights: ArrayLike | None = None
    ) -> None:
        self.weights, self._patients = as_weights(weights, rows), cluster_numbers(clusters, rows)
        self.total = float(self.weights.sum())

    def _linearised(self, values: Floats | Flags, bases: Floats | Flags, reason: str) -> tuple[float, Floats]:
        """The ratio of two weighted sums, and each row's influence on it."""
        common_length(values=values, bases=bases, data=self.weights)
        base = float((self.weights * bases).sum())
        if base == 0:
            raise UndefinedStatisticError(reason)
        value = float((self.weights * values).sum()) / base
        return value, self.weights * (values - value * bases) / base

    def share(
        self,
        hits: ArrayLike,
        among: ArrayLike | None = None,
        *,
        possible: ArrayLike | None = None,
        reason: str = _NOBODY,
    ) -> Rate:
        """The share of the rows in `among` that are `hits`. With no such rows, it is undefined for `reason`.

        `possible` marks the rows that could have been hits. It matters only when none was: the interval then
        reaches to about four more of those rows, and has no width if there are none.
        """
        counted = optional_flags("among", among, len(self.weights))
        value, by_row = self._linearised(as_flags("hits", hits) & counted, counted, reason)
        influence, n = totals(self._patients, by_row), int(counted.sum())
        if ROUNDING < value < 1 - ROUNDING:
            # Repeated exams are never taken to say more than as many different patients would.
            size = value * (1 - value) / max(float(influence @ influence), float(by_row @ by_row))
        else:
            candidates = counted & optional_flags("possible", possible if value < 0.5 else None, len(counted))
            if not candidates.any():
                return Rate(0.0, 0.0, 0.0, n, 0.0, influence)
            by_patient = totals(self._patients, self.weights * candidates)
            size = float(self.weights[counted].sum() * by_patient.sum() / (by_patient @ by_patient))
        return Rate(value, *wilson_interval(value, size), n, float(np.linalg.norm(influence)), influence)

    def odds(self, hits: Flags, base: Flags, *, can_occur: bool = True, reason: str = _NOBODY) -> Rate:
        """The number of `hits` for each row in `base`. No row may be in both."""
        if not base.any():
            raise UndefinedStatisticError(reason)
        share = self.share(hits, hits | base, possible=base & can_occur)
        value, low, high = (part / (1 - part) for part in (share.value, share.low, share.high))
        slope = 1 / (1 - share.value) ** 2
        return Rate(value, low, high, share.n, slope * share.standard_error, slope * share.influence)

    def ratio(self, values: ArrayLike, bases: ArrayLike | None = None, *, reason: str = _NOBODY) -> Rate:
        """The sum of `values` over that of `bases`, or by default their mean, with a normal interval."""
        below = np.ones(len(self.weights)) if bases is None else as_numbers("bases", bases)
        value, by_row = self._linearised(as_numbers("values", values), below, reason)
        influence = totals(self._patients, by_row)
        error = float(np.linalg.norm(influence))
        margin = critical_value() * error
        return Rate(value, value - margin, value + margin, int(np.count_nonzero(below)), error, influence)

    def change(
        self,
        new: Flags,
        old: Flags,
        among: Flags | None = None,
        *,
        possible: Flags | None = None,
        reason: str = _NOBODY,
    ) -> Rate:
        """The share called by `new` minus the share called by `old`, from the rows on which they differ."""
        gained, lost = (
            self.share(rows, among, possible=possible, reason=reason) for rows in (new & ~old, old & ~new)
        )
        return gained.minus(lost)
