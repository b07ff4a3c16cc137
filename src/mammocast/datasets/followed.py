"""Risk cohorts: exams joined to their follow-up and risk factors, and split by patient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mammocast.cohort.outcome_columns import times
from mammocast.cohort.outcomes import Outcomes
from mammocast.cohort.risk_factors import RiskFactors
from mammocast.cohort.splits import Split, chosen_splits, given_splits
from mammocast.exams.exam import Exam
from mammocast.stats.risk_labels import HORIZON_YEARS
from mammocast.tables.matching import IDENTITY_COLUMNS
from mammocast.tables.table import Table, TableError


@dataclass(frozen=True, slots=True)
class FollowedExam:
    """No cancer is NaN. An exam without outcomes has NaN in both times, and may still be a prior."""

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


def with_outcomes(
    exams: Sequence[Exam], factors: Sequence[RiskFactors | None], outcomes: Outcomes
) -> list[FollowedExam]:
    to_cancer, followed = times(outcomes)
    if not all(one.exam_id or one.accession_number or one.exam_date for one in outcomes.exams):
        raise TableError(
            f"{outcomes.table.path} has rows that name a patient but no exam, and years count from an exam. "
            "Give each row an exam_id, accession_number or exam_date."
        )
    columns = {name: [str(getattr(exam.identity, name) or "") for exam in exams] for name in IDENTITY_COLUMNS}
    link = outcomes.link(Table(Path("the exams"), columns, list(range(1, len(exams) + 1))))
    splits = outcomes.splits([one or f"\0{at}" for at, one in enumerate(outcomes.patients([link]))])
    joined = [
        FollowedExam(exam, np.nan, np.nan, known, None) for exam, known in zip(exams, factors, strict=True)
    ]
    for row, at in link.pairs():
        joined[row] = replace(
            joined[row],
            years_to_cancer=to_cancer[at].item(),
            years_followed=followed[at].item(),
            split=splits[at],
        )
    return joined


def with_patient_splits(exams: Sequence[FollowedExam], dev_fraction: float) -> list[FollowedExam]:
    """Keep the splits that tables give, and choose development patients among the others.

    The choice is balanced by the year of the cancer, since each year is calibrated apart.
    """
    splits = given_splits((one.patient, one.split) for one in exams)
    strata: dict[str, int] = {}
    for one in exams:
        if one.patient not in splits:
            year = int(one.years_to_cancer) if one.is_event else HORIZON_YEARS + (not one.has_outcome)
            strata[one.patient] = min(year, strata.get(one.patient, year))
    splits |= chosen_splits(strata, dev_fraction)
    return [replace(one, split=splits[one.patient]) for one in exams]
