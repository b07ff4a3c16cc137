"""Risk cohorts: exams joined to their follow-up and risk factors, and split by patient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.identities import identity_table
from mammocast.cohort.outcome_columns import times
from mammocast.cohort.outcomes import Outcomes
from mammocast.cohort.risk_factors import RiskFactors
from mammocast.cohort.splits import Split, given_splits, training_splits
from mammocast.exams.exam import Exam
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.tables.table import TableError


@dataclass(frozen=True, slots=True)
class FollowedExam:
    """An exam to train a risk model on.

    `years_to_cancer` is NaN for no cancer. An exam without outcomes has NaN in both times, and may still
    serve as a prior.
    """

    exam: Exam
    years_to_cancer: float
    years_followed: float
    factors: RiskFactors | None
    split: Split | None

    @property
    def patient(self) -> str:
        return self.exam.identity.patient_id

    @property
    def is_event(self) -> bool:
        return self.years_to_cancer < HORIZON_YEARS

    @property
    def has_outcome(self) -> bool:
        return self.is_event or self.years_followed >= 1


# What a cohort must hold in each split: a description, and which exams fit it.
NEEDED_EXAMS: dict[Split, dict[str, Callable[[FollowedExam], bool]]] = {
    Split.DEV: {
        "development exam with a cancer in the first year": lambda one: one.years_to_cancer < 1,
        "development exam without cancer, followed for five years": lambda one: (
            one.years_followed >= HORIZON_YEARS and not one.is_event
        ),
    },
    Split.TRAIN: {
        "training exam with a cancer within five years": lambda one: one.is_event,
        "training exam without cancer, followed for a year": lambda one: one.has_outcome and not one.is_event,
    },
}


class FollowUpTable:
    """An outcomes table, read once, that gives exams their follow-up."""

    def __init__(self, outcomes: Outcomes) -> None:
        if not all(one.exam_id or one.accession_number or one.exam_date for one in outcomes.exams):
            raise TableError(
                f"{outcomes.table.path} has rows that name a patient but no exam, and years count from an "
                "exam. Give each row an exam_id, accession_number or exam_date."
            )
        self.outcomes, self._times = outcomes, times(outcomes)
        self._lacks_images = np.isfinite(self._times.followed)

    def join(self, exams: Sequence[Exam], factors: Sequence[RiskFactors | None]) -> list[FollowedExam]:
        """The exams with their outcomes and risk factors, and as yet without a split."""
        link = self.outcomes.link(identity_table([exam.identity for exam in exams]))
        self._lacks_images &= ~link.has_row
        to_cancer, followed = np.full((2, len(exams)), np.nan)
        to_cancer[link.rows], followed[link.rows] = (years[link.exams] for years in self._times)
        rows = zip(exams, to_cancer.tolist(), followed.tolist(), factors, strict=True)
        return [FollowedExam(*row, split=None) for row in rows]

    def warnings(self) -> list[str]:
        count = int(self._lacks_images.sum())
        return [f"{count:,} exams of {self.outcomes.table.path} have no images here."] if count else []


def with_patient_splits(exams: Sequence[FollowedExam], dev_fraction: float) -> list[FollowedExam]:
    """Keep the splits that tables give, and choose development patients among the others."""
    needs = [
        (split, {one.patient for one in exams if fits(one)})
        for split, needed in NEEDED_EXAMS.items()
        for fits in needed.values()
    ]
    given = given_splits((one.patient, one.split) for one in exams)
    splits = training_splits({one.patient for one in exams}, given, dev_fraction, needs)
    return [replace(one, split=splits[one.patient]) for one in exams]
