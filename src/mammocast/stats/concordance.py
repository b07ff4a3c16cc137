"""Concordance of a risk score with censored times: Harrell's C, Uno's C and the cumulative/dynamic AUC.

A higher risk means an earlier cancer. A pair is comparable when one member has a cancer and the other has a
later time, or is censored at the same time. Exactly equal risks count half.
"""

import math
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    Flags,
    Floats,
    Integers,
    as_non_negative,
    as_numbers,
    as_weights,
    common_length,
    rank_among,
    require,
)
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp, TieRule, inverse_chances
from mammocast.stats.roc import auc_statistic

NO_COMPARABLE_PAIRS = "no cancer can be paired with an exam that was followed for longer"


@dataclass(frozen=True)
class Concordance:
    """Comparable pairs by whether the earlier cancer has the higher risk; weighted, for Uno's C."""

    value: float
    concordant: float
    discordant: float
    tied_in_risk: float


@dataclass(frozen=True)
class HarrellConcordance(Concordance):
    """`tied_in_time` counts the comparable pairs of a cancer and a censoring at the same time."""

    tied_in_time: float


@dataclass(frozen=True, eq=False)
class DynamicAuc:
    aucs: Floats
    mean: float


@numba.njit(cache=True)
def count_partners(
    order: Integers, ranks: Integers, weights: Floats, partners: Integers, event_ranks: Integers, size: int
) -> Floats:
    """For each event, the weight of its partners with a lower, an equal and a higher risk.

    The partners of event e are the first `partners[e]` rows of `order`. They enter a Fenwick tree over ranks.
    """
    tree, at_rank = np.zeros(size + 1), np.zeros(size)
    counts = np.empty((3, len(partners)))
    entered, total = 0, 0.0
    for event in range(len(partners)):
        for position in range(entered, partners[event]):
            weight = weights[order[position]]
            if weight == 0:
                continue
            total += weight
            at_rank[ranks[position]] += weight
            node = ranks[position] + 1
            while node <= size:
                tree[node] += weight
                node += node & -node
        entered = partners[event]
        lower, node = 0.0, event_ranks[event]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        equal = at_rank[event_ranks[event]]
        counts[0, event], counts[1, event], counts[2, event] = lower, equal, total - lower - equal
    return counts


def _as_risks(follow_up: FollowUp, risks: ArrayLike) -> Floats:
    values = as_numbers("risks", risks)
    common_length(follow_up=follow_up.times, risks=values)
    return values


class _ComparablePairs:
    """Rows sorted once from the latest time to the earliest, so that each event's partners come before it."""

    def __init__(self, follow_up: FollowUp, risks: ArrayLike, horizon: float) -> None:
        values = _as_risks(follow_up, risks)
        require(horizon > 0, horizon, "horizon must be above 0")
        counted: Flags = follow_up.events & (follow_up.times < horizon)
        levels = np.unique(values[counted])
        ranks = rank_among(levels, values)
        keys = follow_up.events - 2 * follow_up.time_numbers
        self._order = np.argsort(keys, kind="stable")
        self._ranks, self._size = ranks[self._order], 2 * len(levels) + 1
        self.event_rows = self._order[counted[self._order]]
        self._event_ranks = ranks[self.event_rows]
        self._partners = np.searchsorted(keys[self._order], keys[self.event_rows], "left")

    def concordance(self, weights: Floats, event_weights: Floats) -> Concordance:
        counts = count_partners(
            self._order, self._ranks, weights, self._partners, self._event_ranks, self._size
        )
        concordant, tied, discordant = (counts * event_weights).sum(axis=1).tolist()
        pairs = concordant + tied + discordant
        if pairs <= 0:
            raise UndefinedStatisticError(NO_COMPARABLE_PAIRS)
        return Concordance((concordant + tied / 2) / pairs, concordant, discordant, tied)


