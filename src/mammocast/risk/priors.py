"""Which of a patient's exams count as another's priors, alike in training and in scoring."""

from collections.abc import Iterable
from typing import NamedTuple

from mammocast.cohort.outcome_columns import DAYS_PER_YEAR
from mammocast.exams.evidence import may_be_one_woman
from mammocast.exams.exam import Identity
from mammocast.risk.settings import OLDEST_PRIOR_YEARS


class Prior[T](NamedTuple):
    identity: Identity
    years_ago: int
    content: T


def priors_among[T](exam: Identity, others: Iterable[tuple[Identity, T]], limit: int) -> list[Prior[T]]:
    """The latest first, and one for each age in rounded years. Nothing under half a year old is a prior."""
    if not (exam.has_own_patient_id and (day := exam.exam_date)):
        return []
    dated = [
        ((day - other.exam_date).days, other, content)
        for other, content in others
        if other.patient_id == exam.patient_id and other.exam_date and may_be_one_woman([exam, other])
    ]
    priors: dict[int, Prior[T]] = {}
    for days, other, content in sorted(dated, key=lambda one: (one[0], one[1].exam_id)):
        if 1 <= (years := round(days / DAYS_PER_YEAR)) <= OLDEST_PRIOR_YEARS:
            priors.setdefault(years, Prior(other, years, content))
    return list(priors.values())[:limit]


class History[T]:
    """Holds the exams of one patient at a time, so exams must come patient by patient, the earliest first."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._exams: list[tuple[Identity, T]] = []

    def add(self, exam: Identity, content: T) -> list[Prior[T]]:
        """Remember the exam, and return its priors."""
        self._exams = [one for one in self._exams if one[0].patient_id == exam.patient_id]
        priors = priors_among(exam, self._exams, self._limit)
        if self._limit and exam.has_own_patient_id:
            self._exams.append((exam, content))
        return priors
