"""What a cohort must hold before hours are spent on it."""

from collections.abc import Sequence

from mammocast.cohort.splits import Split
from mammocast.datasets.followed import FollowedExam
from mammocast.errors import MammocastError
from mammocast.exams.exam import Skipped, commonest_reasons
from mammocast.stats.risk_labels import HORIZON_YEARS


def require_trainable(exams: Sequence[FollowedExam], skipped: Sequence[Skipped]) -> None:
    train, dev = (
        [one for one in exams if one.has_outcome and one.split == to] for to in (Split.TRAIN, Split.DEV)
    )
    needs = {
        "training exam with a cancer within five years": any(one.is_event for one in train),
        "training exam without cancer, followed for a year": any(not one.is_event for one in train),
        "development exam with a cancer in the first year": any(one.years_to_cancer < 1 for one in dev),
        "development exam without cancer, followed for five years": any(
            one.years_followed >= HORIZON_YEARS and not one.is_event for one in dev
        ),
    }
    for need in (need for need, is_met in needs.items() if not is_met):
        raise MammocastError(
            f"Among {len(train):,} training and {len(dev):,} development exams there is no {need}, and the "
            f"five risks cannot be learnt and calibrated without. Add patients.{commonest_reasons(skipped)}"
        )