class _UnoPairs(_ComparablePairs):
    def __init__(
        self,
        follow_up: FollowUp,
        risks: ArrayLike,
        horizon: float,
        tie_rule: TieRule,
        fitted: FollowUp | None,
    ) -> None:
        super().__init__(follow_up, risks, horizon)
        self._follow_up, self._tie_rule, self._times = follow_up, tie_rule, follow_up.times[self.event_rows]
        self._fixed_chances = None if fitted is None else fitted.uncensored(self._times, tie_rule)

    def weighted(self, weights: Floats) -> Concordance:
        chances = self._fixed_chances
        if chances is None:
            chances = self._follow_up.uncensored(self._times, self._tie_rule, weights)
        drawn = weights[self.event_rows]
        return self.concordance(weights, drawn * inverse_chances(chances, drawn > 0) ** 2)


def harrell_c(
    follow_up: FollowUp, risks: ArrayLike, *, weights: ArrayLike | None = None
) -> HarrellConcordance:
    """The share of comparable pairs in the right order (Harrell 1982). It depends on the censoring."""
    pairs = _ComparablePairs(follow_up, risks, math.inf)
    sampling = as_weights(weights, follow_up.rows)
    result = pairs.concordance(sampling, sampling[pairs.event_rows])
    _, events, censored = follow_up.counts(sampling)
    return HarrellConcordance(**vars(result), tied_in_time=float(np.sum(events * censored)))


def uno_c(
    follow_up: FollowUp,
    risks: ArrayLike,
    *,
    horizon: float = math.inf,
    tie_rule: TieRule = "before",
    censoring_from: FollowUp | None = None,
    weights: ArrayLike | None = None,
) -> Concordance:
    """Uno's C (Uno 2011) for cancers before the horizon.

    A pair weighs one over the squared chance of still being followed at its cancer. That chance is read just
    `before` the cancer, as R's survival does, or `at` it, as scikit-survival does. It comes from the same
    rows unless `censoring_from` gives others.
    """
    pairs = _UnoPairs(follow_up, risks, horizon, tie_rule, censoring_from)
    return pairs.weighted(as_weights(weights, follow_up.rows))


def uno_c_statistic(
    follow_up: FollowUp,
    risks: ArrayLike,
    *,
    horizon: float = math.inf,
    tie_rule: TieRule = "before",
    censoring_from: FollowUp | None = None,
) -> Statistic:
    """`uno_c` for `bootstrap`. Without `censoring_from`, each resample has its own censoring curve."""
    pairs = _UnoPairs(follow_up, risks, horizon, tie_rule, censoring_from)
    followed = int(np.sum(follow_up.events | (follow_up.times > 0)))
    return Statistic(lambda weights: pairs.weighted(weights).value, follow_up.rows, followed)


def cumulative_dynamic_auc(
    follow_up: FollowUp,
    risks: ArrayLike,
    times: ArrayLike,
    *,
    tie_rule: TieRule = "before",
    censoring_from: FollowUp | None = None,
    weights: ArrayLike | None = None,
) -> DynamicAuc:
    """At each time, the AUC of cancers up to and including it against rows followed beyond it (Uno 2007).

    A cancer weighs one over its chance of still being followed. The mean weights each time by the fall of the
    cancer-free curve since the time before.
    """
    values, horizons = _as_risks(follow_up, risks), as_non_negative("times", times)
    require(len(horizons) > 0, len(horizons), "there must be at least one time")
    require(np.diff(horizons, prepend=-1) > 0, horizons, "times must rise")
    sampling = as_weights(weights, follow_up.rows)
    chances = (censoring_from or follow_up).uncensored(
        follow_up.times, tie_rule, None if censoring_from else sampling
    )

    def auc_at(horizon: float) -> float:
        cancer, control = follow_up.events & (follow_up.times <= horizon), follow_up.times > horizon
        statistic = auc_statistic(cancer, values, among=cancer | control)
        return statistic.weighted(sampling * (inverse_chances(chances, cancer) + control))

    aucs = np.array([auc_at(horizon) for horizon in horizons])
    falls = -np.diff(follow_up.cancer_free(horizons, "at", sampling), prepend=1)
    return DynamicAuc(aucs, float(np.average(aucs, weights=falls)))
