"""A patient's exams beside her registry record, and the exclusions that both analyses share."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from operator import attrgetter

from mammocast.cohort.birads import KNOWN_CANCER
from mammocast.cohort.exam_list import ListedExam
from mammocast.cohort.months import months_after
from mammocast.cohort.registry import Diagnosis, Record
from mammocast.cohort.splits import Split
from mammocast.exams.exam import Laterality

# Neither paper has this rule. Without it, an exam between a biopsy's row in the registry and the
# surgery's row would pass for a screen that found a new cancer.
_KNOWN_CANCER_MONTHS = 12
# An exam this soon after a screen belongs to that screen's round.
WORK_UP_MONTHS = 3


class Exclusion(StrEnum):
    """Why an exam is not in an analysis, in the order of the flow chart."""

    NO_PATIENT = "no patient id"
    SHARED_PATIENT_ID = "several women have this patient id"
    NO_DATE = "no exam date"
    NOT_IN_REGISTRY = "patient not in the registry"
    UNDATED_CANCER = "patient has a cancer with no diagnosis date"
    OTHER_CANCER = "patient has another cancer of the breast, such as a sarcoma"
    KNOWN_CANCER = "known cancer: BI-RADS 6, or diagnosed in the 12 months before"
    NOT_SCREENING = "not a screening exam"
    WORK_UP = "work-up or repeat, within 3 months of a screen"
    NO_IMAGES = "no usable image"
    INCOMPLETE = "lacks one of the four standard views"
    OTHER_BREAST = "the breast with the cancer was not imaged"
    PRIOR_CANCER = "breast cancer before the exam"
    LATER_CANCER = "cancer after the exam, outside the windows"
    NO_FOLLOW_UP = "no follow-up date"
    FOLLOW_UP_BEFORE_EXAM = "last follow-up is before the exam"
    FOLLOW_UP_IN_WINDOW = "follow-up ends within the index window"
    PAST_THE_REGISTRY = "the cancer window ends after the registry does"
    FOLLOW_UP_TOO_SHORT = "no cancer, and follow-up ends within the cancer window"
    UNDER_A_YEAR = "no cancer and under a year of follow-up"
    EARLY_CANCER = "cancer within the months set by --exclude-cancers-within"
    SCREEN_POSITIVE = "cancer within a year of a screen that was not BI-RADS 1 or 2"
    NO_BIRADS = "no BI-RADS"
    NOT_NEGATIVE = "no cancer, but not BI-RADS 1 or 2"
    BENIGN = "benign biopsy (see --benigns)"
    ANOTHER_CHOSEN = "another exam of the patient was chosen"
    RATIO = "left out to keep ten negatives to one benign"
    UNCONFIRMED = "negative, unconfirmed by the next screen (see --negatives)"
    OTHER_POSITIVES = "cancer exam of the other analysis (see --positives)"


@dataclass(slots=True, eq=False)
class Visit:
    """An exam that has a date, in its place in the patient's history.

    One that is known only from a table of assessments is not `is_listed`. One that `repeats_screen` follows a
    screen within three months, and no table calls it a screen of its own. If it also has fewer views than
    that screen, it `is_work_up`.
    """

    exam: ListedExam
    day: date
    next_diagnosis: Diagnosis | None
    follows_cancer: bool
    has_known_cancer: bool
    is_listed: bool
    repeats_screen: bool = False
    is_work_up: bool = False

    @property
    def is_screening(self) -> bool:
        """An exam is taken for a screen unless a table or its views say otherwise."""
        return self.exam.is_screening is not False and not self.is_work_up

    @property
    def why_no_screen(self) -> Exclusion:
        return Exclusion.WORK_UP if self.is_work_up else Exclusion.NOT_SCREENING

    @property
    def lacks_cancers_side(self) -> bool:
        """Whether the next cancer is known to be in a breast that this exam does not show."""
        if not self.next_diagnosis or self.exam.sides is None:
            return False
        side = self.next_diagnosis.tumour.get("laterality")
        return side in tuple(Laterality) and side not in self.exam.sides

    def cancer_within(self, months: int) -> bool:
        return self.next_diagnosis is not None and self.next_diagnosis.day <= months_after(self.day, months)


@dataclass(slots=True, eq=False)
class Patient:
    """One patient, with her `visits` in order of date."""

    patient_id: str
    record: Record
    visits: list[Visit] = field(default_factory=list)
    split: Split | None = None

    @property
    def eligible_visits(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.is_listed and not visit.has_known_cancer]

    def visits_between(self, first: date, last: date) -> list[Visit]:
        day = attrgetter("day")
        return self.visits[
            bisect_left(self.visits, first, key=day) : bisect_right(self.visits, last, key=day)
        ]

    def reports_later_cancer(self, visit: Visit) -> bool:
        """Whether a later exam reports a cancer that the registry lacks, so that its date is unknown."""
        return not visit.next_diagnosis and self.visits[-1].follows_cancer and not visit.follows_cancer

    def follow_up_gap(self, visit: Visit, months: int, too_short: Exclusion) -> Exclusion | None:
        """Why the registry cannot vouch for the months after an exam, if it cannot."""
        if (until := self.record.followed_until) is None:
            return Exclusion.NO_FOLLOW_UP
        if until < visit.day:
            return Exclusion.FOLLOW_UP_BEFORE_EXAM
        return too_short if until < months_after(visit.day, months) else None


def gather_patients(
    exams: Iterable[ListedExam], unlisted: Iterable[ListedExam], records: Mapping[str, Record]
) -> tuple[list[Patient], dict[ListedExam, Exclusion]]:
    """The patients whose outcome is known, and the exams that no analysis can use."""
    listed, history = defaultdict(list), defaultdict(list)
    excluded: dict[ListedExam, Exclusion] = {}
    for exam in exams:
        if exam.identity.has_shared_patient_id:
            excluded[exam] = Exclusion.SHARED_PATIENT_ID
        else:
            listed[exam.identity.patient_id].append(exam)
    for exam in unlisted:
        history[exam.identity.patient_id].append(exam)

    patients = []
    for patient_id, hers in listed.items():
        record, others = records.get(patient_id), history.get(patient_id, [])
        reason = _patient_exclusion(record, hers + others) if patient_id else Exclusion.NO_PATIENT
        if reason:
            excluded |= dict.fromkeys(hers, reason)
        if patient_id:
            excluded |= {exam: Exclusion.NO_DATE for exam in hers if not exam.identity.exam_date}
        if record and not reason:
            patients.append(Patient(patient_id, record, _visits(record, hers, others)))
            excluded |= {
                visit.exam: Exclusion.KNOWN_CANCER
                for visit in patients[-1].visits
                if visit.is_listed and visit.has_known_cancer
            }
    return patients, excluded


def _patient_exclusion(record: Record | None, exams: list[ListedExam]) -> Exclusion | None:
    if record is None:
        return Exclusion.NOT_IN_REGISTRY
    registry_misses_it = not record.diagnoses and any(exam.birads == KNOWN_CANCER for exam in exams)
    if record.has_undated_cancer or registry_misses_it:
        return Exclusion.UNDATED_CANCER
    return Exclusion.OTHER_CANCER if record.has_other_cancer else None


def _visits(record: Record, listed: list[ListedExam], unlisted: list[ListedExam]) -> list[Visit]:
    dated = [
        (exam.identity.exam_date, exam, is_listed)
        for exams, is_listed in ((listed, True), (unlisted, False))
        for exam in exams
        if exam.identity.exam_date
    ]
    dated.sort(key=lambda one: (one[0], one[1].identity.exam_id, one[1].identity.accession_number))
    visits, has_history = [], record.has_prior_cancer
    for day, exam, is_listed in dated:
        earlier = [diagnosis.day for diagnosis in record.diagnoses if diagnosis.day < day]
        is_known = exam.birads == KNOWN_CANCER or any(
            day <= months_after(diagnosed, _KNOWN_CANCER_MONTHS) for diagnosed in earlier
        )
        has_history = has_history or exam.has_prior_cancer or bool(earlier)
        visits.append(Visit(exam, day, record.next_diagnosis(day), has_history, is_known, is_listed))
    visits.sort(key=lambda visit: (visit.day, not visit.is_listed, *likeliest_screen_first(visit)))
    _mark_repeats(visits)
    return visits


def likeliest_screen_first(visit: Visit) -> tuple[bool, bool, int, bool]:
    """A sort key: exams that a table calls screens, then those with more views and the cancer's side."""
    exam = visit.exam
    return visit.repeats_screen, not exam.is_screening, -(exam.standard_views or 0), visit.lacks_cancers_side


def _mark_repeats(visits: list[Visit]) -> None:
    screen: Visit | None = None
    for visit in (visit for visit in visits if visit.is_screening):
        is_untyped, views = visit.exam.is_screening is None, visit.exam.standard_views or 0
        if screen and visit.day <= months_after(screen.day, WORK_UP_MONTHS if is_untyped else 0):
            screens_views = screen.exam.standard_views
            visit.repeats_screen = screens_views is None or views <= screens_views
            visit.is_work_up = is_untyped and 0 < views < (screens_views or 0)
        if not visit.repeats_screen:
            screen = visit
