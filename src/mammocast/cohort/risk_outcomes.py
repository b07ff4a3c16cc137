"""Years to cancer and of follow-up (Yala et al. 2021, Materials and Methods)."""

from dataclasses import dataclass, replace
from datetime import date

from mammocast.cohort.detection_labels import is_for_training
from mammocast.cohort.months import whole_years
from mammocast.cohort.patients import Exclusion, Patient, Visit
from mammocast.cohort.registry import Record
from mammocast.cohort.rules import CohortRules
from mammocast.cohort.splits import Split
from mammocast.exams.exam import STANDARD_LABELS
from mammocast.stats.risk_labels import HORIZON_YEARS


@dataclass(frozen=True, slots=True)
class RiskOutcome:
    """An exam's outcome for risk. Follow-up is the time known to be free of cancer, up to a diagnosis.

    Whole years, from 0, are Mirai's labels. Days keep observed risks free of the bias that rounding gives.
    """

    years_to_cancer: int | None = None
    years_to_last_followup: int | None = None
    days_to_cancer: int | None = None
    days_to_last_followup: int | None = None
    exclusion: Exclusion | None = None

    @property
    def is_event(self) -> bool:
        return self.years_to_cancer is not None and self.years_to_cancer < HORIZON_YEARS


def risk_outcome(
    patient: Patient, visit: Visit, rules: CohortRules, complete_until: date | None
) -> RiskOutcome:
    """A cancer after the registry is complete does not count, since other women's years then do not."""
    if visit.next_diagnosis and complete_until and visit.next_diagnosis.day > complete_until:
        visit = replace(visit, next_diagnosis=None)
        patient = replace(patient, record=Record(followed_until=complete_until), visits=[visit])
    if exclusion := _exclusion(patient, visit, rules):
        return RiskOutcome(exclusion=exclusion)
    diagnosis = visit.next_diagnosis
    end = diagnosis.day if diagnosis else patient.record.followed_until or visit.day
    years, days = whole_years(visit.day, end), (end - visit.day).days
    return RiskOutcome(years, years, days, days) if diagnosis else RiskOutcome(None, years, None, days)


def _exclusion(patient: Patient, visit: Visit, rules: CohortRules) -> Exclusion | None:
    if not visit.is_screening:
        return visit.why_no_screen
    if visit.exam.standard_views not in (None, len(STANDARD_LABELS)) and not rules.keep_incomplete:
        return Exclusion.INCOMPLETE
    if visit.follows_cancer and patient.split != Split.DEV and not is_for_training(patient.split, rules):
        return Exclusion.PRIOR_CANCER
    if not visit.next_diagnosis:
        if patient.reports_later_cancer(visit):
            return Exclusion.UNDATED_CANCER
        return patient.follow_up_gap(visit, 12, Exclusion.UNDER_A_YEAR)
    if rules.exclude_cancers_within and visit.cancer_within(rules.exclude_cancers_within):
        return Exclusion.EARLY_CANCER
    if rules.exclude_screen_positive and visit.cancer_within(12) and visit.exam.was_recalled is not False:
        return Exclusion.NO_BIRADS if visit.exam.was_recalled is None else Exclusion.SCREEN_POSITIVE
    return None
