"""Concordance of a risk score with censored times: Harrell's C, Uno's C and the cumulative/dynamic AUC.

A higher risk means an earlier cancer. A pair is comparable when one member has a cancer and the other has a
later time, or is censored at the same time. Exactly equal risks count half.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import (
    Flags,
    Floats,
    as_non_negative,
    as_numbers,
    as_weights,
    common_length,
    rank_among,
    require,
)
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.draws import Draws, OfDraws, defined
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
    """Harrell's C-index, with its counts of pairs.

    `tied_in_time` counts the comparable pairs of a cancer and a censoring at the same time.
    """

    tied_in_time: float


@dataclass(frozen=True, eq=False)
class DynamicAuc:
    aucs: Floats
    mean: float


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

    def counts(self, draws: Draws, event_weights: Floats) -> Floats:
        """The concordant, tied and discordant pairs in each resample."""
        partners = draws.partners(self._order, self._ranks, self._partners, self._event_ranks, self._size)
        return np.asarray(np.einsum("ker,er->kr", partners, event_weights))


def _share_in_order(counts: Floats) -> Floats:
    pairs = counts.sum(axis=0)
    return defined(counts[0] + counts[1] / 2, pairs > 0, NO_COMPARABLE_PAIRS) / pairs


def _concordance(counts: Floats) -> Concordance:
    concordant, tied, discordant = counts[:, 0].tolist()
    return Concordance(float(_share_in_order(counts)[0]), concordant, discordant, tied)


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
        self._tie_rule, self._times = tie_rule, follow_up.times[self.event_rows]
        self._follow_up = follow_up.until(horizon) if tie_rule == "before" else follow_up
        self._fixed_chances = None if fitted is None else fitted.uncensored(self._times, tie_rule)[:, None]

    def weighted_counts(self, draws: Draws) -> Floats:
        chances, follow_up = self._fixed_chances, self._follow_up
        if chances is None:
            chances = follow_up.curve(follow_up.tallies(draws), self._times, self._tie_rule, of_events=False)
        drawn = draws.of_rows(self.event_rows)
        return self.counts(draws, drawn * inverse_chances(chances, drawn > 0) ** 2)


def harrell_c(
    follow_up: FollowUp, risks: ArrayLike, *, weights: ArrayLike | None = None
) -> HarrellConcordance:
    """The share of comparable pairs in the right order (Harrell 1982). It depends on the censoring."""
    pairs = _ComparablePairs(follow_up, risks, math.inf)
    data = Draws.once(as_weights(weights, follow_up.rows))
    result = _concordance(pairs.counts(data, data.of_rows(pairs.event_rows)))
    censored, events = follow_up.tallies(data)[..., 0].T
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
    return _concordance(pairs.weighted_counts(Draws.once(as_weights(weights, follow_up.rows))))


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
    return Statistic(
        OfDraws(lambda draws: _share_in_order(pairs.weighted_counts(draws))), follow_up.rows, followed
    )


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
