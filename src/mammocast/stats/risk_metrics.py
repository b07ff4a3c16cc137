"""The discrimination of a risk model, as reported for Mirai (Yala 2021).

`risks` has a column for each year, or is one score (BI-RADS, say) that stands for every year. A higher value
means cancer. Exams with neither a cancer nor a year of follow-up are left out of Mirai's own statistics.
"""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mammocast.stats.arrays import Floats, as_numbers, common_length
from mammocast.stats.bootstrap import Statistic
from mammocast.stats.concordance import NO_COMPARABLE_PAIRS, uno_c_statistic
from mammocast.stats.draws import Bins, Draws, OfDraws, defined, running_totals
from mammocast.stats.estimate import InvalidInputError
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.risk_labels import RiskLabels
from mammocast.stats.roc import NO_CANCERS, CasePairs, auc_statistic


def as_yearly_risks(labels: RiskLabels, risks: ArrayLike) -> Floats:
    """Exams by years, with a single score repeated for each year."""
    values = as_numbers("risks", risks, ndim=None)
    if values.ndim == 0 or values.shape[1:] not in ((), (labels.horizon,)):
        raise InvalidInputError(
            f"risks must be one score or {labels.horizon} years; found shape {values.shape}"
        )
    rows = common_length(labels=labels.event, risks=values)
    return values if values.ndim == 2 else np.broadcast_to(values[:, None], (rows, labels.horizon))


def yearly_auc_statistic(labels: RiskLabels, risks: ArrayLike, years: int) -> Statistic:
    """Cancers within so many years against exams followed that long without; a tie counts half."""
    cancer, known = labels.cancer_within(years), labels.outcome_known(years)
    return auc_statistic(cancer, as_yearly_risks(labels, risks)[:, years - 1], among=known)


def mirai_c_index_statistic(
    labels: RiskLabels, risks: ArrayLike, *, training: RiskLabels | None = None
) -> Statistic:
    """The C-index of Mirai's released code. It is not Uno's C.

    A pair is a cancer and an exam with a later year, or censored in the same year. Both are scored by their
    risk for the later member's year, and a tie counts half. The pair weighs one over the squared chance of
    being free of cancer through that year, taken from `training`, or else from the evaluated exams.
    """
    values, years = as_yearly_risks(labels, risks), np.arange(labels.horizon)
    event, index, kept = labels.event, labels.time_index, labels.kept
    pairs = [
        (year, CasePairs(event & earlier, later & (index == year), values[:, year]))
        for year in years.tolist()
        for earlier, later in ((index <= year, ~event), (index < year, event))
    ]
    # Shifted by a year, so that exams which are not kept leave before the first year.
    source = training or labels
    by_year = FollowUp(source.time_index + 1, source.event)
    fixed_curve = None if training is None else by_year.cancer_free(years + 1, "at")[:, None]

    def c_index(draws: Draws) -> Floats:
        cancer_free = fixed_curve
        if cancer_free is None:
            cancer_free = by_year.curve(by_year.tallies(draws), years + 1, "at", of_events=True)
        won, compared = np.zeros((2, len(draws)))
        for year, group in pairs:
            wins, cancers, others = group.count(draws)
            is_used, reason = (
                cancers * others > 0,
                f"nobody is known to be free of cancer through year {year + 1}",
            )
            weight = defined(
                np.where(is_used, 1 / cancer_free[year] ** 2, 0), ~is_used | (cancer_free[year] > 0), reason
            )
            won += wins * weight
            compared += cancers * others * weight
        return defined(won / compared, compared > 0, NO_COMPARABLE_PAIRS)

    return Statistic(OfDraws(c_index), len(event), int(kept.sum()))


def decile_recall_statistic(labels: RiskLabels, risks: ArrayLike) -> Statistic:
    """The share of cancers in the tenth of exams, rounded up, with the highest risk for the last year.

    As in Mirai's code, ties favour cancers, which flatters a score with few levels.
    """
    order = np.lexsort((labels.event, as_yearly_risks(labels, risks)[:, -1]))[::-1]
    order = order[labels.kept[order]]
    # From the highest risk down, the exams between two cancers share a bin, and each cancer has its own.
    is_event = labels.event[order]
    bins = Bins(order, 2 * is_event.cumsum() - is_event, 2 * int(is_event.sum()) + 1)

    def recall(draws: Draws) -> Floats:
        tallies = draws.totals(bins)
        so_far, cancers = running_totals(tallies), tallies[1::2]
        # Under fractional sampling weights there are no whole exams to round up to.
        tenth = (
            so_far[-1] / 10 if (draws.sampling != draws.sampling.round()).any() else np.ceil(so_far[-1] / 10)
        )
        caught, total = np.clip(tenth - so_far[:-1:2], 0, cancers).sum(axis=0), cancers.sum(axis=0)
        return defined(caught / total, total > 0, NO_CANCERS)

    return Statistic(OfDraws(recall), len(labels.event), len(order))


def risk_statistics(labels: RiskLabels, risks: ArrayLike, only: Collection[str] = ()) -> dict[str, Statistic]:
    """`auc_1y` onwards, `c_index_uno`, `c_index_mirai` and `decile_recall`, or `only` some, for `bootstrap`.

    Uno's C uses the last year's risk, stops at the horizon, and takes its censoring curve from these exams.
    """
    values = as_yearly_risks(labels, risks)
    makers: dict[str, Callable[[], Statistic]] = {
        **{
            f"auc_{year}y": partial(yearly_auc_statistic, labels, values, year)
            for year in range(1, labels.horizon + 1)
        },
        "c_index_uno": lambda: uno_c_statistic(labels.follow_up, values[:, -1], horizon=labels.horizon),
        "c_index_mirai": partial(mirai_c_index_statistic, labels, values),
        "decile_recall": partial(decile_recall_statistic, labels, values),
    }
    return {name: make() for name, make in makers.items() if name in only or not only}
