"""Noticing a registry whose `last_followup_date` may be only the day of the last visit.

If the registry goes on finding the cancers of women who have stopped attending, while the other women's
follow-up ends at their last screen, those cancers are counted without the years that gave rise to them. Every
observed risk is then too high. Only the user knows which the column means.
"""

from collections.abc import Sequence
from datetime import date

from mammocast.cohort.months import months_after
from mammocast.cohort.patients import Patient
from mammocast.cohort.rules import FollowUpMeaning
from mammocast.errors import MammocastError, option

_SAME_VISIT_DAYS = 31
# Deaths and moves seldom fall on the day of a screen, so this many that do show what the column holds.
_TELLING_SHARE, _TELLING_COUNT = 0.2, 10
_ABSENT_MONTHS, _TELLING_CANCERS = 12, 3


def refuse_doubtful_follow_up(patients: Sequence[Patient]) -> None:
    screened = [patient for patient in patients if patient.visits]
    last_exam = max((patient.visits[-1].day for patient in screened), default=date.min)
    gaps = [
        abs((until - patient.visits[-1].day).days)
        for patient in screened
        if not patient.record.diagnoses and (until := patient.record.last_followup_date)
    ]
    at_last_exam = sum(gap <= _SAME_VISIT_DAYS for gap in gaps)
    # A woman who attended until the export's end may have had further screens that it lacks.
    found_in_absence = sum(
        months_after(patient.visits[-1].day, _ABSENT_MONTHS) < min(patient.record.diagnoses[0].day, last_exam)
        for patient in screened
        if patient.record.diagnoses
    )
    if (
        at_last_exam >= max(_TELLING_COUNT, _TELLING_SHARE * len(gaps))
        and found_in_absence >= _TELLING_CANCERS
    ):
        means = option("followup_means")
        raise MammocastError(
            f"What does last_followup_date mean? For {at_last_exam:,} of {len(gaps):,} women without cancer "
            f"it is the day of their last exam, yet the registry holds {found_in_absence:,} cancers that "
            "were diagnosed over a year after a woman's last exam. Taken as it stands, that overstates the "
            "risk.\n"
            "If it is only her last visit, and the registry would have recorded a later cancer, give "
            f"{means} {FollowUpMeaning.LAST_VISIT}, and as {option('registry_complete_until')} the day up to "
            "which the registry lists every cancer.\n"
            f"If a cancer after that date would have been missed, give {means} "
            f"{FollowUpMeaning.END_OF_FOLLOW_UP}."
        )
