"""Which exams a risk training needs, and what a cohort must hold before hours are spent on it."""

from collections import defaultdict
from collections.abc import Sequence

from mammocast.cohort.splits import Split
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.followed import NEEDED_EXAMS, FollowedExam
from mammocast.errors import MammocastError, option
from mammocast.exams.exam import Skipped, commonest_reasons
from mammocast.notes import Note
from mammocast.risk.factors import side_by_side
from mammocast.risk.priors import priors_among
from mammocast.risk.settings import Architecture, Method


def usable_exams(
    exams: Sequence[FollowedExam], architecture: Architecture
) -> tuple[list[FollowedExam], list[Skipped]]:
    """Select the exams with a usable outcome, and their earlier exams. The others' images are skipped."""
    by_patient = defaultdict(list)
    for one in exams:
        by_patient[one.patient].append(one)

    def can_be_prior(earlier: FollowedExam, later: FollowedExam) -> bool:
        return bool(
            priors_among(later.exam.identity, [(earlier.exam.identity, None)], architecture.max_priors)
        )

    def why_unused(one: FollowedExam) -> str:
        if architecture.method == Method.HYBRID:
            _, is_known = side_by_side(one.factors, architecture.risk_factors)
            if not any(is_known):
                return "its exam has no risk factor, which Hybrid DL needs"
        if one.has_outcome or any(
            later.has_outcome and can_be_prior(one, later) for later in by_patient[one.patient]
        ):
            return ""
        return "its exam has neither a cancer nor a year of follow-up in the outcomes"

    kept, skipped = [], []
    for one in exams:
        if reason := why_unused(one):
            note = Note(TrainingCode.NO_LABEL, reason)
            skipped += [file for image in one.exam.images for file in Skipped.files_of(image, note)]
        else:
            kept.append(one)
    if architecture.max_priors and not any(
        can_be_prior(other, one) for one in kept for other in by_patient[one.patient]
    ):
        raise MammocastError(
            "No exam has a prior: an exam of the same patient, dated half a year or more before. "
            f"Give the exams an exam_date, or set {option('priors')} to 0."
        )
    return kept, skipped


def require_trainable(exams: Sequence[FollowedExam], skipped: Sequence[Skipped]) -> None:
    by_split = {
        split: [one for one in exams if one.has_outcome and one.split == split]
        for split in (Split.TRAIN, Split.DEV)
    }
    train, dev = map(len, by_split.values())
    for split, members in by_split.items():
        for needed, fits in NEEDED_EXAMS[split].items():
            if not any(map(fits, members)):
                raise MammocastError(
                    f"Among {train:,} training and {dev:,} development exams there is no {needed}. The five "
                    "risks cannot be learnt and calibrated without one. Add patients, or give one such "
                    f"patient the split_group {split}.{commonest_reasons(skipped)}"
                )
