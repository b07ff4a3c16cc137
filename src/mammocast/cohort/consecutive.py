"""A consecutive cohort's labels: every screen, whether a cancer followed, and how that cancer was found."""

from collections.abc import Sequence
from datetime import date, timedelta

from mammocast.cohort.design import DetectionMode
from mammocast.cohort.detection_labels import CONFIRMING_MONTHS, DetectionOutcome
from mammocast.cohort.exam_list import ListedExam
from mammocast.cohort.months import months_after
from mammocast.cohort.patients import WORK_UP_MONTHS, Exclusion, Patient, Visit

# Audits credit a recall with a cancer that is diagnosed within a year.
_SCREEN_DETECTED_MONTHS = 12


def consecutive_outcomes(
    patients: Sequence[Patient], months: int, complete_until: date | None
) -> dict[ListedExam, DetectionOutcome]:
    """An outcome for each eligible visit. `cancer` is a diagnosis within `months`.

    A screen whose window outlasts the registry is left out even if a cancer is known, since keeping only the
    cancers among the latest screens would overstate the cancer rate.
    """
    registry_ends = complete_until or _registry_end(patients, months)
    outcomes = {}
    for patient in patients:
        for visit in patient.eligible_visits:
            if exclusion := _exclusion(patient, visit, months, registry_ends):
                outcomes[visit.exam] = DetectionOutcome(exclusion=exclusion)
            else:
                mode = _mode(patient, visit, months)
                outcomes[visit.exam] = DetectionOutcome(visit.cancer_within(months), mode=mode)
    return outcomes


def _registry_end(patients: Sequence[Patient], months: int) -> date:
    """The last day on which anyone is known to be free of cancer, if that costs such women a screen."""
    free = [one for one in patients if not one.record.diagnoses]
    end = max((one.record.followed_until for one in free if one.record.followed_until), default=date.max)
    is_cut = any(months_after(visit.day, months) > end for one in free for visit in one.eligible_visits)
    return end if is_cut else date.max


def _exclusion(patient: Patient, visit: Visit, months: int, registry_ends: date) -> Exclusion | None:
    if not visit.is_screening:
        return visit.why_no_screen
    if visit.repeats_screen:
        return Exclusion.WORK_UP
    if visit.exam.standard_views == 0:
        return Exclusion.NO_IMAGES
    if visit.follows_cancer:
        return Exclusion.PRIOR_CANCER
    if patient.reports_later_cancer(visit):
        return Exclusion.UNDATED_CANCER
    if months_after(visit.day, months) > registry_ends:
        return Exclusion.PAST_THE_REGISTRY
    if not visit.next_diagnosis:
        return patient.follow_up_gap(visit, months, Exclusion.FOLLOW_UP_TOO_SHORT)
    return Exclusion.OTHER_BREAST if visit.cancer_within(months) and visit.lacks_cancers_side else None


def _mode(patient: Patient, visit: Visit, months: int) -> DetectionMode | None:
    """Say how a screen's cancer was found.

    It is None where there is no cancer, or where it is not known whether the screen was recalled.
    """
    following = _next_screen_before_diagnosis(patient, visit)
    if not visit.cancer_within(months):
        is_next_round = (
            following
            and following.day <= months_after(visit.day, CONFIRMING_MONTHS[1])
            and _was_detected_at(following)
            and not _next_screen_before_diagnosis(patient, following)
        )
        return DetectionMode.NEXT_ROUND if is_next_round else None
    if following:
        return DetectionMode.NEXT_ROUND
    if visit.exam.was_recalled is None:
        return None
    return DetectionMode.SCREEN_DETECTED if _was_detected_at(visit) else DetectionMode.INTERVAL


def _was_detected_at(screen: Visit) -> bool:
    return bool(screen.exam.was_recalled) and screen.cancer_within(_SCREEN_DETECTED_MONTHS)


def _next_screen_before_diagnosis(patient: Patient, visit: Visit) -> Visit | None:
    if not visit.next_diagnosis:
        return None
    round_ends = months_after(visit.day, WORK_UP_MONTHS)
    later = patient.visits_between(round_ends + timedelta(1), visit.next_diagnosis.day)
    return next((one for one in later if one.is_screening and not one.repeats_screen), None)
