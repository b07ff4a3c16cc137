"""A study: the outcomes, the models' scores, and the exams that are analysed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.outcomes import Outcomes, find_column
from mammocast.cohort.splits import Split
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.models import Model
from mammocast.evaluation.options import Options
from mammocast.evaluation.results import LeftOut
from mammocast.evaluation.sample import Sample
from mammocast.evaluation.truth import Truth
from mammocast.exams.exam import Identity
from mammocast.notes import Note
from mammocast.stats.arrays import Flags
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.risk_labels import HORIZON_YEARS, RiskLabels
from mammocast.tables.links import Link


@dataclass(frozen=True, eq=False)
class Study:
    """The tables of one evaluation, joined to the exams of the outcomes table.

    Attributes:
        everyone: The exams that are analysed. Each has an outcome, and a score from every model.
        development: The same for the dev split, on which thresholds are chosen.
        scored: The exams that would be analysed if they had an outcome, for other definitions of a case.
        other_splits: The exams with an outcome in each of the other splits, whether scored or not.
        uneven_scoring: Says so if the exams that have scores were chosen by their outcome, and lack weights.
        links: The tables of scores and readings.
        identities: Each exam with all that the tables say of whose it is.
    """

    outcomes: Outcomes
    truth: Truth
    models: Sequence[Model]
    options: Options
    everyone: Sample
    development: Sample
    scored: Sample
    other_splits: Mapping[Split, Sample]
    split: Split | None
    uneven_scoring: str
    links: Sequence[Link]
    identities: Sequence[Identity]
    readings: Readings | None
    left_out: Sequence[LeftOut]
    warnings: Sequence[str]

    @property
    def unit(self) -> str:
        return "breasts" if self.options.per_breast else "exams"

    @property
    def excluded_months(self) -> float:
        """The user or the table has left out the exams that a cancer follows within this many months."""
        if self.truth.labels is None:
            return 0
        return max(self.options.exclude_cancers_within or 0, self.outcomes.design.excluded_cancer_months or 0)

    @property
    def phantoms(self) -> int:
        return int(np.any([self.everyone.of(model.is_phantom) for model in self.models], axis=0).sum())

    def column(self, name: str) -> tuple[Link, str] | None:
        return column_among((self.outcomes.own, *self.links), name)

    def labels(self, sample: Sample) -> RiskLabels:
        assert self.truth.labels is not None
        return self.truth.labels.subset(sample.rows)

    def follow_up(self, sample: Sample) -> FollowUp:
        return self.labels(sample).follow_up if self.truth.labels else FollowUp.from_labels(sample.cancer)

    def within(self, sample: Sample, years: int = HORIZON_YEARS) -> Sample:
        """The exams whose outcome by then is known, with that outcome. For detection, that is all of them."""
        if self.truth.labels is None:
            return sample
        labels = self.labels(sample)
        return replace(sample, cancer=labels.cancer_within(years)).where(labels.outcome_known(years))

    def without(self, exams: Flags, reason: Note) -> Study:
        """Leave out more exams. `exams` has a flag for each exam of the outcomes table."""
        lost = self.everyone.rows[self.everyone.of(exams)].tolist()
        everyone, development, scored = (
            sample.where(~sample.of(exams)) for sample in (self.everyone, self.development, self.scored)
        )
        left_out = [*self.left_out, *(left_out_exam(self.outcomes, self.truth, at, reason) for at in lost)]
        return replace(self, everyone=everyone, development=development, scored=scored, left_out=left_out)


def column_among(links: Sequence[Link], name: str) -> tuple[Link, str] | None:
    """The first of the tables that has a column of this name, and its spelling there."""
    return next(((link, column) for link in links if (column := find_column(link.table, name))), None)


def left_out_exam(outcomes: Outcomes, truth: Truth, exam: int, reason: Note, detail: str = "") -> LeftOut:
    cancer = bool(truth.cancer[exam]) if truth.known[exam] else None
    return LeftOut(
        outcomes.exams[exam], outcomes.table.path.name, reason, detail, cancer, outcomes.sides[exam]
    )
