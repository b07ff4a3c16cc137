"""The screens after which supplemental MRI could be offered, and the cancers that followed them."""

from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.outcome_columns import recalls
from mammocast.evaluation.inputs.scores import DENSITY_GRADES, is_density
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.programme.measures import Measures
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.study import Study
from mammocast.models.thresholds import SCREEN_DETECTED_MONTHS
from mammocast.stats.arrays import Flags, Floats, as_weights
from mammocast.stats.estimate import UndefinedStatisticError
from mammocast.stats.follow_up import FollowUp, OutcomeAtHorizon
from mammocast.stats.rates import Rate, Rates
from mammocast.tables.cells import choices
from mammocast.tables.table import TableError


def screen_negative(study: Study) -> tuple[Flags, str]:
    """Which exams of the outcomes table were negative screens, and a phrase that says how that is known."""
    recalled = recalls(study.outcomes)
    if not np.isnan(study.everyone.of(recalled)).all():
        return recalled == 0, "screens that were not recalled"
    if (early := study.truth.cancers_within(SCREEN_DETECTED_MONTHS)) is not None:
        return ~early, (
            f"screens with no cancer in the next {SCREEN_DETECTED_MONTHS} months, which stand in for "
            "negative screens because the outcomes have no column recalled or birads"
        )
    return np.ones(len(recalled), bool), (
        "all screens, including those at which a cancer was found, because the outcomes have no column "
        "recalled or birads"
    )


def densities(study: Study) -> tuple[Floats, list[str]]:
    """Each exam's BI-RADS density from 1 to 4, or NaN. Then a note, if a column of density cannot be used."""
    problems = []
    for link in (study.outcomes.own, *study.links):
        for column in filter(is_density, link.table.columns):
            try:
                return link.largest(choices(link.table, column, DENSITY_GRADES)), []
            except TableError as problem:
                problems.append(f"Dense breasts are not shown. {problem}")
    return np.full(len(study.outcomes), np.nan), problems[:1]


@dataclass(frozen=True, eq=False)
class NegativeScreens:
    """The screens that were read as negative, after which MRI could be offered.

    `sample.cancer` is a cancer within the horizon. `known` marks the screens with a known outcome.

    `corrected` holds those screens alone, weighted by the inverse chance of being followed for that long.
    """

    sample: Sample
    follow_up: FollowUp
    horizon: int
    known: Flags
    corrected: Measures

    @classmethod
    def of(cls, sample: Sample, follow_up: FollowUp, horizon: int) -> NegativeScreens:
        if not len(sample):
            raise UndefinedStatisticError("there are no negative screens")
        outcome = OutcomeAtHorizon(follow_up, horizon)
        if not outcome.cancer_free.any():
            raise UndefinedStatisticError(f"no negative screen was followed for {counted(horizon, 'years')}")
        weights = outcome.censoring_weights(as_weights(sample.weights, len(sample)))
        sample, known = replace(sample, cancer=outcome.cancer), weights > 0
        rates = Rates(int(known.sum()), clusters=sample.patients[known], weights=weights[known])
        return cls(sample, follow_up, horizon, known, Measures(sample, "", rates))

    @property
    def cancer(self) -> Flags:
        """Whether a cancer followed, for each screen whose outcome is known."""
        return self.sample.cancer[self.known]

    def risk_among(self, flagged: Flags) -> Rate:
        """The Kaplan-Meier risk after the flagged screens, from their own censoring curve."""
        if not flagged.any():
            raise UndefinedStatisticError("no screen is flagged")
        follow_up = FollowUp(self.follow_up.times[flagged], self.follow_up.events[flagged])
        chosen = NegativeScreens.of(self.sample.where(flagged), follow_up, self.horizon)
        return replace(chosen.corrected.rates.share(chosen.cancer), n=int(flagged.sum()))

    def women(self, flagged: Flags) -> float:
        """The women with at least one flagged screen, each counted at her sampling weight."""
        weights = np.zeros(self.sample.patients.max() + 1)
        np.maximum.at(weights, self.sample.patients, as_weights(self.sample.weights, len(flagged)) * flagged)
        return float(weights.sum())
